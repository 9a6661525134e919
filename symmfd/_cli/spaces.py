"""Open the manifold that a command names, and the saved metric that goes with it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from symmfd._base.errors import InputError
from symmfd._cli.options import column_names
from symmfd._geometry.invariance import are_alike
from symmfd._io.tables.points import DataSpace
from symmfd._manifold.loading import has_free_dimension, load, with_dimension
from symmfd._manifold.manifold import Manifold, internals
from symmfd._manifold.product import with_weights
from symmfd._manifold.sizing import size_name

if TYPE_CHECKING:
    from symmfd._learn.metric.linear_metric import LinearMetric

# A comma starts another setting only before "name=": formulas have commas too.
_NEXT_SETTING = re.compile(r",(?=\s*\w+\s*=)")


def open_space(
    name: str,
    settings: Sequence[str] | None,
    backend: object,
    *,
    ambient: bool = False,
    learned: str | None = None,
) -> DataSpace:
    """Load the manifold that a command names, with its --set values.

    The dimension is left to the data if the manifold allows that and --set does not give it. A
    product that is written out has weights once they are set, or are among those to be `learned`.
    """
    parameters = _parameters(settings or ())
    weights = {"weights": parameters.pop("weights")} if "weights" in parameters else {}
    manifold = load(name, backend=str(backend), **parameters)
    manifold = with_weights(name, manifold, [*weights, *column_names(learned)])
    manifold = manifold.with_parameters(**weights) if weights else manifold
    is_free = (
        has_free_dimension(name) and size_name(internals(manifold).definition) not in parameters
    )
    return DataSpace(manifold, is_free, ambient)


def with_model(space: DataSpace, path: str | None) -> tuple[DataSpace, "LinearMetric | None"]:
    """Load a learned metric. It fixes the dimension, and must belong to this manifold."""
    if path is None:
        return space, None
    from symmfd._io.models.model_file import load_model
    from symmfd._learn.metric.linear_metric import LinearMetric

    model = load_model(path)
    if not isinstance(model, LinearMetric):
        raise InputError(
            f"{path}: holds a {type(model).__name__}, not a learned metric. "
            "Write one with 'symmfd learn'."
        )
    manifold, learned_on = space.manifold, model.manifold_
    if space.free_dimension:
        manifold = with_dimension(manifold, learned_on.dim)
    learned = model._learned_names()
    if not _differs_only_in(learned, manifold, learned_on):
        raise InputError(
            f"{path}: was learned on {_title(learned_on)}, which is not defined as this "
            f"{_title(manifold)} is. Name the same manifold and parameters, or learn again."
        )
    values = {name: learned_on.parameters[name] for name in learned}
    has_them_all = values.keys() <= manifold.parameters.keys()
    manifold = manifold.with_parameters(**values) if has_them_all else learned_on
    return replace(space, manifold=manifold, free_dimension=False), model


def _parameters(settings: Sequence[str]) -> dict[str, str]:
    parameters = {}
    for setting in (part for given in settings for part in _NEXT_SETTING.split(given)):
        name, _, value = map(str.strip, setting.partition("="))
        if not name or not value:
            raise InputError(f"--set {setting!r}: write NAME=VALUE, as in --set R=4.")
        if name in ("backend", "name_or_path"):
            raise InputError(f"--set {setting!r}: {name} is not a parameter of a manifold.")
        parameters[name] = value
    return parameters


def _differs_only_in(learned: Sequence[str], named: Manifold, learned_on: Manifold) -> bool:
    """Whether two manifolds are the same but for the learned parameters.

    Their values are compared, since another release may write a built-in's formulas in another way.
    """
    given, stored = named.parameters, learned_on.parameters
    fixed = (given.keys() & stored.keys()) - set(learned)
    if named.coordinates != learned_on.coordinates or not all(
        np.array_equal(given[name], stored[name], equal_nan=True) for name in fixed
    ):
        return False
    # A product that is written out has no `weights`, which is as if they were 1.
    unlearned = learned_on.with_parameters(**{name: given.get(name, 1) for name in learned})
    return are_alike(internals(named).space, internals(unlearned).space)


def _title(manifold: Manifold) -> str:
    values = ", ".join(internals(manifold).definition.settings()).replace("=", " = ")
    return f"{manifold.name} ({values})" if values else manifold.name
