from pathlib import Path

import numpy as np
import pytest

import symmfd
from symmfd._io.datasets import read_dataset
from symmfd._io.tables.points import DataSpace

FILES = {
    "t.csv": "id;p;q;y;week\na;0,5;1;1,5;7\nb;1,5;2;;7\nc;2;3;1,50;8\n",
    "bare.csv": "id,p,q\na,0.5,1\nb,1.5,2\nc,2,3\n",
    "y.csv": "y,node\n1.5,c\n1.50,a\n",
    "g.gml": "graph [ node [ id 0 y 1.5 ] node [ id 1 ] node [ id 2 y 1.5 ] ]",
}


@pytest.fixture
def space(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)
    return DataSpace(symmfd.load("helicoid", backend="numpy"))


@pytest.mark.parametrize(("path", "source"), [("bare.csv", "y.csv"), ("g.gml", "y")])
def test_targets_come_from_a_file_or_an_attribute(space, path, source):
    data = read_dataset(path, space, labels=source, numbers=True)
    np.testing.assert_array_equal(data.targets, [1.5, np.nan, 1.5])


def test_targets_and_groups_are_no_coordinates(space):
    data = read_dataset("t.csv", space, labels="y", groups="week", numbers=True)
    np.testing.assert_array_equal(data.targets, [1.5, np.nan, 1.5])
    assert (data.groups, data.read.columns) == (["7", "7", "8"], [1, 2])


@pytest.mark.parametrize("cell", ["high", "inf"])
def test_a_target_that_is_no_number_is_refused_with_its_line(space, cell):
    Path("t.csv").write_text(FILES["t.csv"].replace("1,50", cell))
    with pytest.raises(symmfd.InputError, match=r"t\.csv:4: "):
        read_dataset("t.csv", space, labels="y", groups="week", numbers=True)
