"""Products with a weight on each factor, held as one array parameter that can be learned."""

import re
from functools import reduce
from itertools import count
from operator import mul
from typing import Any

import numpy as np

from symmfd._base.errors import InputError
from symmfd._definition.definition import Definition
from symmfd._manifold.loading import ManifoldLike, named_factors, resolve
from symmfd._manifold.manifold import Manifold, internals, shared

_WEIGHTS = "weights"
# Stands for one weight, as a scalar parameter of its factor, while the factors are multiplied.
_STAND_IN = "weight_of_factor_"


def product(*factors: ManifoldLike, weights: Any = None) -> Manifold:
    """The product of manifolds, or of their names, with the metric Σ wᵢ² gᵢ.

    `weights` becomes an array parameter of that name, all ones by default. A weight multiplies its
    factor's lengths, and so divides its curvature by wᵢ². Coordinates keep the factors' order.

    >>> ring = product("circle", "circle", weights=[3, 4])
    >>> ring.distance([0, 0], [1, 1]), ring.parameters["weights"].tolist()
    (5.0, [3.0, 4.0])
    """
    if not factors:
        raise InputError("a product needs factors, as in product('circle', 'euclidean').")
    values = _checked(weights, len(factors))
    whole = reduce(mul, (_scaled(resolve(each), k) for k, each in enumerate(factors)))
    keys = dict(internals(whole).definition.keys)
    own = {name: value for name, value in keys.pop("parameters").items() if _STAND_IN not in name}
    keys = _rewritten(keys, rf"\b{_STAND_IN}(\d+)\b", rf"{_WEIGHTS}[\1]")
    definition = Definition({**keys, "parameters": {_WEIGHTS: values, **own}})
    return Manifold._of(definition, whole.backend)


def with_weights(given: ManifoldLike, manifold: Manifold, wanted: Any) -> Manifold:
    """`manifold`, with weights if they are among the names `wanted` and it was written "a * b"."""
    is_wanted = _WEIGHTS in np.ravel(np.array(wanted, dtype=object)).tolist()
    if not is_wanted or _WEIGHTS in manifold.parameters or len(factors := named_factors(given)) < 2:
        return manifold
    whole = product(*factors)
    values = internals(manifold).definition.real_parameters
    return Manifold._of(internals(whole).definition.with_values(values), manifold.backend)


def named(manifold: Manifold, name: str) -> Manifold:
    return Manifold._of(internals(manifold).definition.replace(name=name), manifold.backend)


def _checked(weights: Any, n_factors: int) -> np.ndarray:
    try:
        values = np.ones(n_factors) if weights is None else np.array(weights, dtype=np.float64)
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.shape != (n_factors,) or not ((values > 0) & (values < np.inf)).all():
        raise InputError(
            f"weights = {weights!r}: give a number above 0 for each of the {n_factors} factor(s)."
        )
    return values


def _scaled(manifold: Manifold, position: int) -> Manifold:
    """The manifold with its lengths multiplied by a new parameter. Its embedding is unchanged."""
    definition, weight = internals(manifold).definition, f"{_STAND_IN}{position}"
    keys = dict(definition.keys)
    names = {*definition.parameters, *definition.definitions, *definition.coordinates}
    if _WEIGHTS in names:
        free = next(name for k in count(2) if (name := f"{_WEIGHTS}_{k}") not in names)
        keys = _rewritten(keys, rf"\b{_WEIGHTS}\b", free)
    if "density" in keys:
        del keys["density"], keys["support"]
        keys["metric"] = manifold.symbolic.metric.tolist()
    keys = Definition(keys).keys | {"parameters": {**keys.get("parameters", {}), weight: 1.0}}
    return Manifold._of(Definition(_weighted(keys, manifold, weight)), manifold.backend)


def _weighted(keys: dict[str, Any], manifold: Manifold, weight: str) -> dict[str, Any]:
    keys = dict(keys)
    if "embedding" in keys and "line_element" not in keys:
        given = keys.get("ambient_metric", "euclidean")
        signs = ["1"] * (len(manifold.ambient_coordinates) - 1) + ["-1"]
        named = {"euclidean": "1", "minkowski": signs}
        keys["ambient_metric"] = named.get(given.lower(), given) if type(given) is str else given
    for key in keys.keys() & {"metric", "ambient_metric", "line_element"}:
        keys[key] = _rewritten(keys[key], r"(?s)\A.+\Z", rf"{weight}^2*(\g<0>)")
    if "distance" in keys:
        keys["distance"] = f"abs({weight})*({keys['distance']})"
    if "factors" in keys:
        parts = zip(keys["factors"], internals(manifold).geometry.pieces, strict=True)
        keys["factors"] = [
            _weighted(own, shared(piece.program.definition, manifold.backend), weight)
            for own, piece in parts
        ]
    return keys


def _rewritten(value: Any, pattern: str, replacement: str) -> Any:
    """With the pattern replaced in every formula and name."""
    if isinstance(value, dict):
        names, items = (_rewritten(list(x), pattern, replacement) for x in (value, value.values()))
        return dict(zip(names, items, strict=True))
    if isinstance(value, list):
        return [_rewritten(item, pattern, replacement) for item in value]
    return re.sub(pattern, replacement, value) if isinstance(value, str) else value
