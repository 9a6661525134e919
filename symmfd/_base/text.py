"""Turn the bytes of a text file into text, however an editor or a spreadsheet saved it."""

import math

from symmfd._base.errors import InputError

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_END_OF_FILE_IN_DOS = "\x1a"


def decode(data: bytes, where: str) -> str:
    """Decode UTF-8, UTF-16, UTF-32 or Windows-1252, and end lines with "\\n"."""
    from charset_normalizer import from_bytes

    # The library scores prose, and a short table of symbols looks like noise to it. So a reading
    # is dropped only for NULs or lost line ends, and valid UTF-8 goes before a better score.
    readings = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf)
    plain = [r for r in readings if "\0" not in str(r) and ("\n" in str(r) or b"\n" not in data)]
    if not plain:
        raise InputError(f"{where}: is not text in a known encoding. Save it as UTF-8.")
    best = max(plain, key=lambda reading: "utf_8" in reading.could_be_from_charset)
    text = str(best).lstrip("\ufeff").rstrip(_END_OF_FILE_IN_DOS)
    return text.replace("\r\n", "\n").replace("\r", "\n")
