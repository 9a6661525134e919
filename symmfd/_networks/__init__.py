"""A user's PyTorch or JAX model, as a map that is called in batches and has no formula."""
