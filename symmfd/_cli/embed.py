"""The `embed` command."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from symmfd._base.errors import InputError
from symmfd._cli import options
from symmfd._cli.options import Backend, RelationKind

if TYPE_CHECKING:
    from symmfd._cli.data import Placed
    from symmfd._io.tables.table import Table
    from symmfd._manifold.manifold import Manifold


def embed(
    manifold: options.ManifoldName,
    data: Annotated[
        str,
        typer.Argument(metavar="GRAPH_OR_MATRIX", help="A graph, or a matrix of dissimilarities."),
    ],
    output: options.Output = None,
    dissimilarity: options.DissimilarityOption = None,
    kind: Annotated[
        RelationKind | None,
        typer.Option("--as", help="What the file holds, where that is in doubt."),
    ] = None,
    settings: options.Settings = None,
    backend: options.BackendOption = Backend.auto,
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
    as_json: options.Json = False,
) -> None:
    """Place the nodes of a graph or a matrix on a manifold."""
    from symmfd._cli.data import place
    from symmfd._cli.report import open_report
    from symmfd._cli.spaces import open_space
    from symmfd._io.datasets import read_graph_data
    from symmfd._io.kinds import matrix_unless_graph

    report = open_report(output, as_json, [manifold, data])
    space = open_space(manifold, settings, backend)
    nodes: Sequence[str]
    if (table := matrix_unless_graph(data, options.word(kind))) is None:
        graph = read_graph_data(data)
        nodes, found = graph.nodes, place(graph, space, dissimilarity, seed, jobs)
    elif dissimilarity is not None:
        raise InputError(f"{data}: --dissimilarity is for graphs, and this is a matrix.")
    else:
        nodes, found = _embed_matrix(table, space.manifold, seed, jobs)
    report.table(["node", *found.manifold.coordinates], [nodes, *found.points.T])
    report.summary(found.summary)


def _embed_matrix(
    table: "Table", manifold: "Manifold", seed: int, jobs: int
) -> tuple[Sequence[str], "Placed"]:
    from symmfd._cli.data import placed
    from symmfd._io.tables.matrices import read_matrix

    matrix = read_matrix(table)

    from symmfd._learn.embed.mds import MDS

    try:
        model = MDS(manifold, random_state=seed, n_jobs=jobs).fit(matrix.values)
    except InputError as error:
        raise InputError(f"{table.where}: {error}") from None
    fit = {"stress": float(model.stress_), "scale": float(model.scale_)}
    return matrix.nodes, placed(manifold, model.embedding_, **fit)
