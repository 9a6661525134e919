"""Check the keys of a definition and the shape of each, before any formula is read."""

from typing import Any

from symmfd._base.errors import suggestion
from symmfd._definition.as_text import as_text
from symmfd._definition.source import Place, Source
from symmfd._definition.syntax import canonical

FORMAT = 1

_TEXT, _LIST, _MAPPING = "one value", "a list", "a mapping"
_KINDS: dict[type, str] = {str: _TEXT, list: _LIST, dict: _MAPPING}
_COORDINATES = ({_LIST, _MAPPING, _TEXT}, "[u, v] or {x: 3}")

#: For each key, the kinds of value it takes, and an example.
KEYS = {
    "format": ({_TEXT}, "1"),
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
}


def checked_keys(given: dict[str, Any], source: Source) -> dict[str, Any]:
    """The keys that are set, as text in lists and mappings of the right shape."""
    keys = {key: as_text(value, (key,), source) for key, value in given.items()}
    _check_format(keys.get("format") or str(FORMAT), source)
    for key in keys:
        if key not in KEYS:
            advice = suggestion(key, KEYS) or f" The keys are: {', '.join(KEYS)}."
            raise source.error((key,), f"unknown key.{advice}")
    keys = {key: keys[key] for key in KEYS if keys.get(key) and key != "format"}
    for key, value in keys.items():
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

    entries = [] if isinstance(value, str) else _entries(value)
    for position, entry in entries:
        place = (key, position)
        if key in ("domain", "sample") and not (isinstance(entry, list) and len(entry) == 2):
            raise source.error(place, "expected [lower, upper], such as [0, inf].")
        nests: type | None = (
            list if key in ("domain", "sample", "metric", "ambient_metric") else None
        )
        if key.endswith("coordinates") and isinstance(value, list):
            nests = dict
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
    if "embedding" in keys and "metric" in keys:
        raise source.error(("metric",), "give `embedding` or `metric`, not both.")
    if "embedding" not in keys and "metric" not in keys:
        raise source.error((), "give an `embedding` or a `metric`.")
    for key in ("ambient_metric", "ambient_coordinates", "inverse"):
        if key in keys and "embedding" not in keys:
            raise source.error((key,), "this needs an `embedding`. Remove it, or give one.")
    if "inverse" in keys and "ambient_coordinates" not in keys:
        raise source.error(("inverse",), "name the `ambient_coordinates` that it is written in.")
