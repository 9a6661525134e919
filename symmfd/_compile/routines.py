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
from symmfd._compile.cache import digest, module_version
from symmfd._compile.kernel import Kernel
from symmfd._compile.signature import bind, fields_of

_C_TYPES: dict[type, Any] = {int: ctypes.c_int64, float: ctypes.c_double}


def address_of(kernel: Kernel) -> int:
    """A native kernel's address outlasts the loan."""
    lent: list[int] = []
    kernel.lend(lambda address, _: lent.append(address) or 0)
    return lent[0]


class Call:
    """Between runs, the record's arrays may be filled anew."""

    def __init__(self, function: Callable[..., int], record: Any) -> None:
        self._function, self.record = function, record
        # Numba's convention: room for a result and for an exception, then the record's fields.
        self._values: list[Any] = [ctypes.byref(ctypes.c_void_p()) for _ in range(2)]
        self._values += [x.ctypes.data if isinstance(x, np.ndarray) else x for x in record]

    def __call__(self) -> None:
        self._function(*self._values)

    def limit(self, size: str, count: int) -> None:
        """Run on fewer rows than there is room for."""
        if not 0 <= count <= getattr(self.record, size):
            raise TypeError(f"there is no room for {count} as {size}")
        self._values[2 + self.record._fields.index(size)] = count

    def limit_to(self, array: str, size: str, first: int, count: int) -> None:
        """Run on so many of an array's rows from `first` on."""
        self._values[2 + self.record._fields.index(array)] = (
            rows := getattr(self.record, array)[first:]
        ).ctypes.data
        self.limit(size, min(count, len(rows)))


class Routine:
    """A `compiled` function of one record (see `signature`), compiled when first called.

    It is named as "module.function", in the record's package, because importing it imports Numba.
    """

    def __init__(self, record: type, name: str) -> None:
        self._record, self._named = record, name
        module, self._name = name.split(".")
        self._module = f"{record.__module__.rpartition('.')[0]}.{module}"
        self._function: Callable[..., int] | None = None
        self._background = Background()

    def __call__(self, **arguments: Any) -> Any:
        """Run the loop. Returns its record, which holds the arrays that the call made."""
        checkpoint()
        call = self.bound(**arguments)
        call()
        return call.record

    def bound(self, **arguments: Any) -> "Call":
        """The loop with its arguments checked once, to be run many times."""
        record = bind(self._record, arguments)
        if self._function is None:
            self._function = self._load()
        return Call(self._function, record)

    def prepare(self, *followers: "Routine") -> None:
        """If this was never compiled, have a second process do it, and those used after it."""
        if self._function is None and not machine.is_built(self._name, self._key()):
            names = (
                f"{routine._record.__module__}:{routine._record.__name__}:{routine._named}"
                for routine in (self, *followers)
            )
            self._background.start(__name__, *names)

    def address(self) -> int:
        self._background.wait()
        return machine.address(self._name, self._key(), self.llvm_module)

    def llvm_module(self) -> str:
        from symmfd._compile.numba_support import module_of

        return module_of(getattr(import_module(self._module), self._name), self._record)

    def _key(self) -> str:
        return digest(module_version(self._module), module_version(self._record.__module__))

    def _load(self) -> Callable[..., int]:
        pointer = ctypes.c_void_p
        kinds = (_C_TYPES.get(field.kind, pointer) for field in fields_of(self._record))
        return ctypes.CFUNCTYPE(ctypes.c_int32, pointer, pointer, *kinds)(self.address())


if __name__ == "__main__":
    import_module("symmfd._compile.numba_support").stop_at_llvm()
    for _named in sys.argv[1:]:
        _module, _record, _name = _named.split(":")
        Routine(getattr(import_module(_module), _record), _name).address()
