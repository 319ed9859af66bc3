"""One policy on one scenario."""
