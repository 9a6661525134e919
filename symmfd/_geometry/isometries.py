"""The maps that a definition's `gluings` declare, with their inverses."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import permutations
from typing import Protocol

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._geometry.space import Space

_EXACT = 1e-12
# Maps that together move points by less than this share of the box never close up.
_DENSE = 1e-7
_NEWTON_STEPS = 60


class Isometry(Protocol):
    def __call__(self, points: Floats) -> tuple[Floats, Floats]:
        """The images, and the derivatives (n or 1, dim, dim), with a row for each base axis."""

    def inverse(self) -> Isometry: ...


@dataclass(frozen=True)
class Affine:
    """x -> x @ matrix + shift."""

    matrix: Floats
    shift: Floats

    def __call__(self, points: Floats) -> tuple[Floats, Floats]:
        return points @ self.matrix + self.shift, self.matrix[None]

    def inverse(self) -> Affine:
        matrix = np.asarray(np.linalg.inv(self.matrix), float)
        return Affine(matrix, -self.shift @ matrix)

    def then(self, other: Affine) -> Affine:
        return Affine(self.matrix @ other.matrix, other(self.shift)[0])


@dataclass(frozen=True)
class Curved:
    """Any other map, evaluated by its kernel."""

    space: Space
    index: int

    def __call__(self, points: Floats) -> tuple[Floats, Floats]:
        dim, kernel = self.space.dim, self.space.program.kernel("gluings")
        values = kernel(points.repeat(dim, axis=0), np.tile(np.eye(dim), (len(points), 1)))
        own = values.reshape(len(points), dim, kernel.outputs // (2 * dim), 2, dim)[
            :, :, self.index
        ]
        return own[:, 0, 0], own[:, :, 1]

    def inverse(self) -> Isometry:
        probes = self.space.probes
        back = self(self(probes)[0])[0]
        return self if _agree(self.space, probes, back) else _Inverse(self)


@dataclass(frozen=True)
class _Inverse:
    """A gluing's inverse, by damped Newton steps. It is NaN where those do not converge."""

    forward: Curved

    def __call__(self, points: Floats) -> tuple[Floats, Floats]:
        found, rate = points.copy(), np.ones((len(points), 1))
        with np.errstate(all="ignore"):
            images, slopes = self.forward(found)
            for _ in range(_NEWTON_STEPS):
                step = np.einsum("ni,nij->nj", points - images, _inverted(slopes))
                size = np.abs(found).max(axis=1) + np.abs(points).max(axis=1)
                settled = np.abs(step).max(axis=1) <= _EXACT * size
                if not len(rows := np.flatnonzero(~settled & np.isfinite(step).all(axis=1))):
                    break
                trial = found[rows] + rate[rows] * step[rows]
                image, slope = self.forward(trial)
                before, after = (
                    np.linalg.norm(x - points[rows], axis=1) for x in (images[rows], image)
                )
                gains = (after < before) & self.forward.space.domain.contains(trial)
                rate[rows] = np.where(gains[:, None], np.minimum(4 * rate[rows], 1), rate[rows] / 2)
                kept = rows[gains]
                found[kept], images[kept], slopes[kept] = trial[gains], image[gains], slope[gains]
            return np.where(settled[:, None], found + step, np.nan), _inverted(slopes)

    def inverse(self) -> Isometry:
        return self.forward


def _inverted(matrices: Floats) -> Floats:
    regular = np.isfinite(np.linalg.slogdet(matrices)[1])[:, None, None]
    inverses = np.linalg.inv(np.where(regular, matrices, np.eye(matrices.shape[1])))
    return np.where(regular, inverses, np.nan)


def _agree(space: Space, first: Floats, second: Floats) -> bool:
    size = np.ptp(space.domain.box, axis=0) + np.abs(first)
    return bool((np.abs(first - second) <= _EXACT * size).all())


def declared(space: Space) -> list[Isometry]:
    """One map for each gluing. Whether it keeps the metric is not yet known."""
    maps: list[Isometry] = []
    # Far outside the box too, where a map that is affine only in pieces shows it.
    points = np.concatenate([space.probes, 37 * space.probes, -37 * space.probes])
    for index in range(len(space.program.definition.keys["gluings"])):
        curved = Curved(space, index)
        (shift,), (matrix,) = curved(np.zeros((1, space.dim)))
        affine = Affine(matrix, shift)
        is_affine = _agree(space, curved(points)[0], affine(points)[0]) and np.linalg.det(matrix)
        maps.append(affine if is_affine else curved)
    return maps


def reduced(space: Space, maps: list[Affine], norm: Callable[[Floats], Floats]) -> list[Affine]:
    """Generators of the same group that move points less, by Nielsen's transformations.

    On a lattice this is Euclid's algorithm. The periods take part, and are left out of the result.
    """
    domain, probes, eye = space.domain, space.probes, np.eye(space.dim)
    width = float(norm(np.ptp(domain.box, axis=0)))

    def displacement(move: Affine) -> float:
        return float(np.sqrt(np.mean(norm(move(probes)[0] - probes) ** 2)))

    def shortened(move: Affine, by: Affine) -> Affine:
        """The shortest of the products with by, by^2, by^4, ... while they get shorter."""
        options = move.then(by), by.then(move)
        best = min(options, key=displacement)
        gains = displacement(best) < displacement(move) * (1 - 1e-9)
        return shortened(best, by.then(by)) if gains else move

    maps = [*maps, *(Affine(eye, domain.periods[i] * eye[i]) for i in domain.periodic)]
    least, changed = _DENSE * min(width, *map(displacement, maps)), True
    while changed:
        changed = False
        for i, j in permutations(range(len(maps)), 2):
            if _DENSE * least >= displacement(maps[j]) or displacement(maps[j]) <= _EXACT * width:
                continue
            if displacement(maps[j]) < least:
                raise space.program.definition.source.error(
                    ("gluings",),
                    "together, and with the periods, these bring every point as near to any other"
                    " as you like. Write each shift exactly, as in 2*pi/3.",
                )
            shorter = shortened(shortened(maps[i], maps[j]), maps[j].inverse())
            maps[i], changed = shorter, changed or shorter is not maps[i]
    steps = (domain.difference(probes, move(probes)[0]) for move in maps)
    return [move for move, step in zip(maps, steps, strict=True) if norm(step).max() > least]
