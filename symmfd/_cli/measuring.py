"""The three jobs of the `distance` command: one pair, a file of pairs, and a matrix."""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._base.errors import InputError, SolverError, SymmfdError, SymmfdWarning
from symmfd._base.progress import progress
from symmfd._base.threads import blocks
from symmfd._cli.report import Report
from symmfd._definition.arithmetic import value_of
from symmfd._definition.syntax import FormulaError
from symmfd._geodesics.solution import Status
from symmfd._io.names import listing, names_an_identifier, short
from symmfd._io.tables.columns import ColumnChoice
from symmfd._io.tables.numerals import read_numeral
from symmfd._io.tables.points import A_PAIR, ONE_POINT, DataSpace, TablePoints, read_points
from symmfd._io.tables.reading import read_table
from symmfd._manifold.manifold import Manifold

if TYPE_CHECKING:
    from symmfd._learn.metric.linear_metric import LinearMetric

MAX_POINTS_IN_TEXT = 10_000

# A `Geodesic` holds its paths, so a long file of pairs is solved in parts to bound memory.
_PAIRS_AT_A_TIME = 2**16
_DOUBTS = {
    Status.IMPRECISE: "the distance did not reach --rtol, and may be off by {error:.2g}.",
    Status.UNSEARCHED: "the way is too intricate to search fully, so a shorter path may exist.",
}
_COMMA_OUTSIDE_A_CALL = re.compile(r",(?![^()]*\))")


@dataclass(frozen=True)
class Ruler:
    """What to measure on, under which learned metric, and the keywords for the solver."""

    space: DataSpace
    metric: "LinearMetric | None"
    keywords: dict[str, Any]

    def moved(self, points: Floats) -> Floats:
        return points if self.metric is None else self.metric._apply(points)

    def read(self, path: str, columns: Sequence[str], prefixes: Sequence[str]) -> TablePoints:
        table = read_table(path, [*self.space.names(prefixes), *columns])
        return read_points(table, self.space, ColumnChoice(columns), prefixes)


def measure_one(ruler: Ruler, start: str, end: str, report: Report) -> None:
    given = {"--from": parse_numbers("--from", start), "--to": parse_numbers("--to", end)}
    space = ruler.space.sized(len(given["--from"]))
    a, b = (ruler.moved(point_from(space, flag, numbers)) for flag, numbers in given.items())
    length, error = _solve(ruler, space.manifold, a, b, lambda _: "--from and --to")[:, 0].tolist()
    if report.output is not None:
        report.rows(["distance", "error"], [[length, error]])
    if report.as_json:
        report.summary({"manifold": space.manifold.name, "distance": length, "error": error})
    elif report.output is None:
        print(length)


def parse_numbers(flag: str, text: str) -> list[float]:
    """Read "1,2", "1 2", "[1, pi/2]", or "0,5;1,5" with decimal commas."""
    inner = text.strip()
    if re.fullmatch(r"\[.*\]|\([^()]*\)", inner):
        inner = inner[1:-1]
    if ";" in inner:
        parts = inner.split(";")
    elif "," in inner or not all(map(read_numeral, inner.split())):
        parts = _COMMA_OUTSIDE_A_CALL.split(inner)
    else:
        parts = inner.split()
    try:
        return [n.value if (n := read_numeral(p.strip())) else value_of(p, {}, {}) for p in parts]
    except FormulaError:
        raise InputError(
            f"{flag} {short(text)!r}: a point is numbers with commas between, such as -1,pi/2."
        ) from None


def point_from(space: DataSpace, flag: str, numbers: list[float]) -> Floats:
    names = space.coordinates
    if len(numbers) != len(names):
        is_ambient = len(numbers) == len(space.manifold.ambient_coordinates)
        hint = " For ambient ones, add --ambient." if is_ambient else ""
        raise InputError(
            f"{flag}: {space.manifold.name} has {len(names)} coordinates ({listing(names)}), "
            f"not {len(numbers)}.{hint}"
        )
    for name, number in zip(names, numbers, strict=True):
        if not np.isfinite(number):
            raise InputError(f"{flag}: {name} = {number} is not a finite number.")
    return space.base_points(np.array([numbers]), lambda _: flag, flag, names)


