"""Screen a MATLAB file before SciPy reads it.

SciPy's compiled reader trusts the types and sizes that a file declares: one wrong byte can crash
the interpreter, and a small file can unpack to any size. So it is shown only the variables that
a table can use, unpacked here within a limit, once their framing is known to be sound.
"""

import math
import struct
import zlib
from collections.abc import Iterator
from itertools import islice

from symmfd._io.files import MAX_FILE_BYTES, too_large
from symmfd._io.tables.table import MAX_COLUMNS, MAX_ROWS, check_count

Element = tuple[int, memoryview]

_HEADER_BYTES = 128
_TAG_BYTES = 8
# Types of element and classes of array, as in MathWorks' "MAT-File Format".
_MATRIX, _COMPRESSED = 14, 15
_PLAIN_TYPES = frozenset({1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18})
_CELL, _TEXT, _SPARSE = 1, 4, 5
_DATA_ELEMENTS = {_TEXT: 1, _SPARSE: 3, **dict.fromkeys(range(6, 16), 1)}
_COMPLEX_FLAG = 0x800


def screened(where: str, data: bytes) -> bytes:
    """Return the file with only its real arrays and its text. Damage raises a built-in error."""
    order = {b"IM": "<", b"MI": ">"}[data[_HEADER_BYTES - 2 : _HEADER_BYTES]]
    kept: list[bytes | memoryview] = [data[:_HEADER_BYTES]]
    room = MAX_FILE_BYTES
    for count, (kind, content) in enumerate(_elements(memoryview(data)[_HEADER_BYTES:], order)):
        check_count(where, count, MAX_COLUMNS, "variables")
        if kind == _COMPRESSED:
            unpacker = zlib.decompressobj()
            unpacked = unpacker.decompress(content, room + 1)
            room -= len(unpacked)
            if room < 0:
                raise too_large(where, MAX_FILE_BYTES)
            _require(unpacker.eof)
            kind, content = next(_elements(memoryview(unpacked), order))
        _require(kind == _MATRIX)
        if _is_usable(content, order, in_cell=False):
            kept += [struct.pack(order + "II", kind, len(content)), content]
    return b"".join(kept)


def _elements(data: memoryview, order: str) -> Iterator[Element]:
    start = 0
    while start < len(data):
        kind, size = struct.unpack_from(order + "II", data, start)
        if small_size := kind >> 16:  # Up to four bytes fit inside the tag.
            yield kind & 0xFFFF, data[start + 4 : start + 4 + small_size]
            start += _TAG_BYTES
            continue
        start += _TAG_BYTES
        _require(start + size <= len(data))
        yield kind, data[start : start + size]
        start += size if kind == _COMPRESSED else size + -size % _TAG_BYTES


def _is_usable(matrix: memoryview, order: str, *, in_cell: bool) -> bool:
    """Check a real array, text, or a cell array of those. Anything else is passed over."""
    if not matrix:
        return in_cell
    elements = _elements(matrix, order)
    _, flag_bytes = next(elements)
    flags, _ = struct.unpack(order + "II", flag_bytes)
    category = flags & 0xFF
    if flags & _COMPLEX_FLAG or not (category in _DATA_ELEMENTS or category == _CELL):
        return False
    (_, shape_bytes), _name = islice(elements, 2)
    shape = struct.unpack(f"{order}{len(shape_bytes) // 4}i", shape_bytes)
    _require(len(shape) >= 2 and min(shape) >= 0)
    size = math.prod(shape)
    if category == _CELL:
        return not in_cell and size <= MAX_ROWS and _are_usable(elements, size, order)
    parts = list(islice(elements, _DATA_ELEMENTS[category] + 1))
    _require(len(parts) == _DATA_ELEMENTS[category])
    _require(all(kind in _PLAIN_TYPES for kind, _ in parts))
    _require(category == _SPARSE or size <= len(parts[0][1]))
    return True


def _are_usable(cells: Iterator[Element], size: int, order: str) -> bool:
    count = 0
    for kind, content in cells:
        count += 1
        _require(kind == _MATRIX and count <= size)
        if not _is_usable(content, order, in_cell=True):
            return False
    _require(count == size)
    return True


def _require(sound: bool) -> None:
    if not sound:
        raise ValueError("an element's type or size is not what the format allows")
