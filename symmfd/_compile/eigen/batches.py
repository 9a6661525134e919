"""Stand-ins for the operations on symmetric matrices, on the default back end."""

import math
from typing import Any

import numpy as np

from symmfd._compile.eigen.signatures import CONGRUENT_EIGENVALUES, DECOMPOSE
from symmfd._derive.arrays.eigenvalues import Eigenvalues
from symmfd._derive.arrays.symmetric import ASYMMETRY, Eigen, stacked, unstacked

# Fewer matrices than this would not repay compiling the loops.
_LEAST_BATCH = 32
_ILL_CONDITIONED = 1e10


def eigen(operation: Eigen, array: Any) -> Any:
    if math.prod(array.shape[2:]) < _LEAST_BATCH:
        return operation.evaluate(array)
    tables = DECOMPOSE(matrices=_listed(array), asymmetry=ASYMMETRY).tables
    return unstacked(tables.reshape(array.shape[2:] + operation.shape))


def eigenvalues(operation: Eigenvalues, first: Any, second: Any) -> Any:
    """Each A is factored once, however many B it meets."""
    batch = np.broadcast_shapes(first.shape[2:], second.shape[2:])
    if math.prod(batch) < _LEAST_BATCH:
        return operation.evaluate(first, second)
    try:
        whitenings = np.linalg.inv(np.linalg.cholesky(stacked(second)))
    except np.linalg.LinAlgError:
        return operation.evaluate(first, second)
    matrices = first
    if not (second.shape[3] == 1 and 1 in (first.shape[2], second.shape[2])):
        matrices = unstacked(whitenings @ stacked(first) @ whitenings.swapaxes(-1, -2))
        whitenings = np.eye(operation.n)[None]
    values = CONGRUENT_EIGENVALUES(
        whitenings=_listed(unstacked(whitenings)), matrices=_listed(matrices), asymmetry=ASYMMETRY
    ).values.reshape(*batch, operation.n)
    values.sort()
    values = operation.refined(np.moveaxis(values, -1, 0), first, second)
    if first.shape[2] == second.shape[3] == 1 < second.shape[2]:
        # A sweep has no error bounds. What it leaves without a value is measured again, with them.
        conditions = np.trace(second) * (whitenings**2).sum(axis=(-2, -1))
        values[:, np.fmax(conditions, values[-1] / values[0]) > _ILL_CONDITIONED] = np.nan
    return values


def _listed(array: Any) -> Any:
    return np.ascontiguousarray(stacked(array)).reshape(-1, *array.shape[:2])