def measure_pairs(ruler: Ruler, path: str, columns: Sequence[str], report: Report) -> None:
    try:
        read = ruler.read(path, columns, A_PAIR)
    except InputError as error:
        hint = " For a file of points, add --pairwise." if "no column is" in str(error) else ""
        raise InputError(f"{error}{hint}") from None
    a, b = map(ruler.moved, read.points)
    lengths, errors = _solve(ruler, read.manifold, a, b, read.table.place)
    report.table(["distance", "error"], [lengths, errors])
    solved = ~np.isnan(lengths)
    report.summary(
        {
            **_about(read),
            "pairs": len(lengths),
            "unsolved": int(np.count_nonzero(~solved)),
            "largest_error": float(errors[solved].max(initial=0)),
        }
    )


def _solve(
    ruler: Ruler, manifold: Manifold, a: Floats, b: Floats, place: Callable[[int], str]
) -> Floats:
    """Return the lengths and the errors. `place(row)` says where the user wrote a pair."""
    results, statuses = np.empty((2, len(a))), np.empty(len(a), np.int64)
    parts = blocks(len(a), _PAIRS_AT_A_TIME)
    with progress("distances", len(parts)) if len(parts) > 1 else nullcontext() as advance:
        for part in parts:
            keywords = {**ruler.keywords, "errors": "nan"}
            if limit := keywords["time_limit"]:
                keywords["time_limit"] = limit / len(parts)
            found = manifold.geodesic(a[part], b[part], **keywords)
            results[:, part], statuses[part] = (found.length, found.error), found.status
            if ruler.keywords["errors"] == "raise" and np.isnan(found.length).any():
                row = part.start + int(np.isnan(found.length).argmax())
                raise _why_unsolved(ruler, manifold, a[row], b[row], place(row))
            if advance is not None:
                advance(1)
    if "start" in ruler.keywords or ruler.keywords["method"] == "graph":
        statuses[statuses == Status.UNSEARCHED] = Status.OK  # The user asked for no search.
    for status, doubt in _DOUBTS.items():
        if rows := np.flatnonzero(statuses == status).tolist():
            others = f" So for {len(rows) - 1} more pairs." if len(rows) > 1 else ""
            message = f"{place(rows[0])}: {doubt.format(error=results[1, rows[0]])}{others}"
            warnings.warn(message, SymmfdWarning, stacklevel=1)
    return results


def _why_unsolved(ruler: Ruler, manifold: Manifold, a: Floats, b: Floats, place: str) -> Exception:
    """The reason that a pair has no length, found by solving it alone."""
    try:
        manifold.geodesic(a, b, **ruler.keywords)
    except SymmfdError as error:
        return (InputError if isinstance(error, InputError) else SolverError)(f"{place}: {error}")
    return SolverError(f"{place}: found no shortest path. '--errors nan' passes over such pairs.")


def measure_all(ruler: Ruler, path: str, columns: Sequence[str], report: Report) -> None:
    read = ruler.read(path, columns, ONE_POINT)
    points = ruler.moved(read.points[0])
    if not report.wants_npy and len(points) > MAX_POINTS_IN_TEXT:
        raise InputError(
            f"{path}: a matrix of {len(points):,} points is past the limit of "
            f"{MAX_POINTS_IN_TEXT:,} for a table. Write it with -o FILE.npy."
        )
    out = report.output if report.wants_npy else None
    matrix = read.manifold.pairwise(points, out=out, **ruler.keywords)
    if out is None:
        _write_matrix(report, _point_names(read), matrix)
    report.summary({**_about(read), "points": len(points)})


def _write_matrix(report: Report, names: Sequence[str], matrix: Floats) -> None:
    """Write the matrix as a table. There is no progress bar if the rows go to the terminal."""
    with progress("writing", len(matrix)) as advance:

        def rows() -> Iterator[list[float]]:
            for row in matrix:
                yield row.tolist()
                if report.output is not None:
                    advance(1)

        report.rows(names, rows())


def _about(read: TablePoints) -> dict[str, Any]:
    names = read.table.names_of(read.columns)
    return {"manifold": read.manifold.name, "dim": read.manifold.dim, "columns": names}


def _point_names(read: TablePoints) -> Sequence[str]:
    """The names that head the matrix.

    They are words, since numbers would be read as its first row.
    """
    table = read.table
    for column, name in enumerate(table.names):
        if names_an_identifier(name) and not table.is_numeric(column):
            return table.text(column)
    return [f"point{row}" for row in range(len(table))]
