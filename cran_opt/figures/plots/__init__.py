"""The drawing: each figure from tables, by way of the summary that is saved as its CSV."""
