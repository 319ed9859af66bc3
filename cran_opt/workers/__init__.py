"""Where work runs. It takes a function and its arguments, and knows nothing of runs."""
