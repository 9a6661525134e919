import copy
import pickle

import numpy as np
import pandas as pd
import pytest

import symmfd
import symmfd.testing
from symmfd import InputError, Manifold
from symmfd._definition.catalogue import builtins
from symmfd._manifold.request import Request
from symmfd._manifold.tracking import Tracker


@pytest.mark.parametrize("name", ["torus", "hyperboloid", "swiss_roll"])
@pytest.mark.parametrize("batch", [(), (0,), (3,), (2, 3), (2, 0)])
def test_results_are_batched_like_the_input(name, batch):
    surface = symmfd.load(name)
    a, b = np.random.default_rng(0).random((*batch, 2)), [1, 2]
    found = surface.geodesic(a, b)
    assert np.shape(surface.distance(a, b)) == np.shape(found.ok) == np.shape(found.error) == batch
    assert found.gradient.shape == (2, *batch, 2)
    assert found.path([0, 0.5, 1]).shape == (*batch, 3, 2)
    for vectors in (
        surface.log(a, b),
        surface.exp(a, b),
        surface.transport(a, b, b),
        found.path(0.5),
    ):
        assert vectors.shape == a.shape
    assert surface.locate(surface.embed(a)).shape == a.shape
    assert (surface.jacobian(a).shape, surface.metric(a).shape) == ((*batch, 3, 2), (*batch, 2, 2))


def test_points_come_in_many_forms_and_one_pair_gives_a_float():
    helicoid = symmfd.load("helicoid")
    expected = helicoid.distance([0.0, 1.0], [2.0, 3.0])
    assert type(expected) is float
    for a in [0, 1], np.array([0, 1], np.float32), pd.DataFrame({"v": [1], "u": [0]}):
        assert helicoid.distance(a, (2, 3)) == expected


def test_a_manifold_pickles_and_copies():
    torus = symmfd.load("torus", R=4, backend="numpy")
    for twin in pickle.loads(pickle.dumps(torus)), copy.deepcopy(torus), copy.copy(torus):
        assert twin == torus != symmfd.load("torus") and twin.backend == "numpy"
        assert twin.distance([0, 0], [1, 2]) == torus.distance([0, 0], [1, 2])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.distance([0, 1, 2], [0, 1]), r"a has shape \(3,\).* mu, sigma"),
        (lambda m: m.distance([[0, 1], [np.nan, 1]], [0, 1]), r"a\[1\]: mu is NaN"),
        (lambda m: m.distance([0, 1], [0, -0.2]), r"sigma = -0.2 is outside .* \(sigma > 0\)"),
        (lambda m: m.distance([0, 1], [0, 0]), "sigma = 0 is outside"),
        (lambda m: m.distance([0, 1], ["a", "b"]), "expected real numbers"),
        (lambda m: m.distance(np.ones((2, 2)), np.ones((3, 2))), "do not broadcast"),
        (lambda m: m.distance([0, 1], [0, 2], method="spectrl"), "Did you mean 'spectral'"),
        (lambda m: m.distance([0, 1], [0, 2], n_point=3), "Did you mean 'n_points'"),
        (lambda m: m.distance([0, 1], [0, 2], rtol=-1), "rtol"),
        (lambda m: m.geodesic([0, 1], [0, 2]).path(2), "between 0 and 1"),
        (lambda m: m.embed([0, 1]), "only a `metric`"),
        (lambda m: m.mean([[0, 1]], weights=[-1]), "none negative"),
        (lambda m: m.nearest([[0, 1]], [0, 1], 2), "k = 2"),
        (lambda _: symmfd.load("sphere").distance([48.9, 2.3], [0, 0]), "convert it to radians"),
        (lambda _: symmfd.load("poincare_ball").distance([1, 1], [0, 0]), r"dot\(x, x\) < 1"),
        (
            lambda _: symmfd.load("torus").distance([1, 1], [0, 0], method="closed_form"),
            "no closed",
        ),
        (lambda _: symmfd.load("torus", backend="cuda"), "unknown backend"),
        (
            lambda _: Manifold(["x"], ["x", "sqrt(x)"]).distance([-1], [-2]),
            "embedding has no value",
        ),
    ],
)
def test_bad_input_gets_one_line_that_names_the_cause(call, message):
    with pytest.raises(InputError, match=message) as error:
        call(symmfd.load("normal_family"))
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    "keys",
    [
        {"metric": [1, -1]},
        {"metric": [1, "x"]},
        {"metric": [[1, 2], [2, 1]]},
        {"embedding": ["x + y", "x + y"]},
        {"embedding": ["x", "y", "x^2"], "ambient_metric": "minkowski"},
        {"metric": "sqrt(x)"},
    ],
)
def test_a_metric_that_is_not_positive_is_refused(keys):
    with pytest.raises(symmfd.DefinitionError, match="not positive"):
        Manifold(["x", "y"], **keys).distance([-1, 0], [-3, 0.1])


