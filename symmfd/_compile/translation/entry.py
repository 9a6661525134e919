"""The LLVM module of a loop: one function, whose arguments are the fields of its record."""

import typing
from typing import Any

import numpy as np
from llvmlite import ir

from symmfd._compile.machine import ENTRY
from symmfd._compile.signature import Made, fields_of
from symmfd._compile.translation.bounds import Bounded
from symmfd._compile.translation.statements import inline
from symmfd._compile.values import DOUBLE, INT32, LONG, SINGLE, Address, Value

_SCALARS = {np.float64: DOUBLE, np.float32: SINGLE, np.int64: LONG, np.int32: INT32}


def module_of(function: Any, record: Any, constants: dict[str, int], checks: bool = False) -> str:
    """The fields named in `constants` are taken to have those values, whatever is passed.

    With `checks`, the function takes the length of each array as well, after all the fields.
    """
    hints = list(typing.get_type_hints(function).values())
    if hints[1:] != [type(None)] or hints[0] not in record.__mro__:
        raise TypeError(f"{function.__name__} must take one {record.__name__} and return None")
    fields = fields_of(record)
    kinds = [_llvm_type(field.kind) for field in fields]
    arrays = [k for k, kind in enumerate(kinds) if kind.is_pointer and checks]
    signature = ir.FunctionType(ir.VoidType(), kinds + [LONG] * len(arrays))
    entry = ir.Function(ir.Module(), signature, ENTRY)
    for field, argument in zip(fields, entry.args, strict=False):
        # No other argument can point into such an array, so its entries may stay in registers.
        if isinstance(field.role, Made):
            argument.add_attribute("noalias")
    builder = ir.IRBuilder(entry.append_basic_block())
    arguments = [Value(builder, x) for x in entry.args]
    for k, length in zip(arrays, arguments[len(fields) :], strict=True):
        writable = length if fields[k].is_written else 0
        arguments[k] = Bounded(kinds[k].pointee).of(arguments[k], 0, length, writable, k)
    inline(builder, function, record(*arguments[: len(fields)])._replace(**constants))
    builder.ret_void()
    return str(entry.module)


def _llvm_type(kind: Any) -> Any:
    if kind in (int, float):
        return LONG if kind is int else DOUBLE
    scalar = _SCALARS[kind.dtype]
    return Address(scalar if kind.lanes == 1 else ir.VectorType(scalar, kind.lanes))
