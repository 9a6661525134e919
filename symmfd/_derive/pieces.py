"""Passes that turn a manifold into smaller ones, each written as the keys of a definition."""

from typing import Any

import sympy as sp

from symmfd._definition import waypoints
from symmfd._definition.as_text import formula_text
from symmfd._definition.definition import Definition
from symmfd._definition.facts import Piece
from symmfd._derive.formulas import Formulas, symmetric_matrix
from symmfd._derive.size import symbols_in
from symmfd._derive.symmetry import reduced_metric


def declared_factors(definition: Definition) -> list[Piece]:
    """The factors under the key `factors`. Their coordinates must be the product's, in order."""
    found, names = [], list[str]()
    # Pieces are cached with the code, which does not depend on waypoints.
    for keys in waypoints.with_each(definition.keys, lambda _: None)["factors"]:
        own = Definition({"parameters": definition.real_parameters, **keys}, definition.source)
        found.append(Piece(list(range(len(names), len(names) + own.dim)), keys, is_factor=True))
        names += own.coordinates
    if tuple(names) != definition.coordinates:
        raise definition.source.error(("factors",), "their coordinates are not the manifold's.")
    return found


def factor_coordinates(formulas: Formulas) -> list[list[int]]:
    """The groups of coordinates that no entry of the metric and no constraint ties together."""
    position = {x: index for index, x in enumerate(formulas.coordinates)}

    def used(expression: Any) -> set[int]:
        return {position[x] for x in symbols_in(expression) & position.keys()}

    ties = [{*pair, *used(entry)} for pair, entry in reduced_metric(formulas).items()]
    groups = [{index} for index in position.values()]
    for tie in filter(None, [*ties, *map(used, formulas.constraints)]):
        joined = set().union(*(group for group in groups if group & tie))
        groups = [group for group in groups if not group & tie] + [joined]
    return sorted(sorted(group) for group in groups)


def factor(formulas: Formulas, indices: list[int]) -> dict[str, Any]:
    """The manifold that some coordinates span, with the others held at the origin."""
    x = formulas.coordinates
    origin = {symbol: sp.S.Zero for index, symbol in enumerate(x) if index not in indices}
    metric = symmetric_matrix(reduced_metric(formulas), len(x)).extract(indices, indices)
    kept = {x[index] for index in indices}
    return {
        "coordinates": [x[index].name for index in indices],
        "metric": [[formula_text(g.xreplace(origin)) for g in row] for row in metric.tolist()],
        **domain_keys(formulas, indices, {}),
        "constraints": [
            f"{formula_text(margin.xreplace(origin))} > 0"
            for margin in formulas.constraints
            if margin.free_symbols & kept
        ],
    }


def domain_keys(formulas: Formulas, indices: list[int], renamed: dict[Any, Any]) -> dict[str, Any]:
    """The `domain` and `periodic` keys for some coordinates, with symbols renamed."""

    def text(value: Any) -> str:
        return formula_text(value.xreplace(renamed))

    names = {index: text(formulas.coordinates[index]) for index in indices}
    return {
        "domain": {
            name: [text(formulas.lower.get(i, -sp.oo)), text(formulas.upper.get(i, sp.oo))]
            for i, name in names.items()
            if i in formulas.lower or i in formulas.upper
        },
        "periodic": {
            n: text(formulas.periods[i]) for i, n in names.items() if i in formulas.periods
        },
    }
