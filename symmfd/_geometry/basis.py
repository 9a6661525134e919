"""The polynomials of one element, on s in [0, 1], and the rules that integrate them.

Coefficient 0 is the element's start and the last is its end. Those between multiply integrated
Legendre polynomials, which vanish at both ends and have orthonormal slopes.
"""

from functools import cache

import numpy as np
from numpy.polynomial import legendre

from symmfd._base.arrays import Floats


@cache
def _legendre_series(degree: int) -> tuple[Floats, Floats]:
    """Each basis function, and its slope, as a column of Legendre coefficients in 2s - 1."""
    values = np.zeros((degree + 1, degree + 1))
    values[:2, 0], values[:2, degree] = (0.5, -0.5), (0.5, 0.5)
    for k in range(1, degree):
        values[[k - 1, k + 1], k] = np.array([-0.5, 0.5]) / np.sqrt(2 * k + 1)
    return values, np.vstack([2 * legendre.legder(values), np.zeros(degree + 1)])


def basis(degree: int, s: Floats) -> tuple[Floats, Floats]:
    """The values and the slopes of the basis, each of shape (*s.shape, degree + 1)."""
    polynomials = legendre.legvander(2 * s - 1, degree)
    values, slopes = _legendre_series(degree)
    return polynomials @ values, polynomials @ slopes


@cache
def gauss(nodes: int) -> tuple[Floats, Floats]:
    """Gauss-Legendre nodes and weights on [0, 1]."""
    points, weights = legendre.leggauss(nodes)
    return (points + 1) / 2, weights / 2


@cache
def rule_table(degree: int, nodes: int) -> Floats:
    """A column for each node. The rows: weights, basis values, basis slopes, running integrals."""
    s, weights = gauss(nodes)
    values, slopes = basis(degree, s)
    interpolate = np.linalg.inv(legendre.legvander(2 * s - 1, nodes - 1))
    integrals = legendre.legvander(2 * s - 1, nodes) @ legendre.legint(interpolate, lbnd=-1) / 2
    return np.ascontiguousarray(np.vstack([weights, values.T, slopes.T, integrals]))


@cache
def fitting(degree: int) -> tuple[Floats, Floats]:
    """Places in [0, 1], and the matrix from a curve's points there to coefficients that fit them.

    The ends are kept exactly. The rest is a least squares fit, which smooths a jagged route.
    """
    s = np.linspace(0, 1, 2 * degree + 1)
    values = basis(degree, s)[0]
    ends = np.eye(len(s))[[0, -1]]
    inner = np.linalg.pinv(values[:, 1:-1]) @ (np.eye(len(s)) - values[:, [0, -1]] @ ends)
    return s, np.vstack([ends[0], inner, ends[1]])


@cache
def restrictions(degree: int, most_pieces: int) -> Floats:
    """[n, k] is the matrix from an element's coefficients to those of piece k of its n."""
    s, fit = fitting(degree)
    table = np.zeros((most_pieces + 1, most_pieces, degree + 1, degree + 1))
    for pieces in range(1, most_pieces + 1):
        for k in range(pieces):
            table[pieces, k] = fit @ basis(degree, (k + s) / pieces)[0]
    # Exactly, so that neighbours go on sharing their vertex and the two ends never move.
    identity = np.eye(degree + 1)
    table[1, 0] = identity
    for pieces in range(1, most_pieces + 1):
        table[pieces, 0, 0], table[pieces, pieces - 1, -1] = identity[0], identity[-1]
    return table


@cache
def inner_places(degree: int, count: int) -> tuple[Floats, Floats]:
    """The basis at `count` places inside an element, and the inverse of its inner columns."""
    values = basis(degree, np.sin(np.linspace(0, np.pi / 2, count + 2)[1:-1]) ** 2)[0]
    return values, np.asarray(np.linalg.inv(values[:, 1 : count + 1]), np.float64)


@cache
def sample_table(degree: int, count: int) -> Floats:
    """The values and the slopes of the basis at Chebyshev's points, the two ends among them."""
    table = np.array(basis(degree, np.sin(np.linspace(0, np.pi / 2, count)) ** 2))
    table[0, [0, -1]] = np.eye(degree + 1)[[0, -1]]
    return table
