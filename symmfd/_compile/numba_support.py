"""What a module of compiled loops needs: the decorators, and the way from a function to LLVM.

The loops take raw pointers and allocate nothing, so their object code stands alone: it is cached
like a kernel's, and loading it does not import Numba.
"""

import typing
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any, TypeVar

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from symmfd._compile.machine import ENTRY
from symmfd._compile.signature import fields_of

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract"},
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "no_rewrites": True,
}


class Vector(types.Type):
    """One vector register. `lanes` gives it its arithmetic."""

    def __init__(self, scalar: Any, width: int) -> None:
        element = {types.float64: ir.DoubleType(), types.float32: ir.FloatType()}
        self.scalar, self.llvm = scalar, ir.VectorType(element.get(scalar, ir.IntType(1)), width)
        super().__init__(f"lanes_{scalar}_{width}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, kind.llvm)


@contextmanager
def _jit_enabled() -> Iterator[None]:
    """Set NUMBA_DISABLE_JIT aside, for our loops alone: on raw pointers they are not Python."""
    was_disabled = vars(numba.config)["DISABLE_JIT"]
    vars(numba.config)["DISABLE_JIT"] = False
    try:
        yield
    finally:
        vars(numba.config)["DISABLE_JIT"] = was_disabled


@_jit_enabled()
def compiled(function: Function) -> Function:
    """Make a function callable from other compiled functions, and through a `Routine`."""
    return typing.cast(Function, numba.njit(**_OPTIONS)(function))


@_jit_enabled()
def inlined(function: Function) -> Function:
    """For a function with one caller: Numba compiles every other again at each level above it."""
    return typing.cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


def primitive(define: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's `intrinsic`, whose result is called without the typing context it is defined with."""
    return typing.cast(Callable[..., Any], intrinsic(define))


@primitive
def beyond(typing_context: Any, pointer: Any, count: Any) -> Any:
    """The pointer `count` elements further on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.gep(arguments[0], [arguments[1]])

    return pointer(pointer, types.int64), generate


@_jit_enabled()
def module_of(function: Any, record: type) -> str:
    """Compile a `compiled` function of this record, and return its LLVM IR."""
    if list(typing.get_type_hints(function.py_func).values()) != [record, type(None)]:
        raise TypeError(f"{function.__name__} must take one {record.__name__} and return None")
    signature = (types.NamedTuple([_numba_type(f.kind) for f in fields_of(record)], record),)
    function.compile(signature)
    module = llvm.parse_assembly(function.inspect_llvm(signature))
    name = function.overloads[signature].fndesc.mangled_name
    for defined in module.functions:
        if defined.name == name:
            defined.name, defined.linkage = ENTRY, "external"
        elif not defined.is_declaration:
            defined.linkage = "internal"
        elif defined.name.lower().startswith(("numba", "nrt_", "py", "_py")):
            raise TypeError(f"{function.__name__} needs {defined.name}, so it cannot stand alone")
    return str(module)


def stop_at_llvm() -> None:
    """Keep Numba from making machine code of its own, which we never run: a fifth of its time.

    This reaches into Numba and spoils it for other uses, so it is only for a process of our own,
    whose failure costs nothing.
    """
    codegen = import_module("numba.core.codegen")
    codegen.JITCodeLibrary._finalize_specific = codegen.JITCPUCodegen.set_env = lambda *_: None


def _numba_type(kind: Any) -> Any:
    if kind in (int, float):
        return types.int64 if kind is int else types.float64
    scalar = numba.from_dtype(kind.dtype)
    return types.CPointer(scalar if kind.lanes == 1 else Vector(scalar, kind.lanes))
