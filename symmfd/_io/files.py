"""Read a whole file, gzipped or not, and never more of it than a stated limit."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path, PurePath
from typing import IO, TYPE_CHECKING

from symmfd._base.errors import InputError, SymmfdError, suggestion

if TYPE_CHECKING:
    from zipfile import ZipFile

MAX_FILE_BYTES = 256 * 2**20
STANDARD_INPUT = "-"

_GZIP_MAGIC = b"\x1f\x8b"
_CHUNK_BYTES = 2**20


def read_bytes(path: str | os.PathLike[str], limit: int = MAX_FILE_BYTES) -> bytes:
    """Return a file's content, unpacked if it is gzipped. The path "-" is standard input."""
    where = os.fspath(path)
    try:
        with nullcontext(sys.stdin.buffer) if where == STANDARD_INPUT else open(path, "rb") as file:
            if where != STANDARD_INPUT and os.path.getsize(path) > limit:
                raise too_large(where, limit)
            data = _read_up_to(file, limit, where)
    except FileNotFoundError:
        raise InputError(f"{where}: no such file.{_similar_file(Path(where))}") from None
    except OSError as error:
        raise InputError(f"{where}: cannot be read: {error.strerror or error}.") from None
    if not data.startswith(_GZIP_MAGIC):
        return data
    try:
        return _read_up_to(gzip.GzipFile(fileobj=io.BytesIO(data)), limit, where)
    except (OSError, EOFError, zlib.error):
        raise InputError(
            f"{where}: the gzip data is damaged or cut short. Copy it again."
        ) from None


def read_start(path: str | os.PathLike[str], size: int, *, unpack: bool = False) -> bytes:
    """Return the first bytes of a file, or none if it cannot be read."""
    try:
        with open(path, "rb") as file:
            is_packed = unpack and file.peek(2).startswith(_GZIP_MAGIC)
            return (gzip.GzipFile(fileobj=file) if is_packed else file).read(size)
    except (OSError, EOFError, zlib.error):
        return b""


def open_archive(where: str, data: bytes, limit: int) -> "ZipFile":
    """Open a ZIP archive whose declared sizes are within the limit. `zipfile` unpacks no more."""
    from zipfile import ZipFile

    archive = ZipFile(io.BytesIO(data))
    if sum(part.file_size for part in archive.infolist()) > limit:
        raise too_large(where, limit)
    return archive


def suffix(path: str | os.PathLike[str]) -> str:
    """Return the lower-case suffix that names the format: ".gml" for "Books.GML.gz"."""
    return PurePath(PurePath(path).name.lower().removesuffix(".gz")).suffix


def too_large(where: str, limit: int) -> InputError:
    return InputError(
        f"{where}: holds more than the limit of {limit / 2**20:g} MiB. "
        "Split it, or pass the data from Python."
    )


@contextmanager
def damaged(where: str, what: str) -> Iterator[None]:
    """Report whatever another library's reader raises, which on a damaged file may be anything."""
    try:
        yield
    except SymmfdError:
        raise
    except Exception as error:
        raise InputError(
            f"{where}: cannot be read as {what}. It may be damaged or cut short: save it again."
        ) from error


def _read_up_to(file: IO[bytes] | gzip.GzipFile, limit: int, where: str) -> bytes:
    """Read in chunks: a pipe, or a packed file, does not say how much it holds."""
    content = io.BytesIO()
    while chunk := file.read(_CHUNK_BYTES):
        if content.tell() + len(chunk) > limit:
            raise too_large(where, limit)
        content.write(chunk)
    return content.getvalue()


def _similar_file(path: Path) -> str:
    try:
        return suggestion(path.name, os.listdir(path.parent))
    except OSError:
        return ""
