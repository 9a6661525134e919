"""Estimators that learn on any manifold, and the protocols that score them."""
