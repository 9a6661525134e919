"""Tell whether a file holds a table of points, a graph or a matrix of dissimilarities."""

import os
import warnings
from collections.abc import Collection

from symmfd._base.errors import InputError, warn
from symmfd._base.words import fold, names_a_length
from symmfd._io.files import read_start, suffix
from symmfd._io.graphs.formats import SNIFFED_CHARACTERS, graph_format, named_ends, opening_of
from symmfd._io.tables.matrices import is_square
from symmfd._io.tables.numerals import is_number
from symmfd._io.tables.reading import read_table
from symmfd._io.tables.table import SAMPLED_ROWS, Table
from symmfd._io.tables.triangles import arrange_matrix

_TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".xlsx", ".parquet", ".arrow", ".feather"})
_ARRAY_SUFFIXES = frozenset({".npy", ".npz", ".mat"})
_MOST_COLUMNS_OF_EDGES = 3


def points_unless_graph(path: str, names: Collection[str], labels: str | None) -> Table | None:
    """Return the table of points, or None for a graph. `names` are those of the coordinates."""
    if _is_graph_format(path):
        return None
    can_be_graph = os.path.isfile(path) and suffix(path) not in _ARRAY_SUFFIXES
    try:
        table = read_table(path, [*names, *filter(None, [labels])])
    except InputError:
        if can_be_graph and _reads_as_graph(path):
            return None
        raise
    is_named = set(map(fold, names)) <= set(map(fold, table.names))
    if not can_be_graph or is_named or len(table.names) < 2:
        return table
    if named_ends(table.names):
        return None
    if labels is not None and table.lookup(labels) is not None:
        return table
    return None if _lists_edges(table, labels) else table


def matrix_unless_graph(path: str, kind: str | None = None) -> Table | None:
    """Return the table that holds a matrix, or None for a graph. `kind` may say which it is."""
    if kind == "graph" or (kind is None and _is_graph_format(path)):
        return None
    must_be_matrix = suffix(path) in _ARRAY_SUFFIXES or not os.path.isfile(path)
    try:
        table = read_table(path, (), arrange_matrix)
    except InputError:
        if not (must_be_matrix or kind) and _reads_as_graph(path):
            return None
        raise
    if must_be_matrix or table.groups or _names_its_rows(table):
        return table
    if len(table.names) == 3 and names_a_length(table.names[2]):
        return None  # A long table of distances is read as edges with lengths.
    if kind is None and named_ends(table.names):
        return None
    if kind == "matrix":
        return table
    numeric = sum(map(table.is_numeric, range(len(table.names))))
    is_wide = numeric > _MOST_COLUMNS_OF_EDGES + 1
    return table if is_square(table) or is_wide or _starts_with_measures(table) else None


def _names_its_rows(table: Table) -> bool:
    """Whether the header repeats the first column, as in a matrix with nodes "start" and "end"."""
    return table.has_header and set(table.names[1:]) == set(table.text(0, slice(len(table.names))))


def _is_graph_format(path: str) -> bool:
    # A pipe can be read only once.
    start = read_start(path, SNIFFED_CHARACTERS, unpack=True) if os.path.isfile(path) else b""
    return graph_format(path, opening_of(start)) is not None


def _reads_as_graph(path: str) -> bool:
    """Whether the file parses as a list of edges, which may be more ragged than a table."""
    from symmfd._io.graphs.reading import read_graph

    if suffix(path) in _TABLE_SUFFIXES:
        return False
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return not any(map(_is_measure, read_graph(path)))
    except InputError:
        return False


def _is_measure(cell: str) -> bool:
    """Whether a cell is a fraction or a negative number, and so no name of a node."""
    return is_number(cell) and not cell.isdecimal()


def _starts_with_measures(table: Table) -> bool:
    columns = filter(table.is_numeric, range(min(2, len(table.names))))
    return any(any(map(_is_measure, table.text(at, slice(SAMPLED_ROWS)))) for at in columns)


def _lists_edges(table: Table, labels: str | None) -> bool:
    """Whether the first two columns name nodes: by words, or by whole numbers that recur."""
    if len(table.names) > _MOST_COLUMNS_OF_EDGES or not len(table):
        return False
    if not (table.is_numeric(0) or table.is_numeric(1)):
        return True
    ends = [*table.text(0), *table.text(1)]
    if _starts_with_measures(table) or len(set(ends)) == len(ends):
        return False
    if labels is not None and os.path.exists(labels) and len(table.names) == 2:
        return True  # Points would need a column of names for the labels to refer to.
    if table.is_numeric(0) != table.is_numeric(1):
        return False
    if table.has_header or suffix(table.where) in _TABLE_SUFFIXES:
        raise InputError(
            f"{table.where}: its whole numbers could be points or the ends of edges. Add "
            "'--as table' or '--as graph', or a header: the coordinates' names, or source,target."
        )
    warn(
        f"{table.where}: its whole numbers were read as the ends of edges. If they are points, "
        "add '--as table'."
    )
    return True
