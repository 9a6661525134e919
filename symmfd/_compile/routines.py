"""Call a compiled loop from Python, with the interpreter's lock released."""

import ctypes
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from symmfd._base.threads import checkpoint
from symmfd._compile import machine
from symmfd._compile.background import Background
from symmfd._compile.cache import module_version


class Routine:
    """A `compiled` function, named rather than imported, and compiled when first called.

    Arguments are passed by their own kind, which must be the annotated one: a C-contiguous array
    as a pointer, a float as a double, an integer as 64 bits.
    """

    def __init__(self, module: str, name: str) -> None:
        self._module, self._name = module, name
        self._function: Callable[..., int] | None = None
        self._background = Background()

    def __call__(self, *arguments: Any) -> int:
        checkpoint()
        if self._function is None:
            self._function = self._load([_c_type(argument) for argument in arguments])
        # Numba's calling convention: room for the result and for an exception come first.
        result, exception = ctypes.c_int64(), ctypes.c_void_p()
        self._function(ctypes.byref(result), ctypes.byref(exception), *map(_c_value, arguments))
        return result.value

    def prepare(self, *followers: "Routine") -> None:
        """If this was never compiled, have a second process do it, and those used after it."""
        if self._function is None and not machine.is_built(self._name, self._key()):
            names = (f"{routine._module}:{routine._name}" for routine in (self, *followers))
            self._background.start(__name__, *names)

    def address(self) -> int:
        self._background.wait()
        return machine.address(self._name, self._key(), self.llvm_module)

    def llvm_module(self) -> str:
        from symmfd._compile.numba_support import module_of

        return module_of(getattr(import_module(self._module), self._name))

    def _key(self) -> str:
        return module_version(self._module)

    def _load(self, argument_types: list[Any]) -> Callable[..., int]:
        pointer = ctypes.c_void_p
        prototype = ctypes.CFUNCTYPE(ctypes.c_int32, pointer, pointer, *argument_types)
        return prototype(self.address())


def _c_type(argument: Any) -> Any:
    if isinstance(argument, np.ndarray):
        return ctypes.c_void_p
    return ctypes.c_double if isinstance(argument, float) else ctypes.c_int64


def _c_value(argument: Any) -> Any:
    if not isinstance(argument, np.ndarray):
        return argument
    if not argument.flags.c_contiguous:
        raise TypeError("a compiled routine takes C-contiguous arrays")
    return argument.ctypes.data


if __name__ == "__main__":
    import_module("symmfd._compile.numba_support").stop_at_llvm()
    for _named in sys.argv[1:]:
        Routine(*_named.split(":")).address()
