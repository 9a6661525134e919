"""The options that say how a metric is learned, and what a summary tells of one."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from symmfd._base.errors import InputError
from symmfd._cli.options import column_names

if TYPE_CHECKING:
    from symmfd._base.arrays import Floats
    from symmfd._io.datasets import Dataset
    from symmfd._learn.distances import Distances
    from symmfd._learn.metric.linear_metric import LinearMetric
    from symmfd._learn.selection.setup import Setup
    from symmfd._manifold.manifold import Manifold

_MOST_SHOWN = 64

Groups = Annotated[
    str | None,
    Option(
        "--groups",
        metavar="SOURCE",
        help="Like --labels. Rows of one group, such as a week, are held out together.",
    ),
]
LearnParameters = Annotated[
    str | None,
    Option(
        "--learn-parameters",
        metavar="A,B,...",
        help="Fit these parameters of the manifold too. A product a * b has 'weights'.",
    ),
]
NoLinear = Annotated[
    bool, Option("--no-linear", help="Learn only --learn-parameters, and no linear map.")
]
NoValidate = Annotated[
    bool,
    Option("--no-validate", help="Keep all that is learned, even if it fails on held-out rows."),
]
Components = Annotated[
    int | None,
    Option("--components", metavar="N", min=1, help="In flat space, learn a map to N dimensions."),
]


def setup_of(
    data: "Dataset",
    learn: object,
    learn_parameters: str | None = None,
    no_linear: bool = False,
    no_validate: bool = False,
    components: int | None = None,
) -> "Setup":
    """Check the options for learning, and collect them. `learn` is false if no learner will run."""
    from symmfd._learn.selection.setup import Setup, group_numbers

    given = {
        "--learn-parameters": learn_parameters,
        "--no-linear": no_linear,
        "--no-validate": no_validate,
        "--components": components,
    }
    if (not learn or learn == "density") and (
        flag := next((name for name, value in given.items() if value), None)
    ):
        raise InputError(f"{flag} says how to learn: add --learn nca, lmnn or mmc.")
    if no_linear and not learn_parameters:
        raise InputError("With --no-linear there is nothing to learn: add --learn-parameters.")
    keywords = {
        "learn_parameters": column_names(learn_parameters) or None,
        "linear": not no_linear,
        "validate": not no_validate,
        "n_components": components,
    }
    return Setup(keywords, group_numbers(data.groups, data.labels))


def measuring(
    manifold: "Manifold", points: "Floats", learn: str | None, distances: "Distances"
) -> tuple["Manifold", str | None, "Distances"]:
    """The manifold to measure on, the learner that is left to fit to labels, and how to measure.

    The density of the points needs no labels, so it is learned once, before any are held out.
    """
    from symmfd._learn.metric.density import DensityMetric
    from symmfd._manifold.manifold import internals

    if learn != "density":
        return manifold, learn, distances
    if not internals(manifold).is_scale_free:
        raise InputError(
            f"--learn density starts from flat space: give euclidean, not {manifold.name}."
        )
    method = "graph" if distances.method == "auto" else distances.method
    return DensityMetric().fit(points).manifold_, None, replace(distances, method=method)


def learned_summary(metric: "LinearMetric | None") -> dict[str, Any]:
    """How much was kept, and the learned parameters."""
    if metric is None:
        return {}
    return {"kept": metric.kept_, **shown(metric.manifold_, metric._learned_names())}


def shown(manifold: "Manifold", names: list[str]) -> dict[str, Any]:
    """Those of these parameters that are small enough for a summary."""
    import numpy as np

    values = {name: np.asarray(x) for name, x in manifold.parameters.items() if name in names}
    small = {name: x.tolist() for name, x in values.items() if x.size <= _MOST_SHOWN}
    return {"parameters": small} if small else {}
