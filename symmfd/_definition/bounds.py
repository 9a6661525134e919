"""Read the keys `periodic`, `domain` and `sample`: the range of each coordinate."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from symmfd._base.errors import suggestion
from symmfd._definition.arithmetic import Evaluator
from symmfd._definition.coordinates import Axes
from symmfd._definition.source import Source

_UNBOUNDED = ("", "~", "null", "None")


@dataclass(frozen=True)
class Number:
    """A bound or a period: its formula, and its value for the present parameters."""

    text: str
    value: float


Interval = tuple[Number, Number]
_EVERYWHERE = (Number("-inf", -math.inf), Number("inf", math.inf))


def read_ranges(
    keys: Mapping[str, Any], axes: Sequence[Axes], source: Source, value: Evaluator
) -> tuple[dict[int, Number], dict[int, Interval], dict[int, Interval]]:
    """Return the periods, the bounds and the sample box, each by the coordinate's position.

    Bounds one period apart do not confine a periodic coordinate. They become its sample box.
    """
    periods = {}
    for index, name, text in _by_coordinate(keys, "periodic", axes, source):
        periods[index] = Number(text, value(text, "periodic", name))
        if not 0 < periods[index].value < math.inf:
            raise source.error(("periodic", name), "a period must be positive and finite.")
    bounds, sample = (_intervals(keys, key, axes, source, value) for key in ("domain", "sample"))
    for index in periods.keys() & bounds.keys():
        lower, upper = bounds.pop(index)
        width = upper.value - lower.value
        if width < periods[index].value * (1 - 1e-6):
            raise source.error(
                ("domain", [name for entry in axes for name in entry.components][index]),
                "these bounds are closer than the coordinate's period. Remove one of the two.",
            )
        if math.isfinite(width):
            sample.setdefault(index, (lower, upper))
    return periods, bounds, sample


def _intervals(
    keys: Mapping[str, Any], key: str, axes: Sequence[Axes], source: Source, value: Evaluator
) -> dict[int, Interval]:
    intervals = {}
    for index, name, ends in _by_coordinate(keys, key, axes, source):
        lower, upper = (
            absent if text in _UNBOUNDED else Number(text, value(text, key, name))
            for text, absent in zip(ends, _EVERYWHERE, strict=True)
        )
        if not lower.value < upper.value:
            raise source.error((key, name), "the lower bound must be below the upper.")
        if key == "sample" and math.isinf(upper.value - lower.value):
            raise source.error((key, name), "a sample box must be finite.")
        intervals[index] = lower, upper
    return intervals


def _by_coordinate(
    keys: Mapping[str, Any], key: str, axes: Sequence[Axes], source: Source
) -> Iterator[tuple[int, str, Any]]:
    """Yield (position, name, entry) for each coordinate that the entries of `key` name."""
    if key not in keys:
        return
    vectors = {entry.name: entry.components for entry in axes}
    components = (name for names in vectors.values() for name in names)
    position = {name: index for index, name in enumerate(components)}
    # An entry for one component comes last, so that it overrides the one for its vector.
    for name in sorted(keys[key], key=lambda name: name not in vectors):
        for component in vectors.get(name, [name.replace("[", "").replace("]", "")]):
            if component not in position:
                raise source.error(
                    (key, name),
                    f"not a coordinate.{suggestion(name, position)}"
                    f" The coordinates are: {', '.join(vectors)}.",
                )
            yield position[component], name, keys[key][name]
