"""The formulas that a definition may declare beside its geometry, as SymPy expressions."""

from dataclasses import dataclass
from typing import Any

import sympy as sp

from symmfd._definition import auxiliary
from symmfd._derive.arrays import language
from symmfd._derive.arrays.calls import d, size_of
from symmfd._derive.expressions import as_blocks, as_list
from symmfd._derive.formulas import Formulas

#: `eps` in `requires`: the machine epsilon of the numbers that an ambient point came in.
EPSILON = sp.Dummy("eps", positive=True)


@dataclass(frozen=True)
class Declared:
    """A point or a vector, in base coordinates or in ambient ones."""

    members: list[Any]
    is_ambient: bool


def declared(formulas: Formulas, key: str) -> Declared:
    """Read `exp`, `log`, `transport` or `sampler`.

    As a mapping, it names the coordinates it gives.
    """
    definition, given = formulas.definition, formulas.definition.keys[key]
    is_ambient = auxiliary.is_ambient(definition, key)
    own = "ambient" if is_ambient else "base"
    scope = formulas.scope(formulas.names[own if key == "sampler" else "ends"])
    entries: list[tuple[Any, str]] = list(enumerate(_listed(given)))
    if isinstance(given, dict):
        wanted = [
            axes.name for axes in (definition.ambient_axes if is_ambient else definition.axes)
        ]
        if given.keys() != set(wanted):
            raise definition.source.error(
                (key,), f"give one formula for each of {', '.join(wanted)}."
            )
        entries = [(name, given[name]) for name in wanted]
    if is_ambient and not formulas.inverse:
        raise definition.source.error((key,), "in ambient coordinates this needs an `inverse`.")
    members = [x for place, text in entries for x in as_blocks(scope.read(text, key, place))]
    size = size_of(formulas.embedding) if is_ambient else definition.dim
    if size_of(members) != size:
        message = f"found {size_of(members)} formula(s) for {size} coordinates."
        raise definition.source.error((key,), message)
    for stray, keys in (formulas.end, "exp"), ([d], "log sampler"):
        if key in keys.split() and any(member.has(*stray) for member in members):
            message = "`exp` takes a and d(a); `log` takes a and b; `transport` takes all three."
            raise definition.source.error((key,), message)
    return Declared(members, is_ambient)


def requirements(formulas: Formulas) -> list[Any]:
    """For each entry of `requires`, a number that is not negative where a point meets it."""
    is_declared = "eps" in formulas.definition.definitions
    scope = formulas.scope(({} if is_declared else {"eps": EPSILON}) | formulas.names["ambient"])
    entries = formulas.definition.keys["requires"].items()
    margins = (scope.margins(text, "requires", fault) for fault, text in entries)
    return [language.least([language.least(margin) for margin in own]) for own in margins]


def gluings_of(formulas: Formulas) -> list[list[Any]]:
    """For each gluing, the image's coordinates."""
    definition, scope = formulas.definition, formulas.scope(formulas.names["base"])
    gluings = []
    for index, given in enumerate(definition.keys.get("gluings", [])):
        texts = enumerate(_listed(given))
        image = [x for k, text in texts for x in as_list(scope.read(text, "gluings", index, k))]
        if len(image) != definition.dim:
            raise definition.source.error(
                ("gluings", index),
                f"found {len(image)} formula(s) for {definition.dim} coordinates. Write each gluing"
                " as a list of its own: `gluings: [[u + 2*pi, -v]]`.",
            )
        gluings.append(image)
    return gluings


def _listed(given: Any) -> list[Any]:
    return given if isinstance(given, list) else [given]
