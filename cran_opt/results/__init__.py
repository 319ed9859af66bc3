"""What one run leaves: its tables, summary, folder and checkpoint."""
