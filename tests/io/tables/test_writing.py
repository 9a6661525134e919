import csv
import gzip

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from symmfd import InputError
from symmfd._io.tables.reading import read_table
from symmfd._io.tables.spreadsheet_text import protect, unprotect
from symmfd._io.tables.writing import check_writable, rows_of, write_rows

NUMBERS = np.array([0.1 + 0.2, 1 / 3, -1e-300, 2.0**60, 5e-324, -7.0, 1.0])
TEXTS = ["007", "NA", "=1+1", "@SUM(A1)", 'a,"b"\nc', "-1.5", "é\tü"]


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.csv.gz", "t.xlsx"])
def test_numbers_and_text_read_back_as_they_were_written(tmp_path, name):
    write_rows(tmp_path / name, ["x", "=text"], rows_of([NUMBERS, TEXTS]))
    table = read_table(tmp_path / name)
    assert table.names == ("x", "=text")
    assert table.numbers([0])[:, 0].tolist() == NUMBERS.tolist()
    assert table.text(1) == TEXTS


def test_csv_has_no_cell_that_a_spreadsheet_would_run(tmp_path):
    texts = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "-1.5", "+", "007"]
    write_rows(tmp_path / "t.csv.gz", ["=name"], rows_of([texts]))
    with gzip.open(tmp_path / "t.csv.gz", "rt") as file:
        cells = [row[0] for row in csv.reader(file)]
    assert cells == ["'=name", "'=1+1", "'+A1", "'-2+3", "'@SUM(A1)", "'\t=1", "-1.5", "+", "007"]


def test_a_workbook_types_text_as_text(tmp_path):
    write_rows(tmp_path / "t.xlsx", ["x", "text"], rows_of([NUMBERS, TEXTS]))
    rows = list(openpyxl.load_workbook(tmp_path / "t.xlsx").active.iter_rows(min_row=2))
    assert {(number.data_type, text.data_type) for number, text in rows} == {("n", "s")}


@given(st.text("'=+-@1a ", max_size=5))
def test_reading_undoes_the_protection(text):
    assert unprotect(protect(text)) == text


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz"])
def test_an_interrupted_write_leaves_the_old_file_and_no_draft(tmp_path, name):
    def rows():
        yield from [[1.0]] * 10_000
        raise KeyboardInterrupt

    (tmp_path / name).write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_rows(tmp_path / name, ["x"], rows())
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "old")]


def test_an_output_that_cannot_be_written_or_is_an_input_is_refused(tmp_path):
    source = tmp_path / "in.csv"
    source.write_text("u")
    (tmp_path / "link.csv").symlink_to(source)
    for path, message in [
        (tmp_path, "is a folder"),
        (tmp_path / "absent" / "t.csv", "does not exist"),
        (source / "t.csv", "cannot be written"),
        (tmp_path / "link.csv", "is also an input"),
    ]:
        with pytest.raises(InputError, match=message):
            check_writable(path, [source, None, "torus"])
