"""The beamforming subproblem. It knows nothing of time or learning."""
