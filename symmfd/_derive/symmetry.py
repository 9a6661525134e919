"""Passes that find what the metric does not depend on: coordinates, and rotations."""

from functools import lru_cache
from typing import Any

import sympy as sp

from symmfd._definition import limits
from symmfd._derive.formulas import Entries, Formulas
from symmfd._derive.proofs import has_creases, is_zero

# Above this, the metric's entries are too many to examine one by one within the compile budget.
_MOST_DIMENSIONS_BY_ENTRY = 8


def is_small(formulas: Formulas) -> bool:
    return len(formulas.coordinates) <= _MOST_DIMENSIONS_BY_ENTRY


def can_be_examined(formulas: Formulas) -> bool:
    """A zero derivative shows independence only where there is no crease or jump."""
    given = [*formulas.embedding, *formulas.form.values()]
    return len(formulas.coordinates) <= limits.SOLVER_DIMENSION and not any(map(has_creases, given))


def is_constant(formulas: Formulas) -> bool:
    """Whether the metric plainly holds no coordinate. This is quick in any dimension."""
    coordinates = set(formulas.coordinates)
    if any(entry.free_symbols & coordinates for entry in formulas.form.values()):
        return False
    return not any(
        entry.diff(x).free_symbols & coordinates or has_creases(entry)
        for entry in formulas.embedding
        for x in entry.free_symbols & coordinates
    )


@lru_cache(maxsize=64)
def reduced_metric(formulas: Formulas) -> Entries:
    """The metric without the entries that cancel, or the coordinates that cancel in an entry.

    Such a coordinate is set to a convenient number. Unlike a rewriting, that cannot bring in a
    loss of digits which the user's formula did not have.
    """
    if not (is_small(formulas) and can_be_examined(formulas)):
        return formulas.metric
    entries = {}
    for position, entry in formulas.metric.items():
        if is_zero(entry):
            continue
        for x in formulas.coordinates:
            if entry.has(x) and is_zero(entry.diff(x)):
                entry = _pinned(entry, x)
        entries[position] = entry
    return entries


def _pinned(entry: Any, x: Any) -> Any:
    for value in (sp.S.Zero, sp.S.One):
        pinned = entry.xreplace({x: value})
        if not pinned.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.I) and is_zero(pinned - entry):
            return pinned
    return entry


def conserved_coordinates(formulas: Formulas) -> list[int]:
    """The coordinates that neither the metric nor a constraint depends on."""
    entries = [*reduced_metric(formulas).values(), *formulas.constraints]
    used = set().union(*(entry.free_symbols for entry in entries))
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
    return all(
        is_zero(sum(w[j] * scalar.diff(w[0]) - w[0] * scalar.diff(w[j]) for w in (x, v)))
        for j in range(1, len(x))
        for scalar in (*scalars, *formulas.constraints)
    )
