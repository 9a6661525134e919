"""Run short tasks on threads of our own.

A pool that is kept breaks under fork and nested calls. One that lives for one call leaves
nothing behind to break, and Ctrl-C gets through between tasks and at each `checkpoint`.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from itertools import chain, islice
from numbers import Integral
from typing import TypeVar

from symmfd._base.errors import InputError
from symmfd._base.locks import Lock, building

Task = TypeVar("Task")
Result = TypeVar("Result")

_TASKS_AHEAD_PER_THREAD = 3

_worker = threading.local()


class SharedContext:
    """A setting of the whole process, made by the first thread in and undone by the last out."""

    def __init__(self, setting: Callable[[], AbstractContextManager[object]]) -> None:
        self._setting, self._lock, self._made = setting, Lock(), ExitStack()
        self._inside = 0

    def __enter__(self) -> None:
        with self._lock:
            if self._inside == 0:
                self._made.enter_context(self._setting())
            self._inside += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._inside -= 1
            if self._inside == 0:
                self._made.close()


class OutOfTime(Exception):
    """A `checkpoint` was reached after the deadline of an enclosing `until`."""


@contextmanager
def until(deadline: float) -> Iterator[None]:
    """Let this thread's checkpoints raise `OutOfTime` after a time on the clock of `building`."""
    outer, _worker.deadline = getattr(_worker, "deadline", None), deadline
    try:
        yield
    finally:
        _worker.deadline = outer


def checkpoint() -> None:
    """End this thread's task here if its caller has stopped waiting, as after Ctrl-C."""
    if (deadline := getattr(_worker, "deadline", None)) and building.clock() > deadline:
        raise OutOfTime
    if any(event.is_set() for event in getattr(_worker, "abandoned", ())):
        raise CancelledError


def checked_jobs(n_jobs: int | None) -> int | None:
    """Refuse a bad `n_jobs`, without the cost of counting cores."""
    if n_jobs is not None and (not isinstance(n_jobs, int | Integral) or n_jobs == 0):
        raise InputError(f"n_jobs = {n_jobs!r}: give a number of threads, or -1 for every core.")
    return n_jobs


def thread_count(n_jobs: int | None) -> int:
    """Read `n_jobs` as joblib does: -1 is every core that we may use, and -2 all but one.

    Since -1 is our default, `joblib.parallel_config(n_jobs=...)` stands for every core. It also
    stands for None, which is otherwise 1.
    """
    if (n_jobs := checked_jobs(n_jobs)) is not None and n_jobs > 0:
        return int(n_jobs)
    import joblib

    configured = configured_jobs()
    if configured is None and n_jobs is None:
        return 1
    allowed = configured or -1
    if allowed < 0:
        allowed += joblib.cpu_count() + 1
    return max(1, int(allowed + 1 + (n_jobs or -1)))


def configured_jobs() -> int | None:
    """The `n_jobs` of the enclosing `joblib.parallel_config`, if it has one."""
    from joblib.parallel import get_active_backend

    # Without hints: under a hint for threads, joblib forgets the number that it was given.
    return get_active_backend(prefer=None, require=None)[1]


def in_threads(
    work: Callable[[Task], Result], tasks: Iterable[Task], n_jobs: int | None
) -> Iterator[Result]:
    """Yield `work(task)` for each task, in order, holding only a few results at a time."""
    checked_jobs(n_jobs)
    remaining = iter(tasks)
    first = list(islice(remaining, 2))
    if len(first) < 2 or (threads := thread_count(n_jobs)) == 1:
        yield from map(work, chain(first, remaining))
        return
    abandoned = threading.Event()
    watched = (*getattr(_worker, "abandoned", ()), abandoned)
    pool = ThreadPoolExecutor(threads, "symmfd", setattr, (_worker, "abandoned", watched))
    pending: deque[Future[Result]] = deque()
    try:
        for task in chain(first, remaining):
            pending.append(pool.submit(work, task))
            if len(pending) >= _TASKS_AHEAD_PER_THREAD * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)


def blocks(count: int, size: int) -> list[slice]:
    """Cut range(count) into consecutive slices of at most `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def even_blocks(count: int, size: int) -> list[slice]:
    """The same, but of equal sizes, and an even number so that no thread idles at the end."""
    number = 1 if count <= size // 2 else 2 * -(-count // (2 * size))
    return blocks(count, max(1, -(-count // number)))
