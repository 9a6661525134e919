"""Write a kernel with arrays as LLVM IR, whose size does not depend on theirs.

It has the signature of `tracing.trace`. A row of its parameters holds the address of each fixed
value, then the further parameters.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from llvmlite import ir

from symmfd._compile import vector_math
from symmfd._compile.arrays import algebra
from symmfd._compile.arrays.evaluation import ARITHMETIC
from symmfd._compile.arrays.grids import Cell, looked_up
from symmfd._compile.arrays.memory import Array, Index, copy, entries, lifted
from symmfd._compile.arrays.reading import Steps
from symmfd._compile.arrays.schedule import (
    READERS,
    REDUCTIONS,
    VIEWS,
    extent,
    is_number,
    schedule_of,
)
from symmfd._compile.eigen import steps as eigen_steps
from symmfd._compile.kernel_sums import steps as tree_steps
from symmfd._compile.kernel_sums.tree import TreeSearch
from symmfd._compile.tracing import Traced, entry_function, loop, working_memory
from symmfd._compile.values import DOUBLE, Address, call
from symmfd._derive.arrays.matrices import Determinant, Inverse, Triangle
from symmfd._derive.arrays.operations import Contract, Gather, Scatter, Shape, Stack, strides_of
from symmfd._derive.arrays.pyramids import Lookup
from symmfd._derive.arrays.splines import Spline
from symmfd._emit.graph import Term


def module_of(steps: Steps, is_long: bool) -> str:
    builder, rows, blocks, *pointers = entry_function()
    source, settings, target = (pointer.value for pointer in pointers)
    schedule = schedule_of(steps)
    writer = _Writer(builder, vector_math.CALLED if is_long else vector_math.FUNCTIONS)
    results = Array(builder, target, (_size(steps.outputs), 1))

    count = rows * blocks * results.strides[0]
    memory, allocation = working_memory(builder, schedule.size, pointers[2], count)
    for term, place in schedule.places.items():
        writer.arrays[term] = _shaped(Array(builder, memory.moved(place).value, (1,)), term)
    addresses = pointers[1].write("bitcast", settings, Address(Address(DOUBLE)))
    for k, term in enumerate(steps.fixed):
        writer.arrays[term] = _shaped(Array(builder, addresses[k].value, (1,)), term)

    with loop(builder, rows) as row:
        own = Array(builder, settings, (len(steps.fixed) + _size(steps.further), 1))
        for term, given in _parts(own.moved([row, len(steps.fixed)]), steps.further):
            if term in schedule.places:
                copy(given, writer.arrays[term], _extent(term))
            else:
                writer.arrays[term] = given
        writer.perform(schedule.per_row)
        with loop(builder, blocks) as block:
            inputs = Array(builder, source, (_size(steps.inputs), 1)).moved([block, 0])
            writer.arrays.update(_parts(inputs, steps.inputs))
            writer.perform(schedule.per_block)
            record = results.moved([row * blocks + block, 0])
            for term, slot in _parts(record, steps.outputs):
                with entries(builder, _extent(term)) as index:
                    slot[index] = writer.entry(term, index)
    call("free", ir.VoidType(), allocation)
    builder.ret_void()
    return str(builder.module)


def _size(terms: Sequence[Term]) -> int:
    return sum(term.size for term in terms)


def _extent(term: Term) -> Shape:
    return (*term.shape, term.directions)


def _shaped(array: Array, term: Term) -> Array:
    return replace(array, strides=strides_of(_extent(term)))


def _parts(array: Array, terms: Sequence[Term]) -> list[tuple[Term, Array]]:
    """Terms that lie one after another."""
    parts, offset = [], 0
    for term in terms:
        parts.append((term, _shaped(array.moved([offset], (1,)), term)))
        offset += term.size
    return parts


class _Writer:
    def __init__(self, builder: Any, functions: dict[str, Callable[..., Traced]]) -> None:
        self._builder, self._functions = builder, functions | ARITHMETIC
        self.arrays: dict[Term, Array] = {}
        #: The values that are in registers, and the cells of splines that are.
        self._numbers: dict[Term, Traced] = {}
        self._cells: dict[tuple[Term, ...], Cell] = {}

    def perform(self, tasks: list[list[Term]]) -> None:
        for task in tasks:
            term = task[0]
            if over := extent(term):
                self._loop(task, over)
            elif isinstance(term.operation, (str, *READERS)):
                self._numbers[term] = self._compute(term, [], self._numbers, self._cells)
            elif isinstance(term.operation, VIEWS):
                self._view(term)
            else:
                self._whole(term)
            for done in task:
                # Load it into a register now, since its memory may be reused before its last use.
                if is_number(done) and done not in self._numbers:
                    self._numbers[done] = self.arrays[done][()]

    def entry(self, term: Term, index: Sequence[Index]) -> Traced | float:
        if term.constant is not None:
            return term.constant
        return self._numbers[term] if term in self._numbers else self.arrays[term][index]

    def _compute(
        self,
        term: Term,
        index: Sequence[Index],
        known: dict[Term, Any],
        cells: dict[tuple[Term, ...], Cell],
    ) -> Traced:
        operation = term.operation
        for operand in term.operands[isinstance(operation, READERS) :]:
            if operand not in known:
                known[operand] = self.entry(operand, index)
        if isinstance(operation, Lookup):
            table, number = term.operands
            return looked_up(self.arrays[table], table.size, lifted(self._builder, known[number]))
        if not isinstance(operation, Spline):
            return self._functions[str(operation)](*map(known.__getitem__, term.operands))
        table, *place = term.operands
        if term.operands not in cells:
            given = [lifted(self._builder, known[x]) for x in place]
            cells[term.operands] = Cell(self.arrays[table], table.shape, given)
        return cells[term.operands].derivative(operation.orders)

    def _loop(self, members: list[Term], over: Shape) -> None:
        reductions = [term for term in members if isinstance(term.operation, REDUCTIONS)]
        for term in reductions:
            with entries(self._builder, _extent(term)) as index:
                self.arrays[term][index] = 0.0 if isinstance(term.operation, Scatter) else -math.inf
        known: dict[Term, Any] = {}
        cells: dict[tuple[Term, ...], Cell] = {}
        with entries(self._builder, over) as index:
            for term in members:
                if term in reductions:
                    (x,) = term.operands
                    self._reduce(term, index, known[x] if x in known else self.entry(x, index))
                    continue
                known[term] = self._compute(term, index, known, cells)
                if term in self.arrays:
                    self.arrays[term][index] = known[term]

    def _reduce(self, term: Term, index: Sequence[Index], value: Traced | float) -> None:
        result = self.arrays[term]
        if isinstance(term.operation, Scatter):
            result = _gathered(result, term.operation.gather, term.directions)
            result[index] = result[index] + value
        else:
            result[index] = (result[index] > value).choose(result[index], value)

    def _view(self, term: Term) -> None:
        (x,) = term.operands
        if term in self.arrays:
            source = _shaped(self.arrays[term], x)
            with entries(self._builder, _extent(x)) as index:
                source[index] = self.entry(x, index)
        else:
            source = self.arrays[x]
        if isinstance(term.operation, Gather):
            self.arrays[term] = _gathered(source, term.operation, term.directions)
        else:
            self.arrays[term] = replace(source, strides=(*source.strides, 0))

    def _whole(self, term: Term) -> None:
        operation, result = term.operation, self.arrays[term]
        if isinstance(operation, Stack):
            flat = replace(result, strides=(term.directions, 1))
            with entries(self._builder, [term.directions]) as (direction,):
                for k, operand in enumerate(term.operands):
                    flat[k, direction] = self.entry(operand, [direction])
        elif isinstance(operation, Contract):
            is_upper = isinstance(term.operands[0].operation, Triangle)
            arrays = [*map(self.arrays.__getitem__, term.operands), result]
            algebra.contract(operation, arrays, term.directions, is_upper)
        elif isinstance(operation, Inverse | Determinant):
            self._eliminate(term)
        elif isinstance(operation, TreeSearch):
            tree_steps.write(term, self.entry, self.arrays[term.operands[-1]], result)
        else:
            eigen_steps.write(term, self.arrays[term.operands[0]], result)

    def _eliminate(self, term: Term) -> None:
        """Write Gauss-Jordan elimination.

        The working matrix and the determinant follow the result.
        """
        *stacked, size, _ = term.operands[0].shape
        given, result = self.arrays[term.operands[0]], self.arrays[term]
        work = replace(result.moved([term.size], (1,)), strides=(2 * size, 1))
        determinant, inverse = work.moved([size, 0]), work.moved([0, size])
        with entries(self._builder, stacked) as outer:
            with entries(self._builder, (size, size)) as (i, j):
                work[i, j], inverse[i, j] = given[(*outer, i, j, 0)], 0.0
            with entries(self._builder, (size,)) as (i,):
                inverse[i, i] = 1.0
            algebra.invert(work, size, determinant)
            if isinstance(term.operation, Determinant):
                result[(*outer, 0)] = determinant[()]
            else:
                with entries(self._builder, (size, size)) as (i, j):
                    result[(*outer, i, j, 0)] = inverse[i, j]


def _gathered(array: Array, gather: Gather, directions: int) -> Array:
    strides = (*(stride * directions for stride in gather.strides), int(directions > 1))
    return replace(array.moved([gather.offset], (directions,)), strides=strides)
