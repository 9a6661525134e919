"""Check the keys of a definition and the shape of each, before any formula is read."""

from collections.abc import Mapping
from typing import Any

from symmfd._base.errors import suggestion
from symmfd._definition.array_values import is_array
from symmfd._definition.as_text import as_text
from symmfd._definition.source import Place, Source
from symmfd._definition.syntax import canonical

FORMAT = 2

_TEXT, _LIST, _MAPPING = "one value", "a list", "a mapping"
_KINDS: dict[type, str] = {str: _TEXT, list: _LIST, dict: _MAPPING}
_COORDINATES = ({_LIST, _MAPPING, _TEXT}, "[u, v] or {x: 3}")

#: For each key, the kinds of value it takes, and an example.
KEYS = {
    "format": ({_TEXT}, "2"),
    "name": ({_TEXT}, "torus"),
    "description": ({_TEXT}, "A ring torus."),
    "coordinates": _COORDINATES,
    "parameters": ({_MAPPING}, "{R: 3}"),
    "definitions": ({_MAPPING}, "{ring: R + cos(v)}"),
    "embedding": ({_LIST, _TEXT}, "[x, y, x^2 + y^2]"),
    "ambient_coordinates": _COORDINATES,
    "ambient_metric": ({_LIST, _TEXT}, "minkowski"),
    "metric": ({_LIST, _TEXT}, "[[1, 0], [0, x^2]]"),
    "domain": ({_MAPPING}, "{sigma: [0, inf]}"),
    "periodic": ({_MAPPING}, "{u: 2*pi}"),
    "constraints": ({_LIST, _TEXT}, "[x^2 + y^2 > 1]"),
    "inverse": ({_LIST, _TEXT, _MAPPING}, "[atan2(Y, X), Z]"),
    "distance": ({_TEXT}, "abs(a_x - b_x)"),
    "sample": ({_MAPPING}, "{x: [-1, 1]}"),
    "density": ({_TEXT}, "r*exp(-r*x)"),
    "support": ({_MAPPING}, "{x: [0, inf]}"),
    "gluings": ({_LIST}, "[[u + 2*pi, -v]]"),
    "line_element": ({_TEXT}, "d(x)^2 + x^2*d(y)^2"),
    "requires": ({_MAPPING}, "{it is no unit vector: abs(norm(s) - 1) < 0.01}"),
    "sampler": ({_LIST, _TEXT, _MAPPING}, "x/2"),
    "exp": ({_LIST, _TEXT, _MAPPING}, "a + d(a)"),
    "log": ({_LIST, _TEXT, _MAPPING}, "b - a"),
    "transport": ({_LIST, _TEXT, _MAPPING}, "d(a)"),
    "waypoints": ({_LIST, _TEXT, _MAPPING}, "{file: points.csv}"),
    "factors": ({_LIST}, "[{coordinates: [x], metric: 1}, {coordinates: [y], metric: 4}]"),
}
#: The keys that came with format 2.
NEWER_KEYS = tuple(KEYS)[tuple(KEYS).index("density") :]
_GEOMETRIES = ("embedding", "metric", "density")


def checked_keys(given: dict[str, Any], source: Source) -> dict[str, Any]:
    """The keys that are set, as text in lists and mappings of the right shape.

    Arrays of numbers, as parameters or as waypoints, are left as they were given.
    """
    keys = {key: _as_text(key, value, source) for key, value in given.items()}
    _check_format(keys.get("format") or str(FORMAT), source)
    for key in keys:
        if key not in KEYS:
            advice = suggestion(key, KEYS) or f" The keys are: {', '.join(KEYS)}."
            raise source.error((key,), f"unknown key.{advice}")
    keys = {key: keys[key] for key in KEYS if key != "format" and _is_set(keys.get(key))}
    for key, value in keys.items():
        if key == "waypoints":
            continue
        kinds, example = KEYS[key]
        if _KINDS[type(value)] not in kinds:
            raise source.error(
                (key,), f"found {_KINDS[type(value)]}. Write it like `{key}: {example}`."
            )
        if isinstance(value, dict):
            keys[key] = _canonical_names(value, key, source)
        _check_entries(key, keys[key], source)
    _check_together(keys, source)
    return keys


def _is_set(value: Any) -> bool:
    return bool(value) if isinstance(value, str | list | dict | None) else True


