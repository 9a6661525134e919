"""The definition of the product of two manifolds."""

from typing import Any

import sympy as sp

from symmfd._definition.as_text import formula_text
from symmfd._definition.definition import Definition
from symmfd._definition.schema import NEWER_KEYS
from symmfd._derive.formulas import Formulas, formulas_of, symmetric_matrix
from symmfd._derive.pieces import domain_keys
from symmfd._derive.symmetry import reduced_metric
from symmfd._derive.written_product import written_product


def product(first: Definition, second: Definition) -> Definition:
    """The product's definition. A name of `second` that `first` also has gets a suffix: u_2."""
    factors = formulas_of(first), formulas_of(second)
    if not all(map(_is_written_out, factors)):
        return written_product(*(_with_a_metric(formulas) for formulas in factors))
    embedded = all(formulas.embedding for formulas in factors)
    keys: dict[str, Any] = {"coordinates": [], "embedding": [], "constraints": []}
    keys |= {"parameters": {}, "domain": {}, "periodic": {}, "sample": {}}
    blocks, distances = [], []
    for formulas in factors:
        renamed = _fresh_names(formulas, {*keys["coordinates"], *keys["parameters"]})
        definition = formulas.definition
        names = [renamed[x].name for x in formulas.coordinates]
        keys["coordinates"] += names
        keys["constraints"] += [
            f"{formula_text(c.xreplace(renamed))} > 0" for c in formulas.constraints
        ]
        for symbol in formulas.parameters:
            keys["parameters"][renamed[symbol].name] = definition.parameters[symbol.name]
        for key, entries in domain_keys(formulas, list(range(definition.dim)), renamed).items():
            keys[key] |= entries
        keys["sample"] |= {
            names[i]: [end.value for end in ends] for i, ends in definition.sample.items()
        }
        if embedded:
            keys["embedding"] += [entry.xreplace(renamed) for entry in formulas.embedding]
            block = symmetric_matrix(formulas.form, len(formulas.embedding))
        else:
            block = symmetric_matrix(reduced_metric(formulas), definition.dim)
        blocks.append(block.xreplace(renamed))
        if formulas.distance is not None:
            distances.append(formula_text(formulas.distance.xreplace(renamed)))
    form = sp.diag(*blocks)
    entries = list(form.diagonal()) if form.is_diagonal() else form.tolist()
    keys["ambient_metric" if embedded else "metric"] = entries
    if len(distances) == 2:
        keys["distance"] = f"hypot({distances[0]}, {distances[1]})"
    return Definition({"name": f"{first.name} * {second.name}", **keys})


def _is_written_out(formulas: Formulas) -> bool:
    """Whether the factor consists of scalar formulas alone, so that SymPy can rewrite it whole."""
    definition = formulas.definition
    is_newer = definition.keys.keys() & set(NEWER_KEYS) - {"density", "support"}
    return not (is_newer or definition.array_use or formulas.has_arrays or formulas.integrand)


def _with_a_metric(formulas: Formulas) -> Definition:
    definition = formulas.definition
    if "density" not in definition.keys:
        return definition
    if formulas.integrand:
        message = "its Fisher metric needs quadrature, so it cannot be a factor. Give a `metric`."
        raise definition.source.error(("density",), message)
    metric = symmetric_matrix(formulas.form, definition.dim).tolist()
    return definition.replace(metric=metric, density=None, support=None, definitions=None)


def _fresh_names(formulas: Formulas, taken: set[str]) -> dict[Any, Any]:
    symbols = [*formulas.coordinates, *formulas.parameters]
    in_use = taken | {symbol.name for symbol in symbols}
    renamed = {}
    for symbol in symbols:
        name, copy = symbol.name, 1
        while name in (taken if copy == 1 else in_use):
            copy += 1
            name = f"{symbol.name}_{copy}"
        in_use.add(name)
        renamed[symbol] = sp.Symbol(name, real=True)
    for prefix, ends in ("a_", formulas.start), ("b_", formulas.end):
        for x, end in zip(formulas.coordinates, ends, strict=True):
            renamed[end] = sp.Symbol(prefix + renamed[x].name, real=True)
    return renamed
