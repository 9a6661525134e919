"""The kernels of exp, log and transport in the standard charts of the model spaces.

A kernel's parameters are the scales and then the shifts that lead to the standard chart. So it is
the same for every manifold that is recognised as that chart, and needs no SymPy.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from symmfd._emit import model_spaces as spaces
from symmfd._emit.graph import Graph, Term, directional, gradient, in_order
from symmfd._emit.model_spaces import ModelSpace, Vector, combined, dot, where
from symmfd._emit.printer import source

# Past this squared norm, to compute by way of the hyperboloid loses four digits.
_FAR = 1e4


def _same(y: Vector) -> Vector:
    return y


@dataclass(frozen=True)
class Chart:
    space: ModelSpace
    #: From the chart to the space's own points, and back.
    lift: Callable[[Vector], Vector] = _same
    drop: Callable[[Vector], Vector] = _same
    #: For a chart in angles: the diagonal of the metric that the lift has in Euclidean space.
    squares: Callable[[Vector], Vector] | None = None


def _direction(angles: Vector) -> Vector:
    unit, width = [], angles[0].graph.one
    for angle in angles:
        unit.append(width * angle.call("cos"))
        width = width * angle.call("sin")
    return [*unit, width]


def _angles(point: Vector) -> Vector:
    apply, rest = point[0].graph.apply, point[-1] * point[-1] + point[-2] * point[-2]
    angles = [apply("atan2", point[-1], point[-2])]
    for x in reversed(point[:-2]):
        angles.append(apply("atan2", rest.call("sqrt"), x))
        rest = rest + x * x
    return angles[::-1]


def _widths(first: Term, angles: Vector) -> Vector:
    squares = [first * first]
    for angle in angles[:-1]:
        squares.append(squares[-1] * (angle.call("sin") * angle.call("sin")))
    return squares


def _polar(space: ModelSpace, width: str | None) -> Chart:
    """A distance r from the origin, then angles. The lift has the length width(r), or r."""

    def radius(r: Term) -> Term:
        return _if_near(r.call(width)) if width else r

    def drop(point: Vector) -> Vector:
        size = dot(point, point).call("sqrt")
        return [size.call(f"a{width}") if width else size, *_angles(point)]

    def squares(y: Vector) -> Vector:
        (slope,) = directional([radius(y[0])], {y[0]: y[0].graph.one})
        return [slope * slope, *_widths(radius(y[0]), y[1:])]

    return Chart(space, lambda y: combined((radius(y[0]), _direction(y[1:]))), drop, squares)


def _if_near(x: Term) -> Term:
    return x * where(_FAR - x * x, 1.0, math.nan)


def _projected(y: Vector, sign: int) -> Vector:
    return combined((1 / (1 + sign * dot(y, y)).call("sqrt"), y))


CHARTS = {
    "angles": Chart(spaces.Sphere(), _direction, _angles, lambda y: _widths(y[0].graph.one, y)),
    "flat_polar": _polar(spaces.Flat(), None),
    "hyperbolic_polar": _polar(spaces.Hyperboloid(), "sinh"),
    "hyperboloid": Chart(spaces.Hyperboloid()),
    "ball": Chart(spaces.Stereographic(-1)),
    "stereographic": Chart(spaces.Stereographic(1)),
    "half_space": Chart(spaces.HalfSpace()),
    "klein": Chart(spaces.Hyperboloid(), lambda y: _projected(y, -1), lambda x: _projected(x, 1)),
    "fermi": Chart(
        spaces.Hyperboloid(),
        lambda y: [_if_near(y[0].call("sinh")), _if_near(y[0].call("cosh") * y[1].call("sinh"))],
        lambda x: [x[0].call("asinh"), (x[1] / (1 + x[0] * x[0]).call("sqrt")).call("asinh")],
    ),
    "horocyclic": Chart(
        spaces.HalfSpace(),
        lambda y: [y[1], (-y[0]).call("exp")],
        lambda x: [-x[1].call("log"), x[0]],
    ),
}


class _Graph(Graph):
    """A graph that simplifies sines and cosines of 0, and of a latitude plus a quarter turn."""

    def apply(self, operation: Any, *given: Term | float) -> Term:
        if operation in ("sin", "cos") and isinstance(angle := given[0], Term):
            if angle is self.zero:
                return self.zero if operation == "sin" else self.one
            if angle.operation == "+" and angle.operands[0].constant == math.pi / 2:
                latitude = angle.operands[1]
                return latitude.call("cos") if operation == "sin" else -latitude.call("sin")
        return super().apply(operation, *given)


class _Pair:
    """Two points and a vector, in the user's coordinates and in the model space."""

    def __init__(self, chart: Chart, order: Sequence[int], latitudes: Sequence[int]) -> None:
        graph, dim = _Graph(), len(order)
        self.chart, self.order, self.graph = chart, order, graph
        self.a, self.b, self.v, self.scales, self.shifts = (graph.inputs(c, dim) for c in "abvsm")
        # Stand-ins for the standard coordinates, which are differentiated and then substituted.
        self._y, self._rates = graph.inputs("y", dim), graph.inputs("r", dim)
        self._lifted = chart.lift(self._y)
        steps = self._scaled([q - p for p, q in zip(self.a, self.b, strict=True)])
        self.start, self.end = self._standard(self.a), self._standard(self.b)
        for k in latitudes:
            # Adding the shift would round away the distance to a pole.
            self.start[k], self.end[k] = (
                self._scaled(x)[k] + math.pi / 2 for x in (self.a, self.b)
            )
        if chart.squares:
            # Turning about the axis changes nothing, so the first point is put at longitude 0.
            self.start[-1], self.end[-1] = graph.zero, steps[-1]
        self.first, self.second = chart.lift(self.start), chart.lift(self.end)
        self.step = _differences(self._lifted, self._y, self.start, self.end, steps)
        pushed = directional(self._lifted, dict(zip(self._y, self._rates, strict=True)))
        self.vector = _at(pushed, self._y + self._rates, self.start + self._scaled(self.v))

    def point(self, lifted: Vector) -> Vector:
        shifts = [*self.shifts[:-1], self.a[self.order[-1]]] if self.chart.squares else self.shifts
        moves = zip(self.chart.drop(lifted), self.scales, shifts, strict=True)
        return self._in_order([y * (1 / scale) + shift for y, scale, shift in moves])

    def tangent(self, y: Vector, vector: Vector) -> Vector:
        """Convert a vector at the lift of the standard point y into the user's coordinates."""
        x, given = self.graph.inputs("x", len(vector)), self.graph.inputs("w", len(vector))
        if self.chart.squares:
            along = zip(
                gradient(dot(self._lifted, given), self._y),
                self.chart.squares(self._y),
                strict=True,
            )
            rates = _at([p / square for p, square in along], self._y + given, y + vector)
        else:
            rates = directional(self.chart.drop(x), dict(zip(x, given, strict=True)))
            rates = _at(rates, x + given, self.chart.lift(y) + vector)
        return self._in_order([r * (1 / s) for r, s in zip(rates, self.scales, strict=True)])

    def _standard(self, point: Vector) -> Vector:
        shifts = self._in_order(self.shifts)
        return self._scaled([x - shift for x, shift in zip(point, shifts, strict=True)])

    def _scaled(self, vector: Vector) -> Vector:
        return [scale * vector[k] for k, scale in zip(self.order, self.scales, strict=True)]

    def _in_order(self, standard: Vector) -> Vector:
        return [standard[k] for k in sorted(range(len(standard)), key=self.order.__getitem__)]


