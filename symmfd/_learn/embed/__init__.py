"""Embedding: from graphs and dissimilarities to base points."""
