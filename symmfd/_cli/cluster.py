"""The `cluster` command."""

from typing import Annotated

import typer

from symmfd._base.errors import InputError
from symmfd._cli import learning_options, options
from symmfd._cli.options import Backend, Method, word


def cluster(
    manifold: options.ManifoldName,
    data: options.DataPath,
    n_clusters: Annotated[
        int | None,
        typer.Option(
            "--clusters", "-k", metavar="K", min=1, help="By default, as many as there are classes."
        ),
    ] = None,
    labels: options.OptionalLabels = None,
    learn: options.Learn = None,
    groups: learning_options.Groups = None,
    learn_parameters: learning_options.LearnParameters = None,
    no_linear: learning_options.NoLinear = False,
    no_validate: learning_options.NoValidate = False,
    components: learning_options.Components = None,
    model: options.ModelPath = None,
    output: options.Output = None,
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
    """Cluster points or nodes by k-means.

    Adds a 'cluster' column. With --learn, half of each class teaches, and the rest is scored.
    """
    from symmfd._cli.data import model_summary, open_data, place, write_with
    from symmfd._cli.report import open_report
    from symmfd._cli.spaces import open_space, with_model

    options.refuse_together({"--learn": learn, "--model": model})
    if labels is None and word(learn) not in (None, "density"):
        raise InputError("--learn needs labels to learn from: add --labels.")
    if labels is None and n_clusters is None:
        raise InputError("Give the number of clusters with -k, or --labels to count them from.")
    report = open_report(output, as_json, [manifold, data, labels, groups, model])
    space, metric = with_model(
        open_space(manifold, settings, backend, ambient=ambient, learned=learn_parameters), model
    )
    dataset = open_data(data, space, columns, labels, kind, groups)
    setup = learning_options.setup_of(
        dataset, learn, learn_parameters, no_linear, no_validate, components
    )
    placed = place(dataset, space, dissimilarity, seed, jobs)

    from symmfd._learn.distances import Distances
    from symmfd._learn.selection import evaluation

    measured, learner, distances = learning_options.measuring(
        placed.manifold, placed.points, word(learn), Distances(rtol, str(method), jobs)
    )
    result = evaluation.cluster(
        measured,
        placed.points,
        dataset.labels,
        n_clusters=n_clusters,
        learn=learner,
        metric=metric,
        setup=setup,
        random_state=seed,
        distances=distances,
    )
    summary = {**placed.summary, "clusters": result.n_clusters, "inertia": float(result.inertia)}
    if labels is not None:
        summary |= {"learn": word(learn), "scored": int(result.scored.sum())}
        summary |= {"nmi": result.nmi, "ari": result.ari}
    summary |= learning_options.learned_summary(None if model else result.metric)
    write_with(report, dataset, "cluster", result.clusters)
    report.summary(summary | model_summary(model, dataset))
