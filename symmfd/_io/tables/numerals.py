"""Numbers as people write them: decimal commas, grouped thousands, typographic minus signs."""

import re
import unicodedata
from dataclasses import dataclass

_GROUPING = "\u00a0\u202f\u2009'’"
_EXPONENT = r"(?:[eE][+-]?\d+)?"
_NOT_FINITE = re.compile(r"[+-]?(nan|inf|infinity)", re.IGNORECASE)
_WHOLE = re.compile(rf"[+-]?(\d+{_EXPONENT}|[1-9]\d{{0,2}}([{_GROUPING}]\d{{3}})+)")
_DECIMAL_OR_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")


def _form(mark: str, thousands: str) -> re.Pattern[str]:
    plain = rf"(\d+[{mark}]\d*|[{mark}]\d+){_EXPONENT}"
    grouped = rf"[1-9]\d{{0,2}}([{thousands}{_GROUPING}]\d{{3}})+([{mark}]\d*)?"
    return re.compile(rf"[+-]?({plain}|{grouped})")


_FORMS = {".": _form(".", ","), ",": _form(",", ".")}
_TO_PLAIN = {
    ".": str.maketrans("", "", "," + _GROUPING),
    ",": str.maketrans(",", ".", "." + _GROUPING),
}


@dataclass(frozen=True)
class Numeral:
    """A number and the decimal mark it was written with, if any.

    "1,234" is `ambiguous`: `value` takes its mark as decimal, but it may group thousands.
    """

    value: float
    mark: str = ""
    ambiguous: bool = False


def read_numeral(text: str) -> Numeral | None:
    """Return the number that `text` spells, or None."""
    if not text.isascii():
        text = "".join(c if c in _GROUPING else _narrow(c) for c in text).replace("−", "-")
    if match := _DECIMAL_OR_THOUSANDS.fullmatch(text):
        return Numeral(float(text.replace(",", ".")), match[1], ambiguous=True)
    for mark, form in (("", _WHOLE), *_FORMS.items()):
        if form.fullmatch(text):
            return Numeral(float(text.translate(_TO_PLAIN[mark or "."])), mark)
    return Numeral(float(text)) if text.isascii() and _NOT_FINITE.fullmatch(text) else None


def is_number(text: str) -> bool:
    return read_numeral(text) is not None


def _narrow(character: str) -> str:
    """Convert a full-width character to ASCII. All of NFKC would also turn 2² into 22."""
    wide = unicodedata.east_asian_width(character) == "F"
    return unicodedata.normalize("NFKC", character) if wide else character
