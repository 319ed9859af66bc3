"""Time series from files as they come, and their conversion to a scenario's slots and units."""
