"""Models of PyTorch and JAX as manifolds."""

import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest

import symmfd
from symmfd import InputError, Status

VAE = Path(__file__).parent / "reference" / "vae"
CODES = np.random.default_rng(0).uniform(-3, 3, (60, 2))
HILLS = symmfd.Manifold(["x", "y"], ["x", "y", "2*sin(x)*sin(y)"])


@pytest.fixture
def torch():
    library = pytest.importorskip("torch", reason="PyTorch is large: see docs/install.md")
    import symmfd.torch  # noqa: F401

    return library


@pytest.fixture(params=["torch", "jax"])
def framework(request):
    """The module's `pullback`, and its functions of arrays."""
    if request.param == "torch":
        library = request.getfixturevalue("torch")
        return symmfd.torch.pullback, library
    from symmfd.jax import jax, pullback

    return pullback, jax.numpy


def hills(xp):
    return lambda z: xp.column_stack([z, 2 * xp.sin(z[:, 0]) * xp.sin(z[:, 1])])


def test_a_model_has_the_geometry_of_its_formula(framework):
    pullback, xp = framework
    model, (a, b) = pullback(hills(xp), CODES), CODES[:24].reshape(2, 12, 2)
    found, truth = model.geodesic(a, b), HILLS.geodesic(a, b)
    assert found.ok.all()
    np.testing.assert_allclose(found.length, truth.length, rtol=1e-2)
    np.testing.assert_allclose(found.path(np.array([0, 1])), np.stack([a, b], 1), atol=1e-12)
    np.testing.assert_allclose(model.metric(a), HILLS.metric(a), atol=1e-5)
    np.testing.assert_allclose(model.pairwise(CODES), HILLS.pairwise(CODES), rtol=1e-2)
    assert (model.geodesic(a, b, start="chord").status == Status.UNSEARCHED).all()


@pytest.mark.parametrize("dim", [2, 3])
def test_a_models_table_has_the_metric_of_its_formula_up_to_a_bound(torch, dim):
    def bowl(z):
        """It has no value past the bound."""
        return torch.column_stack([z, (z**2).sum(1) + 0 * z[:, 0].sqrt()])

    codes = np.random.default_rng(0).uniform(0.1, 1, (20, dim))
    space = symmfd.torch.pullback(bowl, codes, domain={"z0": [0, 1]})._space
    axes = [np.linspace(0, 1, 101), *(0.5 + 0.02 * np.arange(3 + k) for k in range(dim - 1))]
    found = space.metric_on_grid(axes, np.array([0.01, 0.02, 0.02][:dim]))
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    gaps = np.abs(found - np.eye(dim) - 4 * points[..., None] * points[..., None, :])
    assert gaps[1:-1].max() < 1e-3 and gaps.max() < 0.05


def test_log_mean_estimators_and_plots_take_a_model(torch, tmp_path):
    from symmfd import plot

    model = symmfd.torch.pullback(hills(torch), CODES)
    near = 0.5 + 0.1 * CODES[:8]
    np.testing.assert_allclose(
        model.log(near[0], near[1:]), HILLS.log(near[0], near[1:]), atol=0.03
    )
    assert HILLS.distance(model.mean(near), HILLS.mean(near)) < 0.03
    X, y = np.vstack([near, -3 * near]), np.arange(16) // 8
    assert symmfd.KNeighborsClassifier(model, n_neighbors=3).fit(X, y).score(X + 0.01, y) == 1
    labels = symmfd.KMeans(model, 2, random_state=0).fit_predict(X)
    assert (labels == y).all() or (labels != y).all()
    plot.geodesics(model, near[0], -near[1])
    plot.contours(model, near[0], ax=plot.base_space(model))
    assert plot.surface(model).collections


def test_bounds_and_periods_are_kept(framework):
    pullback, xp = framework

    def tube(z):
        return xp.column_stack([xp.cos(z[:, 0]), xp.sin(z[:, 0]), z[:, 1]])

    ring = pullback(tube, CODES, periodic={"z0": "2*pi"})
    assert ring.distance([0.1, 0], [6, 1]) == pytest.approx(np.hypot(2 * np.pi - 5.9, 1), rel=1e-2)
    strip = {"z1": [1.2, 1.9]}
    found = pullback(hills(xp), [[0, 1.3], [3, 1.8]], domain=strip).geodesic([0, 1.5], [3, 1.5])
    bounded = symmfd.Manifold(["z0", "z1"], ["z0", "z1", "2*sin(z0)*sin(z1)"], domain=strip)
    assert found.length == pytest.approx(bounded.distance([0, 1.5], [3, 1.5]), rel=1e-2)


