"""The `regress` command."""

from typing import Annotated

import typer

from symmfd._base.errors import InputError
from symmfd._cli import learning_options, options
from symmfd._cli.options import Backend, Method, word


def regress(
    manifold: options.ManifoldName,
    data: options.DataPath,
    labels: Annotated[
        str,
        typer.Option(
            "--labels",
            "--target",
            metavar="SOURCE",
            help="The numbers: a column, a node attribute, or a file. A blank is unknown.",
        ),
    ],
    n_neighbors: Annotated[
        int | None,
        typer.Option("--neighbors", "-k", metavar="K", min=1, help="How many; 5 by default."),
    ] = None,
    learn: options.Learn = None,
    tune: Annotated[
        bool,
        typer.Option("--tune", help="Choose k, unless given, and whether the nearer weigh more."),
    ] = False,
    model: options.ModelPath = None,
    output: options.Output = None,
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
    """Predict a number from the nearest points or nodes that have one.

    Adds a 'predicted' column. The summary's error is the cross-validated root mean square.
    """
    from symmfd._cli.data import model_summary, open_data, place, write_with
    from symmfd._cli.report import open_report
    from symmfd._cli.spaces import open_space, with_model

    options.refuse_together({"--learn": learn, "--model": model})
    if word(learn) not in (None, "nca", "density"):
        raise InputError(f"--learn {learn} needs classes. For numbers, use --learn nca or density.")
    report = open_report(output, as_json, [manifold, data, labels, groups, model])
    space, metric = with_model(
        open_space(manifold, settings, backend, ambient=ambient, learned=learn_parameters), model
    )
    dataset = open_data(data, space, columns, labels, kind, groups, numbers=True)
    assert dataset.targets is not None
    setup = learning_options.setup_of(
        dataset, learn, learn_parameters, no_linear, no_validate, components
    )
    placed = place(dataset, space, dissimilarity, seed, jobs)

    from symmfd._learn.distances import Distances
    from symmfd._learn.selection.regression import Regressor

    measured, learner, distances = learning_options.measuring(
        placed.manifold, placed.points, word(learn), Distances(rtol, str(method), jobs)
    )
    how = n_neighbors, learner is not None, tune, metric, setup, seed, distances
    result = Regressor(measured, placed.points, dataset.targets, *how).run()
    write_with(report, dataset, "predicted", result.predicted)
    report.summary(
        {
            **placed.summary,
            "learn": word(learn),
            "labelled": result.n_labelled,
            "neighbors": result.n_neighbors,
            "weights": result.weights,
            "folds": result.n_folds,
            "error": result.error,
            "mae": result.mae,
            "r2": result.r2,
            **learning_options.learned_summary(None if model else result.metric),
            **model_summary(model, dataset),
        }
    )
