"""A kernel with arrays made callable. Its inputs and outputs are flat, as any kernel's are."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._base.locks import cached_property
from symmfd._base.threads import blocks, checkpoint
from symmfd._compile.arrays.evaluation import Parameters, evaluated
from symmfd._compile.arrays.reading import steps_of
from symmfd._compile.arrays.schedule import has_loops
from symmfd._compile.eigen.expansion import expanded
from symmfd._compile.kernel import Kernel, NativeKernel
from symmfd._compile.kernel_sums.tree import TreeSearch, with_trees
from symmfd._definition import limits
from symmfd._definition.syntax import FormulaError
from symmfd._derive.arrays.symmetric import Eigen
from symmfd._emit.graph import Term, dependents

# The entries of one array over all the points that NumPy takes at once.
_ENTRIES_AT_ONCE = 1 << 20


class ArrayKernel(Kernel):
    """An array kernel that runs on NumPy, with a matrix product for each layer."""

    broadcasts = True

    def __init__(self, source: str, values: Parameters, faster: bool = False) -> None:
        super().__init__(source, values.scalars)
        self.steps, self._values = steps_of(source, len(values.scalars)), values
        self._faster, self.entries = faster, self.steps.entries

    @cached_property
    def fixed(self) -> dict[Term, Floats]:
        return self._values.fixed(self.steps)

    def __call__(self, *columns: Floats) -> Floats:
        return self._on_tables([array.T for array in columns]).T

    def sweep(self, rows: Floats, points: Floats) -> Floats:
        """As `Kernel.sweep`. Work that depends on a row alone is done once for that row."""
        steps, results = self.steps, np.empty((len(rows), len(points)))
        for columns in blocks(len(points), self._at_once):
            known = self.fixed | _given(steps.inputs, points[columns].T)
            for part in blocks(len(rows), self._rows_at_once(len(points[columns]))):
                checkpoint()
                further = _given(steps.further, rows[part].T)
                known |= {term: value.swapaxes(-1, -2) for term, value in further.items()}
                (results[part, columns],) = self._outputs(known)
        return results

    def at_row(self, row: Floats, points: Floats) -> Floats:
        inputs = [*self.steps.inputs, *self.steps.further]
        return self._on_tables([points.T, row[:, None]], inputs).T

    @cached_property
    def _at_once(self) -> int:
        largest = max(term.size for term in (*self.steps.varying, *self.steps.inputs))
        return max(1, _ENTRIES_AT_ONCE // largest)

    def _rows_at_once(self, columns: int) -> int:
        """How many rows fit in memory.

        Only values that depend on a row and a column are held by pair.
        """
        steps = self.steps
        by_pair = dependents(steps.varying, steps.inputs) & dependents(steps.varying, steps.further)
        largest = max((term.size for term in by_pair), default=1)
        return min(self._at_once, max(1, _ENTRIES_AT_ONCE // (largest * columns)))

    def _outputs(self, known: dict[Term, Any]) -> list[Any]:
        return evaluated(self.steps.varying, known, self.steps.outputs, self._faster)

    def _evaluate(self, inputs: Any, settings: Any) -> Floats:
        given = np.asarray(inputs)
        results = self._on_tables([given.reshape(self.inputs, -1)])
        return results.reshape(self.outputs, *given.shape[1:])

    def _on_tables(self, tables: list[Floats], inputs: Sequence[Term] = ()) -> Floats:
        """Evaluate on tables (entries, points or 1), each of which holds some whole inputs."""
        (count,) = np.broadcast_shapes(*(table.shape[1:] for table in tables))
        inputs = inputs or self.steps.inputs
        ends = (
            np.searchsorted(np.cumsum([x.size for x in inputs]), np.cumsum(list(map(len, tables))))
            + 1
        )
        known: dict[Term, Floats] = {}
        for table, start, end in zip(tables, [0, *ends], ends, strict=False):
            known |= _given(inputs[start:end], table)
        results = np.empty((self.outputs, count))
        slots = _split(self.steps.outputs, results)
        for part in blocks(count, self._at_once):
            checkpoint()
            given = {
                x: value[..., part] if value.shape[-1] > 1 else value for x, value in known.items()
            }
            for slot, value in zip(slots, self._outputs(self.fixed | given), strict=True):
                slot[..., part] = value
        return results


class NativeArrayKernel(NativeKernel, ArrayKernel):
    """An array kernel in machine code.

    Its `parameters` hold the addresses of the fixed values, as the bits of doubles.
    """

    broadcasts = False

    def __init__(self, source: str, values: Parameters) -> None:
        super().__init__(source, values)
        self.steps = with_trees(expanded(self.steps))
        if any(isinstance(term.operation, Eigen) for term in self.steps.varying):
            from symmfd._compile.eigen.steps import link

            link()
        for term in self.steps.varying:
            if isinstance(term.operation, TreeSearch):
                from symmfd._compile.kernel_sums import steps as tree_steps

                tree_steps.link(term.operation)
        addresses = [array.ctypes.data for array in self.fixed.values()]
        self.parameters = np.array(addresses, np.uint64).view(np.float64)

    def llvm_module(self) -> str:
        from symmfd._compile.arrays.loops import module_of

        return module_of(self.steps, self._is_long)


def array_kernel(source: str, values: Parameters, is_native: bool, faster: bool) -> Kernel:
    steps = steps_of(source, len(values.scalars))
    largest = max(steps.varying + steps.inputs, key=lambda term: term.size)
    # A gradient in the parameters has their own size, and is never held for many points at once.
    if largest.size > limits.KERNEL_MEMORY and steps.inputs[0].directions == 1:
        raise FormulaError(
            f"with its derivatives, this needs an array of {largest.size:,} entries at each point,"
            f" past the limit of {limits.KERNEL_MEMORY:,}. Use fewer or smaller arrays."
        )
    if is_native and has_loops(with_trees(expanded(steps))):
        return NativeArrayKernel(source, values)
    return ArrayKernel(source, values, faster)


def _split(terms: Sequence[Term], table: Floats) -> list[Floats]:
    """A view of each term's rows of a table (entries, points), in that term's shape."""
    ends = np.cumsum([term.size for term in terms])
    return [
        table[end - term.size : end].reshape(*term.shape, term.directions, table.shape[1])
        for term, end in zip(terms, ends, strict=True)
    ]


def _given(terms: Sequence[Term], table: Floats) -> dict[Term, Floats]:
    return dict(zip(terms, _split(terms, table), strict=True))
