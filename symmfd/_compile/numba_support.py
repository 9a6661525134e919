"""What a module of compiled loops needs: the decorator, and pointer types for its arguments.

The loops take raw pointers and allocate nothing, so their object code stands alone: it is cached
like a kernel's, and loading it does not import Numba.
"""

import typing
from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar

import llvmlite.binding as llvm
import numba
from numba import types
from numba.extending import intrinsic

from symmfd._compile.machine import ENTRY

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract"},
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "no_rewrites": True,
}


class Pointer:
    """The start of a C-contiguous array, indexed flat and unchecked."""

    element: Any

    if typing.TYPE_CHECKING:

        def __getitem__(self, index: int) -> Any: ...
        def __setitem__(self, index: int, value: Any) -> None: ...


class Doubles(Pointer):
    element = types.float64


class Singles(Pointer):
    element = types.float32


class Longs(Pointer):
    element = types.int64


class Shorts(Pointer):
    element = types.int32


def compiled(function: Function) -> Function:
    """Make a function callable from other compiled functions, and through a `Routine`."""
    return typing.cast(Function, numba.njit(**_OPTIONS)(function))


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


def module_of(function: Any) -> str:
    """Compile a `compiled` function for its annotated types, and return its LLVM IR."""
    hints = typing.get_type_hints(function.py_func)
    hints.pop("return", None)
    signature = tuple(_numba_type(hint) for hint in hints.values())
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


def _numba_type(hint: Any) -> Any:
    if issubclass(hint, Pointer):
        return types.CPointer(hint.element)
    return {int: types.int64, float: types.float64}[hint]
