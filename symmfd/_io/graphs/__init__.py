"""Graphs, in every format."""
