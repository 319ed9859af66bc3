"""Read users' text, cases and channels, and write files atomically."""