def test_a_declared_formula_that_does_not_fit_is_not_believed():
    wrong = Manifold(["x"], metric=4, distance="abs(a_x - b_x)")
    with pytest.warns(symmfd.SymmfdWarning, match="does not fit the metric"):
        assert wrong.distance([0], [1]) == pytest.approx(2)


def test_the_solver_steps_in_where_a_formula_loses_its_digits():
    formula = "acosh(1 + ((a_x - b_x)^2 + (a_y - b_y)^2)/(2*a_y*b_y))"
    naive = Manifold(["x", "y"], metric="1/y^2", domain={"y": [0, "inf"]}, distance=formula)
    assert naive.distance([0, 1], [1e-9, 1]) == pytest.approx(1e-9, rel=1e-8, abs=0)
    assert naive.pairwise([[0, 1], [1e-9, 1], [3, 1]])[0, 1] == pytest.approx(1e-9, rel=1e-8, abs=0)


@pytest.mark.parametrize("name", [name for name, d in builtins().items() if "embedding" in d.keys])
def test_locate_undoes_embed(name):
    surface = symmfd.load(name)
    points = surface.sample(100, 0)
    images = surface.embed(points)
    assert surface.locate(images) == pytest.approx(points, abs=1e-9)


@pytest.mark.slow
def test_locate_finds_the_nearest_point_from_off_the_surface(reference):
    roll, points, _, _ = reference("swiss_roll")
    normals = np.cross(*roll.jacobian(points).transpose(2, 0, 1))
    noisy = roll.embed(points) + 0.01 * normals / np.linalg.norm(normals, axis=1, keepdims=True)
    assert (np.linalg.norm(roll.embed(roll.locate(noisy)) - noisy, axis=1) <= 0.01 + 1e-9).all()
    # The declared inverse projects from the centre, which is not the nearest point.
    ellipsoid, outside = symmfd.load("ellipsoid"), np.array([2, 1, 1.5])
    foot = ellipsoid.locate(outside)
    assert (outside - ellipsoid.embed(foot)) @ ellipsoid.jacobian(foot) == pytest.approx(
        0, abs=1e-6
    )


def test_samples_are_seeded_and_uniform_by_area():
    sphere = symmfd.load("sphere")
    assert np.array_equal(sphere.sample(5, 1), sphere.sample(5, 1))
    # By Archimedes, height on a sphere is uniform.
    counts = np.histogram(np.sin(sphere.sample(40_000, 0)[:, 0]), 8, (-1, 1))[0]
    assert counts == pytest.approx(5000, abs=4 * np.sqrt(5000))


def test_transport_round_an_octant_turns_a_vector_by_its_area():
    sphere, vector = symmfd.load("sphere"), np.array([1.0, 0])
    corners = sphere.locate(np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0])
    carried = vector
    for a, b in zip(corners, np.roll(corners, -1, axis=0), strict=True):
        carried = sphere.transport(a, b, carried)
    assert vector @ sphere.metric(corners[0]) @ carried == pytest.approx(0, abs=1e-8)


