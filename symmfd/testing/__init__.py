"""Property checks to run on a manifold of your own, and spaces whose distances are known.

Needs the `testing` extra. `python -m symmfd.testing` tries the solver on the known spaces.
"""

from symmfd.testing._known import KnownSpace, known_space
from symmfd.testing._properties import (
    check_closed_form,
    check_exp_undoes_log,
    check_manifold,
    check_mean_is_midpoint,
    check_symmetry,
    check_transport_keeps_lengths,
    check_triangle_inequality,
    check_zero_diagonal,
    points,
    surfaces,
    vectors,
)

__all__ = [
    "KnownSpace",
    "check_closed_form",
    "check_exp_undoes_log",
    "check_manifold",
    "check_mean_is_midpoint",
    "check_symmetry",
    "check_transport_keeps_lengths",
    "check_triangle_inequality",
    "check_zero_diagonal",
    "known_space",
    "points",
    "surfaces",
    "vectors",
]