def test_a_relu_decoder_has_paths_as_short_as_adams(torch):
    baseline = runpy.run_path(str(VAE / "decoder.py"))
    decoder, codes = baseline["load"](VAE / "vae_8_relu.npz")
    (a, b), t = codes[:12].reshape(2, 6, 8), np.linspace(0, 1, 513)
    model = pickle.loads(
        pickle.dumps(
            symmfd.torch.pullback(torch.nn.Sequential(decoder.body, decoder.mu).eval(), codes)
        )
    )
    assert model.embed(a).shape == (6, 64)
    found = symmfd.torch.pullback(decoder, codes).geodesic(a, b)
    ours, theirs = (
        np.array([decoder(torch.tensor(p).float()).diff(dim=0).norm(dim=1).sum() for p in paths])
        for paths in (found.path(t), baseline["splines"](decoder, a, b, t))
    )
    assert found.ok.all() and (ours < 1.01 * theirs).all()
    np.testing.assert_allclose(found.length, ours, rtol=1e-2)


def test_a_distance_through_a_model_has_gradients_in_its_points(torch):
    model, ends = symmfd.torch.pullback(hills(torch), CODES), [[0.2, 0.1], [1.0, 0.7]]
    a, b = (torch.tensor(end, requires_grad=True) for end in ends)
    symmfd.torch.distance(model, a, b).backward()
    np.testing.assert_allclose([a.grad, b.grad], HILLS.geodesic(*ends).gradient, atol=0.1)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda t: t.nn.Sequential(t.nn.Linear(2, 4), t.nn.Dropout()), "training mode"),
        (lambda t: lambda z: z + t.randn(z.shape), "random"),
        (lambda t: lambda z: z.log(), "NaN"),
        (lambda t: lambda z: z.sum(), "one result for each point"),
        (lambda t: lambda z: (z, z), "not one array"),
        (lambda t: lambda z: z - z.mean(0), "rest of the batch"),
        (lambda t: lambda z: z.detach(), "gradient"),
        (lambda t: t.nn.Linear(3, 4).eval(), "failed on a batch"),
    ],
)
def test_a_model_that_is_no_fixed_map_is_refused(torch, model, message):
    with pytest.raises(InputError, match=message):
        symmfd.torch.pullback(model(torch), CODES)


def test_a_model_that_is_trained_further_is_noticed(torch):
    layer = torch.nn.Linear(2, 3).eval()
    model = symmfd.torch.pullback(layer, CODES)
    layer.weight.data *= 2
    with pytest.raises(InputError, match="call `pullback` again"):
        model.distance(CODES[0], CODES[1])


def test_what_needs_a_formula_is_refused_with_the_reason(framework, tmp_path):
    pullback, xp = framework
    model = pullback(hills(xp), CODES)
    fitted = symmfd.KNeighborsClassifier(model, n_neighbors=1).fit(CODES[:2], [0, 1])
    for attempt in (
        lambda: model.symbolic,
        lambda: model.exp([0, 0], [1, 1]),
        lambda: HILLS * model,
        lambda: model.distance([0, 0], [1, 1], method="spectral"),
        lambda: symmfd.save_model(fitted, tmp_path / "model.json"),
    ):
        with pytest.raises(InputError, match="formula"):
            attempt()


def test_a_complex_model_is_measured_in_its_real_and_imaginary_parts(framework):
    pullback, xp = framework
    torus = pullback(lambda z: xp.exp(1j * z), CODES)
    assert torus.distance([0, 0], [0.3, 0.4]) == pytest.approx(0.5, rel=1e-2)


def test_a_jax_model_with_no_forward_mode_has_a_metric():
    from symmfd.jax import jax, pullback

    double = jax.custom_vjp(lambda z: 2 * z)
    double.defvjp(lambda z: (2 * z, None), lambda _, gradient: (2 * gradient,))
    np.testing.assert_allclose(pullback(double, CODES).metric([1, 1]), 4 * np.eye(2), atol=1e-2)
