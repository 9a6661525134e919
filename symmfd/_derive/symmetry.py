"""Passes that find what the metric does not depend on: coordinates, and rotations."""

from functools import cache, lru_cache
from typing import Any

import sympy as sp

from symmfd._definition import limits
from symmfd._derive.arrays.calls import Call, d
from symmfd._derive.arrays.operations import Contract
from symmfd._derive.formulas import Entries, Formulas
from symmfd._derive.proofs import has_creases, is_free_of, is_zero
from symmfd._derive.size import derivative_operations, operations, symbols_in

# Above this, the metric's entries are too many to examine one by one within the compile budget.
_MOST_DIMENSIONS_BY_ENTRY = 8
# The most operations: in one derivative of the embedding or one given entry, and in the whole
# metric.
_MOST_OPERATIONS_EACH = 1500
_MOST_OPERATIONS_IN_ALL = 2_500_000
# The most operations in all the entries that proofs are tried on, shortest first.
_MOST_OPERATIONS_TO_REDUCE = 6000


def is_small(formulas: Formulas) -> bool:
    return len(formulas.coordinates) <= _MOST_DIMENSIONS_BY_ENTRY


@lru_cache(maxsize=64)
def can_be_examined(formulas: Formulas) -> bool:
    """Whether the passes may use derivatives: the metric must be short, with no crease or jump."""
    return is_short(formulas) and not has_creases(*formulas.embedding, *formulas.form.values())


def is_short(formulas: Formulas) -> bool:
    """Whether SymPy can write out the metric within the budget."""
    if formulas.has_arrays or len(formulas.coordinates) > limits.SOLVER_DIMENSION:
        return False
    coordinates = set(formulas.coordinates)
    rows = [
        [derivative_operations(entry, x) for x in symbols_in(entry) & coordinates]
        for entry in formulas.embedding
    ] or [[0]] * len(coordinates)
    largest = max([0, *map(operations, formulas.form.values()), *(n for row in rows for n in row)])
    # Each entry of the form multiplies each derivative in one row by each in another.
    total = sum(
        len(rows[k]) * len(rows[m]) * operations(g) + len(rows[k]) * sum(rows[m])
        for (k, m), g in formulas.form.items()
    )
    return largest <= _MOST_OPERATIONS_EACH and total <= _MOST_OPERATIONS_IN_ALL


def is_constant(formulas: Formulas) -> bool:
    """Whether the metric plainly holds no coordinate. This is quick for any formula."""
    coordinates = set(formulas.coordinates)

    @cache
    def is_affine(entry: Any) -> bool:
        varying = [part for part in entry.args if symbols_in(part) & coordinates]
        is_linear = entry.is_Add or (entry.is_Mul and len(varying) == 1)
        if isinstance(entry, Call):
            is_product = isinstance(entry.operation, Contract) and len(varying) == 1
            is_linear = entry.operation.is_linear or is_product
        return not varying or (is_linear and all(map(is_affine, varying)))

    @cache
    def is_steady(entry: Any) -> bool:
        if isinstance(entry, d):
            return is_affine(entry.args[0])
        return entry not in coordinates and all(map(is_steady, entry.args))

    if formulas.line_element is not None:
        return is_steady(formulas.line_element)
    varies = any(symbols_in(entry) & coordinates for entry in formulas.form.values())
    return not varies and all(map(is_affine, formulas.embedding))


@lru_cache(maxsize=64)
def reduced_metric(formulas: Formulas) -> Entries:
    """The metric without the entries that cancel, or the coordinates that cancel in an entry.

    Such a coordinate is set to a convenient number. Unlike a rewriting, that cannot bring in a
    loss of digits which the user's formula did not have.
    """
    if not (is_small(formulas) and can_be_examined(formulas)):
        return formulas.metric
    entries, spent = dict(formulas.metric), 0
    for position in sorted(entries, key=lambda position: operations(entries[position])):
        if (spent := spent + operations(entries[position])) > _MOST_OPERATIONS_TO_REDUCE:
            break
        if is_zero(entries[position]):
            del entries[position]
            continue
        for x in formulas.coordinates:
            if x in symbols_in(entries[position]) and is_free_of(entries[position], x):
                entries[position] = _substituted(entries[position], x)
    return entries


def _substituted(entry: Any, x: Any) -> Any:
    for value in (sp.S.Zero, sp.S.One):
        substituted = entry.xreplace({x: value})
        if not substituted.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.I) and is_zero(
            substituted - entry
        ):
            return substituted
    return entry


def conserved_coordinates(formulas: Formulas) -> list[int]:
    """The coordinates that neither the metric nor a constraint depends on."""
    entries = [*reduced_metric(formulas).values(), *formulas.constraints]
    used = set().union(*map(symbols_in, entries))
    return [index for index, x in enumerate(formulas.coordinates) if x not in used]


def is_rotational(formulas: Formulas) -> bool:
    """Whether every rotation about the origin keeps the metric and the domain.

    The rotations in the planes (0, j) generate all the others. A graph over the base space is
    tested through its heights, which is much cheaper than through its metric.
    """
    x = formulas.coordinates
    if formulas.lower or formulas.upper or formulas.periods:
        return False
    form = formulas.form
    is_graph = formulas.embedding[: len(x)] == x or not formulas.embedding
    is_isotropic = (
        all(i == j for i, j in form) and len({form.get((i, i)) for i in range(len(x))}) == 1
    )
    v = [sp.Dummy(f"v{i}", real=True) for i in range(len(x))]
    if is_graph and is_isotropic:
        scalars = [*formulas.embedding[len(x) :], *set(form.values())]
    elif is_small(formulas):
        terms = ((2 - (i == j)) * g * v[i] * v[j] for (i, j), g in formulas.metric.items())
        scalars = [sp.Add(*terms)]
    else:
        return False
    # A rotation keeps an `or` if it keeps each part. Any other crease could hide a change from the
    # derivative.
    for margin in formulas.constraints:
        scalars += margin.args if isinstance(margin, sp.Max | sp.Min) else [margin]
    sizes = (derivative_operations(scalar, z) for scalar in scalars for z in x[:2])
    if has_creases(*scalars) or max(sizes) > _MOST_OPERATIONS_TO_REDUCE:
        return False
    return all(
        is_zero(sum(w[j] * scalar.diff(w[0]) - w[0] * scalar.diff(w[j]) for w in (x, v)))
        for j in range(1, len(x))
        for scalar in scalars
    )
