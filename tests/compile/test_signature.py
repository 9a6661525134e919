"""The boundary to machine code refuses what a loop would misread."""

import numpy as np
import pytest

from symmfd._compile import cache
from symmfd._compile.signature import WideRegisters, allocate, bind
from symmfd._geodesics.search.loops.signatures import Routing
from symmfd._geometry.basis import restrictions
from symmfd._geometry.loops.signatures import SPLIT


def arguments(**changed):
    line = np.array([[[0.0], [4.0]]])
    usual = {"given": line, "pieces": np.array([2]), "all_pieces": 2, "most_pieces": 4}
    return usual | {"restrictions": restrictions(1, 4)} | changed


def test_sizes_follow_from_the_arrays_and_results_are_made():
    done = SPLIT(**arguments())
    assert (done.elements, done.terms, done.dim) == (1, 2, 1)
    assert done.results.ravel() == pytest.approx([0, 2, 2, 4])


@pytest.mark.parametrize(
    ("changed", "complaint"),
    [
        ({"pieces": np.array([2], np.int16)}, "pieces must be an array of int64, not int16"),
        ({"pieces": [2]}, "not list"),
        ({"pieces": np.array([2, 2])}, r"pieces must have shape \(1,\)"),
        ({"given": np.zeros((2, 1))}, "given must have 3 axes"),
        ({"given": np.zeros((1, 4, 1))[:, ::2]}, "C-contiguous"),
        ({"most_pieces": 3}, "restrictions must have shape"),
        ({"all_pieces": 2.0}, "all_pieces must be of type int"),
        ({"dim": 3}, "dim must be 1"),
        ({"results": np.zeros(1)}, "takes no results"),
    ],
)
def test_a_wrong_argument_is_refused_by_name(changed, complaint):
    with pytest.raises(TypeError, match=complaint):
        SPLIT(**arguments(**changed))


def test_registers_must_be_aligned():
    shifted = allocate(WideRegisters, 2).ravel()[1:17].reshape(1, 1, 16)
    graph = {"neighbours": np.zeros((16, 2), np.int32), "weights": np.zeros((16, 2), np.float32)}
    with pytest.raises(TypeError, match=r"fields must be .* aligned"):
        bind(Routing, graph | {"fields": shifted})


def test_a_loops_cache_key_follows_what_it_imports_from_any_folder(tmp_path, monkeypatch):
    (tmp_path / "far").mkdir()
    (tmp_path / "loop.py").write_text("from symmfd.far import (\n    near,\n)\n")
    (tmp_path / "far" / "near.py").write_text("from symmfd.deep import SIZE\n")
    monkeypatch.setattr(cache, "_PACKAGE", tmp_path)
    keys = []
    for file, text in ("deep", "SIZE = 1"), ("unrelated", ""), ("deep", "SIZE = 2"):
        (tmp_path / f"{file}.py").write_text(text)
        keys.append(cache.module_version.__wrapped__("symmfd.loop"))
    assert keys[0] == keys[1] != keys[2]
