"""Tell the precision that numbers came in, also after they were widened to double precision."""

from __future__ import annotations

from typing import Any

import numpy as np

from symmfd._base.arrays import Floats, Mask

_EPSILONS = {"float32": 2.0**-23, "float16": 2.0**-10, "bfloat16": 2.0**-7}
DOUBLE, SINGLE = 2.0**-52, _EPSILONS["float32"]
# Printing a number is slow, so only this many of each row are examined.
_EXAMINED = 12
# Single precision prints 7 to 9 digits for all but a few per cent of its numbers.
_FULL_DIGITS = 7


def type_epsilon(dtype: Any) -> float:
    """The machine epsilon of a NumPy, PyTorch or JAX type. It is double's for any other type."""
    return _EPSILONS.get(str(dtype).rpartition(".")[2].lower(), DOUBLE)


def fit_single(numbers: Floats) -> Mask:
    """Whether each is a number of single precision, or what such a number prints as."""
    with np.errstate(over="ignore"):
        rounded = numbers.astype(np.float32)
    fits = np.asarray(rounded == numbers)
    fits[~fits] = rounded[~fits].astype(str).astype(float) == numbers[~fits]
    return fits


def row_epsilons(rows: Floats, dtype: Any) -> Floats:
    """The machine epsilon that each row was computed with.

    A row of doubles was computed in single precision if its numbers fit that, and at least two of
    them fill it. Whole numbers and short decimals are taken as exact.
    """
    epsilons = np.full(len(rows), type_epsilon(dtype))
    if type_epsilon(dtype) > DOUBLE:
        return epsilons
    likely = np.flatnonzero(fit_single(rows[:, 0]))
    examined = np.sort(np.abs(rows[likely, :_EXAMINED]), axis=1)
    with np.errstate(all="ignore"):
        shifted = examined / 10 ** (np.floor(np.log10(examined)) - (_FULL_DIGITS - 2))
        single = shifted.astype(np.float32)
        is_full = (np.abs(single - np.rint(single)) > SINGLE * single) & (examined % 1 != 0)
    is_full[:, 1:] &= np.diff(examined, axis=1) > 0
    full = is_full.sum(axis=1) >= 2
    epsilons[likely[full][fit_single(examined[full]).all(axis=1)]] = SINGLE
    return epsilons
