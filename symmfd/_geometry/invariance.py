"""Compare geometries at a few points: two manifolds, or one with its image under a period."""

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._geometry.space import Space

#: Two numbers that should be equal may differ by this share.
AGREEMENT = 1e-6


def relative_gap(first: Floats, second: Floats) -> Floats:
    """For each point, the largest difference as a share of the values' usual size.

    It is infinite where only one side has a value.
    """
    first, second = first.reshape(len(first), -1), second.reshape(len(first), -1)
    neither = ~np.isfinite(first) & ~np.isfinite(second)
    first, second = np.where(neither, 0, first), np.where(neither, 0, second)
    largest = np.abs(np.nan_to_num(first, posinf=0, neginf=0)).max(axis=1)
    size = largest + np.median(largest) + 1e-300
    return np.asarray(np.nan_to_num(np.abs(first - second).max(axis=1) / size, nan=np.inf))


def are_alike(first: Space, second: Space) -> bool:
    """Whether two spaces of one dimension have the same domain, gluings and metric."""
    points = first.probes
    vectors = np.random.default_rng(0).normal(size=points.shape) * np.ptp(first.domain.box, axis=0)

    def values(space: Space) -> list[Floats]:
        domain = space.domain
        margins = domain.margins(points, vectors)[0] if domain.constrained else np.empty(0)
        return [domain.lower, domain.upper, domain.periods, margins, space.speed(points, vectors)]

    ours, theirs = (space.program.definition.keys.get("gluings") for space in (first, second))
    return ours == theirs and all(
        x.shape == y.shape and np.allclose(x, y, AGREEMENT, 0, equal_nan=True)
        for x, y in zip(values(first), values(second), strict=True)
    )


def period_gaps(space: Space, points: Floats, index: int) -> dict[str, float]:
    """How far the metric, the embedding and the domain are from repeating in one coordinate."""
    vectors = np.random.default_rng(0).normal(size=points.shape) * np.ptp(space.domain.box, axis=0)
    functions = {"metric": lambda points: space.speed(points, vectors)}
    if space.program.outline.ambient_dim:
        functions["embedding"] = space.embed
    if space.domain.constrained:
        functions["domain"] = lambda points: space.domain.margins(points, points)[0]
    shifted = points.copy()
    shifted[:, index] += space.domain.periods[index]
    return {what: relative_gap(f(points), f(shifted)).max() for what, f in functions.items()}


def period_fault(space: Space, index: int, gaps: dict[str, float]) -> str:
    period = space.program.definition.periods[index]
    return (
        f"the {max(gaps, key=gaps.__getitem__)} does not repeat after {period.text}. Correct"
        " `periodic`; or, if the ends join with a flip or a shift, declare that under `gluings`."
    )
