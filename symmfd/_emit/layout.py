"""Where each number lies in the inputs and the outputs of the kernels `energy` and `barrier`.

The inputs, a state, are x, v and the barrier's weight. The outputs, a record, are the integrand,
the energy density q, the integrand's gradient in (x, v), and its Hessian's lower triangle.
"""

INTEGRAND, DENSITY, GRADIENT = 0, 1, 2


def state_size(dim: int) -> int:
    return 2 * dim + 1


def second(dim: int, i: int, j: int) -> int:
    """Where a record holds the second derivative in variables i and j of (x, v)."""
    row, column = (i, j) if i > j else (j, i)
    return GRADIENT + 2 * dim + ((row * (row + 1)) >> 1) + column


def record_size(dim: int) -> int:
    return second(dim, 2 * dim, 0)
