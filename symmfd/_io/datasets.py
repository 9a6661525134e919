"""Read the DATA of a command, a table of points or a graph, together with its labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from symmfd._io.kinds import points_unless_graph
from symmfd._io.tables.columns import ColumnChoice
from symmfd._io.tables.labels import (
    attribute_labels,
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


@dataclass(frozen=True)
class TableData:
    read: TablePoints
    labels: list[str] | None


@dataclass(frozen=True)
class GraphData:
    """`nodes` are named as the file of labels names them, if there is one."""

    graph: "nx.Graph"
    nodes: list[str]
    labels: list[str] | None


Dataset = TableData | GraphData


def read_dataset(
    path: str,
    space: DataSpace,
    *,
    columns: Sequence[str] = (),
    labels: str | None = None,
    kind: str | None = None,
) -> Dataset:
    """`kind` is "table", "graph", or None to tell from the file."""
    if kind == "graph":
        table = None
    elif kind == "table" or columns or space.ambient:
        table = read_table(path, [*space.coordinates, *columns, *filter(None, [labels])])
    else:
        table = points_unless_graph(path, space.coordinates, labels)
    if table is None:
        return read_graph_data(path, labels)
    return _table_data(table, space, columns, labels)


def read_graph_data(path: str, source: str | None = None) -> GraphData:
    from symmfd._io.graphs.reading import node_names, read_graph

    graph = read_graph(path)
    labels = None if source is None else attribute_labels(graph, source, path)
    if source is None or labels is not None:
        return GraphData(graph, list(graph), labels)
    file = read_label_file(source)
    nodes = node_names(graph, file.nodes)
    return GraphData(graph, nodes, file.for_nodes(nodes, path))


def _table_data(
    table: Table, space: DataSpace, columns: Sequence[str], source: str | None
) -> TableData:
    if source is None:
        return TableData(read_points(table, space, ColumnChoice(columns)), None)
    if (column := label_column(table, source)) is not None:
        read = read_points(table, space, ColumnChoice(columns, [column]))
        return TableData(read, tidy(read.table.text(column), table.where))
    file = read_label_file(source)
    column = key_column(table, file)
    read = read_points(table, space, ColumnChoice(columns, [column]))
    return TableData(read, file.for_nodes(read.table.text(column), table.where))
