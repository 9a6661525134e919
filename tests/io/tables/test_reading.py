"""Tables as people save them give the numbers of a clean file, or a message."""

import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from symmfd import InputError, SymmfdWarning
from symmfd._io.tables.columns import ColumnChoice, count_coordinates, match_columns
from symmfd._io.tables.reading import parse_table, read_table

CLEAN = "u,v,label\n0.125,1.5,NA\n-1.25,2.75,café\n0.5,1234.5,007\n"
POINTS = [[0.125, 1.5], [-1.25, 2.75], [0.5, 1234.5]]
LABELS = ["NA", "café", "007"]
BODY = CLEAN.partition("\n")[2]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
NO_CHOICE = ColumnChoice()


def table_of(content):
    data = content.encode() if isinstance(content, str) else content
    return parse_table("t.csv", data, ["u", "v"])


def points_of(table, coordinates=("u", "v"), choice=NO_CHOICE):
    return table.numbers(match_columns(table, coordinates, choice)).tolist()


def indexed(text, header, first=0):
    names, *rows = text.splitlines()
    return "\n".join([header + names, *(f"{n},{row}" for n, row in enumerate(rows, first))])


def saved(write, *values, **named):
    file = io.BytesIO()
    write(file, *values, **named)
    return file.getvalue()


