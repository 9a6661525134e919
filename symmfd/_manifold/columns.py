"""Match the names of a user's columns to a manifold's coordinates."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from symmfd._base.errors import InputError
from symmfd._base.words import fold, words_of

_SPELLINGS = {"latitude": "lat", "longitude": "lon", "long": "lon", "lng": "lon"}
_SHORTEST_ABBREVIATION = 3


def column_names(values: Any) -> list[str]:
    """The labels on the last axis of a data frame, of one of its rows, or of a named tuple."""
    for attribute in "column_names", "columns", "_fields", "index":
        labels = getattr(values, attribute, None)
        if labels is not None and not callable(labels):
            return list(labels) if all(isinstance(label, str) for label in labels) else []
    return []


def named_positions(columns: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """For each name, the one column that bears it, or None.

    An exact match comes first, then one by `fold`, then a longer name: "Latitude", "start_lat".
    """
    found: dict[str, int] = {}
    spellings: list[tuple[Callable[[str], str], Callable[[str], set[str]]]] = [
        (str, lambda column: {column}),
        (fold, lambda column: {fold(column)}),
        (fold, _abbreviations),
    ]
    for key, keys in spellings:
        if len(found) == len(names):
            break
        bearers: dict[str, list[int]] = {}
        for position in set(range(len(columns))) - set(found.values()):
            for spelling in keys(columns[position]):
                bearers.setdefault(spelling, []).append(position)
        wanted = {name: bearers.get(key(name), []) for name in names if name not in found}
        claims = [positions[0] for positions in wanted.values() if len(positions) == 1]
        is_disputed = len(set(claims)) < len(claims)
        for name, positions in wanted.items():
            if len(positions) == 1 and not (is_disputed and claims.count(positions[0]) > 1):
                found[name] = positions[0]
    return [found.get(name) for name in names]


def column_order(columns: Sequence[str], names: Sequence[str], argument: str) -> list[int] | None:
    """The column of each coordinate, if the columns are named as those are. Else order decides.

    A column that bears one coordinate's name in the place of another is refused. The components
    of a vector are exempt, since x1, x2 for x0, x1 only counts from 1.
    """
    if len(columns) != len(names):
        return None
    positions = named_positions(columns, names)
    if None not in positions:
        return [position for position in positions if position is not None]
    for place, (name, position) in enumerate(zip(names, positions, strict=True)):
        if position not in (None, place) and not name[-1].isdigit():
            assert position is not None
            raise InputError(
                f"{argument}: the column {columns[position]!r} is {name} by its name, but"
                f" {names[position]} by its place. Name the columns {listed(names)}, or give a"
                " plain array in that order."
            )
    return None


def listed(names: Sequence[str]) -> str:
    return ", ".join(names if len(names) <= 12 else [*names[:3], "...", names[-1]])


def _abbreviations(column: str) -> set[str]:
    """The words of a column's name, and the beginnings of it, that could be a coordinate's name."""
    folded = fold(column)
    words = {_SPELLINGS.get(word, word) for word in words_of(column)}
    words |= {folded[:end] for end in range(len(folded))}
    return {word for word in words if len(word) >= _SHORTEST_ABBREVIATION and word.isalpha()}
