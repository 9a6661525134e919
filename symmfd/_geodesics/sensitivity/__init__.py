"""The gradient of lengths in a manifold's parameters, from paths that are already solved."""
