"""Where each number lies in a record: the outputs of the kernel `energy` at one point.

They are the energy density q, its gradient in (x, v), and its Hessian's lower triangle.
"""

DENSITY, GRADIENT = 0, 1


def second(dim: int, i: int, j: int) -> int:
    """Where a record holds the second derivative in variables i and j of (x, v)."""
    row, column = (i, j) if i > j else (j, i)
    return GRADIENT + 2 * dim + ((row * (row + 1)) >> 1) + column
