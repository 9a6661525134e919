"""Stand-ins for the operations on symmetric matrices, on the default back end."""

import math
from typing import Any

import numpy as np

from symmfd._compile.eigen.signatures import CONGRUENT_EIGENVALUES, DECOMPOSE
from symmfd._derive.arrays.eigenvalues import Eigenvalues, whitenings
from symmfd._derive.arrays.symmetric import ASYMMETRY, Eigen, stacked, unstacked

# Fewer matrices than this would not repay compiling the loops.
_LEAST_BATCH = 32


def eigen(operation: Eigen, array: Any) -> Any:
    if math.prod(array.shape[2:]) < _LEAST_BATCH:
        return operation.evaluate(array)
    tables = DECOMPOSE(
        matrices=_listed(array), asymmetry=ASYMMETRY, is_logarithm=int(operation.is_logarithm)
    ).tables
    return unstacked(tables.reshape(array.shape[2:] + operation.shape))


def eigenvalues(operation: Eigenvalues, first: Any, second: Any, table: Any) -> Any:
    """Generalised eigenvalues of a batch. Each A is factored once, however many B it meets."""
    batch = np.broadcast_shapes(first.shape[2:], table.shape[2:])
    if math.prod(batch) < _LEAST_BATCH:
        return operation.evaluate(first, second, table)
    whitening = whitenings(table)
    if table.shape[3] == 1 and 1 in (first.shape[2], table.shape[2]):
        # With W = Q L, the triangular L whitens too, in half the steps.
        matrices, lower = first, np.flip(np.linalg.qr(whitening[..., ::-1], mode="r"), (-2, -1))
    else:
        matrices = unstacked(whitening @ stacked(first) @ whitening.swapaxes(-1, -2))
        lower = np.eye(operation.n)[None]
    values = CONGRUENT_EIGENVALUES(
        whitenings=_listed(unstacked(lower)), matrices=_listed(matrices), asymmetry=ASYMMETRY
    ).values.reshape(*batch, operation.n)
    values.sort()
    return operation.refined(np.moveaxis(values, -1, 0), stacked(first), whitening)


def _listed(array: Any) -> Any:
    return np.ascontiguousarray(stacked(array)).reshape(-1, *array.shape[:2])
