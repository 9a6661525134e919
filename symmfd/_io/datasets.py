"""Read the DATA of a command, a table of points or a graph, together with its labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._io.kinds import points_unless_graph
from symmfd._io.tables.columns import ColumnChoice
from symmfd._io.tables.labels import (
    LabelFile,
    attribute_labels,
    column_text,
    key_column,
    label_column,
    read_label_file,
    tidy,
)
from symmfd._io.tables.points import DataSpace, TablePoints, read_points
from symmfd._io.tables.reading import read_table
from symmfd._io.tables.table import Table

if TYPE_CHECKING:
    import networkx as nx


class _Labelled:
    labels: list[str] | None

    @property
    def targets(self) -> Floats:
        """The labels, if they were read as `numbers`, with NaN for those that are unknown."""
        return np.array([float(label or "nan") for label in self.labels or ()])


@dataclass(frozen=True)
class TableData(_Labelled):
    read: TablePoints
    labels: list[str] | None
    groups: list[str] | None = None


@dataclass(frozen=True)
class GraphData(_Labelled):
    """A graph with its labels.

    `nodes` are named as the file of labels names them, if there is one.
    """

    graph: "nx.Graph"
    nodes: list[str]
    labels: list[str] | None
    groups: list[str] | None = None
    where: str = "graph"


Dataset = TableData | GraphData


def read_dataset(
    path: str,
    space: DataSpace,
    *,
    columns: Sequence[str] = (),
    labels: str | None = None,
    groups: str | None = None,
    kind: str | None = None,
    numbers: bool = False,
) -> Dataset:
    """Read a table of points or a graph, with its labels and groups.

    `kind` is "table", "graph", or None to tell from the file. `groups` are named as `labels` are.
    With `numbers`, each label must be a number or blank.
    """
    if kind == "graph":
        table = None
    elif kind == "table" or columns or space.ambient:
        table = read_table(path, [*space.coordinates, *columns, *filter(None, [labels, groups])])
    else:
        table = points_unless_graph(path, space.coordinates, labels)
    if table is None:
        return read_graph_data(path, labels, groups, numbers=numbers)
    wanted = ((labels, numbers), (groups, False))
    sources = [None if name is None else _Source.of(table, name, as_) for name, as_ in wanted]
    taken = [source.column for source in sources if source]
    read = read_points(table, space, ColumnChoice(columns, taken))
    return TableData(read, *(source.values(read.table) if source else None for source in sources))


def read_graph_data(
    path: str, labels: str | None = None, groups: str | None = None, *, numbers: bool = False
) -> GraphData:
    from symmfd._io.graphs.reading import read_graph

    graph = read_graph(path)
    nodes, values = _node_values(graph, labels, path, numbers)
    return GraphData(graph, nodes, values, _node_values(graph, groups, path)[1], path)


def _node_values(
    graph: "nx.Graph", source: str | None, path: str, numbers: bool = False
) -> tuple[list[str], list[str] | None]:
    """Return the nodes as `source` names them, and what it says of each."""
    from symmfd._io.graphs.reading import node_names

    values = None if source is None else attribute_labels(graph, source, path, numbers=numbers)
    if source is None or values is not None:
        return list(graph), values
    file = read_label_file(source, numbers=numbers)
    nodes = node_names(graph, file.nodes)
    return nodes, file.for_nodes(nodes, path)


@dataclass(frozen=True)
class _Source:
    """A table's column of labels, or its column of the nodes that a file labels."""

    column: int
    numbers: bool
    file: LabelFile | None = None

    @classmethod
    def of(cls, table: Table, name: str, numbers: bool) -> "_Source":
        if (column := label_column(table, name)) is not None:
            return cls(column, numbers)
        file = read_label_file(name, numbers=numbers)
        return cls(key_column(table, file), numbers, file)

    def values(self, table: Table) -> list[str]:
        if self.file:
            return self.file.for_nodes(table.text(self.column), table.where)
        return tidy(column_text(table, self.column, self.numbers), table.where)
