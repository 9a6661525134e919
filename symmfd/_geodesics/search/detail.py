"""Ask the formula which boxes may hide something from a node at their centre."""

from __future__ import annotations

import itertools

import numpy as np

from symmfd._base.arrays import Floats, Mask
from symmfd._geometry import features
from symmfd._geometry.resolution import Box
from symmfd._geometry.space import Space

# What may be hidden of the metric, or of a constraint, as a share of its value.
_NEGLIGIBLE = 0.04
# A box is tested with a margin round it, so that cells grow gradually away from a feature.
_MARGIN = 2.0
# A step has no effect beyond this many of its widths.
_FLANK = 20.0
_PARALLEL = 1 - 1e-6


def hides_metric(space: Space, centres: Floats, widths: Floats, sweep: float) -> tuple[Mask, Mask]:
    """Which boxes may hide detail of the metric, and on which the metric has no bound.

    A box hides detail if a nonlinear step passes more than `sweep` of its widths there, or if it
    holds more than one simple crease.
    """
    if space.is_polynomial:
        return np.zeros(len(centres), bool), np.zeros(len(centres), bool)
    domain = space.domain
    lower = np.maximum(centres - _MARGIN * widths / 2, domain.lower)
    upper = np.minimum(centres + _MARGIN * widths / 2, domain.upper)
    box = (lower + upper) / 2, (upper - lower) / 2
    squares = (space.scales(centres) * widths) ** 2
    allowed = _NEGLIGIBLE * np.maximum(squares.min(axis=1), 1e-4 * squares.max(axis=1))
    hidden = _hidden(space, box, widths, sweep, jumps=False)
    hides = ~(hidden <= allowed)
    if space.program.outline.has_creases:
        jumps = _hidden(space, box, widths, sweep, jumps=True)
        hides |= ~(jumps <= allowed) & _is_tangled(space, "enclosure", centres, widths)
    return hides & np.isfinite(allowed), ~np.isfinite(hidden + allowed)


def _hidden(space: Space, box: Box, widths: Floats, sweep: float, jumps: bool) -> Floats:
    """The most of the metric that a step across each box could miss.

    The box round a sheared cell is far wider than the cell, so its diagonals are taken one by one.
    """
    is_sheared = space.own is not space
    steps = _diagonals(widths) if is_sheared else [(np.zeros_like(widths), widths)]
    found = [space.enclosed("enclosure", box, s, s, sweep=sweep, jumps=jumps)[1] for s in steps]
    return np.asarray(np.max(found, axis=0))


def _diagonals(widths: Floats) -> list[Box]:
    signs = itertools.product((1, -1), repeat=widths.shape[1] - 1)
    return [(widths * (1, *own), np.zeros_like(widths)) for own in signs]


def holds_one_ridge(space: Space, centres: Floats, widths: Floats, sweep: float) -> Mask:
    """The boxes in which all that is unresolved runs parallel to one narrow feature.

    Finer cells would gain nothing there. An edge across it is measured with care, and the solver
    restarts along it. A gap in it, or an end to it, is a second feature that is not parallel. One
    that turns within the box may close, as a ring does, and then there are ways round it.
    """
    own, (centres, radii) = space.own, space.own_box((centres, _MARGIN * widths / 2))
    kinds = features.level_kinds(own)
    visited = features.narrow_levels(own)[0][: features.MOST_VISITED]
    found, alone = np.zeros(len(centres), bool), np.ones(len(centres), bool)
    if not len(visited) or not len(centres) or len(kinds) > features.MOST_LEVELS:
        return found
    normals = np.zeros_like(centres)
    for level in [*visited, *np.setdiff1d(np.arange(len(kinds)), visited)]:
        value, slope, bend = features.level_at(own, centres, np.full(len(centres), level))
        slope, width = slope * radii, max(kinds[level], 0)
        rise, bend = np.abs(slope).sum(axis=1), bend * radii[:, :, None] * radii[:, None]
        change = rise + np.abs(bend).sum(axis=(1, 2)) / 2
        is_active = np.abs(value) < change + _FLANK * width if kinds[level] else True
        is_active &= change > sweep * (width if kinds[level] else np.abs(value) / 2)
        slope /= np.maximum(np.linalg.norm(slope, axis=1, keepdims=True), 1e-300)
        if level in visited:
            normals[is_active & ~found], found = slope[is_active & ~found], found | is_active
        # Only the bend along a ridge turns it. A straight one may bend across, as a square does.
        along = np.eye(own.dim) - slope[:, :, None] * slope[:, None]
        is_straight = 2 * np.abs(along @ bend @ along).sum(axis=(1, 2)) < rise
        alone &= ~is_active | (np.abs((slope * normals).sum(axis=1)) > _PARALLEL) & is_straight
    return found & alone


def meets_a_crease(space: Space, centres: Floats, widths: Floats) -> Mask:
    steps = np.zeros_like(widths), widths
    box = centres, widths / 2
    return np.asarray(
        space.enclosed("enclosure", box, steps, steps, sweep=np.inf, jumps=False)[2] > 0
    )


def hides_boundary(space: Space, centres: Floats, widths: Floats) -> tuple[Mask, Mask]:
    """Which boxes hold more than one simple piece of boundary, and which reach outside."""
    if not space.domain.constrained:
        return np.zeros(len(centres), bool), np.zeros(len(centres), bool)
    box, steps = (centres, widths / 2), (np.zeros_like(widths), widths)
    room, _, crossed, _ = space.enclosed(
        "constraint_enclosure", box, steps, steps, sweep=np.inf, jumps=False
    )
    hides = (room > 0) & _is_tangled(space, "constraint_enclosure", centres, widths)
    return hides, ~(room > 0) | (crossed > 0)


def _is_tangled(space: Space, kernel: str, centres: Floats, widths: Floats) -> Mask:
    """Which boxes hold more than one simple level set.

    A level set is simple in a box if its function is monotone along one of the box's diagonals.
    """
    tangled, rows = np.ones(len(centres), bool), np.arange(len(centres))
    for diagonal, still in _diagonals(widths):
        box, along = (centres[rows], _MARGIN * widths[rows] / 2), (diagonal[rows], still[rows])
        crossed, monotone = space.enclosed(kernel, box, along, along, sweep=np.inf, jumps=False)[2:]
        tangled[rows] = (crossed > 1) | (monotone < crossed)
        rows = np.flatnonzero(tangled)
    return tangled
