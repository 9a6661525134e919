"""Kernels with arrays: run on NumPy, or as loops over weights in memory."""
