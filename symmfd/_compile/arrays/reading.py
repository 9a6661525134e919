"""A kernel's source, read back as the graph that it was printed from.

Only the source is cached, and to build the graph from the formulas again would need SymPy.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from symmfd._base.locks import cached_property
from symmfd._compile import array_math
from symmfd._compile.cache import digest
from symmfd._derive.arrays import (  # noqa: F401
    distances,
    kernel_sums,
    matrices,
    pyramids,
    splines,
    symmetric,
)
from symmfd._derive.arrays.operations import Operation
from symmfd._emit.graph import Graph, Term, dependents, in_order


@dataclass(frozen=True)
class Steps:
    inputs: list[Term]
    #: The scalar parameters, then any further ones that `sweep` gives for each row.
    settings: list[Term]
    arrays: list[Term]
    outputs: list[Term]
    scalars: int

    @property
    def further(self) -> list[Term]:
        return self.settings[self.scalars :]

    @cached_property
    def varying(self) -> list[Term]:
        """The steps that depend on the inputs, in order."""
        program = in_order(self.outputs)
        found = dependents(program, self.inputs + self.further)
        return [term for term in program if term in found and term.operands]

    @cached_property
    def entries(self) -> int:
        work = sum(getattr(term.operation, "work", 0) for term in self.varying)
        return work + sum(term.size for term in self.varying if term.size > 1)

    @cached_property
    def fixed(self) -> list[Term]:
        """The values that those steps and the outputs take from the parameters alone."""
        used = {*self.outputs, *(operand for term in self.varying for operand in term.operands)}
        used -= {*self.varying, *self.inputs, *self.further}
        return sorted((term for term in used if term.constant is None), key=lambda x: x.index)

    @cached_property
    def keys(self) -> dict[Term, str]:
        """For each fixed value, a name that is the same in any kernel."""
        keys: dict[Term, str] = {}
        for term in in_order(self.fixed):
            keys[term] = digest(repr(term.operation), *map(keys.__getitem__, term.operands))
        return keys


@lru_cache(maxsize=128)
def steps_of(source: str, scalars: int) -> Steps:
    graph = Graph()
    namespace: dict[str, Any] = {"__builtins__": {}, "inf": np.inf, "nan": np.nan}
    namespace |= {name: partial(graph.apply, name) for name in array_math.FUNCTIONS}
    namespace |= {**Operation.KINDS, "held": lambda term: term, "apply": partial(_apply, graph)}
    exec(source, namespace)
    shapes, rows = namespace["SHAPES"], namespace["ROWS"]
    given = (
        graph.arrays("x", shapes[0], rows),
        graph.arrays("p", shapes[1]),
        graph.arrays("A", shapes[2]),
    )
    outputs = [graph.zero + output for output in namespace["kernel"](*given)]
    return Steps(*given, outputs, scalars)


def _apply(graph: Graph, operation: Operation, *operands: Term | float) -> Term:
    """Apply an operation as it was written. Simplifying it again could change its shape."""
    terms = (graph.zero + operand for operand in operands)
    return graph.term(operation, *map(Term.broadcast, terms, operation.sources))
