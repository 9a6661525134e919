"""Read a Matrix Market file, through SciPy."""

import io
import re
from dataclasses import dataclass
from typing import Any

from symmfd._base.errors import InputError
from symmfd._io.names import short
from symmfd._io.tables.table import MAX_CELLS, check_count

BANNER = re.compile(r"\s*%%?MatrixMarket\b(.*)", re.IGNORECASE)

_COMMENT = re.compile(r"[%#].*")
_COUNT = r"[0-9]{1,18}"
_REAL = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_FILLED_LINE = re.compile(r"^.*\S.*$", re.MULTILINE)


@dataclass(frozen=True)
class Market:
    """`entries` is an array or, for coordinate format, a sparse matrix of what the file lists.

    `symmetry` is "general", "symmetric" or "skew-symmetric". A `pattern` has no values.
    """

    entries: Any
    symmetry: str
    pattern: bool


def is_dense(text: str) -> bool:
    return bool((banner := BANNER.match(text)) and "array" in banner[1].lower())


def parse_market(text: str, where: str, most_entries: int = MAX_CELLS) -> Market:
    import scipy.io

    banner = BANNER.match(text)
    words = banner[1].lower().split() if banner else []
    if "complex" in words:
        raise InputError(f"{where}: holds complex numbers. Save their magnitudes.")
    symmetry = next((word for word in words if word.endswith("symmetric")), "general")
    dense = is_dense(text)
    body = _COMMENT.sub("", text)
    size = _FILLED_LINE.search(body)
    if not size or not re.fullmatch(_line(*[_COUNT] * (2 if dense else 3)), size[0]):
        raise InputError(f"{where}: the line that gives the matrix's size is missing. Add it.")
    rows, columns, *listed = map(int, size[0].split())
    check_count(where, rows * columns if dense else listed[0], most_entries, "entries")
    first = _FILLED_LINE.search(body, size.end())
    pattern = not dense and (first is None or len(first[0].split()) == 2)
    fields = [_REAL] if dense else [_COUNT, _COUNT] + [_REAL] * (not pattern)
    # SciPy reads "1,5" as 1 without a word, and crashes on stray text at the end of a file.
    stray = re.compile(rf"^(?!{_line(*fields)}$).*\S", re.MULTILINE).search(body, size.end())
    if stray:
        raise InputError(
            f"{where}:{body.count(chr(10), 0, stray.start()) + 1}: {short(stray[0])!r} is not an "
            f"entry of {len(fields)} plain numbers, as Matrix Market has them. Correct it."
        )
    kind = "pattern" if pattern else "real"
    form = f"array real {symmetry}" if dense else f"coordinate {kind} general"
    plain = f"%%MatrixMarket matrix {form}\n{body[size.start() :].strip()}\n"
    found = len(_FILLED_LINE.findall(body, size.end()))
    half = rows * (rows + (1 if symmetry == "symmetric" else -1)) // 2
    promised = listed[0] if listed else rows * columns if symmetry == "general" else half
    if found != promised or (symmetry != "general" and rows != columns):
        raise InputError(
            f"{where}: has {found:,} entries, where its size line ({' '.join(size[0].split())}) "
            f"promises {promised:,}. It may be cut short: copy it again, or correct that line."
        )
    try:
        entries = scipy.io.mmread(io.BytesIO(re.sub(r"(?<=\s)\+", "", plain).encode()))
    except (ValueError, IndexError, OverflowError):
        raise InputError(
            f"{where}: an entry lies outside the {rows} by {columns} matrix, whose rows and "
            "columns count from 1. Correct it, or the size line."
        ) from None
    return Market(entries, symmetry, pattern)


def _line(*fields: str) -> str:
    return r"[ \t]*" + r"[ \t]+".join(fields) + r"[ \t]*"
