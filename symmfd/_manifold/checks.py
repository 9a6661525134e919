"""Test a definition numerically, on points from its sample box."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._definition.limits import SOLVER_DIMENSION
from symmfd._geodesics.batches import solve_all
from symmfd._geodesics.dispatch import Geometry
from symmfd._geodesics.methods.bvp import BoundaryValue
from symmfd._geodesics.solution import Pairs, Solution, Status
from symmfd._geometry import matrix_free
from symmfd._geometry.degeneracy import collapses
from symmfd._geometry.invariance import AGREEMENT, period_fault, period_gaps, relative_gap
from symmfd._geometry.projection import other_preimages
from symmfd._geometry.space import Space
from symmfd._manifold.ambient import are_met
from symmfd._manifold.points import shown

_POINTS, _PAIRS, _PAIRS_FOR_BVP = 2000, 100, 8
_RTOL = 1e-8
_DIMENSIONS_SEARCHED = 8
# Points are distinct if they differ by this share of the sample box, and of a usual distance.
_APART = 1e-3


@dataclass(frozen=True)
class Finding:
    name: str
    passed: bool
    detail: str


def run_checks(geometry: Geometry) -> list[Finding]:
    space = geometry.space
    points = space.scattered(max(_PAIRS_FOR_BVP, min(_POINTS, 4_000_000 // space.dim**2)))
    if len(points) < 2:
        return [Finding("domain", False, "the `sample` box holds no point of the domain. Move it.")]
    findings = [_positive_metric(space, points), *_periods(space, points), *_inverse(space, points)]
    if geometry.gluings is not None:
        # A gluing that is no isometry was refused when the manifold was made.
        findings.append(Finding("gluings", True, "each keeps the metric and the domain"))
    if findings[0].passed:
        findings += _one_to_one(geometry, points[:200])
        findings += _declared(geometry, points[:_PAIRS])
    # The solver's answers mean nothing on a metric that is not one.
    if findings[0].passed and space.dim <= SOLVER_DIMENSION:
        count = min(len(points) // 2, max(_PAIRS_FOR_BVP, 8 * _PAIRS // max(8, space.dim**2 // 2)))
        if space.program.kernel("energy").broadcasts:
            # Such a metric has no machine code, so a pair takes the solver a second or so.
            count = min(count, _PAIRS_FOR_BVP // 2)
        findings += _distances(geometry, Pairs.of(points[:count], points[count : 2 * count]))
    return findings


def _positive_metric(space: Space, points: Floats) -> Finding:
    positive = matrix_free.is_positive(space, points)
    faulty = points[~positive] if not positive.all() else collapses(space, points[:200])
    if len(faulty):
        detail = (
            f"degenerate, negative or undefined at ({shown(space, faulty[0])})."
            " Correct the formula, or limit the `domain`."
        )
        return Finding("positive metric", False, detail)
    return Finding("positive metric", True, f"positive definite at {len(points)} points")


def _periods(space: Space, points: Floats) -> Iterator[Finding]:
    definition = space.program.definition
    for index, period in definition.periods.items():
        name, gaps = f"period of {definition.coordinates[index]}", period_gaps(space, points, index)
        if max(gaps.values()) <= AGREEMENT:
            yield Finding(name, True, f"the {' and the '.join(gaps)} repeat after {period.text}")
        else:
            yield Finding(name, False, period_fault(space, index, gaps))


def _one_to_one(geometry: Geometry, points: Floats) -> Iterator[Finding]:
    """Check that the embedding does not cover its image twice.

    A surface may cross itself along a line. No random point lies on one, so that passes.
    So do copies of a point that the gluings join, or that the declared `distance` puts at 0.
    """
    space = geometry.space
    if not space.program.outline.ambient_dim or space.dim > _DIMENSIONS_SEARCHED:
        return
    twins = other_preimages(space, points)
    rows = np.flatnonzero(~np.isnan(twins[:, 0]))
    given, twins = points[rows], twins[rows]
    copies = twins if geometry.gluings is None else geometry.gluings.onto(twins, twins, given)[0]
    steps = np.abs(space.domain.difference(given, copies)) / np.ptp(space.domain.box, axis=0)
    are_two = steps.max(axis=1) > _APART
    if "distance" in space.program.definition.keys and (formula := geometry.closed_form):
        usual = np.nanmedian(formula.evaluate(points, np.roll(points, 1, axis=0))[0])
        are_two &= ~(formula.evaluate(given, twins)[0] < _APART * usual)
    if len(apart := np.flatnonzero(are_two)) > 1:
        detail = (
            f"the embedding covers its image twice: ({shown(space, given[apart[0]])}) and"
            f" ({shown(space, twins[apart[0]])}) have one image, yet count as two points."
            " Join them with `periodic` or `gluings`, or limit the `domain`."
        )
        yield Finding("one-to-one", False, detail)
    else:
        yield Finding(
            "one-to-one", True, f"no distinct point has the image of any of {len(points)}"
        )


def _inverse(space: Space, points: Floats) -> Iterator[Finding]:
    if "inverse" in space.program.definition.keys:
        back = space.program.kernel("inverse")(space.embed(points))
        gaps = relative_gap(points, points + space.domain.difference(points, back))
        detail = f"inverse(embedding(b)) is not b at ({shown(space, points[gaps.argmax()])})."
        passed = bool(gaps.max() <= AGREEMENT)
        yield Finding(
            "inverse", passed, f"undoes the embedding at {len(points)} points" if passed else detail
        )


def _declared(geometry: Geometry, points: Floats) -> Iterator[Finding]:
    """Check the declared formulas by tests that need no solver, and so suit any dimension."""
    space, keys, others = geometry.space, geometry.program.definition.keys, np.roll(points, 1, 0)
    if "requires" in keys:
        met = are_met(space, space.embed(points))
        fault = f"the image of ({shown(space, points[met.argmin()])}) is refused."
        yield Finding("requires", bool(met.all()), "the images meet it" if met.all() else fault)
    faults = geometry.maps.faults(points, others)
    if "log" in faults and not faults["log"]:
        lengths = solve_all(geometry.best, Pairs.of(points, others), _RTOL, -1).length
        velocities = geometry.maps.apply("log", points, others)
        misses = Pairs.of(geometry.maps.apply("exp", points, velocities), others)
        gaps = np.abs(space.speed(points, velocities) - lengths)
        gaps += solve_all(geometry.best, misses, 1e-3, -1).length
        if (gaps > AGREEMENT * lengths).any():
            faults["log"] = "over a long way, this is not the velocity of the shortest path"
    for name, fault in faults.items():
        detail = f"{fault}." if fault else f"fits the metric at {len(points)} points"
        yield Finding(name, not fault, detail)
    if space.dim > SOLVER_DIMENSION and (formula := geometry.closed_form) is not None:
        detail = "grows at unit speed" if formula.is_plausible else "does not fit the metric."
        yield Finding("distance", formula.is_plausible, f"the closed form {detail}")


def _distances(geometry: Geometry, pairs: Pairs) -> Iterator[Finding]:
    space, spectral = geometry.space, geometry.glued(geometry.spectral)
    solved = solve_all(spectral, pairs, _RTOL, -1)
    joined = solved.status != Status.NO_PATH
    pairs, length, error = pairs.take(joined), solved.length[joined], solved.error[joined]

    def compared(name: str, other: Floats, other_error: Floats, what: str) -> Finding:
        count = len(other)
        excess = (
            np.abs(other - length[:count])
            - error[:count]
            - other_error
            - AGREEMENT * length[:count]
        )
        if (excess <= 0).all():
            return Finding(name, True, f"{what} agrees with the solver on {count} pairs")
        row = int(np.nan_to_num(excess, nan=np.inf).argmax())
        between = f"from ({shown(space, pairs.a[row])}) to ({shown(space, pairs.b[row])})"
        return Finding(
            name,
            False,
            f"{what} gives {other[row]:.9g} {between}; the solver gives {length[row]:.9g}.",
        )

    def solution(name: str, other: Solution, what: str) -> Finding:
        return compared(name, other.length, other.error, what)

    doubtful = int((solved.status[joined] != Status.OK).sum())
    yield Finding(
        "solver", not doubtful, f"{len(pairs) - doubtful} of {len(pairs)} pairs solved to {_RTOL:g}"
    )
    backwards = Pairs(pairs.points, pairs.second, pairs.first)
    yield solution("symmetry", solve_all(spectral, backwards, _RTOL, -1), "the way back")
    if (formula := geometry.closed_form) is not None:
        value, rounding, _ = formula.evaluate(pairs.a, pairs.b)
        yield compared("distance", value, np.nan_to_num(rounding, posinf=0), "the closed form")
    if geometry.pieces or (geometry.gluings and geometry.program.structure.closed_form):
        yield solution(
            "reduction", solve_all(geometry.general, pairs, _RTOL, -1), "the reduced problem"
        )
    if space.dim <= _DIMENSIONS_SEARCHED:
        # Collocation cannot follow a boundary or cross a pole, so its failures are no evidence.
        collocation = geometry.glued(BoundaryValue(geometry, True))
        found = solve_all(collocation, pairs.take(slice(_PAIRS_FOR_BVP)), _RTOL, 1)
        other = found.length
        if (solvable := np.isfinite(other) & (found.status != Status.UNSEARCHED)).any():
            pairs = pairs.take(np.flatnonzero(solvable))
            length, error = length[: len(other)][solvable], error[: len(other)][solvable]
            yield compared("solver agreement", other[solvable], 0 * error, "SciPy's solve_bvp")
