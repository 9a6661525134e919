"""Check a definition's gluings, and open the bounds that they join."""

from __future__ import annotations

import numpy as np

from symmfd._definition.definition import Definition
from symmfd._geometry.invariance import AGREEMENT, relative_gap
from symmfd._geometry.isometries import Isometry
from symmfd._geometry.space import Space

_POINTS = 256
_JUST_OUTSIDE = 1e-4


def opened(space: Space, maps: list[Isometry]) -> Definition:
    """Turn the bounds that a gluing joins into a sample box, since they confine no path."""
    definition, domain = space.program.definition, space.domain
    points = space.scattered(_POINTS)
    images = np.concatenate([move(points)[0] for move in maps])
    widths = np.ptp(domain.box, axis=0)
    slack = AGREEMENT * widths
    crossed = ((images < domain.lower - slack) | (images > domain.upper + slack)).any(axis=0)
    if not crossed.any():
        return definition
    moves = [*maps, *(move.inverse() for move in maps)]
    for index in np.flatnonzero(crossed).tolist():
        for side, bound in enumerate(definition.bounds[index]):
            beyond = points.copy()
            beyond[:, index] = bound.value + (2 * side - 1) * _JUST_OUTSIDE * widths[index]
            if np.isinf(bound.value):
                continue
            returns = np.any([domain.contains(move(beyond)[0]) for move in moves], axis=0)
            if returns.mean() < 0.25:
                name = definition.coordinates[index]
                raise definition.source.error(
                    ("gluings",),
                    f"these take {name} out of its bounds, yet do not join {name} = {bound.text} to"
                    f" another side. Correct them, or the `domain` of {name}.",
                )
    names = definition.coordinates
    box = {name: [float(end[i]) for end in domain.box] for i, name in enumerate(names)}
    kept = {i: ends for i, ends in definition.bounds.items() if not crossed[i]}
    return definition.replace(
        domain={names[i]: [end.text for end in ends] for i, ends in kept.items()}, sample=box
    )


def refuse_distortion(space: Space, maps: list[Isometry]) -> None:
    """Refuse a gluing that does not keep the metric or the constraints."""
    definition, points = space.program.definition, space.scattered(_POINTS)
    vectors = np.random.default_rng(0).normal(size=points.shape) * np.ptp(space.domain.box, axis=0)
    for index, move in enumerate(maps):
        images, slopes = move(points)
        before = space.speed(points, vectors)
        after = space.speed(images, (vectors[:, None] @ slopes)[:, 0])
        gaps = relative_gap(before, after)
        if gaps.max() > AGREEMENT:
            row = int(gaps.argmax())
            fault = (
                f"it stretches a step at {_shown(points[row])} by {after[row] / before[row]:.7g}"
            )
        elif not (inside := space.domain.contains(images)).all():
            fault = f"it takes {_shown(points[inside.argmin()])} out of the domain"
        else:
            continue
        raise definition.source.error(
            ("gluings", index), f"this is no isometry: {fault}. Correct it, or the metric."
        )


def _shown(point: np.ndarray) -> str:
    return f"({', '.join(f'{value:g}' for value in point[:8])})"
