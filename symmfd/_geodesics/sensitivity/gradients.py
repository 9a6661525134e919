"""The gradients of lengths in the parameters, summed over the parts that a solution was built from.

A formula is differentiated in reverse mode. For a solved path the gradient in θ is

    ∫ ∂q/∂θ / (2√q) dt - Σ λ ∂m/∂θ,

where m = 0 are the walls that hold it and λ the solver's multipliers, plus the motion of its far
end under a period or a gluing. The parts give gradients of the energy ρ²/2, because that adds over
the factors of a product.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import singledispatch
from itertools import chain
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.errors import InputError
from symmfd._geodesics.batches import JoinedCurves, solve_all
from symmfd._geodesics.closed_form import LazyCurves
from symmfd._geodesics.glued import GluedCurves
from symmfd._geodesics.graph.routes import GraphCurves
from symmfd._geodesics.reductions import PlaneCurves, ProductCurves
from symmfd._geodesics.refinement.curves import SpectralCurves
from symmfd._geodesics.sensitivity.images import through_the_gluings
from symmfd._geodesics.sensitivity.path_integrals import (
    through_the_metric,
    with_multipliers,
)
from symmfd._geodesics.sensitivity.sums import Explicit, Gradients, Summands
from symmfd._geodesics.solution import CheckedCurves, NoCurves, Solution

# A formula whose rounding error is above this share of its value gives way to the solver.
_WORST_FORMULA = 1e-6

#: How many pairs some curves have, and their summands.
Parts = tuple[int, Iterable[Summands | Explicit]]


def each_gradient(solution: Solution, parameters: Mapping[str, Any]) -> Gradients:
    """The gradient of every length in these parameters. It is NaN where the length is."""
    count = len(solution.length)
    gradients = grouped_gradients(solution, parameters, np.ones(count), np.arange(count), count)
    for gradient in gradients.values():
        gradient[np.isnan(solution.length)] = np.nan
    return gradients


def weighted_gradient(
    solution: Solution, parameters: Mapping[str, Any], weights: Floats
) -> Gradients:
    """The gradient of Σ weight · length, without any one pair's. Unsolved pairs add nothing."""
    gradients = grouped_gradients(
        solution, parameters, weights, np.zeros(len(weights), np.int64), 1
    )
    return {name: gradient[0] for name, gradient in gradients.items()}


def grouped_gradients(
    solution: Solution, parameters: Mapping[str, Any], weights: Floats, groups: Ints, count: int
) -> Gradients:
    """As `weighted_gradient`, for each of `count` groups of consecutive pairs."""
    gradients = {name: np.zeros((count, *np.shape(value))) for name, value in parameters.items()}
    lengths = solution.length
    factors = np.divide(weights, lengths, out=np.zeros(len(lengths)), where=lengths > 0)
    for summands in parts_of(solution.curves)[1] if parameters else ():
        summands.add_to(gradients, factors, groups)
    return gradients


@singledispatch
def parts_of(curves: Any) -> Parts:
    raise NotImplementedError(f"{type(curves).__name__} gives no gradient in the parameters")


@parts_of.register
def _(curves: GraphCurves) -> Parts:
    raise InputError("method='graph' gives no gradient in the parameters. Use method='auto'.")


@parts_of.register
def _(curves: NoCurves) -> Parts:
    return curves.count, ()


@parts_of.register
def _(curves: JoinedCurves) -> Parts:
    return _end_to_end(curves.parts)


def _end_to_end(curves: Iterable[Any]) -> Parts:
    parts = [parts_of(each) for each in curves]
    ends = np.cumsum([0, *(count for count, _ in parts)])
    return int(ends[-1]), (
        summands.of_pairs(np.arange(start, start + count))
        for start, (count, own) in zip(ends, parts, strict=False)
        for summands in own
    )


@parts_of.register
def _(curves: ProductCurves) -> Parts:
    parts = [parts_of(factor) for factor in curves.parts]
    return parts[0][0], (summands for _, own in parts for summands in own)


@parts_of.register
def _(curves: PlaneCurves) -> Parts:
    return parts_of(curves.flat)


@parts_of.register
def _(curves: CheckedCurves) -> Parts:
    return parts_of(curves.reference)


@parts_of.register
def _(curves: GluedCurves) -> Parts:
    solution = solve_all(
        curves.solver, curves.lifted, curves.rtol, 1, keep_curves=True, effort=curves.effort
    )
    pulls = solution.gradient[:, 1] * solution.length[:, None]
    return len(pulls), chain(parts_of(solution.curves)[1], through_the_gluings(curves, pulls))


@parts_of.register
def _(curves: LazyCurves) -> Parts:
    return len(curves.pairs), _of_a_formula(curves)


def _of_a_formula(curves: LazyCurves) -> Iterator[Summands | Explicit]:
    formula, pairs = curves.solver, curves.pairs
    length, error, gradient = formula.evaluate(pairs.a, pairs.b)
    trusted = (error <= _WORST_FORMULA * length) & np.isfinite(gradient).all(axis=(1, 2))
    program = formula.space.program
    if "distance" not in program.definition.keys and program.structure.consulted:
        trusted[:] = False  # The formula was derived for the present values alone.
    rows = np.flatnonzero(trusted & (length > 0))
    columns = pairs.a[rows], pairs.b[rows]
    yield Summands(formula.program, "distance", columns, length[rows, None], rows)
    rows = np.flatnonzero(~trusted & (length != 0))
    rows = rows[formula.space.domain.difference(pairs.a[rows], pairs.b[rows]).any(axis=1)]
    if len(rows):
        solved = formula.solve_generally(pairs.take(rows), curves.rtol)
        yield from (each.of_pairs(rows) for each in _end_to_end(s.curves for s in solved)[1])


@parts_of.register
def _(curves: SpectralCurves) -> Parts:
    return len(curves.pairs), _of_paths(curves)


def _of_paths(curves: SpectralCurves) -> Iterator[Summands | Explicit]:
    space, best, polar = curves.space, curves.incumbents, curves.polar
    if polar is not None:
        found = through_the_metric(polar.poles.chart, polar.paths, best.length[polar.rows])
        yield found.of_pairs(polar.rows)
    if not len(rows := np.flatnonzero(best.has_path & (best.length > 0))):
        return
    paths, lengths = curves.paths.take(rows), best.length[rows]
    held = best.on_boundary[rows] | space.program.outline.has_creases
    if not held.all():
        yield through_the_metric(space, paths.take(~held), lengths[~held]).of_pairs(rows[~held])
    if held.any():
        parts = with_multipliers(space, best.mesh(rows[held]), lengths[held])
        yield from (part.of_pairs(rows[held]) for part in parts)
    if len(axes := space.domain.periodic):
        # The path ends whole periods away from b, so its end moves with the periods.
        beyond = (paths.origins + paths.steps - curves.pairs.b[rows])[:, axes]
        turns = np.rint(beyond / space.domain.periods[axes])
        pulls = turns * best.gradient[rows, 1][:, axes] * lengths[:, None]
        yield Summands(space.program, "periods", (paths.origins,), pulls, rows)
