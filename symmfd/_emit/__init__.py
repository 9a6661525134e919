"""Stage 3: formulas become the source of kernels. SymPy stops here."""
