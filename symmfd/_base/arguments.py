"""Checks of the arguments that a user gives, each with the same message wherever it is used."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._base.errors import InputError, suggestion


def one_of(name: str, value: Any, allowed: Collection[str]) -> str:
    if not isinstance(value, str) or value not in allowed:
        hint = suggestion(str(value), allowed)
        raise InputError(f"unknown {name} {value!r}.{hint} Choose from: {', '.join(allowed)}.")
    return value


def whole_number(name: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not is_whole or not least <= int(value) <= most:
        span = f", at least {least}" if most == math.inf else f" from {least} to {most:,}"
        raise InputError(f"{name} = {value!r}: give a whole number{span}.")
    return int(value)


def real_number(name: str, value: Any, *, positive: bool = False) -> float:
    """Return an argument that must be finite and not negative."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not 0 <= number < math.inf or (positive and number == 0):
        raise InputError(f"{name} = {value!r}: give a number {'>' if positive else '>='} 0.")
    return number


def as_number(value: Any) -> float:
    """Return a number, or the text of one, as a float, and anything else as NaN."""
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def linear_map(L: Any, dim: int, manifold: object) -> Floats:
    """Return L as a matrix, where it may also be a learner that was fitted on `manifold`."""
    if getattr(L, "manifold_", manifold) != manifold:
        raise InputError("L was learned on another manifold: pass that one, L.manifold_.")
    try:
        matrix = np.asarray(getattr(L, "components_", L), dtype=np.float64)
    except (TypeError, ValueError):
        matrix = np.empty(0)
    if matrix.shape != (dim, dim) or not np.isfinite(matrix).all():
        raise InputError(f"L must be a finite {dim} by {dim} matrix, or a fitted MMC or LMNN.")
    return matrix
