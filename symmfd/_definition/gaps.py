"""Grids with gaps: the cells with no data (NaN) of an interpolated grid lie outside the domain.

A definition with such a grid H is rewritten into an ordinary one. H is filled in, so that its
spline exists. A new parameter, has_data__H, is the signed distance in cells to the nearest gap,
and a constraint keeps its spline positive wherever H is interpolated. A grid with no gaps gets
neither, and costs nothing.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from itertools import accumulate, combinations_with_replacement, pairwise
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats, Mask
from symmfd._definition.array_values import require_finite
from symmfd._definition.source import Place
from symmfd._definition.syntax import FormulaError, parse

_MARGIN = "has_data__"
# The keys whose formulas are functions of one base point.
_POINTWISE = ("definitions", "embedding", "metric", "line_element", "constraints")
# A node's pull on a cubic spline falls by 2 + √3 with each cell, so to 3e-5 across this band.
_BAND = 8
# A spline swings widely in its outermost cells. So the distances get a level rim of this width.
_PADDING = 3
_MOST_FILLED = 2_000_000
# The weight of slopes beside curvatures. It decides only where the data do not fix a plane.
_TENSION = 1e-5


def gaps_excluded(
    name: str, grid: Floats, formulas: Iterable[tuple[Place, str]]
) -> tuple[dict[str, Floats], list[str]]:
    """Return the parameters that stand for a grid with gaps, and the constraints to add."""
    known, places = ~np.isnan(grid), _interpolated_at(name, formulas)
    require_finite(np.where(known, grid, 0) if places and known.any() else grid)
    from scipy.ndimage import distance_transform_edt

    depth, nearest = distance_transform_edt(~known, return_indices=True)
    margin = np.where(known, distance_transform_edt(known) - 0.5, 0.5 - depth)
    filled = _filled(grid[tuple(nearest)], known, depth <= _BAND)
    shifted = (", ".join(f"{x.strip()} + {_PADDING}" for x in place) for place in places)
    constraints = [f"interpolate({_MARGIN}{name}, {place}) > 0" for place in shifted]
    return {name: filled, _MARGIN + name: np.pad(margin, _PADDING, "edge")}, constraints


def gaps_restored(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parameters as the user gave them, with NaN in the gaps."""
    given = dict(parameters)
    for name in parameters:
        if (margin := given.pop(_MARGIN + name, None)) is not None:
            inner = margin[(slice(_PADDING, -_PADDING),) * margin.ndim]
            given[name] = np.where(inner > 0, given[name], np.nan)
            given[name].flags.writeable = False
    return given


def gaps_forgotten(keys: Mapping[str, Any], replaced: Collection[str]) -> dict[str, Any]:
    """Return the keys without what was added for the gaps of the grids that are being replaced."""
    parameters = keys.get("parameters", {})
    margins = {_MARGIN + name for name in replaced} & (parameters.keys() - replaced)
    if not margins:
        return dict(keys)
    return {
        **keys,
        "parameters": {name: value for name, value in parameters.items() if name not in margins},
        "constraints": [text for text in keys["constraints"] if not margins & parse(text).names()],
    }


def _interpolated_at(name: str, formulas: Iterable[tuple[Place, str]]) -> list[tuple[str, ...]]:
    """The text of the coordinates in each `interpolate(name, ...)`; none if it has other uses."""
    call = re.compile(rf"\b(interpolate|size)\s*\(\s*{re.escape(name)}\s*[,)]")
    places = []
    for place, text in formulas:
        calls = list(call.finditer(text))
        if len(calls) != sum(node.value == name for node in parse(text).walk()):
            return []
        for rest in (text[found.end() :] for found in calls if found[1] == "interpolate"):
            if place[0] not in _POINTWISE:
                return []
            depths = list(accumulate((sign in "([") - (sign in ")]") for sign in rest))
            end = depths.index(-1)
            commas = [at for at in range(end) if rest[at] == "," and not depths[at]]
            places.append(tuple(rest[a + 1 : b] for a, b in pairwise([-1, *commas, end])))
    return list(dict.fromkeys(places))


def _filled(start: Floats, known: Mask, near: Mask) -> Floats:
    """Continue the known cells over those `near` them with the least curvature (a thin plate).

    That keeps a plane a plane, so the spline beside a gap is what the data alone suggest. Cells
    further away copy the nearest of these.
    """
    from scipy.ndimage import distance_transform_edt
    from scipy.sparse.linalg import splu

    unknown = (near & ~known).ravel()
    if unknown.sum() > _MOST_FILLED:
        raise FormulaError(
            f"more than the limit of {_MOST_FILLED:,} of its cells with no data lie within"
            f" {_BAND} cells of data. Crop the grid, or fill its gaps."
        )
    differences = _differences(near, unknown)
    free, values = differences[:, np.flatnonzero(unknown)], start.flatten()
    factors = splu((free.T @ free).tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
    values[unknown] -= factors.solve(free.T @ (differences @ values))
    nearest = distance_transform_edt(~near, return_distances=False, return_indices=True)
    return np.asarray(values.reshape(start.shape)[tuple(nearest)])


def _differences(near: Mask, unknown: Mask) -> Any:
    """A sparse row for each first and second difference within `near` that has an unknown cell."""
    from scipy.sparse import coo_array, vstack

    numbers, axes = np.arange(near.size).reshape(near.shape), range(near.ndim)
    orders: list[tuple[int, ...]] = [(axis,) for axis in axes]
    blocks = []
    for order in [*orders, *combinations_with_replacement(axes, 2)]:
        # Each term is a view of the cells' numbers, and its weight. Mixed derivatives count twice.
        terms = [(numbers, _TENSION if len(order) == 1 else len(set(order)) ** 0.5)]
        for axis in order:
            shifts = [((slice(None),) * axis + (part,)) for part in (slice(1, None), slice(-1))]
            terms = [(n[shifts[k]], w * (-1) ** k) for n, w in terms for k in (0, 1)]
        is_used = np.all([near.ravel()[n] for n, _ in terms], axis=0)
        is_used &= np.any([unknown[n] for n, _ in terms], axis=0)
        cells = np.stack([n[is_used] for n, _ in terms], axis=1)
        rows, weights = np.indices(cells.shape)[0], np.tile([w for _, w in terms], len(cells))
        blocks.append(coo_array((weights, (rows.ravel(), cells.ravel())), (len(cells), near.size)))
    return vstack(blocks).tocsc()
