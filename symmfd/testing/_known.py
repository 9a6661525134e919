"""Spaces whose distances are known exactly, in coordinates that hide what they are."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from symmfd._base.arguments import one_of, whole_number
from symmfd._base.arrays import Floats, Mask
from symmfd._base.locks import cached_property
from symmfd._manifold.geodesic import Geodesic
from symmfd._manifold.manifold import Manifold
from symmfd.testing import _changes, _models
from symmfd.testing._changes import Change, combination
from symmfd.testing._models import Model

KINDS = ("flat", "torus", "sphere", "cone", "hyperbolic")
_MOST_DIMENSIONS = 8
_CHARTS = {
    "flat": [_models.cartesian],
    "sphere": [_models.stereographic, _models.gnomonic],
    "cone": [_models.cone],
    "hyperbolic": [_models.hyperboloid, _models.horospherical],
}
_SHARE_POLAR, _SHARE_CLOSE, _SHARE_FAR = 0.2, 0.1, 0.05
#: What an answer may be off by, beyond the error that it states.
_SLACK = 1e-6


@dataclass(frozen=True)
class KnownSpace:
    """A manifold with its true distances. `keys` is its definition, as a manifold file has it.

    >>> known_space(7).manifold.dim
    2
    """

    seed: int
    description: str
    keys: dict[str, Any] = field(repr=False)
    _model: Model = field(repr=False)
    _changes: Sequence[Change] = field(repr=False)

    @cached_property
    def manifold(self) -> Manifold:
        return Manifold(**self.keys)

    def distance(self, a: Any, b: Any) -> Floats:
        """The true distances between the rows of `a` and of `b`, each (n, dim)."""
        ends = [np.atleast_2d(np.asarray(end, dtype=np.float64)) for end in (a, b)]
        for change in self._changes:
            ends = [change(end) for end in ends]
        return self._model.distance(*ends)

    def pairs(self, count: int) -> tuple[Floats, Floats]:
        """Seeded pairs in the sample box; some are close, and some reach far outside it.

        Fewer pairs are the first of more, so a pair is named by the seed and its row.
        """
        lower, upper = np.array(list(self.keys["sample"].values()), dtype=np.float64).T
        draws = np.random.default_rng([self.seed, 1]).random((count, 2 * len(lower) + 1))
        lot, (a, b) = draws[:, :1], np.split(draws[:, 1:], 2, axis=1)
        b = np.where(lot < _SHARE_CLOSE, a + (b - a) * 10 ** (-1 - 3 * lot / _SHARE_CLOSE), b)
        if "domain" not in self.keys:
            b = np.where(lot > 1 - _SHARE_FAR, 3 * b - 1, b)
        return lower + a * (upper - lower), lower + b * (upper - lower)

    def is_wrong(self, a: Any, b: Any, found: Geodesic) -> Mask:
        """The pairs that are `OK`, and off by more than their error plus 1e-6."""
        within = np.abs(found.length - self.distance(a, b)) <= found.error + _SLACK
        return np.asarray(found.ok & ~within)


def known_space(seed: int, *, kind: str | None = None, dim: int | None = None) -> KnownSpace:
    """A flat space, torus, sphere, cone or hyperbolic space, under random changes of coordinates.

    Any 40 seeds in a row give every kind in every dimension from 1 to 8.

    >>> space = known_space(7)
    >>> a, b = space.pairs(5)
    >>> space.distance(a, b).shape
    (5,)
    """
    seed = whole_number("seed", seed, 0)
    kind = KINDS[seed % len(KINDS)] if kind is None else one_of("kind", kind, KINDS)
    in_turn = 1 + seed // len(KINDS) % _MOST_DIMENSIONS
    dim = in_turn if dim is None else whole_number("dim", dim, 1, _MOST_DIMENSIONS)
    rng = np.random.default_rng([seed, 0])
    model, changes, box = _drawn(rng, kind, dim)
    by_embedding = bool(model.embedding) and rng.random() < 0.5
    coordinates = [f"x{i}" for i in range(dim)]
    keys = {
        "name": f"known_space_{seed}",
        "coordinates": coordinates,
        **_formulas(model, changes, coordinates, by_embedding),
        **model.keys,
        "sample": dict(zip(coordinates, box, strict=True)),
    }
    form = "embedding" if by_embedding else "metric"
    steps = ", ".join(change.name for change in changes) or "unchanged"
    return KnownSpace(
        seed, f"{kind} {dim}-d ({model.chart}), {form}, {steps}", keys, model, changes
    )


def _drawn(
    rng: np.random.Generator, kind: str, dim: int
) -> tuple[Model, list[Change], list[list[float]]]:
    """A model, the changes that lead to its coordinates, and the box that points come from."""
    turn = [0, 2 * np.pi]
    if kind == "torus":
        model, box = _models.torus(rng, dim), [turn] * dim
        offered = [_changes.wavy(rng, dim, periodic=True), _changes.periodic_step(rng, dim)]
    elif dim > 1 and rng.random() < _SHARE_POLAR:
        model, box = _models.polar(kind, rng, dim), [*[[0, np.pi]] * (dim - 1), turn]
        offered = [_changes.wavy_angles(rng, dim), _changes.twist(rng, dim)]
    else:
        model, box = _CHARTS[kind][rng.integers(len(_CHARTS[kind]))](rng, dim), [[-2, 2]] * dim
        offered = [_changes.linear(rng, dim), _changes.wavy(rng, dim), _changes.step(rng, dim)]
    chosen = [offered[i] for i in rng.permutation(len(offered)) if rng.random() < 0.55]
    return model, chosen, [list(ends) for ends in box]


def _formulas(
    model: Model, changes: list[Change], x: list[str], by_embedding: bool
) -> dict[str, Any]:
    """The model pulled back through the changes, with each stage's values named."""
    definitions: dict[str, str] = {}

    def named(stem: str, formulas: list[str]) -> list[str]:
        names = [f if re.fullmatch(r"\w+", f) else f"{stem}_{i}" for i, f in enumerate(formulas)]
        definitions.update({n: f for n, f in zip(names, formulas, strict=True) if n != f})
        return names

    def times(stem: str, rows: list[list[str]], matrix: list[list[str]]) -> list[list[str]]:
        return [
            named(f"{stem}_{i}", [combination(row, column) for column in zip(*matrix, strict=True)])
            for i, row in enumerate(rows)
        ]

    jacobian = np.eye(len(x), dtype=int).astype(str).tolist()
    for stage, change in enumerate(changes):
        if not by_embedding:
            jacobian = times(f"J{stage}", change.jacobian(x), jacobian)
        x = named(f"z{stage}", change.formulas(x))
    definitions |= {f"y{i}": name for i, name in enumerate(x)}
    if by_embedding:
        ambient = {"ambient_metric": "minkowski"} if model.is_minkowski else {}
        return {"definitions": definitions, "embedding": model.embedding, **ambient}
    forms = times("form", [covector for _, covector in model.squares], jacobian)
    weights = [weight for weight, _ in model.squares]

    def entry(i: int, j: int) -> str:
        products = [combination([form[i]], [form[j]]) for form in forms]
        groups = {weight: [str(int(w == weight)) for w in weights] for weight in weights}
        return combination(list(groups), [combination(own, products) for own in groups.values()])

    axes = range(len(x))
    metric = [[entry(min(i, j), max(i, j)) for j in axes] for i in axes]
    return {"definitions": definitions, "metric": metric}
