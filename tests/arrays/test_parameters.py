import json
import pickle
import zipfile

import numpy as np
import pytest

import symmfd
from symmfd import DefinitionError, Manifold
from symmfd._manifold.manifold import internals

W = np.random.default_rng(0).normal(size=(40, 2))
FILE = "format: 2\ncoordinates: {z: 2}\nparameters:\n  W: %s\nembedding: W @ z\n"


@pytest.fixture
def load(tmp_path):
    def load(entry, text=FILE, **parameters):
        (tmp_path / "space.yaml").write_text(text % entry)
        return symmfd.load(tmp_path / "space.yaml", backend="numpy", **parameters)

    return load


def test_an_array_comes_from_a_list_or_a_file_beside_the_definition(load, tmp_path):
    np.save(tmp_path / "w.npy", np.asfortranarray(W))
    np.savez(tmp_path / "both.npz", W=W, other=2 * W)
    np.savetxt(tmp_path / "w.csv", W, delimiter=",", header="u,v", comments="")
    for entry in W.tolist(), "{file: w.npy}", "{file: both.npz}", "{file: w.csv}":
        np.testing.assert_array_equal(load(entry).parameters["W"], W)
    np.testing.assert_array_equal(load("{file: both.npz, key: other}").parameters["W"], 2 * W)
    replaced = load("[[1, 0], [0, 1]]", W=str(tmp_path / "w.npy"))
    np.testing.assert_allclose(replaced.metric([0, 0]), W.T @ W)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{file: none.npy}", r"space.yaml:4: parameters.W: .*none.npy: cannot be read"),
        ("{file: both.npz}", "has no array 'W'.*`key`: V, U"),
        ("{file: objects.npy}", "never loaded"),
        ("{file: model.pt}", "PyTorch pickle"),
        ("{file: huge.npy}", r"shape \(100000, 100000\) is outside the limits"),
        ("{file: holes.npy}", r"1 of its entries .* first at \[3, 1\]"),
        ("{path: w.npy}", "found a mapping with path"),
        ("[[1, 2], [3]]", "rows differ in length"),
        ("[]", "outside the limits"),
        ("[[1, x], [3, 4]]", "unknown name 'x'"),
    ],
)
def test_a_faulty_array_is_refused_with_its_cause(load, tmp_path, entry, message):
    np.savez(tmp_path / "both.npz", V=W, U=W)
    np.save(tmp_path / "objects.npy", np.array([{}, {}]))
    np.save(tmp_path / "holes.npy", np.where(W[3, 1] == W, np.nan, W))
    with zipfile.ZipFile(tmp_path / "model.pt", "w") as archive:
        archive.writestr("model/data.pkl", b"")
    with open(tmp_path / "huge.npy", "wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (100_000, 100_000)}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(DefinitionError, match=message):
        load(entry)


def test_a_file_of_format_1_is_told_to_say_format_2(load):
    with pytest.raises(DefinitionError, match=r"parameters\.W: .*`format: 2`"):
        load("[[1, 0], [0, 1]]", FILE.removeprefix("format: 2\n"))


def test_a_matrix_that_is_not_symmetric_is_no_metric():
    for size in 2, 8:
        skewed = np.eye(size) + np.tri(size) / 9
        good = Manifold({"x": size}, metric="M", parameters={"M": skewed + skewed.T})
        with pytest.raises(DefinitionError, match="must be symmetric"):
            good.with_parameters(M=skewed)


def test_a_manifold_keeps_its_own_copy_and_carries_it(load, tmp_path):
    given = W.copy()
    manifold = load(W.tolist(), W=given)
    given[:] = 0
    assert not manifold.parameters["W"].flags.writeable
    saved = json.loads(json.dumps(internals(manifold).definition.plain_keys))
    for copy in pickle.loads(pickle.dumps(manifold)), Manifold(**saved):
        assert copy == manifold != manifold.with_parameters(W=W + 1e-12)
        np.testing.assert_array_equal(copy.parameters["W"], W)


def test_code_does_not_grow_with_the_arrays_and_serves_new_values():
    def network(width, seed=0):
        generator = np.random.default_rng(seed)
        weights = {
            "U": generator.normal(size=(width, 2)),
            "V": generator.normal(size=(width, width)),
        }
        manifold = Manifold({"z": 2}, "tanh(V @ tanh(U @ z))", parameters=weights)
        return internals(manifold).space.program.kernel("density")

    small, large = (network(width).llvm_module().count("\n") for width in (48, 960))
    assert large == small
    first, second = network(48), network(48, seed=1)
    assert first.address == second.address
    assert first(W[:1], W[:1]) != second(W[:1], W[:1])
