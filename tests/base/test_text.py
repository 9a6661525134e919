import pytest

from symmfd import InputError
from symmfd._base.text import decode

TEXT = "name: café\ncoordinates: [u, v]\n"


@pytest.mark.parametrize(
    "encoding",
    ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "latin-1", "cp1252"],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends_give_the_same_text(encoding, line_end):
    assert decode(TEXT.replace("\n", line_end).encode(encoding), "f") == TEXT


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("a\nПривет".encode("cp1251"), "f:2: the text is not all UTF-8"),
        ("é\n".encode() + "é".encode("latin-1"), "f:1: the text is not all UTF-8"),
        ("abc".encode("utf-16")[:-1], "f: starts as UTF-16 but is damaged"),
        (b"\x00\x00\x01\x02\xff", "f: holds binary data"),
    ],
)
def test_bytes_that_would_be_misread_are_refused(data, message):
    with pytest.raises(InputError, match=message):
        decode(data, "f")