def _copies(outputs: Vector, inputs: Vector, values: Vector) -> dict[Term, Term]:
    copies = dict(zip(inputs, values, strict=True))
    for term in in_order(outputs):
        if term not in copies:
            operands = [copies[x] for x in term.operands]
            copies[term] = term.graph.apply(str(term.operation), *operands) if operands else term
    return copies


def _at(outputs: Vector, inputs: Vector, values: Vector) -> Vector:
    copies = _copies(outputs, inputs, values)
    return [copies[term] for term in outputs]


def _differences(outputs: Vector, y: Vector, start: Vector, end: Vector, step: Vector) -> Vector:
    """The outputs at `end` less those at `start`, by identities in which nothing cancels."""
    before, after = _copies(outputs, y, start), _copies(outputs, y, end)
    found = dict(zip(y, step, strict=True))
    for term in (term for term in in_order(outputs) if term not in found):
        x, z = (term.operands or [term])[0], (term.operands or [term])[-1]
        dx, dz = (found.get(operand, term.graph.zero) for operand in (x, z))
        middle, half = 0.5 * (before[x] + after[x]), 0.5 * dx
        match term.operation:
            case "+":
                found[term] = dx + dz
            case "-":
                found[term] = dx - dz
            case "*":
                found[term] = dx * after[z] + before[x] * dz
            case "/":
                found[term] = (dx - before[term] * dz) / after[z]
            case "sqrt":
                found[term] = dx / (before[term] + after[term])
            case "sin":
                found[term] = 2 * middle.call("cos") * half.call("sin")
            case "cos":
                found[term] = -2 * middle.call("sin") * half.call("sin")
            case "sinh":
                found[term] = 2 * middle.call("cosh") * half.call("sinh")
            case "cosh":
                found[term] = 2 * middle.call("sinh") * half.call("sinh")
            case "exp":
                found[term] = 2 * middle.call("exp") * half.call("sinh")
            case _:
                found[term] = after[term] - before[term]
    return [found[term] for term in outputs]


def map_source(chart: str, order: Sequence[int], latitudes: Sequence[int], name: str) -> str:
    """`exp` takes (a, v), `log` (a, b), and `transport` and `heading` (a, b, v).

    `latitudes` are the standard coordinates that the user measures from an equator. `heading`
    is a point that the carried vector points to from b, which names that vector at a pole.
    """
    pair = _Pair(CHARTS[chart], order, latitudes)
    space, ends = pair.chart.space, (pair.first, pair.second, pair.step)
    if name == "exp":
        inputs, outputs = pair.a + pair.v, pair.point(space.exp(pair.first, pair.vector))
    elif name == "log":
        inputs, outputs = pair.a + pair.b, pair.tangent(pair.start, space.log(*ends))
    else:
        inputs, carried = pair.a + pair.b + pair.v, space.transport(*ends, pair.vector)
        if name == "transport":
            outputs = pair.tangent(pair.end, carried)
        else:
            size = dot(carried, carried).call("sqrt") + 1e-300
            outputs = pair.point(combined((1.0, pair.second), (1 / size, carried)))
    return source(f"{name} in the chart {chart}", inputs, pair.scales + pair.shifts, outputs)
