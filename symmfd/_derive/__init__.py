"""Stage 2: SymPy derives the geometry, and passes prove what is special about it."""
