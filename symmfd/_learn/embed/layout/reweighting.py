"""Lower the distortion by iteratively reweighted least squares.

With weights 1/(δ·|ρ/s − δ|) from the present layout, the stress touches the distortion there and
lies above it elsewhere. So what lowers the one lowers the other.
"""

from dataclasses import replace

import numpy as np

from symmfd._base.progress import progress
from symmfd._learn.embed.layout.budget import tracker_for
from symmfd._learn.embed.layout.chart import survey
from symmfd._learn.embed.layout.fitting import Effort, Layout
from symmfd._learn.embed.layout.relaxation import relax
from symmfd._learn.embed.layout.stress import PairStress
from symmfd._learn.embed.layout.targets import Targets
from symmfd._learn.parameters import Parameters
from symmfd._manifold.manifold import internals

# For each round, a floor on the relative errors in the weights.
_FLOORS = np.geomspace(0.1, 1e-4, 8)
_TOLERANCE = 1e-4


def reweighted(
    layout: Layout,
    targets: Targets,
    names: list[str],
    effort: Effort,
    rng: np.random.Generator,
) -> Layout:
    unit = float(targets.rows.max())
    pairs = targets.pairs[targets.pairs.values > 0].divided_by(unit)
    given = 1.0 if pairs.weights is None else pairs.weights
    steps = max(1, effort.max_steps // len(_FLOORS))
    if is_flat := internals(layout.manifold).is_scale_free and not names:
        layout = replace(layout, points=layout.points / (unit * layout.scale), scale=1 / unit)
    scale = layout.scale * unit
    scales = (1.0, 1.0) if is_flat else (0.0, max(scale, 2 * survey(layout.manifold, rng).reach))
    with progress("Embedding", steps * len(_FLOORS)) as advance:
        for floor in _FLOORS:
            manifold, points = layout.manifold, layout.points
            track, geometry = tracker_for(manifold, effort.distances), internals(manifold).geometry
            lengths = np.nan_to_num(
                track(geometry, points[pairs.first], points[pairs.second]).length
            )
            errors = np.abs(lengths / (layout.scale * unit) - pairs.values)
            weights = given / (pairs.values * np.maximum(errors, floor * pairs.values))
            parameters = Parameters(manifold, names, points) if names else None
            weighted = replace(pairs, weights=weights)
            stress = PairStress(
                manifold, weighted, len(points), scales, effort.distances, None, parameters
            )
            end = relax(manifold, stress, points, steps, _TOLERANCE, advance)
            fit, n_steps = end.fit, layout.n_steps + end.n_steps
            layout = Layout(fit.manifold or manifold, fit.points, fit.scale / unit, n_steps=n_steps)
    if is_flat:
        return replace(layout, points=unit * layout.points, scale=1.0)
    points = internals(layout.manifold).wrap(layout.points)
    return replace(layout, points=points).in_units_of(parameters)
