"""Take a command's DATA to base points, and write it out again with a result for each."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from symmfd._base.arrays import Floats
from symmfd._base.errors import InputError, SymmfdWarning
from symmfd._cli.options import DataKind, Dissimilarity, column_names, word
from symmfd._cli.report import Report
from symmfd._io.datasets import Dataset, GraphData, TableData, read_dataset
from symmfd._io.names import matching
from symmfd._io.tables.points import DataSpace
from symmfd._io.tables.table import Column
from symmfd._manifold.manifold import Manifold


@dataclass(frozen=True)
class Placed:
    """Base points, on a manifold of the data's dimension, and a summary of how they were found."""

    manifold: Manifold
    points: Floats
    summary: dict[str, Any]


def open_data(
    path: str,
    space: DataSpace,
    columns: str | None,
    labels: str | None,
    kind: DataKind | None,
    groups: str | None = None,
    *,
    numbers: bool = False,
) -> Dataset:
    data = read_dataset(
        path,
        space,
        columns=column_names(columns),
        labels=labels,
        groups=groups,
        kind=word(kind),
        numbers=numbers,
    )
    if isinstance(data, TableData) and not len(data.read.table):
        raise InputError(f"{path}: has a header but no rows. Add some points.")
    if isinstance(data, GraphData) and (columns or space.ambient):
        raise InputError(f"{path}: --columns and --ambient are for tables, and this is a graph.")
    if data.labels is not None and not any(data.labels):
        raise InputError(f"{path}: every label in {labels!r} is blank. Label some of each class.")
    return data


def place(
    data: Dataset,
    space: DataSpace,
    dissimilarity: Dissimilarity | None,
    seed: int,
    jobs: int | None,
) -> Placed:
    """Return a table's points as they are, or embed a graph."""
    if isinstance(data, TableData):
        read = data.read
        if dissimilarity is not None:
            raise InputError(f"{read.table.where}: --dissimilarity is for graphs, not for points.")
        names = read.table.names_of(read.columns)
        return placed(read.manifold, read.points[0], columns=names)
    from symmfd._learn.embed.graphs import embed_graph

    kind = kind_for(data, dissimilarity)
    found = embed_graph(space.manifold, data.graph, kind=kind, random_state=seed, n_jobs=jobs)
    return placed(
        found.manifold, found.points, dissimilarity=kind, stress=found.stress, scale=found.scale
    )


def kind_for(data: GraphData, dissimilarity: Dissimilarity | None) -> str:
    """How a graph's nodes are compared, with a warning if that leaves numbers on edges unused."""
    from symmfd._learn.embed.lengths import default_kind, warn_of_unused

    kind = str(dissimilarity or default_kind(data.graph))
    warn_of_unused(data.graph, kind, data.where)
    return kind


def placed(manifold: Manifold, points: Floats, **how: Any) -> Placed:
    summary = {"manifold": manifold.name, "dim": manifold.dim, "points": len(points), **how}
    return Placed(manifold, points, summary)


def model_summary(path: str | None, data: Dataset) -> dict[str, str]:
    """The summary's entries for a saved model, with a caution on the rows it was learned from."""
    if path is None:
        return {}
    if isinstance(data, GraphData):
        warnings.warn(
            f"{path}: a metric suits only the embedding that it was learned on. Use the same "
            "graph, --seed and --dissimilarity as for 'symmfd learn'.",
            SymmfdWarning,
            stacklevel=1,
        )
    caveat = {"note": "scores are too good if the model was learned from these rows"}
    return {"model": path, **(caveat if data.labels else {})}


def write_with(report: Report, data: Dataset, name: str, values: Column) -> None:
    """Write the table with one more column, or the graph's nodes with it."""
    if isinstance(data, GraphData):
        report.table(["node", name], [data.nodes, values])
        return
    table = data.read.table
    columns: list[Column] = [
        () if at in data.read.columns else report.as_given(table, at)
        for at in range(len(table.names))
    ]
    for position, column in enumerate(data.read.columns):
        columns[column] = data.read.numbers[:, position]
    report.table([*_making_room(table.names, name), name], [*columns, values])


def _making_room(names: Sequence[str], added: str) -> list[str]:
    """Rename a column that has the new result's name, so that its values are kept."""
    kept = list(names)
    for position in matching(added, names):
        while kept[position] in names:
            kept[position] += "_before"
    return kept
