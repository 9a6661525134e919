"""Turn the bytes of a text file into text, however an editor or a spreadsheet saved it."""

import codecs
import re

from symmfd._base.errors import InputError

# UTF-32 first: its little-endian mark begins with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_SNIFFED_BYTES = 4096
_END_OF_FILE_IN_DOS = "\x1a"

# Accented letters are scattered through Western words. A run of them, two bytes that spell a UTF-8
# letter, or a byte that Windows-1252 leaves unassigned means that the file is in something else.
_NOT_WESTERN = re.compile(rb"[\xa1-\xff]{4}|[\xc2\xc3\xce\xcf][\x80-\xbf]|[\x81\x8d\x8f\x90\x9d]")


def decode(data: bytes, where: str) -> str:
    """Decode UTF-8, UTF-16, UTF-32 or Latin-1, drop a byte-order mark, and end lines with "\\n"."""
    encoding = _wide_or_marked_encoding(data)
    try:
        text = data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        if encoding is not None:
            raise InputError(
                f"{where}: starts as {encoding.removesuffix('-sig').upper()} but is damaged at "
                f"byte {error.start}. Save it again as UTF-8."
            ) from None
        text = _decode_western(data, where)
    if "\0" in text:
        raise _not_text(where)
    text = text.lstrip("\ufeff").rstrip(_END_OF_FILE_IN_DOS)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _wide_or_marked_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero half of every ASCII character.
    even, odd = data[:_SNIFFED_BYTES:2], data[1:_SNIFFED_BYTES:2]
    for high, low, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if 2 * high.count(0) > len(high) and 10 * low.count(0) < len(low):
            return encoding
    return None


def _decode_western(data: bytes, where: str) -> str:
    """Windows-1252 is Latin-1 with printable characters in place of its unused controls."""
    if b"\0" in data:
        raise _not_text(where)
    if foreign := _NOT_WESTERN.search(data):
        line = data.count(b"\n", 0, foreign.start()) + 1
        raise InputError(
            f"{where}:{line}: the text is not all UTF-8, UTF-16 or Latin-1. Save the file as UTF-8."
        )
    return data.decode("cp1252")


def _not_text(where: str) -> InputError:
    return InputError(f"{where}: holds binary data, not text. Save it as plain text in UTF-8.")
