"""Fill a distance matrix: in memory, in the caller's array, or in a file that can be resumed."""

from __future__ import annotations

import hashlib
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.atomic import replacing
from symmfd._base.errors import InputError, unwritable
from symmfd._base.memory import physical_memory
from symmfd._base.progress import progress
from symmfd._compile.cache import code_version
from symmfd._geodesics.dispatch import Geometry
from symmfd._geodesics.solution import Status
from symmfd._manifold.measure import Measure
from symmfd._manifold.plan import swept_matrix
from symmfd._manifold.request import Request, warn_of
from symmfd._manifold.sweeps import SweptMatrix
from symmfd._manifold.tiles import Tile, tiles_of
from symmfd._manifold.workers import share_out

_SECONDS_BETWEEN_SAVES = 1.0


@dataclass
class _Work:
    """A matrix, how many of its tiles are in it, and the count of each status among them."""

    matrix: Floats
    done: int
    counts: Ints
    #: The file in which progress is recorded for a later run, and the hash of the job.
    journal: tuple[Path, str] | None = None

    def save(self) -> None:
        if self.journal and isinstance(self.matrix, np.memmap):
            # Flush the numbers before the journal says that they are there.
            self.matrix.flush()
            with replacing(self.journal[0]) as draft:
                draft.write_text(" ".join(map(str, [self.journal[1], self.done, *self.counts])))


def distance_matrix(measure: Measure, X: Floats, Y: Floats | None, out: Any = None) -> Floats:
    shape, to_file = (len(X), len(X if Y is None else Y)), isinstance(out, str | os.PathLike)
    job = _job(measure.geometry, measure.request, X, Y) if to_file else ""
    with _in_file(Path(out), shape, job) if to_file else _in_array(out, shape) as work:
        tiles, results = _tiles(measure, X, Y, work.done) if all(shape) else ([], iter(()))
        saved = time.monotonic()
        with progress("distances", len(tiles)) as advance:
            for tile, (values, counts) in zip(tiles, results, strict=True):
                work.matrix[tile.rows, tile.columns] = values
                if Y is None:
                    work.matrix[tile.columns, tile.rows] = values.T
                work.done, work.counts = work.done + 1, work.counts + counts
                if time.monotonic() - saved > _SECONDS_BETWEEN_SAVES:
                    work.save()
                    saved = time.monotonic()
                advance(1)
    warn_of(work.counts)
    return np.load(out, mmap_mode="r") if to_file else work.matrix


def _tiles(
    measure: Measure, X: Floats, Y: Floats | None, done: int
) -> tuple[Sequence[Tile], Iterator[tuple[Floats, Ints]]]:
    """The tiles that are left to do, and for each its values and the count of each status."""

    def ends(tile: Tile) -> tuple[Floats, Floats | None]:
        on_diagonal = Y is None and tile.rows == tile.columns
        return X[tile.rows], None if on_diagonal else (X if Y is None else Y)[tile.columns]

    if (swept := swept_matrix(measure, X, Y)) is not None:
        strips = swept.tiles()[done:]
        return strips, share_out(SweptMatrix.tile, swept, strips, measure.request.n_jobs)
    tiles = tiles_of(measure.solver, len(X), len(X if Y is None else Y), Y is None)[done:]
    return tiles, share_out(Measure.tile, measure, map(ends, tiles), measure.request.n_jobs)


@contextmanager
def _in_array(out: Any, shape: tuple[int, int]) -> Iterator[_Work]:
    if out is None:
        out = _allocated(shape)
    elif not (isinstance(out, np.ndarray) and out.shape == shape and out.dtype.kind == "f"):
        raise InputError(f"out must be a float array of shape {shape}, or the path of a .npy file.")
    elif not out.flags.writeable:
        raise InputError("out is read-only. Open a memory map with mode 'w+' or 'r+'.")
    yield _Work(out, 0, np.zeros(len(Status), np.int64))
    if isinstance(out, np.memmap):
        out.flush()


def _allocated(shape: tuple[int, int]) -> Floats:
    size = 8 * shape[0] * shape[1]
    with suppress(MemoryError):
        if size <= physical_memory():
            return np.empty(shape)
    raise InputError(
        f"a {shape[0]:,} by {shape[1]:,} matrix needs {size / 1e9:,.1f} GB, past the limit of this"
        " machine's memory. Write it to a .npy file with `out`, or use `nearest`."
    )


@contextmanager
def _in_file(path: Path, shape: tuple[int, int], job: str) -> Iterator[_Work]:
    """Work in a hidden file beside `path`, which takes its place only once it is whole."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: is not a plain file. Give the path of a .npy file.")
    target = Path(os.path.realpath(path))
    partial, journal = (target.with_name(f".{target.name}.{end}") for end in ("partial", "journal"))
    try:
        work = _resumed(partial, journal, shape, job) or _begun(partial, journal, shape)
    except OSError as error:
        raise unwritable(path, error) from None
    work.journal, is_worthless = (journal, job), False
    try:
        yield work
    except Exception as failure:
        # Bad input would fail again. Anything else, such as a lost cluster, is worth resuming.
        is_worthless = isinstance(failure, InputError) or not work.done
        raise
    finally:
        work.save()
        # Windows neither renames nor removes a file that is mapped. This is the map's last holder.
        work.matrix = np.empty(0)
        if is_worthless:
            journal.unlink()
            partial.unlink()
    try:
        os.replace(partial, target)
    except OSError as error:
        raise InputError(
            f"{path}: cannot be replaced: {error.strerror}. Close whatever has it open, an earlier"
            " result of `pairwise` included, and call again: the matrix is kept."
        ) from None
    journal.unlink()


def _resumed(partial: Path, journal: Path, shape: tuple[int, int], job: str) -> _Work | None:
    with suppress(OSError, ValueError, EOFError):
        noted, done, *counts = journal.read_text().split()
        if noted == job and partial.stat().st_size > 8 * shape[0] * shape[1]:
            matrix = np.lib.format.open_memmap(partial, mode="r+")
            if matrix.shape == shape and len(counts) == len(Status):
                return _Work(matrix, int(done), np.array(counts, np.int64))
    return None


def _begun(partial: Path, journal: Path, shape: tuple[int, int]) -> _Work:
    journal.unlink(missing_ok=True)
    partial.unlink(missing_ok=True)
    size, free = 8 * shape[0] * shape[1], shutil.disk_usage(partial.parent).free
    if size > free:
        raise InputError(
            f"{partial.parent}: the matrix needs {size / 1e9:,.1f} GB, past the limit of the"
            f" {free / 1e9:,.1f} GB that are free. Choose another disk, or fewer points."
        )
    try:
        matrix = np.lib.format.open_memmap(partial, mode="w+", dtype=np.float64, shape=shape)
    except OSError:
        partial.unlink(missing_ok=True)
        raise
    return _Work(matrix, 0, np.zeros(len(Status), np.int64))


def _job(geometry: Geometry, request: Request, X: Floats, Y: Floats | None) -> str:
    """A hash of everything that the matrix depends on."""
    definition = geometry.program.definition
    settings = definition.fingerprint, definition.values_digest, replace(request, n_jobs=1), X.shape
    job = hashlib.sha256(
        repr((settings, Y is None, code_version("_geometry", "_geodesics", "_manifold"))).encode()
    )
    for points in (X, X[:0] if Y is None else Y):
        job.update(np.ascontiguousarray(points).tobytes())
    return job.hexdigest()
