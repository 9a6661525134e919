"""Stage 5: kernels become numbers: shortest paths, their lengths and their errors."""
