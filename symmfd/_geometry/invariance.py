"""Whether a period or a gluing really maps the manifold onto itself."""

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
