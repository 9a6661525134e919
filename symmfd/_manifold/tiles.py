"""A distance matrix as independent tiles, for threads of our own or for joblib's workers."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import isqrt
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.threads import blocks, in_threads
from symmfd._compile.program import Program
from symmfd._definition.definition import Definition
from symmfd._geodesics.batches import solve_all
from symmfd._geodesics.dispatch import Geometry
from symmfd._geodesics.solution import Pairs, Solver, is_direct
from symmfd._manifold.request import Request

# Small enough to stay in the processor's cache, and no power of two, which transposes slowly.
_SIDE_FOR_A_FORMULA = 424
_WIDEST = 4096
_TILES_PER_WORKER = 8


@dataclass(frozen=True)
class Tile:
    rows: slice
    columns: slice


def tiles_of(solver: Solver, rows: int, columns: int, symmetric: bool) -> Sequence[Tile]:
    """Square where possible, so that the search from each point serves many pairs."""
    side = _SIDE_FOR_A_FORMULA if is_direct(solver) else isqrt(2 * solver.batch)
    # A formula shares no work, and fills memory fastest along whole rows.
    widest = _WIDEST if is_direct(solver) else side
    width = side if symmetric else max(min(widest, columns), side**2 // max(rows, 1), 1)
    height = side if symmetric else max(side**2 // width, 1)
    down, across = blocks(rows, height), blocks(columns, width)
    return [Tile(r, c) for i, r in enumerate(down) for c in across[i if symmetric else 0 :]]


def solve_tile(
    geometry: Geometry, solver: Solver, request: Request, rows: Floats, columns: Floats | None
) -> tuple[Floats, Ints]:
    """One tile, and the count of each status. Without `columns` it lies on the diagonal."""
    other = rows if columns is None else columns
    if is_direct(solver):
        values, pairs = solver.matrix(rows, other)
    else:
        values = np.zeros((len(rows), len(other)))
        i, j = np.indices(values.shape).reshape(2, -1)
        pairs = Pairs(np.concatenate([rows, other]), i, j + len(rows))
    if columns is None:
        pairs = pairs.take(pairs.first < pairs.second - len(rows))
    solved = solve_all(solver, pairs, request.rtol, n_jobs=1, whole=True)
    values[pairs.first, pairs.second - len(rows)] = solved.length
    if columns is None:
        values = np.triu(values, 1)
        values += values.T
    return values, request.doubts(geometry.space, pairs, solved.status)


def solve_tiles(
    geometry: Geometry,
    solver: Solver,
    request: Request,
    tiles: Sequence[Tile],
    X: Floats,
    Y: Floats | None,
) -> Iterator[tuple[Floats, Ints]]:
    """Each tile in order: on the cluster that joblib has been given, or else on threads."""

    def points(tile: Tile) -> tuple[Floats, Floats | None]:
        on_diagonal = Y is None and tile.rows == tile.columns
        return X[tile.rows], None if on_diagonal else (X if Y is None else Y)[tile.columns]

    if not _has_workers():
        yield from in_threads(
            lambda tile: solve_tile(geometry, solver, request, *points(tile)), tiles, request.n_jobs
        )
        return
    from joblib import Parallel, delayed, effective_n_jobs

    task, program = delayed(_on_a_worker), geometry.program
    with Parallel(n_jobs=request.n_jobs, batch_size=1) as parallel:
        # In waves, so that results waiting to be written never outgrow memory.
        for wave in blocks(
            len(tiles), _TILES_PER_WORKER * max(1, effective_n_jobs(request.n_jobs))
        ):
            # In one tuple: joblib parks a bare array on one worker, and loses it with that one.
            yield from parallel(
                task(program.definition.keys, program.backend, request, points(tile))
                for tile in tiles[wave]
            )


def _has_workers() -> bool:
    """Whether the caller has chosen a joblib back end with processes, such as Dask's."""
    if "joblib" not in sys.modules:
        return False
    from joblib.parallel import get_active_backend

    return not getattr(get_active_backend(prefer="threads")[0], "supports_sharedmem", False)


def _on_a_worker(
    keys: dict[str, Any], backend: str, request: Request, points: tuple[Floats, Floats | None]
) -> tuple[Floats, Ints]:
    geometry = _rebuilt(Definition(keys), backend)
    return solve_tile(geometry, request.solver(geometry), request, *points)


@lru_cache(maxsize=4)
def _rebuilt(definition: Definition, backend: str) -> Geometry:
    return Geometry(Program(definition, backend))
