"""Stage 6: the public `Manifold`, which checks its input and calls the stages before it."""
