"""The product of manifolds that SymPy cannot write out, made by renaming in their formulas' text.

The product has formulas of its own, and also keeps each factor whole under `factors`, so that a
factor's closed forms, gluings and checks go on serving it.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import count
from typing import Any

from symmfd._definition.auxiliary import auxiliary_definitions
from symmfd._definition.definition import Axes, Definition
from symmfd._definition.syntax import CONSTANTS, FUNCTIONS, canonical
from symmfd._derive.formulas import formulas_of

_WORD = re.compile(r"(?<![\w.])[^\W\d][^\W⁰¹²³⁴⁵⁶⁷⁸⁹]*")
# The product's own formulas call these, so no declared name may hide them.
_CALLED = {"d", "sum", "dot", "concatenate", "reshape", "hypot"}
_PLAIN_TEXT = ("name", "description")


def written_product(first: Definition, second: Definition) -> Definition:
    """The product's definition.

    A name that is taken becomes u_2, or x2_0, x2_1, ... for a vector.
    """
    factors: list[_Factor] = []
    taken = set(_CALLED)
    for own, other in (first, second), (second, first):
        factors.append(_Factor(own, taken | _builtin_names(other), len(factors) + 1))
        taken |= factors[-1].declared
    keys: dict[str, Any] = {"name": f"{first.name} * {second.name}"}
    for key in ("coordinates", "constraints", "factors"):
        keys[key] = [entry for factor in factors for entry in getattr(factor, key)()]
    for key in ("domain", "periodic"):
        keys[key] = {k: v for factor in factors for k, v in factor.keys.get(key, {}).items()}
    names = [name for factor in factors for axes in factor.axes for name in axes.components]
    keys["sample"] = {
        names[start + i]: [end.value for end in ends]
        for start, own in ((0, first), (first.dim, second))
        for i, ends in own.sample.items()
    }
    keys["parameters"] = factors[0].parameters | factors[1].parameters
    keys["definitions"] = factors[0].definitions() | factors[1].definitions()
    keys["line_element"] = " + ".join(f"({factor.line_element()})" for factor in factors)
    if all("embedding" in factor.keys for factor in factors):
        keys["embedding"] = [
            text for factor in factors for text in _listed(factor.keys["embedding"])
        ]
    if all("distance" in factor.keys for factor in factors):
        keys["distance"] = f"hypot({', '.join(factor.keys['distance'] for factor in factors)})"
    before, after = ([axes.name for axes in factor.axes] for factor in factors)
    keys["gluings"] = [
        *([*_listed(image), *after] for image in factors[0].keys.get("gluings", [])),
        *([*before, *_listed(image)] for image in factors[1].keys.get("gluings", [])),
    ]
    return Definition(keys)


class _Factor:
    """A factor's keys under new names.

    Its size parameters are fixed, so they become definitions.
    """

    def __init__(self, definition: Definition, taken: set[str], position: int) -> None:
        self._definition, self._names = definition, dict[str, str]()
        self.declared: set[str] = set()
        own = {*definition.parameters, *definition.coordinates, *(x.name for x in definition.axes)}
        self.axes = [self._kept(axes, taken, own) for axes in definition.axes]
        self.parameters = {
            self._kept(Axes(name), taken, own).name: value
            for name, value in definition.real_parameters.items()
        }
        for old, new in zip(definition.axes, self.axes, strict=True):
            for end in "ab":
                self._rename(Axes(f"{end}_{old.name}", old.shape), f"{end}_{new.name}")
                if len(self.axes) == 1 and old.shape:
                    self._names.setdefault(end, f"{end}_{new.name}")
        sizes = definition.parameters.keys() - definition.real_parameters.keys()
        for axes in (
            *map(Axes, [*sorted(sizes), *definition.definitions]),
            *definition.ambient_axes,
        ):
            self._names.pop(axes.name, None)
            self._rename(axes, f"{axes.name}_of{position}")
        given = {key: value for key, value in definition.keys.items() if key != "parameters"}
        given["definitions"] = definition.definitions | {
            name: str(definition.parameters[name]) for name in sorted(sizes)
        }
        self.keys = self._renamed_keys(given)

    def coordinates(self) -> list[Any]:
        return [{axes.name: axes.size} if axes.shape else axes.name for axes in self.axes]

    def constraints(self) -> list[str]:
        return _listed(self.keys.get("constraints", []))

    def factors(self) -> list[dict[str, Any]]:
        return list(self.keys.get("factors", [self.keys]))

    def definitions(self) -> dict[str, str]:
        """The definitions that the product's formulas use, and one for each ambient coordinate."""
        definition, kept = self._definition, self.keys["definitions"]
        unused = auxiliary_definitions(definition, "inverse")
        found = {k: v for k, v in kept.items() if k not in map(self._names.get, unused)}
        start = 0
        for axes in definition.ambient_axes:
            place = f"{start}:{start + axes.size}" if axes.size else start
            text = f"{_joined(self.keys['embedding'])}[{place}]"
            sizes = ", ".join(map(str, axes.shape))
            found[self._names[axes.name]] = f"reshape({text}, {sizes})" if sizes else text
            start += axes.size or 1
        return found

    def line_element(self) -> str:
        keys, formulas = self.keys, formulas_of(self._definition)
        if "line_element" in keys:
            return str(keys["line_element"])
        rate = f"d({_joined(keys.get('embedding') or [axes.name for axes in self.axes])})"
        metric = keys.get("metric") or keys.get("ambient_metric", "euclidean")
        if isinstance(metric, str) and metric.lower() in ("euclidean", "minkowski"):
            return f"sum({rate}^2)" + f" - 2*{rate}[-1]^2" * (metric.lower() == "minkowski")
        if isinstance(metric, list) and any(isinstance(row, list) for row in metric):
            return f"dot({rate}, [{', '.join(map(_joined, metric))}] @ {rate})"
        if formulas.square is not None:
            return f"dot({rate}, ({metric}) @ {rate})"
        return f"sum({_joined(metric)}*{rate}^2)"

    def _kept(self, axes: Axes, taken: set[str], own: set[str]) -> Axes:
        """Declare a name in the product, with a suffix if it is taken."""
        suffixed = (f"{axes.name}{k}_" if axes.shape else f"{axes.name}_{k}" for k in count(2))
        new, taken = axes, taken | self.declared
        while {new.name, *new.components} & (taken if new is axes else taken | own):
            new = Axes(next(suffixed), axes.shape)
        self.declared |= {new.name, *new.components}
        self._rename(axes, new.name)
        return new

    def _rename(self, axes: Axes, name: str) -> None:
        """Record a new name.

        Components are renamed to subscripts, which long vectors accept too.
        """
        self._names.setdefault(axes.name, name)
        for component in axes.components if axes.shape else ():
            index = component.removeprefix(axes.name).replace("_", ", ")
            self._names.setdefault(component, f"{name}[{index}]")

    def _renamed_keys(self, keys: dict[str, Any]) -> dict[str, Any]:
        renamed = {
            key: value if key in _PLAIN_TEXT else self._renamed(value)
            for key, value in keys.items()
        }
        if "requires" in keys:
            renamed["requires"] = dict(
                zip(keys["requires"], renamed["requires"].values(), strict=True)
            )
        if "factors" in keys:
            renamed["factors"] = list(map(self._renamed_keys, keys["factors"]))
        return renamed

    def _renamed(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._renamed(key): self._renamed(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self._renamed, value))
        if not isinstance(value, str):
            return value
        return _WORD.sub(lambda word: self._names.get(canonical(word[0]), word[0]), value)


def _builtin_names(definition: Definition) -> set[str]:
    """The functions and constants that its formulas use."""
    used = {str(node.value) for _, tree in definition.trees for node in tree.walk()}
    return (used & {*FUNCTIONS, *CONSTANTS}) - {*definition.parameters, *definition.coordinates}


def _listed(given: Any) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _joined(given: str | Iterable[str]) -> str:
    """One vector of the entries of all these formulas."""
    flat = [f"reshape({text}, -1)" for text in _listed(given)]
    return flat[0] if len(flat) == 1 else f"concatenate({', '.join(flat)})"
