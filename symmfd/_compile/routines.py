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
from symmfd._compile.specialising import specialised

_C_TYPES: dict[type, Any] = {int: ctypes.c_int64, float: ctypes.c_double}


def address_of(kernel: Kernel) -> int:
    """A native kernel's address outlasts the loan."""
    lent: list[int] = []

    def note(address: int, parameters: Any) -> int:
        lent.append(address)
        return 0

    kernel.lend(note)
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
    If the record has a method `constants`, the loop is compiled for the values of the fields that
    it names, so that its inner loops unroll.
    """

    def __init__(self, record: type, name: str) -> None:
        self._record, self._named = record, name
        module, self._name = name.split(".")
        self._module = f"{record.__module__.rpartition('.')[0]}.{module}"
        self._functions: dict[tuple[tuple[int, int], ...], Callable[..., int]] = {}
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
        names = record.constants() if hasattr(record, "constants") else ()
        fixed = tuple((2 + record._fields.index(name), getattr(record, name)) for name in names)
        if fixed not in self._functions:
            pointer = ctypes.c_void_p
            kinds = (_C_TYPES.get(field.kind, pointer) for field in fields_of(self._record))
            prototype = ctypes.CFUNCTYPE(ctypes.c_int32, pointer, pointer, *kinds)
            self._functions[fixed] = prototype(self.address(dict(fixed)))
        return Call(self._functions[fixed], record)

    def load(self) -> None:
        if not self._functions:
            self.address()

    def prepare(self) -> None:
        """If this was never compiled, have a second process do it."""
        if not self._functions and not machine.has_module(self._name, self._key()):
            record = self._record
            self._background.start(__name__, record.__module__, record.__name__, self._named)

    def address(self, constants: dict[int, int] | None = None) -> int:
        """`constants` are the values, by position, of arguments that it is compiled for."""
        if constants is None or not hasattr(self._record, "constants"):
            return machine.address(self._name, self._key(), self.llvm_module)
        self._background.wait()
        key = digest(self._key(), str(constants))
        return machine.address(self._name, key, lambda: specialised(self._kept_module(), constants))

    def _kept_module(self) -> str:
        return machine.module(self._name, self._key(), self.llvm_module)

    def llvm_module(self) -> str:
        from symmfd._compile.numba_support import module_of

        return module_of(getattr(import_module(self._module), self._name), self._record)

    def _key(self) -> str:
        return digest(module_version(self._module), module_version(self._record.__module__))


if __name__ == "__main__":
    import_module("symmfd._compile.numba_support").stop_at_llvm()
    _module, _record, _name = sys.argv[1:]
    Routine(getattr(import_module(_module), _record), _name)._kept_module()
