"""The compiled loops. They take pointers and allocate nothing; see `_compile.numba_support`."""
