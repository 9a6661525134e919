"""Machine code for `kernel_sum`, which finds the rows near a point in a tree of boxes."""
