"""exp, log and transport on a manifold that was recognised as a model space."""

from __future__ import annotations

import re
from functools import cache
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats, Mask
from symmfd._base.errors import InputError
from symmfd._compile.kernel import Kernel, NativeKernel
from symmfd._compile.program import Program
from symmfd._compile.rows import by_rows
from symmfd._emit.charts import CHARTS, map_source
from symmfd._geometry.space import Space

# In radians: this close to a pole is at it.
_AT_A_POLE = 1e-12
_FEW_DIMENSIONS = 16

_source = cache(map_source)


def _without_its_distance(program: Program) -> dict[str, Any] | None:
    """A long `distance` has vectors read whole, which hides a metric that is short written out."""
    definition, keys = program.definition, program.definition.keys
    if "distance" not in keys or definition.array_use or definition.dim <= _FEW_DIMENSIONS:
        return None
    kept = {key: keys[key] for key in keys if key not in ("distance", "definitions", "description")}
    needed: dict[str, str] = {}
    while more := (
        {*re.findall(r"\w+", str([kept, needed]))} & definition.definitions.keys() - needed.keys()
    ):
        needed |= {name: definition.definitions[name] for name in sorted(more)}
    bare = definition.replace(distance=None, definitions=needed)
    return Program(bare, program.backend).structure.model


class FlatMaps:
    """For a constant metric, where the shortest way is the nearest image along each period."""

    def __init__(self, space: Space) -> None:
        self._domain = space.domain

    def exp(self, a: Floats, v: Floats) -> Floats:
        return a + v

    def log(self, a: Floats, b: Floats) -> Floats:
        return self._domain.difference(a, b)

    def transport(self, a: Floats, b: Floats, v: Floats) -> Floats:
        return v.copy()


class ModelMaps:
    """A row is NaN where a formula cannot be trusted. See `shooting` on vectors at a pole."""

    @classmethod
    def of(cls, space: Space) -> ModelMaps | None:
        program = space.program
        if (model := program.structure.model or _without_its_distance(program)) is None:
            return None
        try:
            numbers = np.array([program.definition.value(text) for text in model["numbers"]])
        except InputError:
            # With these values of the parameters, the same formula is another space's metric.
            return None
        return cls(space, model["chart"], tuple(model["order"]), numbers)

    def __init__(self, space: Space, chart: str, order: tuple[int, ...], numbers: Floats) -> None:
        self._space, self._chart, self._order, self._numbers = space, chart, order, numbers
        self._kernels: dict[str, Kernel] = {}
        zeros = numbers.reshape(2, -1).prod(axis=0) if CHARTS[chart].squares else np.zeros(0)
        self._latitudes = tuple(np.flatnonzero(np.abs(zeros + np.pi / 2) < 1e-15).tolist())

    def exp(self, a: Floats, v: Floats) -> Floats:
        if (null := self._null_axes(a)) is not None:
            a, v = a + null * v, v * ~null
        ends = self._run("exp", a, v)
        if CHARTS[self._chart].squares:
            # Rounding may put a pole just past its bound.
            np.clip(ends, self._space.domain.lower, self._space.domain.upper, out=ends)
        return ends

    def log(self, a: Floats, b: Floats) -> Floats:
        if (null := self._null_axes(a)) is None:
            return self._run("log", a, b)
        velocities = self._run("log", np.where(null, b, a), b)
        return np.where(null, self._space.domain.difference(a, b), velocities)

    def transport(self, a: Floats, b: Floats, v: Floats) -> Floats:
        if (null := self._null_axes(a)) is not None:
            a, v = a + null * v, v * ~null
        if (null := self._null_axes(b)) is None:
            return self._run("transport", a, b, v)
        renamed = np.where(null, self._run("heading", a, b, v), b)
        turns = self._space.domain.difference(b, renamed) * v.any(axis=1, keepdims=True)
        return np.where(null, turns, self._run("transport", a, renamed, v))

    def _null_axes(self, points: Floats) -> Mask | None:
        """The angles that come after one which is at a pole. None if no point has any."""
        if not CHARTS[self._chart].squares:
            return None
        domain, null, dim = self._space.domain, None, len(self._order)
        for k, axis in enumerate(self._order[:-1]):
            is_angle = k > 0 or self._chart == "angles"
            column, margin = points[:, axis], is_angle * _AT_A_POLE / self._numbers[k]
            at_pole = column <= domain.lower[axis] + margin
            if is_angle:
                at_pole |= column >= domain.upper[axis] - margin
            if at_pole.any():
                null = np.zeros((len(points), dim), bool) if null is None else null
                null[np.ix_(at_pole, self._order[k + 1 :])] = True
        return null

    def _run(self, name: str, *columns: Floats) -> Floats:
        if name not in self._kernels:
            kind: Any = Kernel if self._space.program.backend == "numpy" else NativeKernel
            source = _source(self._chart, self._order, self._latitudes, name)
            self._kernels[name] = kind(source, self._numbers)
        return by_rows(self._kernels[name], *columns)