def workbook(*sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    return saved(book.save)


def with_function_workspace(data):
    """MATLAB keeps the state of function handles as a matrix of bytes with no name."""
    named = saved(scipy.io.savemat, {"W": np.ones((1, 400), np.uint8)})[128:]
    return data + named.replace(b"\1\0\1\0W\0\0\0", b"\1\0\0\0\0\0\0\0")


SHEET = [["u", "v", "label"], *([*p, label] for p, label in zip(POINTS, LABELS, strict=True))]

SAME_AS_CLEAN = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": CLEAN.replace(",", " \t  ").replace("\n", " \n  "),
    "comma and space": CLEAN.replace(",", ", "),
    "decimal commas": EUROPEAN,
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "decimal commas and spaces": EUROPEAN.replace(";", " "),
    "quoted decimal commas": '"' + EUROPEAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "decimal commas and no header": EUROPEAN.partition("\n")[2],
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands points": EUROPEAN.replace("1234,5", "1.234,5"),
    "thousands spaces": EUROPEAN.replace("1234,5", "1\u00a0234,5"),
    "typographic minus": CLEAN.replace("-", "−").encode("utf-8-sig"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "latin-1": CLEAN.encode("latin-1"),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "title": "Survey of 2024\n" + CLEAN,
    "title with a comma": "Survey, north site\n\n" + CLEAN,
    "padded title": "Survey,,\n,,\n" + CLEAN,
    "title above spaces": "Our own survey\n" + CLEAN.replace(",", " "),
    "title and no header": "Survey\n" + BODY,
    "export details": "Exported by,Ada\nRows,3\n\n" + CLEAN,
    "two-row header": "Position,Position,Class\n" + CLEAN,
    "declared separator": "sep=;\n" + EUROPEAN,
    "savetxt header": "# made in 2024\n# " + CLEAN.replace(",", " "),
    "comment between rows": CLEAN.replace("\n0.5", "\n# 1,2\n0.5"),
    "no header": BODY,
    "other names": "first,second,label\n" + BODY,
    "empty rows": "\n\n" + CLEAN.replace("\n", "\n\n , ,\n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "leading separator": "," + CLEAN.replace("\n", "\n,"),
    "case and spaces": " U ,V (m), Label\n" + BODY,
    "pandas index": indexed(CLEAN, ","),
    "named index": indexed("p,q,label\n" + BODY, "ID,", 10),
    "R row names": indexed(CLEAN, "", 1),
    "index and no header": indexed(CLEAN, ",").partition("\n")[2],
    "index and numbered header": indexed("0,1,2\n" + BODY, ","),
    "workbook": workbook(SHEET),
    "workbook with a title": workbook([["Survey"], [], *([None, *row] for row in SHEET)]),
    "workbook with notes first": workbook([["Read me"], ["Version", 2]], SHEET),
}


@pytest.mark.parametrize("name", SAME_AS_CLEAN)
def test_a_variant_reads_as_the_clean_file(name):
    table = table_of(SAME_AS_CLEAN[name])
    assert points_of(table) == POINTS
    assert table.text(len(table.names) - 1) == LABELS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "t.csv: the file is empty"),
        (CLEAN.replace("0.125", "about 0.125"), "t.csv:2: u = 'about 0.125' is not a number"),
        (BODY.replace("0.125", "O.125"), "t.csv:1: column1 = 'O.125' is not a number"),
        (CLEAN.replace("0.125,1.5", "NA,NA"), "t.csv:2: u = 'NA' is not a number"),
        ("NA,NA\n1.5,2\n2,3\n4,5\n", "t.csv:1: column1 = 'NA' is not a number"),
        (CLEAN.replace("2.75", ""), "t.csv:3: v = '' is not a number"),
        (CLEAN.replace("2.75", "nan"), "t.csv:3: v = 'nan' is not a finite number"),
        (CLEAN.replace("2.75", "2_75"), "t.csv:3: v = '2_75' is not a number"),
        (CLEAN.replace("2.75", "2²"), "t.csv:3: v = '2²' is not a number"),
        (CLEAN.replace("label\n", "label\nm,rad,\n"), "t.csv:2: u = 'm' is not a number"),
        (CLEAN.replace("1234.5", '"1,234"'), "t.csv:4: v = '1,234' is ambiguous"),
        (EUROPEAN.replace("1234,5", "1.234"), "t.csv:4: v = '1.234' is ambiguous"),
        (CLEAN.replace("1234.5", "1,234.5"), "t.csv:4: 4 cells under a header of 3"),
        ("u,v\n0,5,1,5\n2,5,3,5\n", "t.csv:2: 4 cells under a header of 2"),
        (CLEAN.replace("NA", '"NA'), "t.csv:2: a quote is opened"),
        ("u\t\tv\tw\n0.5\t1.5\t2\n", "t.csv:2: the cells do not line up with the header"),
        ("u,v,U ,u\n1,2,3,4\n", "columns 1 and 4 are both called 'u'"),
        ("p,q,r\n1.5,2,3\n", "no column is called u, v.* has 3 .p, q, r.*--columns"),
        ("v,w\n1.5,2\n", "no column is called u"),
        (b"\xd0\xcf\x11\xe0....", "is an old or password-protected Excel workbook"),
        (workbook(SHEET)[:-40], "cannot be read as an Excel workbook"),
        (saved(np.save, np.array([{}, {}])), "objects are never loaded"),
        (saved(np.save, np.zeros((2, 2, 3))), r"has shape \(2, 2, 3\)"),
        (saved(np.save, np.zeros((2, 2), complex)), "holds values of type complex128"),
        (saved(scipy.io.savemat, {"A": POINTS, "B": POINTS}), r"several matrices \(A, B\)"),
        (b"MATLAB 7.3 MAT-file", "save it with '-v7'"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "binary",
)
def test_a_doubtful_file_gets_a_message_with_the_place(content, message):
    with pytest.raises(InputError, match=message):
        points_of(table_of(content))


def test_commas_between_whole_numbers_separate_unless_one_column_is_named():
    assert points_of(table_of("Run 1; north\n0,1\n2,5\n7,25\n")) == [[0, 1], [2, 5], [7, 25]]
    assert points_of(table_of("u\n0,1\n2,5\n"), ["u"]) == [[0.1], [2.5]]


def test_a_cell_missing_between_spaces_is_announced():
    with pytest.warns(SymmfdWarning, match="t.csv:3: a cell is missing"):
        table_of("u v label\n0.5 1.5 1\n0.5 2\n1.5 0.5 1\n")


def test_a_header_of_column_numbers_is_announced():
    rows = "".join(f"{n}.5,{n}.25\n" for n in range(6))
    with pytest.warns(SymmfdWarning, match="as a header"):
        assert len(table_of("0,1\n" + rows)) == 6
    assert len(table_of("0,1\n2,3\n" + rows)) == 8


def test_a_second_sheet_of_points_is_announced():
    with pytest.warns(SymmfdWarning, match="read the sheet 'Sheet' and not Sheet1"):
        assert points_of(table_of(workbook(SHEET, SHEET[:2]))) == POINTS


def test_zeros_that_a_sheet_shows_are_kept():
    book = openpyxl.Workbook()
    book.active.append([7, 1.5])
    book.active["A1"].number_format = "000"
    assert table_of(saved(book.save)).text(0) == ["007"]


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        workbook(SHEET),
        saved(np.save, np.array(POINTS)),
        saved(np.save, np.asfortranarray(POINTS, ">f4")),
        saved(np.save, np.array([(y, x) for x, y in POINTS], [("v", float), ("u", float)])),
        saved(scipy.io.savemat, {"X": POINTS, "ambient": np.ones((3, 3)), "n": 3, "note": "hi"}),
        saved(scipy.io.savemat, {"X": scipy.sparse.csc_array(POINTS)}, do_compression=True),
        saved(scipy.io.savemat, {"v": np.array(POINTS)[:, 1], "u": np.array(POINTS)[:, 0]}),
        saved(scipy.io.savemat, {"X": POINTS, "note": "hi"}, format="4"),
        saved(scipy.io.savemat, {"X": scipy.sparse.csc_array(POINTS)}, format="4"),
        with_function_workspace(saved(scipy.io.savemat, {"X": POINTS})),
        saved(np.savez_compressed, X=POINTS, label=LABELS, seed=0),
        b"%%MatrixMarket matrix array real general\n3 2\n.125\n-1.25\n.5\n1.5\n2.75\n1234.5",
    ],
    ids=lambda content: repr(content[:6]),
)
def test_every_format_is_known_by_its_content_gzipped_or_not(tmp_path, content, packed):
    path = tmp_path / "points"
    path.write_bytes(gzip.compress(content) if packed else content)
    assert points_of(read_table(path)) == POINTS


