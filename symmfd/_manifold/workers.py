"""Run independent tasks on the cluster that joblib has been given, or else on threads."""

from __future__ import annotations

import pickle
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import islice
from typing import Any, TypeVar

from symmfd._base.errors import SymmfdWarning
from symmfd._base.threads import SharedContext, configured_jobs, in_threads

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")

# Enough to keep every worker busy, and so few that waiting results never outgrow memory.
_TASKS_PER_WORKER = 8


def has_workers() -> bool:
    """Whether the caller has chosen a joblib back end with processes, such as Dask's."""
    return _backend() is not None


def share_out(
    work: Callable[[Shared, Task], Result],
    shared: Shared,
    tasks: Iterable[Task],
    n_jobs: int | None,
) -> Iterator[Result]:
    """Yield `work(shared, task)` for each task, in order.

    For a cluster, `work` is a function of a module, and the rest can be pickled. A task may run
    twice there, so it changes nothing.
    """
    backend = _backend()
    if backend is None:
        return in_threads(partial(work, shared), tasks, n_jobs)
    job, pickled = pickle.dumps((work, shared)), map(pickle.dumps, tasks)
    if hasattr(backend, "client"):
        return _relayed(_on_dask(backend, job, pickled))
    return _relayed(_on_joblib(job, pickled, n_jobs))


def _relayed(outcomes: Iterator[tuple[Any, list[Warning]]]) -> Iterator[Any]:
    for result, warned in outcomes:
        for warning in warned:
            warnings.warn(warning, stacklevel=2)
        yield result


def _backend() -> Any:
    # Nobody has chosen a back end without importing joblib, which takes as long as NumPy.
    if "joblib.parallel" not in sys.modules:
        return None
    from joblib.parallel import get_active_backend

    backend = get_active_backend(prefer="threads")[0]
    if getattr(backend, "supports_sharedmem", False):
        return None
    return None if hasattr(backend, "client") and _is_dask_worker() else backend


def _is_dask_worker() -> bool:
    """A task, such as one fit of a grid search, must not wait for a worker while it holds one."""
    from distributed import get_worker

    try:
        get_worker()
    except ValueError:
        return False
    return True


def _on_dask(backend: Any, job: bytes, tasks: Iterator[bytes]) -> Iterator[Any]:
    """Straight to the client, since joblib keeps the work at home when there is one worker."""
    ahead = _TASKS_PER_WORKER * max(1, backend.effective_n_jobs(-1))
    submit = partial(backend.client.submit, **{**backend.submit_kwargs, "pure": False})
    # As a task's result: Dask makes that again when its worker is lost, unlike scattered data.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        held = submit(bytes, job)
    pending: deque[Any] = deque()
    try:
        for task in tasks:
            pending.append(submit(_on_a_worker, held, task))
            if len(pending) >= ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in (*pending, held):
            future.release()


def _on_joblib(job: bytes, tasks: Iterator[bytes], n_jobs: int | None) -> Iterator[Any]:
    from joblib import Parallel, delayed, effective_n_jobs

    # Another back end's workers need not be this machine's cores, so it does the counting.
    if n_jobs == -1:
        n_jobs = configured_jobs() or -1
    workers = max(1, effective_n_jobs(n_jobs))
    with Parallel(n_jobs=n_jobs, batch_size=1) as parallel:
        while wave := list(islice(tasks, _TASKS_PER_WORKER * workers)):
            yield from parallel(delayed(_on_a_worker)(job, task) for task in wave)


def _on_a_worker(job: bytes, task: bytes) -> tuple[Any, list[Warning]]:
    """The result, and our warnings, which the user would not see in the worker's log."""
    work, shared = _opened(job)
    with _listening:
        _task.warned = []
        try:
            return work(shared, pickle.loads(task)), _task.warned
        finally:
            del _task.warned


@contextmanager
def _warnings_to_their_tasks() -> Iterator[None]:
    with warnings.catch_warnings():
        show = warnings.showwarning

        def keep(message: Any, *place: Any, **options: Any) -> None:
            if isinstance(message, SymmfdWarning) and hasattr(_task, "warned"):
                _task.warned.append(message)
            else:
                show(message, *place, **options)

        warnings.showwarning = keep  # type: ignore[assignment]
        warnings.simplefilter("always", SymmfdWarning)
        yield


_task, _listening = threading.local(), SharedContext(_warnings_to_their_tasks)


@lru_cache(maxsize=1)
def _opened(job: bytes) -> Any:
    return pickle.loads(job)
