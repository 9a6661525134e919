"""The `plot` command."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from symmfd._base.errors import InputError
from symmfd._cli import options
from symmfd._cli.options import Backend


def plot(
    manifold: options.ManifoldName,
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="FILE", readable=False, help="A .png, .svg or .pdf file."
        ),
    ],
    data: Annotated[
        str | None, typer.Argument(metavar="[DATA]", help="A table of points, or a graph.")
    ] = None,
    labels: options.OptionalLabels = None,
    model: options.ModelPath = None,
    start: Annotated[
        str | None,
        typer.Option("--from", metavar="POINT", help="Alone: draw contours of distance from it."),
    ] = None,
    ends: Annotated[
        list[str] | None,
        typer.Option(
            "--to", metavar="POINT", help="Draw the shortest path to it. May be repeated."
        ),
    ] = None,
    along: Annotated[
        str | None,
        typer.Option("--along", metavar="A,B", help="The two coordinates to show, across and up."),
    ] = None,
    columns: options.Columns = None,
    ambient: options.Ambient = False,
    kind: options.As = None,
    dissimilarity: options.DissimilarityOption = None,
    settings: options.Settings = None,
    backend: options.BackendOption = Backend.auto,
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
    as_json: options.Json = False,
) -> None:
    """Draw a manifold, with points, paths or a learned grid.

    The surface and the base space stand side by side. --model shows them before and after L.
    """
    from symmfd._cli.data import model_summary, open_data, place
    from symmfd._cli.measuring import parse_numbers, point_from
    from symmfd._cli.report import Report
    from symmfd._cli.spaces import open_space, with_model
    from symmfd._io.datasets import GraphData
    from symmfd._io.tables.writing import check_writable
    from symmfd.plot._overview import Scene, overview
    from symmfd.plot._sheets import check_picture_format, save

    if ends and start is None:
        raise InputError("--to needs a point to start from: add --from.")
    if data is None and any([labels, columns, kind, dissimilarity]):
        raise InputError(
            "--labels, --columns, --as and --dissimilarity describe DATA: name a file."
        )
    check_picture_format(output)
    check_writable(output, [manifold, data, labels, model])
    space, metric = with_model(open_space(manifold, settings, backend, ambient=ambient), model)
    scene = Scene(space.manifold, metric=metric, along=options.column_names(along) or None)
    summary = {"manifold": space.manifold.name, "dim": space.manifold.dim, "model": model}
    if data is not None:
        dataset = open_data(data, space, columns, labels, kind)
        placed = place(dataset, space, dissimilarity, seed, jobs)
        graph = dataset.graph if isinstance(dataset, GraphData) else None
        space = replace(space, manifold=placed.manifold, free_dimension=False)
        scene = replace(scene, points=placed.points, labels=dataset.labels, graph=graph)
        summary = {**placed.summary, "model": model_summary(model, dataset).get("model")}
    if start is not None:
        space = space.sized(len(numbers := parse_numbers("--from", start)))
        origin = point_from(space, "--from", numbers)
        targets = [point_from(space, "--to", parse_numbers("--to", end)) for end in ends or ()]
        scene = replace(scene, origin=origin, targets=targets)
    save(overview(replace(scene, manifold=space.manifold), jobs), output)
    Report(output, as_json).summary({**summary, "dim": space.manifold.dim})
