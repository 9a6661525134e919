"""Distances from one source to many targets, by fast marching on a table of the metric."""
