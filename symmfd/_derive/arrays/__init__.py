"""Formulas on whole arrays, in which a layer of a network stays one operation."""
