"""The optional keys, such as `exp` and `inverse`, which add nothing to the geometry itself."""

from symmfd._definition.definition import Definition

MAPS = ("exp", "log", "transport")
AUXILIARY = (*MAPS, "sampler", "requires")


def is_ambient(definition: Definition, key: str) -> bool:
    """Whether a key gives its formulas under the names of the ambient coordinates."""
    given = definition.keys[key]
    return isinstance(given, dict) and any(axes.name in given for axes in definition.ambient_axes)


def auxiliary_definitions(definition: Definition, *further_keys: str) -> set[str]:
    """The names under `definitions` that these keys use, and no others do."""
    keys = {*AUXILIARY, *further_keys}
    others = definition.keys.keys() - keys - {"definitions"}
    return _reached(definition, keys) - _reached(definition, others)


def _reached(definition: Definition, keys: set[str]) -> set[str]:
    trees = [(place, tree.names()) for place, tree in definition.trees]
    found = set().union(*(names for place, names in trees if place[0] in keys))
    uses = {place[1]: names for place, names in trees if place[0] == "definitions"}
    while more := set().union(*(uses.get(name, ()) for name in found)) - found:
        found |= more
    return found & definition.definitions.keys()
