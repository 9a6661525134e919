"""The `embed` command."""

from collections.abc import Sequence
from enum import Enum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from symmfd._base.errors import InputError
from symmfd._cli import learning_options, options
from symmfd._cli.options import Backend, Dissimilarity, Method, RelationKind

if TYPE_CHECKING:
    from symmfd._cli.data import Placed
    from symmfd._io.tables.table import Table

_AUTO = "auto"


class Loss(str, Enum):
    stress = "stress"
    distortion = "distortion"
    ranking = "ranking"


def embed(
    manifold: Annotated[
        str,
        typer.Argument(
            metavar="MANIFOLD",
            help="A built-in name, a YAML file, or 'auto' to choose a product with --set dim=N.",
        ),
    ],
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
    loss: Annotated[
        Loss,
        typer.Option(
            "--loss", help="Fit distances, their relative errors, or each node's nearest."
        ),
    ] = Loss.stress,
    learn_parameters: learning_options.LearnParameters = None,
    pair_weights: Annotated[
        str | None,
        typer.Option("--weights", metavar="MATRIX", help="How much each pair of a matrix counts."),
    ] = None,
    settings: options.Settings = None,
    backend: options.BackendOption = Backend.auto,
    method: options.MethodOption = Method.auto,
    rtol: options.Rtol = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
    as_json: options.Json = False,
) -> None:
    """Place the nodes of a graph or a matrix on a manifold."""
    from symmfd._cli.report import open_report
    from symmfd._cli.spaces import open_space
    from symmfd._io.kinds import matrix_unless_graph

    report = open_report(output, as_json, [manifold, data, pair_weights])
    names = options.column_names(learn_parameters)
    space = open_space(
        "euclidean" if manifold == _AUTO else manifold, settings, backend, learned=learn_parameters
    ).manifold
    keywords = {
        "manifold": _AUTO if manifold == _AUTO else space,
        "n_components": space.dim,
        "loss": loss.value,
        "learn_parameters": names or None,
        "rtol": rtol,
        "method": str(method),
        "random_state": seed,
        "n_jobs": jobs,
    }
    if (table := matrix_unless_graph(data, options.word(kind))) is None:
        if pair_weights is not None:
            raise InputError(f"{data}: --weights is for a matrix, and this is a graph.")
        nodes, found = _embed_graph(data, dissimilarity, keywords)
    elif dissimilarity is not None:
        raise InputError(f"{data}: --dissimilarity is for graphs, and this is a matrix.")
    else:
        nodes, found = _embed_matrix(table, pair_weights, keywords)
    learned = learning_options.shown(found.manifold, ["weights"] if manifold == _AUTO else names)
    report.table(["node", *found.manifold.coordinates], [nodes, *found.points.T])
    report.summary({**found.summary, "loss": loss.value, **learned})


def _embed_graph(
    path: str, dissimilarity: Dissimilarity | None, keywords: dict[str, Any]
) -> tuple[Sequence[str], "Placed"]:
    from symmfd._cli.data import kind_for, placed
    from symmfd._io.datasets import read_graph_data

    data = read_graph_data(path)

    from symmfd._learn.embed.graphs import embed_graph

    kind = kind_for(data, dissimilarity)
    found = embed_graph(graph=data.graph, kind=kind, **keywords)
    fit = {"stress": found.stress, "scale": found.scale}
    fit |= {"distortion": found.scores().distortion, "map": found.scores().precision}
    return data.nodes, placed(found.manifold, found.points, dissimilarity=kind, **fit)


def _embed_matrix(
    table: "Table", weights_path: str | None, keywords: dict[str, Any]
) -> tuple[Sequence[str], "Placed"]:
    from symmfd._cli.data import placed
    from symmfd._io.tables.matrices import read_matrix
    from symmfd._io.tables.reading import read_table

    matrix, weights = read_matrix(table), None
    if weights_path is not None:
        given = read_matrix(read_table(weights_path))
        if list(given.nodes) != list(matrix.nodes):
            raise InputError(f"{weights_path}: give the nodes of {table.where}, in the same order.")
        weights = given.values

    from symmfd._learn.embed.mds import MDS

    try:
        model = MDS(**keywords).fit(matrix.values, weights=weights)
    except InputError as error:
        raise InputError(f"{table.where}: {error}") from None
    fit: dict[str, Any] = {"stress": float(model.stress_), "scale": float(model.scale_)}
    fit |= {"distortion": model.distortion_, "map": model._precision}
    return matrix.nodes, placed(model.manifold_, model.embedding_, **fit)
