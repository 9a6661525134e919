"""Stage 6: shortest paths, their lengths and their errors."""
