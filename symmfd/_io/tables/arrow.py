"""Read and write Parquet and Arrow (Feather) files, through PyArrow."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from symmfd._base.errors import InputError
from symmfd._base.extras import import_extra
from symmfd._io.files import MAX_FILE_BYTES, damaged, too_large
from symmfd._io.tables.arrays import named_table
from symmfd._io.tables.table import Table, check_size

MAGIC = re.compile(rb"PAR1|ARROW1|FEA1|\xff{4}")
SUFFIXES = (".parquet", ".pq", ".arrow", ".feather")

_ROWS_IN_A_BATCH = 4096
_MOST_UNPACKED_BYTES = 4 * MAX_FILE_BYTES
_PANDAS_INDEX = "__index_level_0__"


def pyarrow(where: str | Path, part: str = "") -> Any:
    return import_extra(f"pyarrow{part}", "parquet", f"{where}: a Parquet or Arrow file")


def read_arrow(where: str, data: bytes) -> Table:
    """Read Parquet or Arrow. A column of lists of one length, such as embeddings, is a matrix."""
    pa = pyarrow(where)
    with damaged(where, "a Parquet or Arrow file"):
        schema, batches = _open(where, pa, data)
        kept, rows, size = [], 0, 0
        for batch in batches:
            rows, size = rows + len(batch), size + batch.nbytes
            check_size(where, rows, len(schema))
            if size > _MOST_UNPACKED_BYTES:
                raise too_large(where, _MOST_UNPACKED_BYTES)
            batch.validate(full=True)
            kept.append(batch)
        table = pa.Table.from_batches(kept, schema)
        names = ["" if name == _PANDAS_INDEX else name.strip() for name in schema.names]
        if len(set(names)) < len(names):
            raise InputError(f"{where}: two columns have the same name. Rename one.")
        order = sorted(range(len(names)), key=lambda at: bool(names[at]))  # An index comes first.
        arrays = {names[at]: _array(pa, table.column(at)) for at in order}
        ranges = {k: v for k, v in _range_index(schema, rows).items() if k not in arrays}
    return named_table(where, ranges | arrays)


def _range_index(schema: Any, rows: int) -> dict[str, NDArray[Any]]:
    """The index that pandas stored in the metadata alone, unless it is the default 0, 1, 2, ..."""
    for index in (schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict):
            steps = range(index["start"], index["stop"], index["step"])
            name = "" if index["name"] is None else str(index["name"]).strip()
            if len(steps) == rows and (name or steps != range(rows)):
                return {name: np.array(steps)}
    return {}


def _open(where: str, pa: Any, data: bytes) -> tuple[Any, Iterable[Any]]:
    source = pa.BufferReader(data)
    if data.startswith(b"PAR1"):
        file = pyarrow(where, ".parquet").ParquetFile(source)
        check_size(where, file.metadata.num_rows, len(file.schema_arrow))
        return file.schema_arrow, file.iter_batches(_ROWS_IN_A_BATCH)
    if data.startswith(b"ARROW1"):
        file = pa.ipc.open_file(source)
        return file.schema, map(file.get_batch, range(file.num_record_batches))
    if data.startswith(b"FEA1"):
        table = pyarrow(where, ".feather").read_table(source)
        return table.schema, table.to_batches()
    stream = pa.ipc.open_stream(source)
    return stream.schema, stream


def _array(pa: Any, column: Any) -> NDArray[Any]:
    """Convert a column.

    Whole numbers with gaps become text, as floats would lose long ids' digits.
    """
    kind = column.type
    if pa.types.is_floating(kind) or (pa.types.is_integer(kind) and not column.null_count):
        return column.to_numpy()
    cells = column.to_pylist()
    inner = getattr(kind, "value_type", pa.null())
    if pa.types.is_nested(kind) and (pa.types.is_floating(inner) or pa.types.is_integer(inner)):
        lengths = {len(cell or ()) for cell in cells}
        if len(lengths) == 1 and 0 not in lengths:
            return np.array(cells, dtype=np.float64)
    return np.array(["" if cell is None else str(cell) for cell in cells], dtype=object)


def write_arrow(draft: Path, names: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    """Write the format that the suffix names, a batch at a time."""
    pa = pyarrow(draft)
    batches = _batches(pa, names, iter(rows))
    first = next(batches)
    is_parquet = draft.suffix.lower() in (".parquet", ".pq")
    make = pyarrow(draft, ".parquet").ParquetWriter if is_parquet else pa.ipc.new_file
    with draft.open("wb") as file, make(file, first.schema) as writer:
        writer.write_table(first)
        for batch in batches:
            writer.write_table(batch.cast(first.schema))


def _batches(pa: Any, names: Sequence[str], rows: Iterator[Sequence[Any]]) -> Iterator[Any]:
    """Yield the rows in batches of about a million cells. There is always at least one."""
    size = max(1, 2**20 // len(names))
    batch = list(islice(rows, size))
    while True:
        columns = list(zip(*batch, strict=True)) or [()] * len(names)
        yield pa.table([pa.array(column) for column in columns], names=list(names))
        if not (batch := list(islice(rows, size))):
            return
