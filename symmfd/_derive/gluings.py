"""A definition's `gluings` as SymPy expressions."""

from typing import Any

from symmfd._derive.expressions import as_list
from symmfd._derive.formulas import Formulas


def gluings_of(formulas: Formulas) -> list[list[Any]]:
    """For each gluing, the image's coordinates."""
    definition, scope = formulas.definition, formulas.scope(formulas.names["base"])
    gluings = []
    for index, given in enumerate(definition.keys.get("gluings", [])):
        texts = enumerate(as_list(given))
        image = [x for k, text in texts for x in as_list(scope.read(text, "gluings", index, k))]
        if len(image) != definition.dim:
            raise definition.source.error(
                ("gluings", index),
                f"found {len(image)} formula(s) for {definition.dim} coordinates. Write each gluing"
                " as a list of its own: `gluings: [[u + 2*pi, -v]]`.",
            )
        gluings.append(image)
    return gluings
