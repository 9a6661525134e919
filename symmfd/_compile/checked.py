"""The checked modes of the compiled loops, which the variable `SYMMFD_CHECKED` chooses.

With 1, a loop runs as plain Python (`interpreter.py`). With `native`, it runs as machine code that
tests each index (`translation/bounds.py`). In both, an index outside its array raises IndexError,
as does a write to an array that is not declared `written`, and working memory starts as NaN.
"""

import ctypes
import os
import threading
from functools import cache
from typing import Any

import llvmlite.binding as llvm

from symmfd._base.errors import InputError

PYTHON, NATIVE = "1", "native"
#: The functions that checked machine code calls.
OUT_OF_BOUNDS, KERNEL_SIZE = "symmfd_out_of_bounds", "symmfd_kernel_size"

#: For the address of each kernel, how many inputs, parameters and outputs it has.
kernel_sizes: dict[int, tuple[int, int, int]] = {}

_failure = threading.local()


def mode() -> str:
    """`PYTHON`, `NATIVE`, or empty for no checks."""
    chosen = os.environ.get("SYMMFD_CHECKED", "")
    if chosen not in ("", "0", PYTHON, NATIVE):
        raise InputError(f"SYMMFD_CHECKED = {chosen!r}: give 1, native or 0.")
    return "" if chosen == "0" else chosen


def out_of_bounds(field: str, index: int, length: int) -> str:
    if 0 <= index < length:
        return f"`{field}` is written to, but is not declared `written`"
    return f"index {index} is outside `{field}`, of length {length}"


def raise_if_failed(record: Any) -> None:
    """Raise the IndexError that checked machine code has reported, if there is one."""
    if found := _failure.__dict__.pop("found", None):
        line, field, index, length = found
        raise IndexError(f"{line.decode()}: {out_of_bounds(record._fields[field], index, length)}")


@cache
def link() -> tuple[Any, Any]:
    """Register the callbacks that checked machine code calls. The cache keeps them alive."""
    long = ctypes.c_int64
    report = ctypes.CFUNCTYPE(None, ctypes.c_char_p, long, long, long)(
        lambda *found: setattr(_failure, "found", found)
    )
    size = ctypes.CFUNCTYPE(long, long, long)(
        lambda address, which: kernel_sizes.get(address, (0, 0, 0))[which]
    )
    for name, callback in (OUT_OF_BOUNDS, report), (KERNEL_SIZE, size):
        llvm.add_symbol(name, ctypes.cast(callback, ctypes.c_void_p).value)
    return report, size
