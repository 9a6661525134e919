"""Read meaning from the names that users give to columns and attributes."""

import re
import unicodedata

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_LENGTH = re.compile(
    r"(?:branch|edge|road|path)?(?:length|distance)s?|len|dist|dissimilarity"
    r"|km|miles|(?:kilo)?met(?:re|er)s"
)

#: In order of preference. Newman's GML files call an edge's weight its value.
WEIGHT_NAMES = ("weight", "weights", "value", "strength", "count", "w")
#: Where a file repeats an edge, its weights add up. As lengths they must not, so the least is kept.
LEAST_WEIGHT = "least_weight"
_UNIT = re.compile(r"(?<=\S)\s*[(\[]\s*([^\d\s()\[\]][^()\[\]]*)[)\]]$")
_GREEK_LETTER = re.compile("[α-ω]")
_FILLER = re.compile(r"[\s_.\-\[\]\u200b\ufeff]")


def words_of(name: str) -> list[str]:
    """Return ["start", "lat"] for "start_lat", "StartLat" and "START LAT 1"."""
    return [word.lower() for word in _WORD.findall(name)]


def names_a_length(name: object) -> bool:
    """Tell "Distance (km)", "length_m" and "branchLength" from "weight" and "district"."""
    return any(map(_LENGTH.fullmatch, words_of(str(name))))


def fold(name: str) -> str:
    """Drop what a reader ignores: "Theta_0 (rad)" and "θ[0]" both give "theta0"."""
    name = _UNIT.sub("", unicodedata.normalize("NFKC", name).strip()).casefold()
    return _FILLER.sub("", _GREEK_LETTER.sub(_spell_out, name))


def unit(name: str) -> str:
    """Return "deg" for "lat (deg)", or nothing."""
    match = _UNIT.search(name.strip())
    return match[1].strip().casefold() if match else ""


def _spell_out(letter: re.Match[str]) -> str:
    return unicodedata.name(letter[0]).split()[-1].lower().replace("lamda", "lambda")
