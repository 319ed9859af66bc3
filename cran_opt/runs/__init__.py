"""The run loop: a job is played slot by slot and frame by frame, and can resume."""
