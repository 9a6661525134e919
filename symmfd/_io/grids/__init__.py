"""Grids of numbers, such as elevation models, with the size of their cells on the ground."""
