"""Call a compiled loop from Python, with the interpreter's lock released."""

import ctypes
import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from symmfd._base.locks import building
from symmfd._base.threads import checkpoint
from symmfd._compile import checked, machine
from symmfd._compile.cache import digest, module_version
from symmfd._compile.kernel import Kernel, callbacks
from symmfd._compile.signature import Made, bind, fields_of

_C_TYPES: dict[type, Any] = {int: ctypes.c_int64, float: ctypes.c_double}
# In a checked call, working memory of whole numbers starts as this, which is no array's index.
_FAR_OUTSIDE = -(2**31)

#: The values of a record's `stop`, which a loop that may run for long reads at each step: go on;
#: return what there is so far; return at once, since nothing will be read.
RUN, FINISH, ABANDON = range(3)
_POLLING_SECONDS = 0.02


class Call:
    """A loop bound to its arguments. Between runs, the record's arrays may be filled anew."""

    def __init__(
        self, function: Callable[..., None], record: Any, kernels: Sequence[Kernel] = ()
    ) -> None:
        self._function, self.record = function, record
        self._values = list(map(self._passed, record))
        self._numpy_kernels = [kernel for kernel in kernels if not kernel.is_native]

    def __call__(self) -> None:
        if self._numpy_kernels:
            # On the main thread, Ctrl-C would be raised inside a callback, where ctypes drops it.
            self.interruptibly()
        else:
            self._run()

    def interruptibly(self, deadline: float = math.inf) -> None:
        """Run on another thread, while this one watches for Ctrl-C and for the deadline."""
        failures: list[BaseException] = []
        stop = getattr(self.record, "stop", [RUN])
        with ThreadPoolExecutor(1, "symmfd", setattr, (callbacks, "failures", failures)) as helper:
            running = helper.submit(self._run)
            while not running.done():
                try:
                    if wait([running], _POLLING_SECONDS).not_done and not failures:
                        checkpoint()
                        stop[0] = FINISH if building.clock() > deadline else RUN
                except BaseException as interruption:
                    stop[0] = ABANDON
                    failures.append(interruption)
        stop[0] = RUN
        if failures:
            raise failures[0]
        running.result()

    def _run(self) -> None:
        self._function(*self._values)

    def _passed(self, value: Any) -> Any:
        return value.ctypes.data if isinstance(value, np.ndarray) else value

    def limit(self, size: str, count: int) -> None:
        """Run on fewer rows than there is room for."""
        if not 0 <= count <= getattr(self.record, size):
            raise TypeError(f"there is no room for {count} as {size}")
        self._values[self.record._fields.index(size)] = count


class _CheckedCall(Call):
    """A call with bounds checks. Its function takes whole arrays, and so knows their lengths."""

    def __init__(
        self, function: Callable[..., None], record: Any, kernels: Sequence[Kernel]
    ) -> None:
        super().__init__(function, record, kernels)
        for field, array in zip(fields_of(record.__class__), record, strict=True):
            if isinstance(field.role, Made):
                array.fill(np.nan if array.dtype.kind == "f" else _FAR_OUTSIDE)

    def _passed(self, value: Any) -> Any:
        return value


class Routine:
    """A `compiled` function of one record (see `signature`), compiled when first called.

    It is named as "module.function", in the record's package, so that a cached run need not import
    it. If the record has a method `constants`, the loop is compiled for the values of the fields
    that it names, so that its inner loops unroll.
    """

    def __init__(self, record: Any, name: str) -> None:
        self.record = record
        self._kernel_fields = [name for name in record._fields if name.endswith("kernel")]
        module, self._name = name.split(".")
        self._module = f"{record.__module__.rpartition('.')[0]}.{module}"
        self._functions: dict[tuple[Any, ...], Callable[..., None]] = {}

    def __call__(self, **arguments: Any) -> Any:
        """Run the loop. Returns its record, which holds the arrays that the call made."""
        checkpoint()
        call = self.bound(**arguments)
        call()
        return call.record

    def bound(self, **arguments: Any) -> Call:
        """The loop with its arguments checked once, to be run many times.

        A field named `*kernel` takes a `Kernel`, or None, which also fills `*parameters`.
        """
        kernels = [x for x in arguments.values() if isinstance(x, Kernel)]
        for name in self._kernel_fields:
            kernel = arguments.get(name)
            arguments[name] = kernel.address if kernel else 0
            parameters = kernel.parameters if kernel else np.empty(0)
            arguments[name.replace("kernel", "parameters")] = parameters
        record = bind(self.record, arguments)
        if mode := checked.mode():
            run = self._interpreted if mode == checked.PYTHON else self._with_checks
            return _CheckedCall(lambda *values: run(record._make(values)), record, kernels)
        names = record.constants() if hasattr(record, "constants") else ()
        fixed = tuple((name, getattr(record, name)) for name in names)
        if fixed not in self._functions:
            self._functions[fixed] = self._prototype()(self.address(**dict(fixed)))
        return Call(self._functions[fixed], record, kernels)

    def address(self, checks: bool = False, /, **constants: int) -> int:
        """The machine code's address, compiled for these values of the record's constant fields."""
        modules = self._module, self.record.__module__, "symmfd._compile.translation.entry"
        key = digest(*map(module_version, modules), str((self.record.__name__, checks, constants)))
        build = partial(self.llvm_module, checks, **constants)
        return machine.address(self._name, key, build, optimise=not checks)

    def llvm_module(self, checks: bool = False, /, **constants: int) -> str:
        from symmfd._compile.translation.entry import module_of

        module = module_of(self.function(), self.record, constants, checks)
        # With checks, optimising takes far longer than a small case does to run.
        return module if checks else machine.optimised(module)

    def function(self) -> Any:
        return getattr(import_module(self._module), self._name)

    def _prototype(self, lengths: int = 0) -> Any:
        kinds = (_C_TYPES.get(field.kind, ctypes.c_void_p) for field in fields_of(self.record))
        return ctypes.CFUNCTYPE(None, *kinds, *[ctypes.c_int64] * lengths)

    def _interpreted(self, record: Any) -> None:
        from symmfd._compile.interpreter import run

        run(self.function(), record)

    def _with_checks(self, record: Any) -> None:
        pairs = zip(fields_of(self.record), record, strict=True)
        lengths = [x.size // field.kind.lanes for field, x in pairs if isinstance(x, np.ndarray)]
        if (checked.NATIVE,) not in self._functions:
            checked.link()
            self._functions[checked.NATIVE,] = self._prototype(len(lengths))(self.address(True))
        Call(self._functions[checked.NATIVE,], (*record, *lengths))()
        checked.raise_if_failed(record)
