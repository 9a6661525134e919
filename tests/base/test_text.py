import pytest

from symmfd import InputError
from symmfd._base.text import decode

TEXT = "name: café\ncoordinates: [u, v]\n"


@pytest.mark.parametrize(
    "encoding",
    ["utf-8", "utf-8-sig", "utf-16", "utf-32", "latin-1", "cp1252"],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends_give_the_same_text(encoding, line_end):
    assert decode(TEXT.replace("\n", line_end).encode(encoding), "f") == TEXT


@pytest.mark.parametrize("text", ["θ,φ\n0.1,−2\n", "½ ±\n² →\n", "a,b\n1,µ±²\n", "1|😀\n2|東京\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_short_table_of_symbols_is_not_taken_for_another_encoding(text, encoding):
    assert decode(text.encode(encoding), "f") == text


@pytest.mark.parametrize("data", [b"\x00\x00\x01\x02\xff", "город,x\nМосква,1\n".encode("cp1251")])
def test_binary_data_and_another_code_page_are_refused(data):
    with pytest.raises(InputError, match="f: is not text"):
        decode(data, "f")
