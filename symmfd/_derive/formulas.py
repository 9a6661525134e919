"""A definition's formulas as SymPy expressions, with their shapes checked."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from symmfd._base.errors import DefinitionError
from symmfd._base.locks import cached_property
from symmfd._definition import limits
from symmfd._definition.array_values import entry_names
from symmfd._definition.auxiliary import auxiliary_definitions
from symmfd._definition.definition import Axes, Definition
from symmfd._definition.syntax import ROUNDING_WIDTH
from symmfd._derive.arrays import language
from symmfd._derive.arrays.calls import d, has_calls, shape_of, size_of, whole
from symmfd._derive.arrays.operations import Shape, Stack
from symmfd._derive.arrays.rounding import rounded
from symmfd._derive.expressions import Scope, TooLong, Value, as_blocks
from symmfd._derive.families.fisher import fisher_metric
from symmfd._derive.metrics import ambient_names, read_metric
from symmfd._derive.size import parts

#: The entries of a symmetric matrix that are not plainly zero, on and above the diagonal.
Entries = dict[tuple[int, int], Any]


@dataclass(frozen=True, eq=False)
class Formulas:
    """A definition's formulas in SymPy.

    With an `embedding`, `form` is the ambient metric G along it. With none, `form` is the metric g.
    With arrays, an item of a list may be a whole vector, and `form` is then indexed by items. If
    `form` is empty, `line_element` gives the metric.
    """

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
    #: The symbols for the arrays that are not written out among `parameters`.
    arrays: list[Any]
    #: The shape of each symbol that stands for an array: a parameter, or a long vector of
    #: coordinates.
    shapes: dict[Any, Shape]
    #: v^T g v, with v written as differentials.
    line_element: Any | None
    #: The array that `line_element` was made from, which only its values can show to be symmetric.
    square: Any | None
    #: See `Outline`.
    integrand: dict[str, Any] | None

    @cached_property
    def has_arrays(self) -> bool:
        """Whether the geometry holds array operations, which the passes cannot analyse."""
        is_written_out = len(self.coordinates) == self.definition.dim
        return not is_written_out or has_calls([*self.geometry, *self.constraints])

    @property
    def geometry(self) -> list[Any]:
        """All the expressions that the metric depends on."""
        given = [] if self.line_element is None else [self.line_element]
        return [*self.embedding, *self.form.values(), *given]

    @property
    def square_of_speed(self) -> Any:
        """v^T g v in differentials, whichever way the metric was given."""
        if self.line_element is not None:
            return self.line_element
        rates = [d(member) for member in self.embedding or _members(self.coordinates, self.shapes)]
        entries = self.form.items()
        return sp.Add(
            *((2 - (i == j)) * g * language.total(rates[i] * rates[j]) for (i, j), g in entries)
        )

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
def formulas_of(definition: Definition, keeps_vectors: bool = False) -> Formulas:
    """Read a definition into SymPy.

    Vectors are written out by components, as the passes need, unless that makes a formula too long.
    """
    most = limits.SOLVER_DIMENSION if definition.array_use else limits.WRITTEN_OUT_DIMENSION
    try:
        try:
            return _Reader(definition, keeps_vectors or definition.dim > most).formulas()
        except DefinitionError as error:
            if not isinstance(error.__context__, TooLong):
                raise
            return _Reader(definition, keeps_vectors=True).formulas()
    except RecursionError:
        message = "its definitions are nested too deeply. Simplify them."
        raise definition.source.error(("definitions",), message) from None


class _Reader:
    def __init__(self, definition: Definition, keeps_vectors: bool) -> None:
        self.definition, self.keys = definition, definition.keys
        self.error, self.keeps_vectors = definition.source.error, keeps_vectors
        self.shapes: dict[Any, Shape] = {}
        self.parameters = {name: self.parameter(name) for name in definition.parameters}
        self.coordinates, self.base_names = self.symbols(definition.axes)
        self.base = self.scope(self.base_names)

    def parameter(self, name: str) -> Value:
        value = self.definition.parameters[name]
        if name in self.definition.arrays:
            return self.array(name, value.shape)[1]
        if name not in self.definition.real_parameters:
            return sp.Rational(value)
        entries = [_symbol(entry) for entry in entry_names(name, np.shape(value))]
        return language.from_entries(entries, np.shape(value))

    def array(self, name: str, shape: Shape) -> tuple[Any, Value]:
        symbol = sp.Dummy(name, real=True)
        self.shapes[symbol] = shape
        return symbol, whole(symbol, shape)

    def symbols(
        self, axes: tuple[Axes, ...], prefix: str = ""
    ) -> tuple[list[Any], dict[str, Value]]:
        """The symbols of some coordinates in order, and the names by which formulas reach them."""
        symbols: list[Any] = []
        names: dict[str, Value] = {}
        for entry in axes:
            name, is_whole = prefix + entry.name, self.keeps_vectors and entry.size
            if is_whole and self.definition.dim > limits.SOLVER_DIMENSION:
                symbol, names[name] = self.array(name, entry.shape)
                symbols.append(symbol)
                continue
            own = [_symbol(prefix + component) for component in entry.components]
            names[name] = (
                # Not the stack itself, which would be written out again.
                whole(Stack(entry.shape)(*own), entry.shape)
                if is_whole
                else language.from_entries(own, entry.shape)
            )
            names |= {symbol.name: symbol for symbol in own}
            symbols += own
        return symbols, names

    def scope(self, names: dict[str, Value]) -> Scope:
        return Scope(self.definition, names | self.parameters)

    def formulas(self) -> Formulas:
        definition = self.definition
        embedding = self.spread(self.base, "embedding")
        ambient, outer_names = self.symbols(definition.ambient_axes)
        start, end, pair_names = self.endpoints()
        drawn = {name: _symbol(name) for name in self.keys.get("support", {})}
        everything = self.scope(drawn | pair_names | outer_names | self.base_names)
        unread = set() if self.keeps_vectors else auxiliary_definitions(definition)
        for name in definition.definitions:
            if name not in unread:
                everything.read(name, "definitions", name)
        constraints = [
            margin
            for place, text in self.definition.listed("constraints")
            for margin in self.base.margins(text, *place)
        ]
        line_element = square = integrand = None
        if drawn:
            scope = self.scope(drawn | self.base_names)
            form, integrand = fisher_metric(definition, scope, self.coordinates, constraints)
        else:
            form, line_element, square = self.metric(embedding)
        formulas = Formulas(
            definition=definition,
            coordinates=self.coordinates,
            parameters=list(map(_symbol, definition.scalars)),
            embedding=embedding,
            form=form,
            constraints=constraints,
            integrand=integrand,
            lower=self.bounds(0),
            upper=self.bounds(1),
            periods={i: self.base.read(p.text, "periodic") for i, p in definition.periods.items()},
            ambient=ambient,
            inverse=self.inverse(self.scope(outer_names)),
            start=start,
            end=end,
            distance=self.number(self.scope(pair_names), "distance"),
            names={"base": self.base_names, "ends": pair_names, "ambient": outer_names},
            scope=self.scope,
            arrays=list(self.shapes)[: len(definition.arrays)],
            shapes=self.shapes,
            line_element=line_element,
            square=square,
        )
        if width := self.parameters.get(ROUNDING_WIDTH):
            formulas = replace(
                formulas,
                embedding=[rounded(member, width) for member in embedding],
                form={place: rounded(entry, width) for place, entry in form.items()},
                line_element=line_element and rounded(line_element, width),
            )
        others = [*embedding, *form.values(), *constraints, *formulas.inverse, formulas.distance]
        if any(isinstance(part, d) for part in parts(x for x in others if x is not None)):
            raise self.error((), "a differential d(...) belongs in `line_element`. Remove it.")
        return formulas

    def spread(self, scope: Scope, key: str) -> list[Any]:
        return [
            x
            for place, text in self.definition.listed(key)
            for x in as_blocks(scope.read(text, *place))
        ]

    def bounds(self, side: int) -> dict[int, Any]:
        return {
            index: self.base.read(ends[side].text, "domain")
            for index, ends in self.definition.bounds.items()
            if math.isfinite(ends[side].value)
        }

    def endpoints(self) -> tuple[list[Any], list[Any], dict[str, Value]]:
        axes = self.definition.axes
        (start, start_names), (end, end_names) = (self.symbols(axes, end) for end in ("a_", "b_"))
        is_vector = len(axes) == 1 and axes[0].size
        vectors = {"a": start_names[f"a_{axes[0].name}"], "b": end_names[f"b_{axes[0].name}"]}
        declared = self.definition.definitions.keys() | self.parameters.keys()
        names = (vectors if is_vector else {}) | start_names | end_names
        # The endpoints must stay distinct from a parameter that happens to be called a_x.
        clashes = {x: sp.Dummy(x.name, real=True) for x in (*start, *end) if x.name in declared}
        start, end = ([clashes.get(x, x) for x in symbols] for symbols in (start, end))
        return start, end, {name: value for name, value in names.items() if name not in declared}

    def metric(self, embedding: list[Any]) -> tuple[Entries, Any, Any]:
        """The fields `form`, `line_element` and `square`."""
        if "embedding" not in self.keys:
            scope, key = self.base, "metric"
            members = _members(self.coordinates, self.shapes)
        else:
            scope = self.scope(self.base_names | ambient_names(self.definition, embedding))
            key, members = "ambient_metric", embedding
        if "line_element" in self.keys:
            return {}, self.number(scope, "line_element"), None
        return read_metric(self.definition, scope, key, members)

    def inverse(self, scope: Scope) -> list[Any]:
        given = self.keys.get("inverse")
        if isinstance(given, dict):
            names = [entry.name for entry in self.definition.axes]
            if given.keys() != set(names):
                raise self.error(("inverse",), f"give one formula for each of {', '.join(names)}.")
            values = [
                x for name in names for x in as_blocks(scope.read(given[name], "inverse", name))
            ]
        else:
            values = self.spread(scope, "inverse")
        if given and size_of(values) != self.definition.dim:
            raise self.error(
                ("inverse",),
                f"found {size_of(values)} formulas for {self.definition.dim} coordinates.",
            )
        return values

    def number(self, scope: Scope, key: str) -> Any | None:
        if key not in self.keys:
            return None
        value = scope.read(self.keys[key], key)
        if shape_of(value):
            raise self.error(
                (key,), f"this is a vector, of shape {shape_of(value)}. Use norm(...) or dot(...)."
            )
        return value


def _symbol(name: str) -> Any:
    return sp.Symbol(name, real=True)


def _members(symbols: list[Any], shapes: dict[Any, Shape]) -> list[Any]:
    return [whole(x, shapes[x]) if x in shapes else x for x in symbols]
