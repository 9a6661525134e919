"""Read the keys `coordinates` and `ambient_coordinates`, and check every declared name."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from symmfd._definition import limits
from symmfd._definition.arithmetic import Evaluator
from symmfd._definition.source import Source
from symmfd._definition.syntax import FormulaError, canonical, parse


@dataclass(frozen=True)
class Axes:
    """A declared coordinate: one name, or a vector `x` with components x0, x1, ...

    An ambient one may be a matrix `P`, with components P0_0, P0_1, ...
    """

    name: str
    shape: tuple[int, ...] = ()

    @property
    def size(self) -> int | None:
        return math.prod(self.shape) if self.shape else None

    @property
    def components(self) -> list[str]:
        return [self.name + "_".join(map(str, index)) for index in np.ndindex(*self.shape)]


def read_axes(
    keys: Mapping[str, Any], key: str, source: Source, value: Evaluator
) -> tuple[Axes, ...]:
    """Return the coordinates that `key` declares, with the sizes of vectors evaluated."""
    given = keys.get(key, [])
    axes = []
    for index, entry in enumerate(given if isinstance(given, list) else [given]):
        if isinstance(entry, str):
            axes.append(Axes(_checked_name(entry, source, key, index)))
            continue
        for name, sizes in entry.items():
            shape = [value(text, key, name) for text in (sizes if type(sizes) is list else [sizes])]
            size = math.prod(shape)
            if size > limits.DIMENSION + 1 or not all(n >= 1 and n.is_integer() for n in shape):
                raise source.error(
                    (key, name),
                    f"a vector's size must be a whole number from 1 to the limit of"
                    f" {limits.DIMENSION}, not {size:g}.",
                )
            axes.append(Axes(_checked_name(name, source, key, name), tuple(map(int, shape))))
    count = sum(entry.size or 1 for entry in axes)
    if key == "coordinates" and not 1 <= count <= limits.DIMENSION:
        raise source.error(
            (key,), f"give from 1 to the limit of {limits.DIMENSION} coordinates, not {count}."
        )
    return tuple(axes)


def check_names(
    keys: Mapping[str, Any], base: Sequence[Axes], ambient: Sequence[Axes], source: Source
) -> None:
    """Refuse a name that is declared twice. A base and an ambient coordinate may share one."""
    shared = [(key, name) for key in ("parameters", "definitions") for name in keys.get(key, {})]
    for key, name in shared:
        _checked_name(name, source, key, name)
    for key, axes in ("coordinates", base), ("ambient_coordinates", ambient):
        names = [name for entry in axes for name in dict.fromkeys([entry.name, *entry.components])]
        seen: set[str] = set()
        for owner, name in [*((key, name) for name in names), *shared]:
            if name in seen:
                raise source.error((owner, name), "this name is declared twice. Rename one.")
            seen.add(name)


def _checked_name(text: str, source: Source, *place: str | int) -> str:
    try:
        is_name = parse(text).value == canonical(text)
    except FormulaError:
        is_name = False
    if not is_name:
        raise source.error(
            place,
            f"{text[:40]!r} is not a name. Use letters, digits and _, and list several names in"
            " brackets: [u, v].",
        )
    return canonical(text)
