"""A definition's formulas as SymPy expressions, with their shapes checked."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import sympy as sp

from symmfd._base.errors import suggestion
from symmfd._definition import limits
from symmfd._definition.definition import Axes, Definition
from symmfd._derive.expressions import Scope, Value, as_list
from symmfd._derive.proofs import is_zero, seems_zero

#: The entries of a symmetric matrix that are not plainly zero, on and above the diagonal.
Entries = dict[tuple[int, int], Any]

_NAMED_METRICS = {"euclidean": 1, "minkowski": -1}


@dataclass(frozen=True, eq=False)
class Formulas:
    """Either `embedding` is empty and `form` is the metric, or `form` is G along the embedding."""

    definition: Definition
    coordinates: list[Any]
    parameters: list[Any]
    embedding: list[Any]
    form: Entries
    #: Each is positive inside the domain.
    constraints: list[Any]
    lower: dict[int, Any]
    upper: dict[int, Any]
    periods: dict[int, Any]
    ambient: list[Any]
    inverse: list[Any]
    start: list[Any]
    end: list[Any]
    distance: Any | None
    #: The names by which formulas reach the "base" point, the "ends" and the "ambient" point.
    names: dict[str, dict[str, Value]]
    #: Makes the scope of some names and the parameters.
    scope: Callable[[dict[str, Value]], Scope]

    @cached_property
    def jacobian(self) -> list[dict[int, Any]]:
        """For each ambient coordinate, its derivatives that are not plainly zero."""
        position = {symbol: index for index, symbol in enumerate(self.coordinates)}
        return [
            {position[x]: entry.diff(x) for x in entry.free_symbols & position.keys()}
            for entry in self.embedding
        ]

    @cached_property
    def metric(self) -> Entries:
        """The pullback J^T G J, or the metric as it was given."""
        if not self.embedding:
            return self.form
        terms: dict[tuple[int, int], list[Any]] = {}
        for (k, m), weight in self.form.items():
            for first, second in sorted({(k, m), (m, k)}):
                for i, left in self.jacobian[first].items():
                    for j, right in self.jacobian[second].items():
                        if i <= j:
                            terms.setdefault((i, j), []).append(weight * left * right)
        sums = {position: sp.Add(*terms[position]) for position in sorted(terms)}
        return {position: entry for position, entry in sums.items() if entry != 0}


def symmetric_matrix(entries: Entries, size: int) -> Any:
    return sp.ImmutableMatrix(size, size, lambda i, j: entries.get((min(i, j), max(i, j)), 0))


@lru_cache(maxsize=64)
def formulas_of(definition: Definition) -> Formulas:
    if definition.dim > limits.WRITTEN_OUT_DIMENSION:
        raise definition.source.error(
            ("coordinates",),
            f"{definition.dim} is past the limit of {limits.WRITTEN_OUT_DIMENSION} coordinates.",
        )
    try:
        return _Reader(definition).formulas()
    except RecursionError:
        message = "its definitions are nested too deeply. Simplify them."
        raise definition.source.error(("definitions",), message) from None


def _symbols(axes: tuple[Axes, ...], prefix: str = "") -> tuple[list[Any], dict[str, Value]]:
    """The symbols of some coordinates in order, and the names by which a formula reaches them."""
    symbols: list[Any] = []
    names: dict[str, Value] = {}
    for entry in axes:
        own = [sp.Symbol(prefix + name, real=True) for name in entry.components]
        names[prefix + entry.name] = own
        names |= {symbol.name: symbol for symbol in own}
        symbols += own
    return symbols, names


class _Reader:
    def __init__(self, definition: Definition) -> None:
        self.definition, self.keys, self.error = (
            definition,
            definition.keys,
            definition.source.error,
        )
        self.parameters = {
            name: sp.Symbol(name, real=True)
            if name in definition.real_parameters
            else sp.Rational(value)
            for name, value in definition.parameters.items()
        }
        self.coordinates, self.base_names = _symbols(definition.axes)
        self.base = self.scope(self.base_names)

    def scope(self, names: dict[str, Value]) -> Scope:
        return Scope(self.definition, names | self.parameters)

    def formulas(self) -> Formulas:
        definition = self.definition
        embedding = self.spread(self.base, "embedding")
        ambient, ambient_names = _symbols(definition.ambient_axes)
        start, end, pair_names = self.endpoints()
        everything = self.scope(pair_names | ambient_names | self.base_names)
        for name in definition.definitions:
            everything.read(name, "definitions", name)
        return Formulas(
            definition=definition,
            coordinates=self.coordinates,
            parameters=[self.parameters[name] for name in definition.real_parameters],
            embedding=embedding,
            form=self.ambient_metric(embedding)
            if "embedding" in self.keys
            else self.matrix(self.base, "metric", definition.dim),
            constraints=[
                margin
                for place, text in self.listed("constraints")
                for margin in self.base.margins(text, *place)
            ],
            lower=self.bounds(0),
            upper=self.bounds(1),
            periods={i: self.base.read(p.text, "periodic") for i, p in definition.periods.items()},
            ambient=ambient,
            inverse=self.inverse(self.scope(ambient_names)),
            start=start,
            end=end,
            distance=self.distance(self.scope(pair_names)),
            names={"base": self.base_names, "ends": pair_names, "ambient": ambient_names},
            scope=self.scope,
        )

    def listed(self, key: str) -> list[tuple[tuple[str | int, ...], str]]:
        value = self.keys.get(key, [])
        if isinstance(value, str):
            return [((key,), value)]
        entries = value.items() if isinstance(value, dict) else enumerate(value)
        return [((key, position), text) for position, text in entries]

    def spread(self, scope: Scope, key: str) -> list[Any]:
        return [x for place, text in self.listed(key) for x in as_list(scope.read(text, *place))]

    def bounds(self, side: int) -> dict[int, Any]:
        return {
            index: self.base.read(ends[side].text, "domain")
            for index, ends in self.definition.bounds.items()
            if math.isfinite(ends[side].value)
        }

    def endpoints(self) -> tuple[list[Any], list[Any], dict[str, Value]]:
        axes = self.definition.axes
        (start, start_names), (end, end_names) = _symbols(axes, "a_"), _symbols(axes, "b_")
        whole = {"a": start, "b": end} if len(axes) == 1 and axes[0].size else {}
        declared = self.definition.definitions.keys() | self.parameters.keys()
        names = whole | start_names | end_names
        # The endpoints must stay distinct from a parameter that happens to be called a_x.
        clashes = {x: sp.Dummy(x.name, real=True) for x in (*start, *end) if x.name in declared}
        start, end = ([clashes.get(x, x) for x in symbols] for symbols in (start, end))
        return start, end, {name: value for name, value in names.items() if name not in declared}

    def ambient_metric(self, embedding: list[Any]) -> Entries:
        size, dim = len(embedding), self.definition.dim
        if size < dim:
            raise self.error(
                ("embedding",),
                f"it has {size} component(s) for {dim} coordinates, so its metric is degenerate."
                f" Give at least {dim}.",
            )
        names: dict[str, Value] = {}
        used = 0
        for entry in self.definition.ambient_axes:
            own = embedding[used : used + len(entry.components)]
            names |= {entry.name: own} | dict(zip(entry.components, own, strict=False))
            used += len(entry.components)
        if used not in (0, size):
            raise self.error(
                ("ambient_coordinates",), f"found {used} for an embedding of {size} components."
            )
        given = self.keys.get("ambient_metric", "euclidean")
        if isinstance(given, str) and given.lower() in _NAMED_METRICS:
            signs = [1] * (size - 1) + [_NAMED_METRICS[given.lower()]]
            return {(k, k): sp.Integer(sign) for k, sign in enumerate(signs)}
        is_word = isinstance(given, str) and given.isalpha()
        if is_word and (hint := suggestion(given, _NAMED_METRICS)):
            raise self.error(("ambient_metric",), f"unknown metric {given!r}.{hint}")
        return self.matrix(self.scope(self.base_names | names), "ambient_metric", size)

    def matrix(self, scope: Scope, key: str, size: int) -> Entries:
        """A matrix, a diagonal, or one factor for the whole diagonal."""
        given = self.keys[key]
        if isinstance(given, list) and any(isinstance(row, list) for row in given):
            return self.full_matrix(scope, key, size)
        if isinstance(given, str) and not isinstance(factor := scope.read(given, key), list):
            return {(k, k): factor for k in range(size)}
        diagonal = self.spread(scope, key)
        if len(diagonal) != size:
            raise self.error((key,), f"the diagonal has {len(diagonal)} entries. It needs {size}.")
        return {(k, k): entry for k, entry in enumerate(diagonal)}

    def full_matrix(self, scope: Scope, key: str, size: int) -> Entries:
        rows = [
            [x for j, text in enumerate(as_list(row)) for x in as_list(scope.read(text, key, i, j))]
            for i, row in enumerate(self.keys[key])
        ]
        if len(rows) != size or any(len(row) != size for row in rows):
            raise self.error((key,), f"the matrix must be {size} by {size}.")
        for i in range(size):
            for j in range(i):
                gap = rows[i][j] - rows[j][i]
                if gap != 0 and not seems_zero(gap, 1e-12) and not is_zero(gap):
                    raise self.error(
                        (key, i, j), f"differs from {key}[{j}][{i}]. A metric must be symmetric."
                    )
        return {(i, j): rows[i][j] for i in range(size) for j in range(i, size) if rows[i][j] != 0}

    def inverse(self, scope: Scope) -> list[Any]:
        given = self.keys.get("inverse")
        if isinstance(given, dict):
            names = [entry.name for entry in self.definition.axes]
            if given.keys() != set(names):
                raise self.error(("inverse",), f"give one formula for each of {', '.join(names)}.")
            values = [
                x for name in names for x in as_list(scope.read(given[name], "inverse", name))
            ]
        else:
            values = self.spread(scope, "inverse")
        if given and len(values) != self.definition.dim:
            raise self.error(
                ("inverse",), f"found {len(values)} formulas for {self.definition.dim} coordinates."
            )
        return values

    def distance(self, scope: Scope) -> Any | None:
        if "distance" not in self.keys:
            return None
        value = scope.read(self.keys["distance"], "distance")
        if isinstance(value, list):
            raise self.error(("distance",), "this is a vector. Use norm(...) or dot(...).")
        return value
