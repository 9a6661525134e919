"""The LLVM module of a loop: one function, whose arguments are the fields of its record."""

import typing
from typing import Any

import numpy as np
from llvmlite import ir

from symmfd._compile.machine import ENTRY
from symmfd._compile.signature import fields_of
from symmfd._compile.translation.statements import inline
from symmfd._compile.values import DOUBLE, INT32, LONG, SINGLE, Value

_SCALARS = {np.float64: DOUBLE, np.float32: SINGLE, np.int64: LONG, np.int32: INT32}


def module_of(function: Any, record: Any, constants: dict[str, int]) -> str:
    """The fields named in `constants` are taken to have those values, whatever is passed."""
    if list(typing.get_type_hints(function).values()) != [record, type(None)]:
        raise TypeError(f"{function.__name__} must take one {record.__name__} and return None")
    kinds = [_llvm_type(field.kind) for field in fields_of(record)]
    entry = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), kinds), ENTRY)
    builder = ir.IRBuilder(entry.append_basic_block())
    inline(
        builder, function, record(*(Value(builder, x) for x in entry.args))._replace(**constants)
    )
    builder.ret_void()
    return str(entry.module)


def _llvm_type(kind: Any) -> Any:
    if kind in (int, float):
        return LONG if kind is int else DOUBLE
    scalar = _SCALARS[kind.dtype]
    return (scalar if kind.lanes == 1 else ir.VectorType(scalar, kind.lanes)).as_pointer()
