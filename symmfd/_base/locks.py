"""Locks and lazy attributes that a forked child can still use.

A child has only the thread that forked. A lock that any other thread held stays held for ever.
"""

from __future__ import annotations

import os
import sys
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any

# What a call may import on first use.
_IMPORTED_LATE = frozenset(("symmfd", "numpy", "scipy", "sympy", "sklearn", "llvmlite", "joblib"))


class _BuildLock:
    """A reentrant lock, with a clock that stands still while it is held."""

    def __init__(self) -> None:
        self._lock, self._depth = threading.RLock(), 0
        # The seconds spent holding it, and the time at which the present hold began.
        self._held: tuple[float, float | None] = 0.0, None

    def acquire(self) -> None:
        self._lock.acquire()
        self._depth += 1
        if self._depth == 1:
            self._held = self._held[0], time.monotonic()

    def release(self, *error: object) -> None:
        self._depth -= 1
        if self._depth == 0:
            self._held = time.monotonic() - self.clock(), None
        self._lock.release()

    __enter__, __exit__ = acquire, release

    def clock(self) -> float:
        """Seconds from an arbitrary origin, without those spent compiling."""
        spent, since = self._held
        return (time.monotonic() if since is None else since) - spent


#: Held while anything is compiled: neither SymPy's caches nor LLVM are safe to share among
#: threads. A fork waits for it, so that no child starts in the middle of a build.
building = _BuildLock()


class Lock:
    """A lock that is free again in a forked child.

    Its holder may vanish in a fork, so what it guards must be valid after every step, as a cache
    is.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        _locks.add(self)

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *error: object) -> None:
        self._lock.release()


_locks: weakref.WeakSet[Lock] = weakref.WeakSet()

if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property:
        """As in `functools`, without the lock that it holds up to Python 3.11.

        Two threads may both compute the value. All of them get the one that was stored first.
        """

        def __init__(self, compute: Callable[[Any], Any]) -> None:
            self.func, self.__doc__ = compute, compute.__doc__

        def __set_name__(self, owner: type, name: str) -> None:
            self._name = name

        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            if instance is None:
                return self
            return instance.__dict__.setdefault(self._name, self.func(instance))


def _before_fork() -> None:
    """Wait for builds, and for imports: each module has a lock of its own while it loads."""
    building.acquire()
    for name, module in sys.modules.copy().items():
        if name.partition(".")[0] in _IMPORTED_LATE and _is_loading(module):
            with suppress(ImportError):
                import_module(name)


def _is_loading(module: Any) -> bool:
    return getattr(getattr(module, "__spec__", None), "_initializing", False)


def _in_child() -> None:
    building.release()
    for lock in _locks:
        lock._lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=building.release, after_in_child=_in_child
    )
