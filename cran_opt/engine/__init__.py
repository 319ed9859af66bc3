"""Time and state. It knows no policy, file or table."""
