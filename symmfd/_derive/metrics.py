"""Read the key `metric` or `ambient_metric`: a name, a matrix, a diagonal or one factor."""

from __future__ import annotations

from itertools import combinations, combinations_with_replacement
from typing import Any, NamedTuple

import sympy as sp

from symmfd._base.errors import suggestion
from symmfd._definition.definition import Definition
from symmfd._derive.arrays import language
from symmfd._derive.arrays.calls import d, entries_of, has_calls, packed, shape_of, size_of
from symmfd._derive.arrays.operations import Stack
from symmfd._derive.expressions import Scope, Value, as_blocks, as_list
from symmfd._derive.proofs import is_zero, seems_zero

_LAST_SIGNS = {"euclidean": 1, "minkowski": -1}


class Metric(NamedTuple):
    """The fields of `Formulas` that describe the metric."""

    form: dict[tuple[int, int], Any]
    line_element: Any = None
    square: Any = None


def ambient_names(definition: Definition, embedding: list[Any]) -> dict[str, Value]:
    """The ambient coordinates, as formulas of the base point."""
    size, dim, axes = size_of(embedding), definition.dim, definition.ambient_axes
    if size < dim:
        raise definition.source.error(
            ("embedding",),
            f"it has {size} component(s) for {dim} coordinates, so its metric is degenerate."
            f" Give at least {dim}.",
        )
    if (declared := sum(entry.size or 1 for entry in axes)) not in (0, size):
        raise definition.source.error(
            ("ambient_coordinates",), f"found {declared} for an embedding of {size} components."
        )
    names: dict[str, Value] = {}
    image, used = _joined(embedding) if axes else None, 0
    for entry in axes:
        own = language.subscript(image, [slice(used, used := used + (entry.size or 1))])
        if entry.size:
            names[entry.name] = language.reshape(own, *map(sp.Integer, entry.shape))
        if isinstance(own, list) or not entry.size:
            names |= dict(zip(entry.components, as_list(own), strict=True))
    return names


def read_metric(definition: Definition, scope: Scope, key: str, members: list[Any]) -> Metric:
    """Read the metric under `key`. It acts on the rates of `members`: coordinates or embedding."""
    given, size = definition.keys.get(key, "euclidean"), size_of(members)
    if key == "ambient_metric" and isinstance(given, str) and given.isalpha():
        if given.lower() in _LAST_SIGNS:
            return _named(members, _LAST_SIGNS[given.lower()])
        if hint := suggestion(given, _LAST_SIGNS):
            raise definition.source.error((key,), f"unknown metric {given!r}.{hint}")
    if isinstance(given, str):
        value = scope.read(given, key)
    elif any(isinstance(row, list) for row in given):
        return _of_array(_rows(definition, scope, key, size), members)._replace(square=None)
    else:
        values = (scope.read(text, *place) for place, text in definition.listed(key))
        value = _joined([member for own in values for member in as_blocks(own)])
    if not (shape := shape_of(value)):
        return Metric({(k, k): value for k in range(len(members))})
    if shape not in ((size,), (size, size)):
        found = (
            f"the diagonal has {shape[0]} entries" if len(shape) == 1 else f"its shape is {shape}"
        )
        raise definition.source.error(
            (key,), f"{found}. It needs {size if len(shape) == 1 else (size, size)}."
        )
    return _of_array(value, members)


def _named(members: list[Any], last_sign: int) -> Metric:
    if last_sign < 0 and shape_of(members[-1]):
        squares = [d(member) ** 2 for member in members]
        last = language.subscript(squares[-1], [-1])
        return Metric({}, sp.Add(*map(language.total, squares)) - 2 * last)
    signs = [1] * (len(members) - 1) + [last_sign]
    return Metric({(k, k): sp.Integer(sign) for k, sign in enumerate(signs)})


def _of_array(value: Value, members: list[Any]) -> Metric:
    """A diagonal or a matrix: by its entries where it has them, so that the passes can read it."""
    size, entries = size_of(members), entries_of(value)
    square = value if len(shape_of(value)) == 2 else None
    if entries is None or size != len(members):
        rate = d(packed(_joined(members)))
        lowered = packed(value) * rate if square is None else language.matmul(value, rate)
        return Metric({}, language.total(rate * lowered), square)
    if square is None:
        return Metric({(k, k): entry for k, entry in enumerate(entries)})
    form = {(i, j): entries[i * size + j] for i, j in combinations_with_replacement(range(size), 2)}
    return Metric({place: entry for place, entry in form.items() if entry != 0}, None, square)


def _rows(definition: Definition, scope: Scope, key: str, size: int) -> Any:
    """A matrix that is written out, and proved to be symmetric."""
    rows = [
        [x for j, text in enumerate(as_list(row)) for x in as_list(scope.read(text, key, i, j))]
        for i, row in enumerate(definition.keys[key])
    ]
    if len(rows) != size or any(len(row) != size for row in rows):
        raise definition.source.error((key,), f"the matrix must be {size} by {size}.")
    for j, i in combinations(range(size), 2):
        gap = rows[i][j] - rows[j][i]
        if gap != 0 and (has_calls([gap]) or not (seems_zero(gap, 1e-12) or is_zero(gap))):
            raise definition.source.error(
                (key, i, j), f"differs from {key}[{j}][{i}]. A metric must be symmetric."
            )
    return Stack((size, size))(*(entry for row in rows for entry in row))


def _joined(members: list[Any]) -> Value:
    if not any(map(shape_of, members)):
        return members
    return members[0] if len(members) == 1 else language.concatenate(*members)
