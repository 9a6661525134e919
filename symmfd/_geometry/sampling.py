"""Random points: uniform by area over the sample box, unless the definition draws its own."""

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._base.errors import SolverError
from symmfd._geometry.space import Space

_ENTRIES_PER_ROUND = 1 << 16
_MOST_ROUNDS_WITHOUT_GAIN = 200


def sample(space: Space, count: int, generator: np.random.Generator) -> Floats:
    """Random points, by the definition's `sampler` if it has one, and otherwise by rejection."""
    program = space.program
    if "sampler" not in program.definition.keys:
        return _uniform_sample(space, count, generator)
    kernel = program.kernel("declared_sampler")
    points = np.ascontiguousarray(kernel(generator.normal(size=(count, kernel.inputs))))
    if not space.domain.contains(points).all():
        raise program.definition.source.error(("sampler",), "this gives points outside the domain.")
    return points


def _uniform_sample(space: Space, count: int, generator: np.random.Generator) -> Floats:
    """Rejection sampling against the largest density seen so far.

    Each draw keeps its own threshold, so when a larger density turns up the earlier draws are
    thinned to match and the sample stays exact.
    """
    is_constant = space.program.outline.is_constant
    draws = max(256, _ENTRIES_PER_ROUND // space.dim ** (1 if is_constant else 2))
    points, keys = np.empty((0, space.dim)), np.empty(0)
    ceiling, most, stalled = -np.inf, 0, 0
    while len(points) < count:
        drawn = generator.uniform(*space.domain.box, (draws, space.dim))
        drawn = drawn[space.domain.contains(drawn)]
        density = np.zeros(len(drawn))
        if not is_constant:
            with np.errstate(invalid="ignore"):
                sign, volume = np.linalg.slogdet(space.metric(drawn))
            density = np.where((sign > 0) & np.isfinite(volume), volume / 2, -np.inf)
        ceiling = max(ceiling, density.max(initial=-np.inf))
        points = np.concatenate([points, drawn])
        keys = np.concatenate([keys, density + generator.exponential(size=len(drawn))])
        points, keys = points[keys > ceiling], keys[keys > ceiling]
        stalled, most = 0 if len(points) > most else stalled + 1, max(most, len(points))
        if stalled > _MOST_ROUNDS_WITHOUT_GAIN:
            raise SolverError(
                f"{space.program.definition.name}: cannot sample, because the sample box holds no"
                " area or an infinite one. Give a `sample` box well inside the domain."
            )
    return points[:count]
