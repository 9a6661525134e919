"""Stage 5: what a space is: its domain, its metric, and paths in it."""
