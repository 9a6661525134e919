"""Call a compiled loop from Python, with the interpreter's lock released."""

import ctypes
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from symmfd._base.threads import checkpoint
from symmfd._compile import machine
from symmfd._compile.cache import digest, module_version
from symmfd._compile.kernel import Kernel
from symmfd._compile.signature import bind, fields_of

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

    def __init__(self, function: Callable[..., None], record: Any) -> None:
        self._function, self.record = function, record
        self._values = [x.ctypes.data if isinstance(x, np.ndarray) else x for x in record]

    def __call__(self) -> None:
        self._function(*self._values)

    def limit(self, size: str, count: int) -> None:
        """Run on fewer rows than there is room for."""
        if not 0 <= count <= getattr(self.record, size):
            raise TypeError(f"there is no room for {count} as {size}")
        self._values[self.record._fields.index(size)] = count

    def limit_to(self, array: str, size: str, first: int, count: int) -> None:
        """Run on so many of an array's rows from `first` on."""
        self._values[self.record._fields.index(array)] = (
            rows := getattr(self.record, array)[first:]
        ).ctypes.data
        self.limit(size, min(count, len(rows)))


class Routine:
    """A `compiled` function of one record (see `signature`), compiled when first called.

    It is named as "module.function", in the record's package, so that a cached run need not import
    it. If the record has a method `constants`, the loop is compiled for the values of the fields
    that it names, so that its inner loops unroll.
    """

    def __init__(self, record: type, name: str) -> None:
        self.record = record
        module, self._name = name.split(".")
        self._module = f"{record.__module__.rpartition('.')[0]}.{module}"
        self._functions: dict[tuple[tuple[str, int], ...], Callable[..., None]] = {}

    def __call__(self, **arguments: Any) -> Any:
        """Run the loop. Returns its record, which holds the arrays that the call made."""
        checkpoint()
        call = self.bound(**arguments)
        call()
        return call.record

    def bound(self, **arguments: Any) -> "Call":
        """The loop with its arguments checked once, to be run many times."""
        record = bind(self.record, arguments)
        names = record.constants() if hasattr(record, "constants") else ()
        fixed = tuple((name, getattr(record, name)) for name in names)
        if fixed not in self._functions:
            kinds = (_C_TYPES.get(field.kind, ctypes.c_void_p) for field in fields_of(self.record))
            self._functions[fixed] = ctypes.CFUNCTYPE(None, *kinds)(self.address(**dict(fixed)))
        return Call(self._functions[fixed], record)

    def address(self, **constants: int) -> int:
        """`constants` are the values of the fields that it is compiled for."""
        modules = self._module, self.record.__module__, "symmfd._compile.translation.entry"
        key = digest(*map(module_version, modules), str(constants))
        return machine.address(self._name, key, lambda: self.llvm_module(**constants))

    def llvm_module(self, **constants: int) -> str:
        from symmfd._compile.translation.entry import module_of

        return machine.optimised(module_of(self.function(), self.record, constants))

    def function(self) -> Any:
        return getattr(import_module(self._module), self._name)
