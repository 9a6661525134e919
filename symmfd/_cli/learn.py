"""The `learn` command."""

from pathlib import Path
from typing import Annotated

import typer

from symmfd._cli import learning_options, options
from symmfd._cli.options import Backend, Learner, Method


def learn(
    manifold: options.ManifoldName,
    data: options.DataPath,
    labels: options.Labels,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="MODEL", readable=False, help="The file to write."),
    ],
    learner: Annotated[
        Learner, typer.Option("--learn", help="mmc suits clustering, lmnn and nca classification.")
    ] = Learner.mmc,
    groups: learning_options.Groups = None,
    learn_parameters: learning_options.LearnParameters = None,
    no_linear: learning_options.NoLinear = False,
    no_validate: learning_options.NoValidate = False,
    components: learning_options.Components = None,
    columns: options.Columns = None,
    ambient: options.Ambient = False,
    kind: options.As = None,
    dissimilarity: options.DissimilarityOption = None,
    rtol: options.Rtol = None,
    method: options.MethodOption = Method.auto,
    settings: options.Settings = None,
    backend: options.BackendOption = Backend.auto,
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
    as_json: options.Json = False,
) -> None:
    """Learn a metric from labels, and save it for --model."""
    from symmfd._cli.data import open_data, place
    from symmfd._cli.report import Report
    from symmfd._cli.spaces import open_space
    from symmfd._io.tables.writing import check_writable

    check_writable(output, [manifold, data, labels, groups])
    space = open_space(manifold, settings, backend, ambient=ambient, learned=learn_parameters)
    dataset = open_data(data, space, columns, labels, kind, groups)
    setup = learning_options.setup_of(
        dataset, learner, learn_parameters, no_linear, no_validate, components
    )
    placed = place(dataset, space, dissimilarity, seed, jobs)

    from symmfd._io.models.model_file import save_model
    from symmfd._learn.distances import Distances
    from symmfd._learn.selection.evaluation import learn_metric

    given = dataset.labels or []
    metric = learn_metric(
        placed.manifold,
        placed.points,
        given,
        str(learner),
        setup=setup,
        random_state=seed,
        distances=Distances(rtol, str(method), jobs),
    )
    save_model(metric, output)
    known = list(filter(None, given))
    Report(output, as_json).summary(
        {
            **placed.summary,
            "labelled": len(known),
            "classes": len(set(known)),
            "learn": str(learner),
            "components": metric.components_.tolist(),
            **learning_options.learned_summary(metric),
        }
    )
