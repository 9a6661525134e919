"""Where a command's results go: the table to a file or standard output, the summary beside it."""

import json
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from symmfd._io.names import listing
from symmfd._io.tables.table import Column, Table
from symmfd._io.tables.writing import (
    Row,
    check_table_format,
    check_writable,
    keeps_types,
    rows_of,
    write_rows,
)


@dataclass(frozen=True)
class Report:
    """Writes a command's table and summary.

    With `as_json`, only the summary goes to standard output.
    """

    output: Path | None = None
    as_json: bool = False

    @property
    def wants_npy(self) -> bool:
        return self.output is not None and self.output.suffix.lower() == ".npy"

    def as_given(self, table: Table, column: int) -> Column:
        """Return a column of the input, to be written out as it came in."""
        return table.columns[column] if keeps_types(self.output) else table.text(column)

    def table(self, names: Sequence[str], columns: Sequence[Column]) -> None:
        self.rows(names, rows_of(columns))

    def rows(self, names: Sequence[str], rows: Iterable[Row]) -> None:
        if self.output is not None or not self.as_json:
            write_rows(self.output, names, rows)

    def summary(self, facts: Mapping[str, Any]) -> None:
        if self.output is not None:
            facts = {**facts, "output": str(self.output)}
        if self.as_json:
            print(json.dumps({key: _finite(value) for key, value in facts.items()}, indent=2))
            return
        sys.stdout.flush()
        width = max(map(len, facts))
        for key, value in facts.items():
            if value is not None:
                print(f"{key:<{width}}  {_readable(value)}", file=sys.stderr)


def open_report(
    output: Path | None, as_json: bool, inputs: Iterable[str | None], *, npy: bool = False
) -> Report:
    """Check, before any work is done, that the table can be written and destroys no input."""
    if output is None or str(output) == "-":
        return Report(None, as_json)
    report = Report(output, as_json)
    if not (npy and report.wants_npy):
        check_table_format(output)
    check_writable(output, inputs)
    return report


def _finite(value: Any) -> Any:
    """Replace NaN and infinity, which JSON cannot hold."""
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _readable(value: Any) -> str:
    if isinstance(value, list):
        items = listing([_readable(item) for item in value])
        return items if all(isinstance(item, str) for item in value) else f"[{items}]"
    return f"{value:.4g}" if isinstance(value, float) else str(value)
