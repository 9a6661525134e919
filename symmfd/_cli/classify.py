"""The `classify` command."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from symmfd._cli import learning_options, options
from symmfd._cli.options import Backend, Dissimilarity, Method, word

if TYPE_CHECKING:
    from symmfd._io.datasets import Dataset
    from symmfd._io.tables.points import DataSpace
    from symmfd._learn.distances import Distances
    from symmfd._learn.metric.linear_metric import LinearMetric
    from symmfd._learn.selection.evaluation import Classification
    from symmfd._learn.selection.setup import Setup


@dataclass(frozen=True)
class _Job:
    data: "Dataset"
    space: "DataSpace"
    dissimilarity: Dissimilarity | None
    n_neighbors: int | None
    learn: str | None
    setup: "Setup"
    seed: int
    distances: "Distances"

    @property
    def keywords(self) -> dict[str, Any]:
        return {
            "labels": self.data.labels,
            "n_neighbors": self.n_neighbors,
            "setup": self.setup,
            "random_state": self.seed,
        }


def classify(
    manifold: options.ManifoldName,
    data: options.DataPath,
    labels: options.Labels,
    n_neighbors: Annotated[
        int | None,
        typer.Option("--neighbors", "-k", metavar="K", min=1, help="How many vote; 5 by default."),
    ] = None,
    learn: options.Learn = None,
    tune: Annotated[
        bool,
        typer.Option(
            "--tune",
            help="Choose k, the dimension, the dissimilarity and the learner, unless given.",
        ),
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
    """Classify points or nodes by their nearest labelled ones.

    Adds a 'predicted' column. The summary's error is cross-validated over the labelled rows.
    """
    from symmfd._cli.data import model_summary, open_data, write_with
    from symmfd._cli.report import open_report
    from symmfd._cli.spaces import open_space, with_model

    options.refuse_together({"--learn": learn, "--model": model})
    options.refuse_together({"--tune": tune, "--model": model})
    report = open_report(output, as_json, [manifold, data, labels, groups, model])
    space, metric = with_model(
        open_space(manifold, settings, backend, ambient=ambient, learned=learn_parameters), model
    )
    dataset = open_data(data, space, columns, labels, kind, groups)
    setup = learning_options.setup_of(
        dataset, learn or tune, learn_parameters, no_linear, no_validate, components
    )
    from symmfd._learn.distances import Distances

    distances = Distances(rtol, str(method), jobs)
    job = _Job(dataset, space, dissimilarity, n_neighbors, word(learn), setup, seed, distances)
    result, summary = _tuned(job) if tune else _as_given(job, metric)
    write_with(report, dataset, "predicted", result.predicted.tolist())
    report.summary(
        {
            **summary,
            "labelled": result.n_labelled,
            "classes": result.n_classes,
            "neighbors": int(result.n_neighbors),
            "folds": result.n_folds,
            "error": result.error,
            **learning_options.learned_summary(None if model else result.metric),
            **model_summary(model, dataset),
        }
    )


def _as_given(job: _Job, metric: "LinearMetric | None") -> tuple["Classification", dict[str, Any]]:
    from symmfd._cli.data import place
    from symmfd._learn.selection import evaluation

    placed = place(job.data, job.space, job.dissimilarity, job.seed, job.distances.n_jobs)
    space, learn, distances = learning_options.measuring(
        placed.manifold, placed.points, job.learn, job.distances
    )
    result = evaluation.classify(
        space, placed.points, learn=learn, metric=metric, distances=distances, **job.keywords
    )
    return result, {**placed.summary, "learn": job.learn}


def _tuned(job: _Job) -> tuple["Classification", dict[str, Any]]:
    from symmfd._cli.data import place, placed
    from symmfd._io.datasets import GraphData
    from symmfd._learn.embed.lengths import warn_of_unused
    from symmfd._learn.selection.tuning import tune_graph, tune_table

    if isinstance(job.data, GraphData) and job.learn != "density":
        manifold = job.space.manifold
        tuned = tune_graph(
            manifold,
            job.data.graph,
            kind=word(job.dissimilarity),
            n_components=None if job.space.free_dimension else manifold.dim,
            learn=job.learn,
            distances=job.distances,
            **job.keywords,
        )
        warn_of_unused(job.data.graph, str(tuned.kind), job.data.where)
        lazy = tuned.lazy if tuned.kind == Dissimilarity.diffusion else None
        chosen = placed(tuned.manifold, tuned.points, dissimilarity=tuned.kind, lazy=lazy)
    else:
        chosen = place(job.data, job.space, job.dissimilarity, job.seed, job.distances.n_jobs)
        space, learn, distances = learning_options.measuring(
            chosen.manifold, chosen.points, job.learn, job.distances
        )
        tuned = tune_table(
            space,
            chosen.points,
            learn=learn,
            may_learn=job.learn != "density",
            distances=distances,
            **job.keywords,
        )
    learn = job.learn if job.learn == "density" else tuned.learn
    return tuned.classification, {**chosen.summary, "learn": learn, "weights": tuned.weights}