def test_exp_crosses_a_pole_but_not_an_edge(reference):
    assert np.cos(symmfd.load("sphere").exp([1, 0], [1, 0])) == pytest.approx(
        np.cos([np.pi - 2, np.pi])
    )
    hole = reference("plane_with_hole")[0]
    with pytest.raises(InputError, match="leaves the domain"):
        hole.exp([-2, 0], [4, 0])
    assert hole.transport([-2, 0], [2, 0.1], [1, 2]) == pytest.approx([1, 2])


def test_means_respect_weights_seams_and_poles():
    assert symmfd.load("euclidean").mean([[0, 0], [4, 8]], weights=[3, 1]) == pytest.approx([1, 2])
    assert symmfd.load("circle").mean([[6.2], [0.3]]) == pytest.approx((6.5 - 2 * np.pi) / 2)
    ring = np.c_[np.full(5, 1.2), np.arange(5) * 2 * np.pi / 5]
    assert symmfd.load("sphere").mean(ring)[0] == pytest.approx(np.pi / 2, abs=1e-6)


def test_a_tracker_follows_moving_pairs():
    torus = symmfd.load("torus")
    a = torus.sample(50, 0)
    b, follow = a + np.random.default_rng(0).normal(size=a.shape) / 3, Tracker(Request(rtol=1e-8))
    for shift in 0, 0.02, 2 * np.pi:
        found = follow(torus._geometry, a, b + shift)
        assert found.length == pytest.approx(torus.distance(a, b + shift), rel=2e-8)


def test_a_bound_in_single_precision_is_the_bound():
    sphere, pole = symmfd.load("sphere"), np.float32(np.pi / 2)
    for point in np.array([pole, 0], np.float32), [float(pole), 0.1], [float(str(pole)), 0]:
        assert sphere.contains(point)
        assert sphere.distance(point, [0, 1]) == pytest.approx(np.pi / 2, rel=1e-15)
    assert not sphere.contains([np.pi / 2 + 1e-9, 0]) and not sphere.contains([1.571, 0])
    disk = Manifold(["x", "y"], metric=1, constraints="x^2 + y^2 <= 1")
    assert disk.distance(np.float32([0.6, 0.8]), [0, 0]) == pytest.approx(1, rel=1e-7)


def test_an_option_that_the_method_does_not_read_gets_a_warning():
    with pytest.warns(symmfd.SymmfdWarning, match="n_points has no effect.*'sampling'"):
        symmfd.load("sphere").distance([0, 0], [0, 1], n_points=5)


def test_a_longitude_in_degrees_gets_a_hint_and_one_in_another_period_does_not():
    sphere = symmfd.load("sphere")
    with pytest.warns(symmfd.SymmfdWarning, match="lon .* 103.8. If these are degrees"):
        sphere.distance([1.35, 103.8], [0, 0])
    assert sphere.distance([0, 1 + 32 * np.pi], [0, 0]) == pytest.approx(1)


def test_with_parameters_gives_the_same_manifold_at_other_values():
    torus = symmfd.load("torus")
    assert torus.with_parameters(R=4) == symmfd.load("torus", R=4) != torus
    with pytest.raises(InputError, match="unknown parameter 'S'"):
        torus.with_parameters(S=4)


def test_lambdified_functions_agree_with_the_kernels():
    torus, points = symmfd.load("torus", R=4), np.random.default_rng(0).normal(size=(3, 4, 2))
    assert torus.lambdified.embedding(points) == pytest.approx(torus.embed(points))
    assert torus.lambdified.metric(points) == pytest.approx(torus.metric(points))


def test_making_a_manifold_starts_no_process(monkeypatch, tmp_path):
    started = []
    monkeypatch.setenv("SYMMFD_CACHE", str(tmp_path))
    monkeypatch.setattr("subprocess.Popen", lambda *given, **_: started.append(given))
    assert Manifold(["x", "y"], ["x", "y", "x^3*y"]).dim == 2 and not started
