"""Compare column names as a person would."""

import re
from collections.abc import Sequence

from symmfd._base.words import fold

_TOTAL = re.compile(
    r"(grand |sub)?(totals?|totale|sum|summe|gesamt|mean|average)\W*", re.IGNORECASE
)

_IDENTIFIER_NAMES = frozenset(
    {"", "#", "id", "idx", "index", "name", "no", "node", "nodeid", "row", "unnamed:0", "vertex"}
)


def matching(wanted: str, names: Sequence[str]) -> list[int]:
    """Return the positions of `wanted` among `names`: exact ones if there are any, else folded."""
    exact = [place for place, name in enumerate(names) if name == wanted]
    folded = fold(wanted)
    return exact or [place for place, name in enumerate(names) if name and fold(name) == folded]


def names_an_identifier(name: str) -> bool:
    return fold(name) in _IDENTIFIER_NAMES or bool(re.search(r"[\s_.](?i:id)$", name))


def names_a_total(cell: str) -> bool:
    return bool(_TOTAL.fullmatch(cell))


def listing(names: Sequence[str], most: int = 8) -> str:
    """Join names for a message, which stays one short line however many there are."""
    shown = ", ".join(short(name) for name in names[:most])
    return f"{shown} and {len(names) - most} more" if len(names) > most else shown


def short(text: str, most: int = 40) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."
