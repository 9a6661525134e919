"""Jacobi's eigenvalue method, for matrices whose rows differ greatly in size.

The covariance of channels in different units is such a *graded* matrix, D C D. The QL method errs
by a rounding of the largest entry, which swamps the small channels. Jacobi's rotations err by a
rounding of each entry's own size (Demmel and Veselic, SIAM J. Matrix Anal. Appl. 13, 1992). The
logarithm of a graded matrix needs them too: its entry (i, j) is as small as D[j] / D[i].
"""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy

#: A matrix is graded past this ratio in its diagonal. Up to it, the quicker QL loses three digits.
GRADED = 1e3
#: An entry below this share of its natural size is left as it is.
NEGLIGIBLE = 1e-17
#: Convergence is quadratic, and takes about ten sweeps at 128 rows.
MOST_SWEEPS = 40


def are_graded(matrices: Any, is_logarithm: bool = False) -> Any:
    """Whether each matrix is graded, or with `is_logarithm` whether its exponential is."""
    diagonal = numpy.diagonal(matrices, 0, -2, -1)
    least, largest = diagonal.min(axis=-1), diagonal.max(axis=-1)
    if is_logarithm:
        return largest - least > numpy.log(GRADED)
    return (least > 0) & (largest > GRADED * least)


def backward_errors(matrices: Any) -> Any:
    """The backward error of an eigendecomposition, as a change of each diagonal entry."""
    diagonal = numpy.abs(numpy.diagonal(matrices, 0, -2, -1))
    sizes = numpy.where(are_graded(matrices)[:, None], diagonal, diagonal.max(1, keepdims=True))
    roots = numpy.sqrt(sizes)
    scaled = matrices / (roots[:, None] * roots[:, :, None] + 1e-300)
    return 2 * numpy.finfo(float).eps * numpy.linalg.norm(scaled, axis=(1, 2))[:, None] * sizes


def decomposed(matrices: Any, is_logarithm: bool = False) -> tuple[Any, Any]:
    """The eigenvalues of symmetric matrices in no order, and their eigenvectors as rows."""
    values, vectors = numpy.linalg.eigh(matrices)
    rows = vectors.swapaxes(-1, -2)
    if (graded := are_graded(matrices, is_logarithm)).any():
        values[graded], rows[graded] = _by_rotations(matrices[graded], is_logarithm)
    return values, rows


def singular_values(matrices: Any) -> Any:
    """The singular values in rising order, by LAPACK's Jacobi method for graded matrices."""
    from scipy.linalg.lapack import dgejsv

    values = numpy.empty(matrices.shape[:-1])
    for row, matrix in zip(values, matrices, strict=True):
        scaled, _, _, scales, *_ = dgejsv(matrix, joba=2, jobu=3, jobv=3, jobr=0, jobp=0)
        row[:] = scaled[::-1] * (scales[0] / scales[1])
    return values


def _by_rotations(matrices: Any, is_logarithm: bool) -> tuple[Any, Any]:
    """Diagonalise by Jacobi rotations. Each step zeroes n / 2 entries that share no row."""
    n = matrices.shape[-1]
    work = numpy.concatenate([matrices, numpy.broadcast_to(numpy.eye(n), matrices.shape)], axis=2)
    for _ in range(MOST_SWEEPS):
        is_settled = True
        for p, q in _rounds(n):
            first, second, entry = work[:, p, p], work[:, q, q], work[:, p, q]
            gap = second - first
            if is_logarithm:
                natural = numpy.exp(-numpy.abs(gap) / 2)
            else:
                natural = numpy.sqrt(numpy.abs(first)) * numpy.sqrt(numpy.abs(second))
            if not (turns := numpy.abs(entry) > NEGLIGIBLE * natural).any():
                continue
            is_settled = False
            divisor = gap + numpy.copysign(numpy.hypot(gap, 2 * entry), gap)
            tangent = numpy.where(turns, 2 * entry / numpy.where(turns, divisor, 1), 0)
            cosine = 1 / numpy.sqrt(1 + tangent**2)[..., None]
            sine = tangent[..., None] * cosine
            for rows in work, work[:, :, :n].swapaxes(1, 2):
                upper, lower = rows[:, p], rows[:, q]
                rows[:, p] = cosine * upper - sine * lower
                rows[:, q] = sine * upper + cosine * lower
            work[:, p, p], work[:, q, q] = first - tangent * entry, second + tangent * entry
            work[:, p, q] = work[:, q, p] = 0
        if is_settled:
            break
    return numpy.diagonal(work, 0, 1, 2), work[:, :, n:]


@cache
def _rounds(n: int) -> list[tuple[Any, Any]]:
    """All pairs of rows, in rounds: round k has the pairs p < q with p + q = k modulo n."""
    p = numpy.arange(n)
    partners = ((k - p) % n for k in range(n))
    return [(p[p < q], q[p < q]) for q in partners]
