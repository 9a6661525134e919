"""Stage 1: a manifold file, or keyword arguments, becomes a checked definition."""
