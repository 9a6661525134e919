"""Spaces that test the search: each has competing routes, in random units about a random origin."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from symmfd._base.arguments import one_of, whole_number
from symmfd._base.arrays import Floats, Mask
from symmfd._base.locks import cached_property
from symmfd._manifold.geodesic import Geodesic
from symmfd._manifold.manifold import Manifold
from symmfd.testing._scenes import SCENES, Scene

#: What an answer may be off by, as a share of it, beyond the error that it states.
_SLACK = 1e-7
_SHARE_MOVED = 0.5


@dataclass(frozen=True)
class PlantedSpace:
    """A manifold with a known path between any two points. `keys` is its definition."""

    seed: int
    description: str
    keys: dict[str, Any] = field(repr=False)
    _scene: Scene = field(repr=False)
    _origin: Floats = field(repr=False)
    _unit: float = field(repr=False)

    @cached_property
    def manifold(self) -> Manifold:
        return Manifold(**self.keys)

    def distance(self, a: Any, b: Any) -> Floats:
        """The lengths of the known paths: upper bounds, and exact among polygons and layers."""
        ends = ((np.atleast_2d(end) - self._origin) / self._unit for end in (a, b))
        return self._unit * np.array(
            [self._scene.ceiling(*pair) for pair in zip(*ends, strict=True)]
        )

    def pairs(self, count: int) -> tuple[Floats, Floats]:
        """Seeded pairs. Each three in a row are the sides of a triangle."""
        dim, rng = len(self._origin), np.random.default_rng([self.seed, 1])
        points = rng.uniform(-2, 2, (20 * count + 60, dim))
        points = self._origin + self._unit * points[self._scene.contains(points)]
        rows = np.arange(count)
        return points[rows], points[rows - rows % 3 + (rows + 1) % 3]

    def is_wrong(self, a: Any, b: Any, found: Geodesic) -> Mask:
        """Which of the answers for `pairs` are `OK` and provably wrong.

        Those are longer than a known path, longer than the two other sides of their triangle, or
        shorter than a distance that is known exactly.
        """
        known, lengths, errors = self.distance(a, b), found.length, found.error
        is_wrong = lengths - errors > (1 + _SLACK) * known
        is_wrong |= self._scene.is_exact & (lengths + errors < (1 - _SLACK) * known)
        sides = (lengths + errors)[: len(lengths) // 3 * 3].reshape(-1, 3)
        others = (sides.sum(axis=1, keepdims=True) - sides).ravel()
        is_wrong[: len(others)] |= (lengths - errors)[: len(others)] > (1 + _SLACK) * others
        return np.asarray(found.ok & is_wrong)


def planted_space(seed: int, *, kind: str | None = None, dim: int | None = None) -> PlantedSpace:
    """A space with a valley, kernels, a layer's road, a grid, a passage, polygons or flat layers.

    Half of them are in units from 1e-5 to 1e4, and half lie far from the origin. None has a
    `sample`.

    >>> space = planted_space(1)
    >>> space.distance(*space.pairs(3)).shape
    (3,)
    """
    seed, names = whole_number("seed", seed, 0), list(SCENES)
    kind = names[seed % len(names)] if kind is None else one_of("kind", kind, names)
    (make, most), rng = SCENES[kind], np.random.default_rng([seed, 0])
    drawn = 2 if rng.random() < 0.3 else int(rng.integers(2, most + 1))
    dim = drawn if dim is None else whole_number("dim", dim, 2, most)
    scene = make(rng, dim)
    unit = float(10 ** rng.uniform(-5, 4)) if rng.random() < _SHARE_MOVED else 1.0
    origin = unit * 10 ** rng.uniform(1, 5) * rng.normal(size=dim) * (rng.random() < _SHARE_MOVED)
    entries = ", ".join(f"(x[{i}] - ({c!r}))/{unit!r}" for i, c in enumerate(origin.tolist()))
    keys: dict[str, Any] = {
        "name": f"planted_space_{seed}",
        "coordinates": {"x": dim},
        "parameters": {name: value.tolist() for name, value in scene.parameters.items()},
        "definitions": {"y": f"[{entries}]"},
        "metric": f"({scene.formula})^2",
        "constraints": scene.constraints,
    }
    description = (
        f"{kind} {dim}-d, unit {unit:.1g}, origin {np.abs(origin).max() / unit:.1g} units away"
    )
    return PlantedSpace(
        seed, description, {k: v for k, v in keys.items() if v}, scene, origin, unit
    )
