"""Read one array from a NumPy file, a table or a grid. Nothing is unpickled."""

from __future__ import annotations

import math
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

from numpy.lib import format as npy

from symmfd._base.errors import InputError, suggestion
from symmfd._definition import limits
from symmfd._definition.syntax import FormulaError

_DAMAGE = (ValueError, EOFError, TokenError, zipfile.BadZipFile, zlib.error, RuntimeError)


@dataclass(frozen=True)
class Stored:
    """An array, and the `CellSizes` that its file states if it is a raster."""

    path: Path
    values: Any
    cells: Any = None


def read_array(path: Path, name: str, key: str | None = None) -> Stored:
    """From an .npz, the array called `key`, or else the one called `name` or the only one."""
    try:
        with path.open("rb") as file:
            is_npy = file.read(len(npy.MAGIC_PREFIX)) == npy.MAGIC_PREFIX
            if not is_npy and zipfile.is_zipfile(file):
                with zipfile.ZipFile(file) as archive:
                    if member := _member(archive, path, name, key):
                        with archive.open(member) as stream:
                            return Stored(path, _read_npy(stream))
            if key is not None:
                raise InputError(f"{path}: is no .npz, so it has no keys. Remove `key`.")
            if is_npy:
                return Stored(path, _read_npy(file))
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}.") from None
    except FormulaError as error:
        raise InputError(f"{path}: {error}") from None
    except _DAMAGE:
        raise InputError(
            f"{path}: is damaged, or holds Python objects, which are never loaded."
            " Save plain numbers with numpy.save or numpy.savez."
        ) from None
    return _read_table(path)


def check_shape(shape: tuple[int, ...]) -> None:
    if not 1 <= len(shape) <= limits.ARRAY_AXES or not 0 < math.prod(shape) <= limits.ARRAY_SIZE:
        raise FormulaError(
            f"an array of shape {shape} is outside the limits of 1 to {limits.ARRAY_AXES} axes"
            f" and 1 to {limits.ARRAY_SIZE:,} entries."
        )


def _member(archive: zipfile.ZipFile, path: Path, name: str, key: str | None) -> str | None:
    """Read one array of an .npz file.

    Returns None for another kind of archive, such as a workbook.
    """
    names = [member[:-4] for member in archive.namelist() if member.endswith(".npy")]
    if any(member.endswith("data.pkl") for member in archive.namelist()):
        raise InputError(
            f"{path}: is a PyTorch pickle, which is never loaded. Save the weights with"
            " numpy.savez(path, **model.state_dict())."
        )
    wanted = names[0] if key is None and len(names) == 1 else key or name
    if names and wanted not in names:
        raise InputError(
            f"{path}: has no array {wanted!r}.{suggestion(wanted, names)} Choose one with `key`:"
            f" {', '.join(names[:12])}{', ...' * (len(names) > 12)}."
        )
    return f"{wanted}.npy" if names else None


def _read_npy(stream: IO[bytes]) -> Any:
    """Read an array, checking its header first so that one past the limit is never unpacked."""
    stream.seek(0)
    is_first_version = npy.read_magic(stream) == (1, 0)
    header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = header(stream)
    check_shape(shape or (1,))
    if dtype.kind not in "biufO":
        raise FormulaError(f"it holds values of type {dtype.name}. Save real numbers.")
    stream.seek(0)
    return npy.read_array(stream, allow_pickle=False)


def _read_table(path: Path) -> Stored:
    """Read a table's numbers. A single row or column is a vector."""
    from symmfd._io.grids.reading import read_grid

    grid = read_grid(path)
    return Stored(path, grid.values.ravel() if 1 in grid.values.shape else grid.values, grid.cells)
