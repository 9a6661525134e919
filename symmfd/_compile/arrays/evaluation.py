"""Evaluate the terms of a graph on NumPy arrays, laid out as (*shape, directions, points)."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._compile import array_math
from symmfd._compile.arrays.reading import Steps
from symmfd._compile.eigen.batches import eigen, eigenvalues
from symmfd._derive.arrays.eigenvalues import Eigenvalues
from symmfd._derive.arrays.operations import Operation, shaped
from symmfd._derive.arrays.symmetric import Eigen
from symmfd._emit.graph import Term, in_order

ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
#: On the default back end, `FASTER[kind](operation, *arrays)` stands in for `operation.evaluate`.
FASTER: dict[type[Operation], Callable[..., Any]] = {Eigen: eigen, Eigenvalues: eigenvalues}


def evaluated(
    steps: Sequence[Term], known: dict[Term, Any], wanted: Sequence[Term], faster: bool = False
) -> list[Any]:
    """Evaluate these steps in order. A value is dropped after its last use."""
    values, last = dict(known), {x: term for term in steps for x in term.operands}
    kept = set(wanted)

    def value(term: Term) -> Any:
        return values[term] if term.constant is None else np.float64(term.constant)

    with np.errstate(all="ignore"):
        for term in steps:
            operation, operands = term.operation, list(map(value, term.operands))
            if isinstance(operation, Operation):
                evaluate = FASTER.get(type(operation)) if faster else None
                arrays = map(shaped, operands, operation.sources)
                values[term] = (evaluate or type(operation).evaluate)(operation, *arrays)
            else:
                name = str(operation)
                values[term] = (ARITHMETIC.get(name) or array_math.FUNCTIONS[name])(*operands)
            for operand in term.operands:
                if last[operand] is term and operand not in kept:
                    values.pop(operand, None)
    return list(map(value, wanted))


class Parameters:
    """One manifold's values, and what its kernels have computed from them alone."""

    def __init__(self, scalars: Floats, arrays: Sequence[Floats]) -> None:
        self.scalars, self._arrays = scalars, arrays
        self._made: dict[str, Floats] = {}

    def fixed(self, steps: Steps) -> dict[Term, Floats]:
        """The value of each of `steps.fixed`, stored row by row."""
        keys = steps.keys
        known = {term: self._made[key] for term, key in keys.items() if key in self._made}
        known |= dict(zip(steps.settings, self.scalars, strict=False))
        known |= {A: x[..., None, None] for A, x in zip(steps.arrays, self._arrays, strict=True)}
        needed = set(steps.fixed)
        for term in reversed(program := in_order(steps.fixed)):
            if term in needed and term not in known:
                needed.update(term.operands)
        missing = [x for x in program if x in needed and x not in known and x.constant is None]
        for term, value in zip(steps.fixed, evaluated(missing, known, steps.fixed), strict=True):
            whole = np.broadcast_to(value, (*term.shape, term.directions, 1))
            self._made.setdefault(keys[term], np.ascontiguousarray(whole, np.float64))
        return {term: self._made[keys[term]] for term in steps.fixed}
