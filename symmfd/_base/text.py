"""Turn the bytes of a text file into text, however an editor or a spreadsheet saved it."""

from symmfd._base.errors import InputError

_END_OF_FILE_IN_DOS = "\x1a"


def decode(data: bytes, where: str) -> str:
    """Decode UTF-8, UTF-16, UTF-32 or Windows-1252, and end lines with "\\n"."""
    from charset_normalizer import from_bytes

    best = from_bytes(data, cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252"]).best()
    if best is None:
        raise InputError(f"{where}: is not text in a known encoding. Save it as UTF-8.")
    return str(best).rstrip(_END_OF_FILE_IN_DOS).replace("\r\n", "\n").replace("\r", "\n")
