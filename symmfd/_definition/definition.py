"""A checked definition: the keys as text, and the names and numbers that follow from them."""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._base.errors import suggestion
from symmfd._base.locks import cached_property
from symmfd._definition import gaps, limits, waypoints
from symmfd._definition.arithmetic import value_of
from symmfd._definition.array_values import (
    array_of,
    by_size,
    encoded,
    is_array,
    replacements,
    require_finite,
)
from symmfd._definition.bounds import read_ranges
from symmfd._definition.coordinates import Axes, check_names, read_axes
from symmfd._definition.facts import Piece
from symmfd._definition.schema import NEWER_KEYS, checked_keys
from symmfd._definition.source import Place, Source
from symmfd._definition.syntax import Node, canonical, parse

_MOST_LISTED = 6
# The keys that no formula and no kernel depends on.
_HINTS = ("name", "description", "sample", "waypoints")


def _brief(value: Any) -> str:
    if np.ndim(value) == 1 and len(value) <= _MOST_LISTED:
        return f"[{', '.join(map(_brief, value))}]"
    return f"array{value.shape}" if np.ndim(value) else f"{value + 0:g}"


class Definition:
    """The keys of a manifold, checked as far as is possible without SymPy."""

    def __init__(self, keys: Mapping[str, Any], source: Source | None = None) -> None:
        self.source = source or Source()
        self.keys = checked_keys(dict(keys), self.source)
        self.name: str = self.keys.get("name", "manifold")
        self.description: str = self.keys.get("description", "").strip()
        self.definitions: dict[str, str] = self.keys.get("definitions", {})
        #: Each is a number, or a read-only array that stands in `keys` too.
        self.parameters: dict[str, Any] = {}
        for name, given in self.keys.get("parameters", {}).items():
            self.parameters[name] = self._parameter(name, given)
        self._exclude_gaps()
        self.axes: tuple[Axes, ...] = read_axes(self.keys, "coordinates", self.source, self.value)
        self.ambient_axes = read_axes(self.keys, "ambient_coordinates", self.source, self.value)
        self.coordinates = tuple(name for axes in self.axes for name in axes.components)
        self.dim = len(self.coordinates)
        check_names(self.keys, self.axes, self.ambient_axes, self.source)
        self.periods, self.bounds, self.sample = read_ranges(
            self.keys, self.axes, self.source, self.value
        )
        #: Read-only, of shape (n, dim). They meet the bounds, but may break a constraint.
        self.waypoints = self._waypoints()

    def of_piece(self, piece: Piece) -> Definition:
        keys = {"name": self.name, "parameters": self.real_parameters, **piece.keys}
        if piece.is_factor and self.waypoints is not None:
            keys["waypoints"] = self.waypoints[:, piece.indices]
        for factor in self.keys.get("factors", []):
            if "waypoints" in factor and factor["coordinates"] == keys["coordinates"]:
                keys["waypoints"] = factor["waypoints"]
        return Definition(keys, self.source)

    def replace(self, **keys: Any) -> Definition:
        return Definition({**self.keys, **keys}, self.source)

    def with_values(self, values: Mapping[str, Any]) -> Definition:
        """The same with other values for some parameters, or other formulas for definitions."""
        named = {canonical(name): value for name, value in values.items()}
        keys = gaps.gaps_forgotten(self.keys, named)
        changed = {key: dict(keys.get(key, {})) for key in ("parameters", "definitions")}
        present = self.definitions | self.parameters
        for name, value in replacements(named, present, self.source).items():
            owner = next((group for group in changed.values() if name in group), None)
            if owner is None:
                known = [*self.parameters, *self.definitions]
                raise self.source.error(
                    (),
                    f"unknown parameter {name!r}.{suggestion(name, known)}"
                    f" {self.name} has: {', '.join(self.given_parameters) or 'none'}.",
                )
            owner[name] = value
        return Definition(keys | changed, self.source) if values else self

    def listed(self, key: str) -> list[tuple[Place, str]]:
        """The formulas under a key, each with its place."""
        value = self.keys.get(key, [])
        if isinstance(value, str):
            return [((key,), value)]
        entries = value.items() if isinstance(value, dict) else enumerate(value)
        return [((key, position), text) for position, text in entries]

    def value(self, text: str, *place: str | int) -> float:
        with self.source.at(*place):
            return value_of(text, self.parameters, self.definitions)

    @cached_property
    def given_parameters(self) -> dict[str, Any]:
        """The parameters as the user knows them: a grid has NaN where it has no data."""
        return gaps.gaps_restored(self.parameters)

    @cached_property
    def real_parameters(self) -> dict[str, Any]:
        """The parameters that kernels read as they run. Sizes and indices are compiled in."""
        fixed: set[str] = set()
        for place, tree in self.trees:
            if str(place[0]).endswith("coordinates"):
                fixed |= tree.names()
            for node in tree.walk():
                fixed.update(*(child.names() for child in node.whole_numbers()))
        while more := {n for d in fixed & set(self.definitions) for n in self._uses(d)} - fixed:
            fixed |= more
        return {
            name: value
            for name, value in self.parameters.items()
            if name not in fixed or np.ndim(value)
        }

    @cached_property
    def scalars(self) -> dict[str, float]:
        """The real parameters that are one symbol each, the entries of small arrays among them."""
        return by_size(self.real_parameters)[0]

    @cached_property
    def arrays(self) -> dict[str, Any]:
        """The other real parameters, which kernels loop over."""
        return by_size(self.real_parameters)[1]

    @cached_property
    def array_use(self) -> Place | None:
        """The first place that has an array parameter or array syntax."""
        places = [("parameters", name) for name, value in self.parameters.items() if np.ndim(value)]
        written = (p for p, tree in self.trees if any(n.is_array_syntax for n in tree.walk()))
        return next(iter(places), None) or next(written, None)

    def require_format_1(self) -> None:
        """Refuse anything new in format 2.

        It is called for a file that does not say `format: 2`.
        """
        if place := next(((key,) for key in NEWER_KEYS if key in self.keys), self.array_use):
            raise self.source.error(place, "this is new in format 2. Add the line `format: 2`.")

    @property
    def plain_keys(self) -> dict[str, Any]:
        """The keys as JSON can hold them."""
        arrays = {name: encoded(value) for name, value in self.parameters.items() if np.ndim(value)}
        keys = waypoints.with_each(self.keys, lambda w: encoded(w) if np.ndim(w) else w)
        return keys | ({"parameters": self.keys["parameters"] | arrays} if arrays else {})

    def settings(self) -> list[str]:
        """Each parameter in a few characters, for a title."""
        return [f"{name}={_brief(value)}" for name, value in self.given_parameters.items()]

    @cached_property
    def values_digest(self) -> str:
        """A hash of the real parameters' values. With the fingerprint, it identifies a geometry."""
        digest = hashlib.sha256()
        for value in self.real_parameters.values():
            digest.update(value.data if np.ndim(value) else np.float64(value + 0.0).tobytes())
        return digest.hexdigest()

    @cached_property
    def fingerprint(self) -> str:
        """All that generated code depends on. Real parameters count by name and shape."""
        keys = waypoints.with_each(self.keys, lambda _: None)
        keys = {key: value for key, value in keys.items() if key not in _HINTS}
        keys["parameters"] = [
            (name, np.shape(value) or None if name in self.real_parameters else value)
            for name, value in self.parameters.items()
        ]
        if "density" in keys:
            # A density's quadrature rule is fitted to the values and the sample box.
            keys["values"] = self.values_digest, str(self.sample)
        keys["finite"] = [
            [math.isfinite(end.value) for end in ends] for ends in self.bounds.values()
        ]
        return json.dumps(keys)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Definition) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash((self.name, self.fingerprint, *self.settings()))

    def _identity(self) -> tuple[Any, ...]:
        hints = self._waypoints_digest, *self.sample.items()
        return self.name, self.fingerprint, self.values_digest, *hints

    @cached_property
    def _waypoints_digest(self) -> str:
        digest = hashlib.sha256()
        waypoints.with_each(
            self.keys, lambda w: digest.update(w.data if np.ndim(w) else w.encode())
        )
        return digest.hexdigest()

    def _uses(self, definition: str) -> set[str]:
        return parse(self.definitions[definition]).names()

    @cached_property
    def trees(self) -> list[tuple[Place, Node]]:
        trees = []
        for place, text in self._formulas():
            with self.source.at(*place):
                trees.append((place, parse(text)))
        return trees

    def _formulas(self) -> Iterator[tuple[Place, str]]:
        def leaves(value: Any, place: Place) -> Iterator[tuple[Place, str]]:
            if isinstance(value, str):
                if isinstance(place[-1], str) or not str(place[0]).endswith("coordinates"):
                    yield place, value
                return
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                yield from leaves(item, (*place, key))

        for key, value in self.keys.items():
            if key not in (*_HINTS, "parameters", "domain", "factors"):
                yield from leaves(value, (key,))

    def _parameter(self, name: str, given: Any) -> Any:
        if is_array(given):
            place = ("parameters", name)
            given = array_of(place, given, self.source, lambda text: self._number(name, text))
            self.keys["parameters"][name] = given = given if given.ndim else repr(float(given))
        if isinstance(given, str):
            return self._number(name, given)
        if sum(map(np.size, (self.parameters | {name: given}).values())) > limits.ARRAYS_IN_ALL:
            raise self.source.error(
                ("parameters", name),
                f"with this, the arrays are past the limit of {limits.ARRAYS_IN_ALL:,} entries.",
            )
        return given

    def _exclude_gaps(self) -> None:
        """Rewrite the keys for each grid that has cells with no data."""
        for name, value in list(self.parameters.items()):
            if np.isfinite(value).all():
                continue
            with self.source.at("parameters", name):
                arrays, constraints = gaps.gaps_excluded(name, value, self._formulas())
            for added, array in arrays.items():
                self.parameters[added] = self._parameter(added, array)
            constraints = [*(text for _, text in self.listed("constraints")), *constraints]
            self.keys = checked_keys(self.keys | {"constraints": constraints}, self.source)

    def _waypoints(self) -> Floats | None:
        """Read the waypoints, and fit the sample box to them in each coordinate that has none."""

        def read(given: Any) -> Any:
            if not is_array(given):
                return given
            place = ("waypoints",)
            array = array_of(place, given, self.source, lambda text: self.value(text, *place))
            with self.source.at(*place):
                require_finite(array)
            return array

        self.keys = waypoints.with_each(self.keys, read)
        if (given := self.keys.get("waypoints")) is None:
            return None
        with self.source.at("waypoints"):
            array = waypoints.named_array(given, self.parameters) if type(given) is str else given
            points = waypoints.as_rows(array, self.coordinates)
            if "gluings" in self.keys:
                return points
            for i, (lower, upper) in self.bounds.items():
                waypoints.require_within(
                    points[:, i], self.coordinates[i], lower.value, upper.value
                )
        for i, ends in enumerate(waypoints.bounding_box(points)):
            if i not in self.periods:
                self.sample.setdefault(i, ends)
        return points

    def _number(self, name: str, text: str) -> float:
        value = self.value(text, "parameters", name)
        if math.isinf(value):
            raise self.source.error(("parameters", name), "a parameter must be finite.")
        return int(value) if text.lstrip("-").isdecimal() and abs(value) < 2**53 else value
