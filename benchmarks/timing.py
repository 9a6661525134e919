"""How every benchmark of distances is timed and printed."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np


def best_of(repeats: int, work: Callable[[], Any]) -> tuple[float, Any]:
    """The least wall time in seconds over some repeats, and the last result."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    return min(times), result


def in_turns(rounds: int, *ways: Callable[[], Any]) -> np.ndarray:
    """Seconds (ways, rounds), taken so that a slow spell of the machine falls on all ways alike."""
    return np.array([[best_of(1, way)[0] for way in ways] for _ in range(rounds)]).T


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    print(f"\n### {title}\n")
    for row in header, ["---"] * len(header), *rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def duration(seconds: float) -> str:
    for unit, size in ("s", 1), ("ms", 1e-3), ("µs", 1e-6):
        if seconds >= size:
            return f"{float(f'{seconds / size:.3g}'):g} {unit}"
    return f"{seconds * 1e9:.3g} ns"