def _as_text(key: str, value: Any, source: Source) -> Any:
    if key == "waypoints" and is_array(value):
        return value
    if key == "factors" and isinstance(value, list):
        return [_factor_as_text(factor, (key, k), source) for k, factor in enumerate(value)]
    if key == "definitions" and isinstance(value, Mapping):
        return {name: _joined(text) for name, text in as_text(value, (key,), source).items()}
    if key != "parameters" or not isinstance(value, Mapping):
        return as_text(value, (key,), source)
    return {
        str(name): entry if is_array(entry) else as_text(entry, (key, str(name)), source)
        for name, entry in value.items()
    }


def _factor_as_text(factor: Any, place: Place, source: Source) -> Any:
    if not (isinstance(factor, Mapping) and is_array(factor.get("waypoints"))):
        return as_text(factor, place, source)
    others = as_text({**factor, "waypoints": None}, place, source)
    return others | {"waypoints": factor["waypoints"]}


def _joined(value: Any) -> Any:
    """Join a formula again that YAML has read as a list."""
    return f"[{', '.join(str(_joined(item)) for item in value)}]" if type(value) is list else value


def _check_format(version: Any, source: Source) -> None:
    if not (isinstance(version, str) and version.isdecimal() and len(version) < 9 and int(version)):
        raise source.error(("format",), f"expected a version number, such as {FORMAT}.")
    if int(version) > FORMAT:
        raise source.error(
            ("format",),
            f"this file has format {version}, and this symmfd reads up to {FORMAT}."
            " Upgrade symmfd to open it.",
        )


def _canonical_names(mapping: dict[str, Any], key: str, source: Source) -> dict[str, Any]:
    renamed: dict[str, Any] = {}
    for name, value in mapping.items():
        if canonical(name) in renamed:
            raise source.error((key, name), "this name is given twice. Keep one.")
        renamed[canonical(name)] = value
    return renamed


def _check_entries(key: str, value: Any, source: Source) -> None:
    def require_text(item: Any, place: Place) -> None:
        if not isinstance(item, str):
            example = f"`{key}: {KEYS[key][1]}`"
            raise source.error(place, f"found {_KINDS[type(item)]}. Write it like {example}.")

    entries = [] if isinstance(value, str) or key == "parameters" else _entries(value)
    for position, entry in entries:
        place: Place = (key, position)
        if key == "factors" and isinstance(entry, dict):
            continue
        if key == "factors":
            raise source.error(place, "expected the keys of a manifold.")
        if key == "support" and isinstance(entry, dict) and list(entry) == ["integers"]:
            place, entry = (*place, "integers"), entry["integers"]
        if key in ("domain", "sample", "support") and not (
            isinstance(entry, list) and len(entry) == 2
        ):
            raise source.error(place, "expected [lower, upper], such as [0, inf].")
        has_rows = key in ("domain", "sample", "support", "metric", "ambient_metric", "gluings")
        nests: type | None = list if has_rows else None
        if key.endswith("coordinates") and isinstance(value, list):
            nests = dict
        if key == "ambient_coordinates" and isinstance(value, dict):
            nests = list
        if nests and isinstance(entry, nests):
            for inner, item in _entries(entry):
                require_text(item, (*place, inner))
        else:
            require_text(entry, place)


def _entries(value: Any) -> list[tuple[Any, Any]]:
    return list(value.items() if isinstance(value, dict) else enumerate(value))


def _check_together(keys: dict[str, Any], source: Source) -> None:
    if "coordinates" not in keys:
        raise source.error((), "`coordinates` is missing. Name them, as in `coordinates: [u, v]`.")
    given = [key for key in _GEOMETRIES if key in keys]
    if len(given) > 1:
        raise source.error((given[1],), f"give `{given[0]}` or `{given[1]}`, not both.")
    for key in ("metric", "ambient_metric", "density"):
        if key in keys and "line_element" in keys:
            raise source.error((key,), f"give `line_element` or `{key}`, not both.")
    if not given and "line_element" not in keys:
        raise source.error((), "give an `embedding` or a `metric`, or a `density`.")
    for key, other in ("density", "support"), ("support", "density"):
        if key in keys and other not in keys:
            raise source.error(
                (key,), f"this needs a `{other}`, as in `{other}: {KEYS[other][1]}`."
            )
    for key in ("ambient_metric", "ambient_coordinates", "inverse"):
        if key in keys and "embedding" not in keys:
            raise source.error((key,), "this needs an `embedding`. Remove it, or give one.")
    if "inverse" in keys and "ambient_coordinates" not in keys:
        raise source.error(("inverse",), "name the `ambient_coordinates` that it is written in.")
