"""Run a kernel on rows as NumPy holds them, through a buffer that stays in the processor's cache.

NumPy takes several times as long to lay rows out in lanes as a short kernel takes to run. The loop
is written in LLVM's own terms, so that a formula can be used without Numba being imported.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._compile import machine
from symmfd._compile.cache import module_version
from symmfd._compile.kernel import Kernel, NativeKernel
from symmfd._compile.machine import ENTRY, LANES

_BUFFER = 1 << 11
_ARGUMENTS = 10


def by_rows(kernel: Kernel, *columns: Floats) -> Floats:
    """As `kernel(*columns)`. An array with one row serves for all rows."""
    (count,) = {len(array) for array in columns} - {1} or {1}
    if not isinstance(kernel, NativeKernel) or kernel.has_arrays:
        return np.array(kernel(*(np.broadcast_to(x, (count, x.shape[1])) for x in columns)))
    widths = sum(array.shape[1] for array in columns)
    if widths != kernel.inputs or any(x.dtype != np.float64 or x.ndim != 2 for x in columns):
        raise TypeError(f"this kernel takes {kernel.inputs} columns of float64")
    table = np.array(
        [(x.ctypes.data, x.strides[0] * (len(x) > 1), x.strides[1], x.shape[1]) for x in columns],
        np.int64,
    )
    blocks = max(1, _BUFFER // (LANES * (kernel.inputs + kernel.outputs)))
    buffer = np.empty(blocks * LANES * (kernel.inputs + kernel.outputs))
    results = np.empty((count + LANES, kernel.outputs))
    sizes = count, blocks, len(columns), kernel.outputs
    given = buffer.ctypes.data
    found = given + 8 * blocks * LANES * kernel.inputs
    arrays = table.ctypes.data, given, found, results.ctypes.data
    kernel.lend(lambda address, values: _entry()(address, values.ctypes.data, *sizes, *arrays))
    return results[:count]


@cache
def _entry() -> Callable[..., int]:
    address = machine.address("rows", module_version(__name__), _llvm_module)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * _ARGUMENTS)(address)


def _llvm_module() -> str:
    """Every number, address and double alike, is moved as a 64-bit integer."""
    from llvmlite import ir

    from symmfd._compile.tracing import LONG, loop

    function = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), [LONG] * _ARGUMENTS), ENTRY)
    kernel, parameters, count, blocks, arrays, outputs, *addresses = function.args
    table, given, found, results = addresses
    builder = ir.IRBuilder(function.append_basic_block())

    def total(start: Any, *products: tuple[Any, Any]) -> Any:
        for index, size in products:
            start = builder.add(
                start, builder.mul(index, LONG(size) if type(size) is int else size)
            )
        return start

    def at(start: Any, *products: tuple[Any, Any]) -> Any:
        return builder.inttoptr(total(start, *products), LONG.as_pointer())

    def least(x: Any, y: Any) -> Any:
        return builder.select(builder.icmp_signed("<", x, y), x, y)

    def rounded_up(x: Any, unit: Any) -> Any:
        return builder.sdiv(builder.add(x, builder.sub(unit, LONG(1))), unit)

    lanes, register, last = [LONG(k) for k in range(LANES)], 8 * LANES, builder.sub(count, LONG(1))
    every, place = rounded_up(count, LONG(LANES)), builder.alloca(LONG)
    with loop(builder, rounded_up(every, blocks)) as turn:
        first = builder.mul(turn, blocks)
        now = least(blocks, builder.sub(every, first))
        builder.store(given, place)
        with loop(builder, now) as block:
            # The last row fills the lanes that are left over.
            rows = [least(total(k, (builder.add(first, block), LANES)), last) for k in lanes]
            with loop(builder, arrays) as array:
                fields = (builder.load(at(table, (array, 32), (k, 8))) for k in map(LONG, range(4)))
                start, down, across, width = fields
                sources, target = [total(start, (row, down)) for row in rows], builder.load(place)
                with loop(builder, width) as column:
                    for k, source in zip(lanes, sources, strict=True):
                        value = builder.load(at(source, (column, across)), align=1)
                        builder.store(value, at(target, (column, register), (k, 8)))
                builder.store(total(target, (width, register)), place)
        kind = ir.FunctionType(ir.VoidType(), [LONG] * 5).as_pointer()
        builder.call(builder.inttoptr(kernel, kind), [LONG(1), now, given, parameters, found])
        with loop(builder, now) as block:
            source = total(found, (builder.mul(block, outputs), register))
            target = total(results, (builder.mul(builder.add(first, block), outputs), register))
            with loop(builder, outputs) as column:
                for k in lanes:
                    value = builder.load(at(source, (column, register), (k, 8)))
                    builder.store(value, at(target, (total(column, (k, outputs)), 8)))
    builder.ret_void()
    return str(function.module)
