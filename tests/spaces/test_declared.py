"""Declared maps, and products that keep their factors whole."""

import pickle

import numpy as np
import pytest

import symmfd
from symmfd import DefinitionError, Manifold

# The positive numbers under ratios.
RATIOS = {
    "metric": "1/x^2",
    "domain": {"x": [0, "inf"]},
    "exp": "a_x*exp(d(a_x)/a_x)",
    "log": "a_x*log(b_x/a_x)",
    "transport": "d(a_x)*b_x/a_x",
    "backend": "numpy",
}


def failed(manifold):
    return [finding.name for finding in manifold.check() if not finding.passed]


@pytest.mark.parametrize(
    ("wrong", "names"),
    [
        ({}, []),
        ({"exp": "a_x + d(a_x)"}, ["exp", "log", "transport"]),
        ({"log": "b_x - a_x"}, ["log"]),
        ({"transport": "d(a_x)"}, ["transport"]),
        ({"log": "a_x*log(min(b_x/a_x, 5))", "transport": None}, ["log"]),
    ],
)
def test_check_verifies_declared_maps(wrong, names):
    assert failed(Manifold(["x"], **RATIOS | wrong)) == names


def test_a_wrong_map_is_not_believed():
    space = Manifold(["x"], **RATIOS | {"log": "b_x - a_x"})
    with pytest.warns(symmfd.SymmfdWarning, match="log: this does not undo `exp`"):
        assert space.log([1], [3]) == pytest.approx(np.log(3))


def test_a_written_product_measures_each_factor_as_it_would_alone():
    factors = [symmfd.load(name) for name in ("rotation", "simplex", "hyperboloid", "spd")]
    whole = pickle.loads(pickle.dumps(symmfd.load("rotation * simplex*hyperboloid(dim=2) * spd")))
    a, b = whole.sample(20, 0).reshape(2, 10, -1)
    parts = list(zip(factors, *(np.split(x, [3, 5, 7], axis=1) for x in (a, b)), strict=True))
    lengths, logs = zip(*((f.distance(p, q), f.log(p, q)) for f, p, q in parts), strict=True)
    assert whole.distance(a, b) == pytest.approx(np.linalg.norm(lengths, axis=0), rel=1e-12)
    found = whole.log(a, b)
    assert found == pytest.approx(np.hstack(logs))
    speeds = np.einsum("ni,nij,nj->n", found, whole.metric(a), found)
    assert speeds == pytest.approx(whole.distance(a, b) ** 2)
    assert whole.locate(whole.embed(a)) == pytest.approx(a)
    assert whole.coordinates[3:7] == ("x0", "x1", "x2_0", "x2_1")


@pytest.mark.slow
def test_a_product_keeps_gluings_parameters_and_weights():
    band = Manifold(["u", "v"], metric=1, parameters={"d": 3}, gluings=[["u + d", "-v"]])
    whole = symmfd.product(band * band, "circle", weights=[2, 1])
    a, b = [0, 1, 0, 1, 0], [3.3, -1, 3, -0.6, 1]
    for method in "auto", "spectral":
        assert whole.distance(a, b, method=method) == pytest.approx(np.sqrt(2))
    assert whole.with_parameters(d_2=3.3).distance(a, b) == pytest.approx(np.hypot(0.8, 1))


def test_a_size_in_brackets_is_kept_by_an_estimator():
    X = np.random.default_rng(0).normal(size=(9, 4))
    fitted = symmfd.NearestCentroid("hyperboloid(dim=3) * circle").fit(X, np.arange(9) % 2)
    assert fitted.manifold_ == symmfd.load("hyperboloid", dim=3) * symmfd.load("circle")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("circle * ", "cannot read"),
        ("torus(4)", "cannot read"),
        ("circle * hyperbolid", "Did you mean 'hyperboloid'"),
        ("circle * torus(Q=1)", "unknown parameter 'Q'"),
    ],
)
def test_a_product_that_is_written_wrongly_is_refused(name, message):
    with pytest.raises(DefinitionError, match=message):
        symmfd.load(name)
