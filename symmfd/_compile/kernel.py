"""A kernel's source made callable, by either back end, from Python and from compiled loops."""

import ctypes
import threading
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._base.locks import cached_property
from symmfd._compile import array_math, checked, machine
from symmfd._compile.cache import code_version, digest
from symmfd._compile.machine import LANES

KERNEL_TYPE = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 2, *[ctypes.c_void_p] * 3)
_COSTLY = 64
_STEPS_PER_CALL = 25
_MOST_OPTIMISED = 16_000

#: Its `failures` are the exceptions that callbacks have raised in this thread's compiled call.
callbacks = threading.local()


class Kernel:
    """The reference back end: the source runs as it is, on NumPy arrays."""

    is_native = False
    #: How many entries of arrays it computes at each point: a measure of its cost.
    entries = 0
    #: Whether a call may give one row for all, so that the work on it alone is done once.
    broadcasts = False

    def __init__(self, source: str, parameters: Floats) -> None:
        self.source, self.parameters = source, parameters
        self._code = compile(source, "<symmfd kernel>", "exec")
        namespace = self._run(array_math.FUNCTIONS)
        self._body = namespace["kernel"]
        self.inputs: int = namespace["INPUTS"]
        self.outputs: int = namespace["OUTPUTS"]
        self.calls: frozenset[str] = frozenset(self._body.__code__.co_names)
        self.has_arrays = "SHAPES" in namespace
        self._settings: int = namespace["PARAMETERS"]

    @property
    def is_costly(self) -> bool:
        """Whether one evaluation takes so long that the search should economise on them."""
        return self.entries > _COSTLY

    def __call__(self, *columns: Floats) -> Floats:
        """Outputs (n, outputs) from arrays (n, ...) whose columns, side by side, are the inputs."""
        return self._evaluate(
            [column for array in columns for column in array.T], self.parameters
        ).T

    def sweep(self, rows: Floats, points: Floats) -> Floats:
        """The one output for each of `rows`, taken as further parameters, at each of `points`."""
        settings = [*self.parameters, *rows.T[:, :, None]]
        return self._evaluate(list(points.T), settings)[0]

    def at_row(self, row: Floats, points: Floats) -> Floats:
        """All the outputs at each of `points`, for one row of further parameters."""
        return self._evaluate(list(points.T), [*self.parameters, *row]).T

    @cached_property
    def address(self) -> int:
        """The address at which compiled loops can call it, for as long as the kernel lives."""
        return self._noted(ctypes.cast(self._callback, ctypes.c_void_p).value)

    @cached_property
    def _callback(self) -> Any:
        """A C callback that runs the kernel. It stores an exception, and then gives NaN."""

        def callback(rows: int, count: int, source: int, settings: int, target: int) -> None:
            given, results = _view(source, count, self.inputs), _view(target, count, self.outputs)
            results[:] = np.nan
            try:
                if not callbacks.failures:
                    results[:] = self._evaluate(list(given), self.parameters)
            except BaseException as failure:
                callbacks.failures.append(failure)

        return KERNEL_TYPE(callback)

    def _noted(self, address: Any) -> int:
        """Let the checked modes know how much memory a call of this address touches."""
        checked.kernel_sizes[address] = self.inputs, len(self.parameters), self.outputs
        return int(address)

    def _run(self, functions: dict[str, Any]) -> dict[str, Any]:
        namespace = {"__builtins__": {}, "inf": np.inf, "nan": np.nan, **functions}
        exec(self._code, namespace)
        return namespace

    def _evaluate(self, inputs: list[Floats], settings: Any) -> Floats:
        with np.errstate(all="ignore"):
            values = self._body(inputs, settings)
        shape = np.broadcast_shapes(inputs[0].shape, *map(np.shape, settings))
        results = np.empty((self.outputs, *shape))
        # Assigned one by one, because a constant output has no shape of its own.
        for index, value in enumerate(values):
            results[index] = value
        return results


class NativeKernel(Kernel):
    """The default back end: the same source, traced into vector machine code."""

    is_native = True

    def __call__(self, *columns: Floats) -> Floats:
        results = self._apply(self.parameters[None], columns)[0]
        return results.transpose(0, 2, 1).reshape(-1, self.outputs)[: len(columns[0])]

    def sweep(self, rows: Floats, points: Floats) -> Floats:
        settings = np.hstack([np.tile(self.parameters, (len(rows), 1)), rows])
        return self._apply(settings, (points,)).reshape(len(rows), -1)[:, : len(points)]

    def at_row(self, row: Floats, points: Floats) -> Floats:
        results = self._apply(np.concatenate([self.parameters, row])[None], (points,))[0]
        return results.transpose(0, 2, 1).reshape(-1, self.outputs)[: len(points)]

    def llvm_module(self) -> str:
        from symmfd._compile import tracing, vector_math

        if not self._is_long:
            return tracing.trace(
                self._run(vector_math.FUNCTIONS)["kernel"], self.inputs, self._settings
            )
        functions = {name: tracing.on_stored(f) for name, f in vector_math.CALLED.items()}
        # A line of the source holds one operation.
        registers = self.source.count("\n") + self.inputs + self._settings
        return tracing.trace(
            self._run(functions)["kernel"], self.inputs, self._settings, self.outputs, registers
        )

    @property
    def _is_long(self) -> bool:
        """Whether it is too long to optimise: LLVM's time grows as the square of the code."""
        calls = sum("(" in line and "apply(" not in line for line in self.source.splitlines())
        return self.source.count("\n") + _STEPS_PER_CALL * calls > _MOST_OPTIMISED

    @cached_property
    def address(self) -> int:
        key = digest(self.source, code_version("_compile", *["_derive", "_emit"] * self.has_arrays))
        return self._noted(machine.address("kernel", key, self.llvm_module, not self._is_long))

    def _apply(self, settings: Floats, columns: tuple[Floats, ...]) -> Floats:
        count = len(columns[0])
        blocks = -(-count // LANES)
        padded = np.ones((self.inputs, blocks * LANES))
        np.concatenate([array.T for array in columns], out=padded[:, :count])
        given = padded.reshape(self.inputs, blocks, LANES).transpose(1, 0, 2).copy()
        settings = np.ascontiguousarray(settings)
        results = np.empty((len(settings), blocks, self.outputs, LANES))
        addresses = (array.ctypes.data for array in (given, settings, results))
        KERNEL_TYPE(self.address)(len(settings), blocks, *addresses)
        return results


def _view(address: int, count: int, fields: int) -> Floats:
    memory = (ctypes.c_double * (count * fields * LANES)).from_address(address)
    return np.ctypeslib.as_array(memory).reshape(count, fields, LANES).transpose(1, 0, 2)
