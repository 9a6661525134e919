"""The program that makes reference tables agrees with those made in other ways."""

import runpy
from pathlib import Path

import numpy as np
import pytest

HERE = Path(__file__).parent
main = runpy.run_path(str(HERE / "make_table.py"))["main"]


def test_it_confirms_a_table_with_periods(capsys):
    assert main([str(HERE / "torus.yaml"), "--check", "--pairs", "2", "--starts", "4"]) == 0
    assert "2 of 2 pairs solved" in capsys.readouterr().err


def test_it_writes_the_distances_of_the_half_plane(tmp_path, capsys):
    path = tmp_path / "half.yaml"
    path.write_text(
        "coordinates: [x, y]\nmetric: 1/y^2\ndomain: {y: [0, inf]}\nsample: {y: [1, 3]}"
    )
    main([str(path), "--pairs", "3", "--starts", "2"])
    x, y, u, v, found = np.loadtxt(capsys.readouterr().out.splitlines()[1:], delimiter=",").T
    assert found == pytest.approx(np.arccosh(1 + ((x - u) ** 2 + (y - v) ** 2) / (2 * y * v)), 1e-9)
