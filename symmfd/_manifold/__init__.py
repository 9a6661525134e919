"""Stage 7: the public `Manifold`, which checks its input and calls the stages before it."""
