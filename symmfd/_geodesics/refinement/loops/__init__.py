"""The compiled Newton solve, with one path in each lane of a register."""
