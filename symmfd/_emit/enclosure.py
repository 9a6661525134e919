"""Kernels that bound, over a box, what samples of the metric or of the constraints could miss.

A feature can hide between samples only where the argument of some nonlinear step sweeps through
many of that step's own widths. So each step's argument and its rate are enclosed. A step that
sweeps further than allowed is unresolved, and its whole range counts as hidden; that amount is
then carried to the result like an error.
"""

from __future__ import annotations

from symmfd._derive.arrays.kernel_sums import KernelSum
from symmfd._derive.arrays.operations import Contract, Operation
from symmfd._derive.arrays.splines import Spline
from symmfd._emit.array_intervals import enclose_array, spread
from symmfd._emit.branches import SWITCHES, switches, varying
from symmfd._emit.graph import Term, directional
from symmfd._emit.intervals import Interval, enclose, larger, magnitude, select, smaller, steepness
from symmfd._emit.kernel_sum_intervals import hidden_kernels
from symmfd._emit.spline_intervals import spline_sweep
from symmfd._emit.terms import Signature, Terms

# A polynomial of a higher degree in the coordinates can have narrow features of its own.
_PLAIN_DEGREE = 12
# A power above this counts as a narrow feature too: its peak narrows as the root of the power.
_PLAIN_POWER = 4


class _Box:
    """Formulas over a box of points x, which move at rates in a box w.

    On an element, x(s) is at the middle of its box at s = 1/2, and w holds its slope. That gives
    the mean value form, which stays tight along an oblique feature. `loose` turns it off.
    """

    def __init__(self, terms: Terms, outputs: list[Term]) -> None:
        graph, dim = terms.graph, len(terms.x)
        self._graph, self._moving = graph, graph.inputs("w", dim)
        self._known: dict[Term, Interval] = {}
        self.inputs: list[Term] = []
        for prefix, middles in ("X", terms.x), ("W", self._moving), ("V", terms.v):
            radii = graph.inputs(prefix, dim)
            self._known |= {m: Interval(m, r) for m, r in zip(middles, radii, strict=True)}
            self.inputs += middles + radii
        self._allowed, self._loose, self._jumps = settings = graph.inputs("k", 3)
        self.inputs += settings

        steps = varying(outputs, terms)
        rates = directional(steps, dict(zip(terms.x, self._moving, strict=True)))
        self._rates = dict(zip([*terms.x, *steps], [*self._moving, *rates], strict=True))
        self._tight: dict[Term, Interval] = {}
        self._hidden: dict[Term, Term] = {}
        self._degrees = dict.fromkeys(terms.x, 1)
        self._powers: dict[Term, int] = {}
        for step in steps:
            self._hidden[step] = self._hide(step)
        self.switches = switches(outputs, terms)

    def hidden(self, term: Term) -> Term:
        return self._hidden.get(term, self._graph.zero)

    def interval(self, wanted: Term, known: dict[Term, Interval] | None = None) -> Interval:
        known, waiting = self._known if known is None else known, [wanted]
        while waiting:
            term = waiting[-1]
            if term in known:
                waiting.pop()
            elif missing := [operand for operand in term.operands if operand not in known]:
                waiting += missing
            elif term.operands:
                operands = [self._tight.get(x, known[x]) for x in term.operands]
                known[term] = (
                    enclose(term.operation, operands)
                    if isinstance(term.operation, str)
                    else enclose_array(term, operands)
                )
            else:
                known[term] = Interval.point(term)
        return known[wanted]

    def tightened(self, term: Term) -> Interval:
        """The better of the plain enclosure and the mean value form."""
        if term in self._rates and term not in self._tight:
            plain, centred = self.interval(term), Interval(term, 0.5 * self._speed(term))
            self._tight[term] = plain.unless(plain.radius - centred.radius - self._loose, centred)
        return self._tight.get(term) or self.interval(term)

    def crossings(self, tests: list[tuple[Term, bool]]) -> list[Term]:
        """How many of these tests switch in the box, and how many of those are monotone along w."""
        count = monotone = self._graph.zero
        for test, is_floor in tests:
            own = self.tightened(test)
            crossed = 2 * enclose("floor", [own]).radius if is_floor else own.straddles
            count += select(crossed, crossed, 0.0).broadcast(test.shape).summed()
            rate = self.interval(self._rates.get(test, self._graph.zero))
            steady = select(crossed, select(rate.least, crossed, 0.0), 0.0)
            monotone += steady.broadcast(test.shape).summed()
        return [count, monotone]

    def _speed(self, term: Term) -> Term:
        return self.interval(self._rates.get(term, self._graph.zero)).largest

    def _hide(self, step: Term) -> Term:
        operation, operands = str(step.operation), step.operands
        degrees = [self._degrees.get(operand, 0) for operand in operands]
        inherited = [self.hidden(operand) for operand in operands]
        power = max(self._powers.get(operand, 1) for operand in operands)
        if isinstance(step.operation, Operation):
            is_product = isinstance(step.operation, Contract)
            self._degrees[step], self._powers[step] = (sum if is_product else max)(degrees), power
            return self._hide_array(step, inherited)
        if operation in ("+", "-", *SWITCHES):
            self._degrees[step], self._powers[step] = max(degrees), power
            if operation in SWITCHES:
                return self._hide_switch(step, inherited)
            return inherited[0] + inherited[1]
        if operation in ("*", "times") or (operation == "/" and operands[1] not in self._rates):
            self._degrees[step] = sum(degrees)
            is_square = operands[0] is operands[1]
            power = self._powers[step] = power * (1 + is_square)
            is_high = is_square and power > _PLAIN_POWER
            if not (is_high or (sum(degrees) > _PLAIN_DEGREE and all(degrees))):
                return self._carried(step, inherited)
            sweep = self._speed(step) / (power**0.5 * self.interval(step).largest + 1e-300)
        else:
            intervals = [self.tightened(operand) for operand in operands]
            arguments = operands[1:] if operation == "/" else operands
            speed = self._graph.total(map(self._speed, arguments))
            sweep = select(1e-300 - speed, 0.0, speed * steepness(operation, intervals))
        width = 2 * self.interval(step).radius
        return select(self._allowed - sweep, self._carried(step, inherited), width)

    def _hide_array(self, step: Term, inherited: list[Term]) -> Term:
        carried = spread(step, [self.interval(operand) for operand in step.operands], inherited)
        if isinstance(step.operation, KernelSum):
            x = step.operands[0]
            return carried + hidden_kernels(step, self.interval(x), self._speed(x), self._allowed)
        if not isinstance(step.operation, Spline):
            return carried
        sweep = spline_sweep(step, [self._speed(operand) for operand in step.operands[1:]])
        return select(self._allowed - sweep, carried, 2 * self.interval(step).radius)

    def _hide_switch(self, step: Term, inherited: list[Term]) -> Term:
        tested, width = step.operands[0], 2 * self.interval(step).radius
        test = self.tightened(tested)
        if tested.shape and tested in self._rates:
            # Through a layer the plain enclosure is an estimate, and may fall short of a crease.
            test = test.unless(1.0 - self._loose, Interval(tested, 0.5 * self._speed(tested)))
        if step.operation == "floor":
            return select(self._jumps, width, 0.0)
        smooth = inherited[0]
        if step.operation == "if_positive":
            then, otherwise = inherited[1:]
            smooth = select(test.upper, select(test.lower, then, then + otherwise), otherwise)
        return select(test.straddles * self._jumps, width, smooth)

    def _carried(self, step: Term, inherited: list[Term]) -> Term:
        """The uncertainty that a step inherits: its operands', times its largest magnification."""
        total, operands = self._graph.zero, step.operands
        for position, hidden in enumerate(inherited):
            if hidden is self._graph.zero:
                continue
            if step.operation in ("*", "times"):
                total += hidden * self.interval(operands[1 - position]).largest
                continue
            given = self._graph.inputs("z", len(operands))
            given = [
                x if x.constant is not None else z for x, z in zip(operands, given, strict=True)
            ]
            copy = self._graph.apply(str(step.operation), *given)
            (slope,) = directional([copy], {given[position]: self._graph.one})
            known = dict(zip(given, map(self.tightened, operands), strict=True))
            total += select(1e-300 - hidden, 0.0, hidden * self.interval(slope, known).largest)
        return total


