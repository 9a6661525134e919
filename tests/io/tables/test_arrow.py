import sys

import numpy as np
import pandas as pd
import pytest

from symmfd import InputError, SymmfdError, read_graph
from symmfd._io.tables.columns import ColumnChoice, match_columns
from symmfd._io.tables.matrices import read_matrix
from symmfd._io.tables.reading import read_table
from symmfd._io.tables.writing import check_table_format, rows_of, write_rows

pa = pytest.importorskip("pyarrow")

POINTS = [[0.1 + 0.2, 1.5], [-1e-300, 2.0], [3.0, 4.0]]


def write_stream(frame, path):
    table = pa.Table.from_pandas(frame)
    with pa.ipc.new_stream(str(path), table.schema) as writer:
        writer.write_table(table)


@pytest.mark.parametrize("write", [pd.DataFrame.to_parquet, pd.DataFrame.to_feather, write_stream])
def test_a_data_frame_is_read_with_its_index_gaps_and_categories(tmp_path, write):
    frame = pd.DataFrame(POINTS, [7, 3, 9], ["p", "q"]).assign(
        label=pd.Categorical(["007", None, "NA"]), id=pd.array([2**60 + 1, None, 1], "Int64")
    )
    write(frame, tmp_path / "table")
    table = read_table(tmp_path / "table")
    assert table.numbers(match_columns(table, "uv", ColumnChoice())).tolist() == POINTS
    assert table.text(table.find("label")) == ["007", "", "NA"]
    assert table.text(table.find("id")) == [str(2**60 + 1), "", "1"]


def test_a_column_of_vectors_is_a_matrix(tmp_path):
    pd.DataFrame({"embedding": POINTS, "age": [1, 5, 2]}).to_parquet(tmp_path / "t")
    table = read_table(tmp_path / "t")
    assert table.numbers(match_columns(table, "uv", ColumnChoice())).tolist() == POINTS


def test_a_matrix_keeps_the_names_in_its_index(tmp_path):
    pd.DataFrame([[0, 2.5], [2.5, 0]], [9, 4], ["9", "4"]).to_parquet(tmp_path / "m")
    matrix = read_matrix(read_table(tmp_path / "m"))
    assert (list(matrix.nodes), matrix.values.tolist()) == (["9", "4"], [[0, 2.5], [2.5, 0]])


def test_edges_are_read(tmp_path):
    pd.DataFrame({"p": [1, 2], "q": [2, 3], "distance": [0.5, 2]}).to_parquet(tmp_path / "g")
    assert list(read_graph(tmp_path / "g").edges(data="distance")) == [
        ("1", "2", 0.5),
        ("2", "3", 2),
    ]


@pytest.mark.parametrize(
    ("name", "read"), [("t.parquet", pd.read_parquet), ("t.arrow", pd.read_feather)]
)
def test_columns_are_written_with_their_types(tmp_path, name, read):
    columns = {"x": np.array(POINTS)[:, 0], "n": np.arange(3), "text": ["=1+1", "007", ""]}
    write_rows(tmp_path / name, list(columns), rows_of(list(columns.values())))
    pd.testing.assert_frame_equal(read(tmp_path / name), pd.DataFrame(columns), check_exact=True)


def test_a_file_that_is_cut_short_or_past_the_limit_is_refused(tmp_path):
    pd.DataFrame({"x": np.zeros(5_000_001, np.int8)}).to_parquet(tmp_path / "t")
    with pytest.raises(InputError, match="limit of 5,000,000 rows"):
        read_table(tmp_path / "t")
    (tmp_path / "t").write_bytes((tmp_path / "t").read_bytes()[:-9])
    with pytest.raises(InputError, match="cut short"):
        read_table(tmp_path / "t")


def test_without_the_extra_one_line_says_how_to_install_it(tmp_path, monkeypatch):
    pd.DataFrame({"x": [1.0]}).to_parquet(tmp_path / "t.parquet")
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    for job in (read_table, check_table_format):
        with pytest.raises(SymmfdError, match=r"pip install 'symmfd\[parquet\]'$"):
            job(tmp_path / "t.parquet")
