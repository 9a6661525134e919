"""Symmetric eigenproblems in batches, with one matrix in each lane of a register."""
