"""Give a manifold the size of the cells that a raster's file states.

The parameter `spacing` takes their size at the centre of the grid. The definition `cell_stretch`
takes their true size over that, as a polynomial in the ambient coordinate X. `terrain` has both.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._base.errors import warn
from symmfd._definition.array_files import Stored

_SPACING, _STRETCH = "spacing", "cell_stretch"
# Ground at 60 m above the sea is already larger than its map by this share.
_NEGLIGIBLE_STRETCH = 1e-5
# Enough for the cosine of the latitude from pole to pole, to within that share.
_HIGHEST_DEGREE = 12


def cell_settings(
    raster: Stored, given: Collection[str], declared: Collection[str]
) -> dict[str, Any]:
    """Return the values that a raster implies for the `declared` names, but for those `given`."""
    settings: dict[str, Any] = {_STRETCH: "[1, 1]"}
    if _SPACING in declared and _SPACING not in given:
        cells = raster.cells
        if cells.doubt:
            warn(f"{raster.path}: {cells.doubt} If that is wrong, give `spacing`.")
        settings[_SPACING] = cells.spacing
        if cells.stretch is not None:
            row = f"(X/{_SPACING}[0]/{(len(raster.values) - 1) / 2} - 1)"
            settings[_STRETCH] = f"[{', '.join(_fitted(s, row) for s in cells.stretch.T)}]"
    if _STRETCH not in declared and settings[_STRETCH] != "[1, 1]":
        warn(
            f"{raster.path}: its cells differ in size by {np.ptp(cells.stretch):.2%}, and were all "
            f"taken to be as the middle one. Define `{_STRETCH}`, as terrain.yaml does."
        )
    return {name: x for name, x in settings.items() if name in declared and name not in given}


def _fitted(samples: Floats, variable: str) -> str:
    """Write the polynomial that fits samples at even steps of `variable` from -1 to 1."""
    series = np.polynomial.Chebyshev.fit(
        np.linspace(-1, 1, len(samples)), samples - 1, _HIGHEST_DEGREE
    )
    constant, *powers = np.polynomial.chebyshev.cheb2poly(series.trim(_NEGLIGIBLE_STRETCH).coef)
    terms = [f" {c:+.9g}*{variable}^{k}" for k, c in enumerate(powers, start=1)]
    return f"{1 + constant:.9g}{''.join(terms)}"
