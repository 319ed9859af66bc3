"""What a run leaves: its records, tables, summary, plot and folder."""
