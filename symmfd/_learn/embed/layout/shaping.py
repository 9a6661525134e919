"""Lower the stress in the manifold's parameters too."""

from dataclasses import replace

import numpy as np

from symmfd._base.progress import progress
from symmfd._learn.embed.layout.budget import budget_of
from symmfd._learn.embed.layout.fitting import Effort, Layout, lay_out
from symmfd._learn.embed.layout.relaxation import relax
from symmfd._learn.embed.layout.stress import PairStress
from symmfd._learn.embed.layout.targets import Targets
from symmfd._learn.parameters import Parameters
from symmfd._manifold.manifold import Manifold, internals

_ROUNDS = 3
_ROUGH_TOLERANCE = 1e-2
# How far the scale may go from that of the first layout.
_SCALE_RANGE = 8.0
# A round must lower the stress to this share for another to follow.
_CLEARLY_BETTER = 0.8
_NEARLY_EXACT = 100


def lay_out_and_shape(
    manifold: Manifold,
    targets: Targets,
    names: list[str],
    effort: Effort,
    rng: np.random.Generator,
) -> Layout:
    """Lay the points out, then move them and the parameters together.

    Points that were laid out on the wrong shape may be stuck, so the next round starts anew on the
    shape that the last one found.
    """
    best: Layout | None = None
    with progress("Embedding", _ROUNDS * effort.max_steps) as advance:
        for _ in range(_ROUNDS):
            rough = lay_out(manifold, targets, replace(effort, tolerance=_ROUGH_TOLERANCE), rng)
            parameters, unit = Parameters(manifold, names, rough.points), float(targets.rows.max())
            scales = rough.scale * unit / _SCALE_RANGE, rough.scale * unit * _SCALE_RANGE
            pairs, tolerance = targets.pairs.divided_by(unit), effort.tolerance_for(targets)
            stress = PairStress(
                manifold, pairs, targets.n_points, scales, effort.distances, None, parameters
            )
            end = relax(manifold, stress, rough.points, effort.max_steps, tolerance, advance)
            fit, manifold = end.fit, end.fit.manifold or manifold
            points = internals(manifold).wrap(fit.points)
            layout = Layout(
                manifold, points, fit.scale / unit, fit.stress, end.n_steps, fit.n_unsolved
            )
            is_progress = best is None or layout.stress < _CLEARLY_BETTER * best.stress
            if best is None or layout.stress < best.stress:
                best = layout.in_units_of(parameters)
            if not is_progress or layout.stress < _NEARLY_EXACT * budget_of(manifold).exact:
                break
    assert best is not None
    return best