def test_matlab_labels_may_be_text_or_numbers():
    variables = {"X": POINTS, "words": np.array(LABELS, object), "codes": [1.0, np.nan, -1.0]}
    table = table_of(saved(scipy.io.savemat, variables))
    assert table.text(table.find("words")) == LABELS
    assert table.text(table.find("codes")) == ["1", "", "-1"]


def test_a_missing_file_suggests_its_neighbour(tmp_path):
    (tmp_path / "points.csv").write_text(CLEAN, encoding="utf-8")
    with pytest.raises(InputError, match=r"no such file\. Did you mean 'points\.csv'"):
        read_table(tmp_path / "point.csv")


@pytest.mark.parametrize(
    ("header", "coordinates", "expected"),
    [
        ("v,u", ["u", "v"], [2.5, 1.5]),
        ("Longitude,Latitude", ["lat", "lon"], [2.5, 1.5]),
        ("start_lng,startLat", ["lat", "lon"], [2.5, 1.5]),
        ("φ,θ", ["theta", "phi"], [2.5, 1.5]),
        ("x_1,x[0]", ["x0", "x1"], [2.5, 1.5]),
        ("x1,x2", ["x0", "x1"], [1.5, 2.5]),
        ("R,r", ["r", "R"], [2.5, 1.5]),
    ],
)
def test_columns_are_matched_by_name_before_order(header, coordinates, expected):
    assert points_of(table_of(f"{header}\n1.5,2.5\n"), coordinates) == [expected]


def test_the_places_of_a_pair_are_found_by_the_words_in_their_names():
    table = table_of("fare,lon1,lat1,dropoff_longitude,dropoff_latitude\n9.5,1,2,3,4\n")
    assert points_of(table, ["a_lat", "a_lon", "b_lat", "b_lon"]) == [[2, 1, 4, 3]]


@pytest.mark.filterwarnings("ignore:.*a cell is missing")
@pytest.mark.parametrize("labels", [["a", "", ""], ["", "", ""], ["", "", "a"]])
@pytest.mark.parametrize("index", [[0, 1, 2], [17, 4, 9], ["p", "q", "r"]])
def test_an_index_without_a_name_is_no_coordinate_where_labels_are_blank(index, labels):
    frame = pd.DataFrame(POINTS, index, ["u", "v"]).assign(label=labels)
    for text in (frame.to_csv(sep=" "), frame.to_string()):
        assert points_of(table_of(text)) == POINTS


def test_a_stack_of_matrices_has_a_column_for_each_entry():
    stack = np.arange(12.0).reshape(3, 2, 2)
    table = table_of(saved(np.save, stack))
    assert table.stack == 2
    np.testing.assert_array_equal(table.numbers(range(4)), stack.reshape(3, 4))


def test_columns_can_be_given_by_name_or_number():
    table = table_of("p,q,r\n1.5,2,3\n")
    assert points_of(table, choice=ColumnChoice(["R", "1"])) == [[3, 1.5]]
    with pytest.raises(InputError, match="used twice"):
        points_of(table, choice=ColumnChoice(["p", "q"], excluded=[1]))


def test_a_free_dimension_counts_neither_identifiers_nor_labels():
    table = table_of("sample_id,p,q,r,kind,label\n4,1.5,2,3,a,1\n")
    assert count_coordinates(table, NO_CHOICE, ["x"]) == 3
    assert count_coordinates(table_of("x0,x1,age\n1.5,2,3\n"), NO_CHOICE, ["x"]) == 2


@given(
    rows=st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 2), min_size=1),
    style=st.sampled_from([",.", ";.", ";,", "\t.", " ."]),
    header=st.booleans(),
)
def test_any_numbers_read_back_exactly(rows, style, header):
    separator, mark = style
    lines = [separator.join(repr(x).replace(".", mark) for x in row) for row in rows]
    table = table_of("\n".join([f"u{separator}v"] * header + lines))
    assert points_of(table) == list(map(list, rows))
