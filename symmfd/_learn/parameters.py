"""A manifold's parameters as one vector u that a descent can move, with u = 0 where they began.

An entry that cannot be 0, as a weight or a radius cannot, is θ·exp(u) and keeps its sign. Any other
is θ + unit·u, where a unit changes lengths by about their own size.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats, Mask
from symmfd._base.errors import InputError, SymmfdError, suggestion
from symmfd._base.locks import cached_property
from symmfd._geodesics.sensitivity.gradients import weighted_gradient
from symmfd._geodesics.solution import Solution
from symmfd._manifold.manifold import Manifold, internals

_MOST_ENTRIES_TRIED_AT_ZERO = 64
_PROBES = 512
_NUMBERS_IN_PROBES = 2**17
# The probes reach past the data and the sample box by this share of their width.
_BEYOND = 0.1
_ROWS_FOR_UNITS = 32


def parameter_names(manifold: Manifold, given: Any) -> list[str]:
    """Check `learn_parameters`: None, one name or several."""
    if given is None:
        return []
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    known = internals(manifold).definition.real_parameters
    for name in names:
        if not isinstance(name, str) or name not in known:
            is_size = isinstance(name, str) and name in manifold.parameters
            fault = "is a size or an index in" if is_size else "is not a parameter of"
            raise InputError(
                f"learn_parameters: {name!r} {fault} {manifold.name}.{suggestion(str(name), known)}"
                f" Those that can be learned: {', '.join(known) or 'none'}."
                + " symmfd.product gives a product weights."
                * (name == "weights")
            )
    return list(dict.fromkeys(names))


class Parameters:
    """The named parameters of `manifold`, to be learned from data at about these `points`."""

    def __init__(self, manifold: Manifold, names: list[str], points: Floats) -> None:
        self.manifold, self.names = manifold, names
        self._shapes = [np.shape(manifold.parameters[name]) for name in names]
        self._start = self._flat(manifold.parameters)
        self._probes = _probes(manifold, points)
        self._last: tuple[bytes, Manifold | None] = np.zeros(len(self)).tobytes(), manifold

    def __len__(self) -> int:
        return len(self._start)

    def at(self, u: Floats) -> Manifold | None:
        """The manifold at u, or None if its metric is not positive wherever it was."""
        if (key := u.tobytes()) != self._last[0]:
            self._last = key, self._sound(self._values(u))
        return self._last[1]

    def gradient(self, u: Floats, solved: Solution, weights: Floats) -> Floats:
        """The gradient in u of Σ weight · length, over pairs that were solved at u."""
        shaped = {name: self.manifold.parameters[name] for name in self.names}
        gradients = weighted_gradient(solved, shaped, weights)
        return self._flat(gradients) * np.where(self._keeps_sign, self._values(u), self._units)

    def rescaled(self, manifold: Manifold, factor: float) -> Manifold | None:
        """`manifold` with all lengths multiplied, if scaling the parameters together does that."""
        values, space = self._flat(manifold.parameters), internals(manifold).space
        probes = self._probes[:_ROWS_FOR_UNITS]
        metric = space.metric(probes)
        for power in (1.0, 2.0, -1.0, -2.0):
            scaled = self._sound(values * factor**power)
            if scaled is not None and _same_domain(scaled, manifold, self._probes):
                gap = internals(scaled).space.metric(probes) - factor**2 * metric
                if np.abs(gap).max(initial=0) <= 1e-9 * factor**2 * np.abs(metric).max(initial=0):
                    return scaled
        return None

    def _values(self, u: Floats) -> Floats:
        exponents = np.where(self._keeps_sign, u, 0.0)
        return np.where(
            self._keeps_sign, self._start * np.exp(exponents), self._start + self._units * u
        )

    def _flat(self, values: Mapping[str, Any]) -> Floats:
        return np.concatenate([np.ravel(values[name]) for name in self.names], dtype=np.float64)

    def _sound(self, values: Floats) -> Manifold | None:
        ends = np.cumsum([int(np.prod(shape)) for shape in self._shapes])
        parts = zip(self.names, np.split(values, ends[:-1]), self._shapes, strict=True)
        try:
            manifold = self.manifold.with_parameters(
                **{name: part.reshape(shape) if shape else part[0] for name, part, shape in parts}
            )
        except SymmfdError:
            return None
        space = internals(manifold).space
        inside = self._probes[space.domain.contains(self._probes)]
        return manifold if space.is_positive(inside).all() else None

    @cached_property
    def _keeps_sign(self) -> Mask:
        sizes = [int(np.prod(shape)) for shape in self._shapes]
        tried = (np.repeat(sizes, sizes) <= _MOST_ENTRIES_TRIED_AT_ZERO) & (self._start != 0)
        entries = np.arange(len(self))
        for entry in np.flatnonzero(tried):
            tried[entry] = self._sound(np.where(entries == entry, 0.0, self._start)) is None
        return tried

    @cached_property
    def _units(self) -> Floats:
        space, points = internals(self.manifold).space, self._probes[:_ROWS_FOR_UNITS]
        directions = np.random.default_rng(0).standard_normal(points.shape) / space.scales(points)
        weights = 0.5 / space.speed(points, directions)[:, None] ** 2
        rates = space.program.pullback(
            "density", [points, directions], weights, np.arange(len(points) + 1)
        )
        units = {}
        for name, shape in zip(self.names, self._shapes, strict=True):
            rate = np.sqrt(np.sum(np.nan_to_num(rates[name]) ** 2) / max(len(points), 1))
            size = max(1.0, float(np.linalg.norm(self.manifold.parameters[name])))
            units[name] = np.full(shape, size / max(1.0, rate * size))
        return self._flat(units)


def _probes(manifold: Manifold, points: Floats) -> Floats:
    """Some of the data, and points around it, at which the metric is positive to begin with."""
    space, rng = internals(manifold).space, np.random.default_rng(0)
    count = int(np.clip(_NUMBERS_IN_PROBES // manifold.dim**2, 2, _PROBES))
    lower = np.minimum(space.domain.box[0], points.min(axis=0))
    upper = np.maximum(space.domain.box[1], points.max(axis=0))
    shares = rng.uniform(-2 * _BEYOND, 1 + 2 * _BEYOND, (count, manifold.dim))
    around = lower + (upper - lower) * shares.clip(-_BEYOND, 1 + _BEYOND)
    probes = np.vstack([rng.permutation(points)[:count], around[space.domain.contains(around)]])
    return probes[space.is_positive(probes)]


def _same_domain(first: Manifold, second: Manifold, probes: Floats) -> bool:
    one, other = internals(first).domain, internals(second).domain
    return all(
        np.array_equal(*both)
        for both in (
            (one.periods, other.periods),
            (one.clearance(probes), other.clearance(probes)),
        )
    )
