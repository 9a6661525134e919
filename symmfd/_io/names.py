"""Compare column names as a person would."""

import re
import unicodedata
from collections.abc import Sequence

_UNIT = re.compile(r"(?<=\S)\s*[(\[]\s*([^\d\s()\[\]][^()\[\]]*)[)\]]$")
_GREEK_LETTER = re.compile("[α-ω]")
_FILLER = re.compile(r"[\s_.\-\[\]\u200b\ufeff]")

_TOTAL = re.compile(
    r"(grand |sub)?(totals?|totale|sum|summe|gesamt|mean|average)\W*", re.IGNORECASE
)

_IDENTIFIER_NAMES = frozenset(
    {"", "#", "id", "idx", "index", "name", "no", "node", "nodeid", "row", "unnamed:0", "vertex"}
)


def fold(name: str) -> str:
    """Drop what a reader ignores: "Theta_0 (rad)" and "θ[0]" both give "theta0"."""
    name = _UNIT.sub("", unicodedata.normalize("NFKC", name).strip()).casefold()
    return _FILLER.sub("", _GREEK_LETTER.sub(_spell_out, name))


def unit(name: str) -> str:
    """Return "deg" for "lat (deg)", or nothing."""
    match = _UNIT.search(name.strip())
    return match[1].strip().casefold() if match else ""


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


def _spell_out(letter: re.Match[str]) -> str:
    return unicodedata.name(letter[0]).split()[-1].lower().replace("lamda", "lambda")
