"""Run a kernel on rows as NumPy holds them, through a buffer that stays in the processor's cache.

NumPy takes several times as long to lay rows out in lanes as a short kernel takes to run.
"""

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._compile import machine
from symmfd._compile.cache import module_version
from symmfd._compile.kernel import Kernel
from symmfd._compile.machine import ENTRY, LANES

_BUFFER = 1 << 11
_ARGUMENTS = 10


def by_rows(kernel: Kernel, *columns: Floats) -> Floats:
    """Run `kernel(*columns)` block by block. An array with one row serves for all rows."""
    (count,) = {len(array) for array in columns} - {1} or {1}
    if not kernel.is_native or kernel.has_arrays:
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
    _entry()(kernel.address, kernel.parameters.ctypes.data, *sizes, *arrays)
    return results[:count]


@cache
def _entry() -> Callable[..., int]:
    address = machine.address("rows", module_version(__name__), _llvm_module)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * _ARGUMENTS)(address)


def _llvm_module() -> str:
    from llvmlite import ir

    from symmfd._compile.tracing import loop
    from symmfd._compile.values import DOUBLE, DOUBLES, KERNEL, LONG, POINTER, Address, Value

    kinds = [Address(KERNEL), POINTER, *[LONG] * 4, Address(LONG), *[Address(DOUBLE)] * 3]
    function = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), kinds), ENTRY)
    builder = ir.IRBuilder(function.append_basic_block())
    kernel, parameters, count, blocks, arrays, outputs, table, given, found, results = (
        Value(builder, x) for x in function.args
    )
    starts = table.write("bitcast", table, Address(Address(ir.IntType(8))))
    every, place = (count + LANES - 1) // LANES, Value(builder, builder.alloca(LONG))
    place.value.type = Address(LONG)
    with loop(builder, (every + blocks - 1) // blocks) as turn:
        first, place[0] = turn * blocks, 0
        with loop(builder, now := (blocks < every - first).choose(blocks, every - first)) as block:
            # The last row fills the lanes that are left over.
            rows = [(first + block) * LANES + k for k in range(LANES)]
            rows = [(row < count).choose(row, count - 1) for row in rows]
            with loop(builder, arrays) as array:
                down, across, width = (table[4 * array + k] for k in range(1, 4))
                sources = [starts[4 * array].moved(row * down) for row in rows]
                target = given.moved(place[0])
                with loop(builder, width) as column:
                    for k, source in enumerate(sources):
                        at = source.moved(column * across)
                        target[column * LANES + k] = at.write("load", at, align=1, typ=DOUBLE)
                place[0] += width * LANES
        inputs, records = (x.write("bitcast", x, Address(DOUBLES)) for x in (given, found))
        kernel.write("call", kernel, LONG(1), now, inputs, parameters, records)
        with loop(builder, now) as block:
            source = found.moved(block * outputs * LANES)
            target = results.moved((first + block) * outputs * LANES)
            with loop(builder, outputs) as column:
                for k in range(LANES):
                    target[k * outputs + column] = source[column * LANES + k]
    builder.ret_void()
    return str(function.module)