def enclosure(terms: Terms) -> Signature:
    """Bound the energy density q over a box.

    The inputs are boxes of x, w and v, then the sweep allowed, `loose`, and whether a jump counts
    as hidden. The outputs are the least q, the amount of q that samples could miss, the number of
    creases crossed, and the number of those that are crossed monotonically.
    """
    q = terms.density()
    box = _Box(terms, [q])
    return box.inputs, [], [box.interval(q).lower, box.hidden(q), *box.crossings(box.switches)]


def constraint_enclosure(terms: Terms) -> Signature:
    """Bound the constraints over a box, from the inputs of `enclosure`.

    The outputs are the least upper bound on a margin, the amount that samples could miss of the
    margins that may not be positive, the number of boundaries crossed, and the number of those that
    are crossed monotonically.
    """
    margins = [terms.lower(margin) for margin in terms.formulas.constraints]
    box, room, hidden = _Box(terms, margins), terms.graph.zero + 1e300, terms.graph.zero
    for margin in margins:
        own = box.tightened(margin)
        room = smaller(room, own.upper)
        hidden += select(own.lower, 0.0, box.hidden(margin) / (own.largest + 1e-300))
    return box.inputs, [], [room, hidden, *box.crossings([(margin, False) for margin in margins])]


def grid_sweep(terms: Terms) -> Signature:
    """(x, v) -> how many of the narrowest features of its grids the step v crosses, at most."""
    most = terms.graph.zero
    for step in varying([terms.density()], terms):
        if isinstance(step.operation, Spline):
            speeds = [magnitude(rate) for rate in directional(step.operands[1:], terms.along)]
            most = larger(most, spline_sweep(step, speeds).summed())
    return terms.x + terms.v, [], [most]


KERNELS = (grid_sweep, enclosure, constraint_enclosure)
