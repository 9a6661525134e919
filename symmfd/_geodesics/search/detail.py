"""Ask the formula which boxes may hide something from a node at their centre."""

from __future__ import annotations

import itertools

import numpy as np

from symmfd._base.arrays import Floats, Mask
from symmfd._geometry.space import Space

# What may be hidden of the metric, or of a constraint, as a share of its value.
_NEGLIGIBLE = 0.04
# A box is tested with a margin round it, so that cells grow gradually away from a feature.
_MARGIN = 2.0


def hides_metric(space: Space, centres: Floats, widths: Floats, sweep: float) -> tuple[Mask, Mask]:
    """The boxes over which a nonlinear step sweeps too far, or that hold more than one plain
    crease; and those on which the metric has no bound.
    """
    if space.is_plain:
        return np.zeros(len(centres), bool), np.zeros(len(centres), bool)
    domain, still = space.domain, np.zeros_like(widths)
    lower = np.maximum(centres - _MARGIN * widths / 2, domain.lower)
    upper = np.minimum(centres + _MARGIN * widths / 2, domain.upper)
    box, steps = ((lower + upper) / 2, (upper - lower) / 2), (still, widths)
    squares = (space.scales(centres) * widths) ** 2
    allowed = _NEGLIGIBLE * np.maximum(squares.min(axis=1), 1e-4 * squares.max(axis=1))
    hidden = space.enclosed("enclosure", box, steps, steps, sweep=sweep, jumps=False)[1]
    hides = ~(hidden <= allowed)
    if space.program.outline.has_creases:
        jumps = space.enclosed("enclosure", box, steps, steps, sweep=sweep, jumps=True)[1]
        hides |= ~(jumps <= allowed) & _is_tangled(space, "enclosure", centres, widths)
    return hides & np.isfinite(allowed), ~np.isfinite(hidden + allowed)


def hides_boundary(space: Space, centres: Floats, widths: Floats) -> tuple[Mask, Mask]:
    """The boxes that hold more than one plain stretch of a constraint's boundary; and those that
    are not wholly inside the constraints.
    """
    if not space.domain.constrained:
        return np.zeros(len(centres), bool), np.zeros(len(centres), bool)
    box, steps = (centres, widths / 2), (np.zeros_like(widths), widths)
    room, _, crossed, _ = space.enclosed(
        "constraint_enclosure", box, steps, steps, sweep=np.inf, jumps=False
    )
    hides = (room > 0) & _is_tangled(space, "constraint_enclosure", centres, widths)
    return hides, ~(room > 0) | (crossed > 0)


def _is_tangled(space: Space, kernel: str, centres: Floats, widths: Floats) -> Mask:
    """One level set is plain in a box if its function is monotone along one of the diagonals."""
    tangled, rows = np.ones(len(centres), bool), np.arange(len(centres))
    for signs in itertools.product((1, -1), repeat=space.dim - 1):
        box = centres[rows], _MARGIN * widths[rows] / 2
        along = widths[rows] * (1, *signs), np.zeros_like(box[0])
        crossed, monotone = space.enclosed(kernel, box, along, along, sweep=np.inf, jumps=False)[2:]
        tangled[rows] = (crossed > 1) | (monotone < crossed)
        rows = np.flatnonzero(tangled)
    return tangled
