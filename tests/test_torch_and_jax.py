import numpy as np
import pytest

import symmfd

RNG = np.random.default_rng(0)
DECODER = {"W1": RNG.normal(size=(12, 3)), "W2": RNG.normal(size=(5, 12)) / 3, "c": [0.2] * 12}
A, B = RNG.uniform(-0.4, 0.4, (2, 2, 3))


def case(name):
    """A manifold, two batches of points, and the values of some parameters."""
    if name == "decoder":
        keys = {"coordinates": {"z": 3}, "embedding": "W2 @ tanh(W1 @ z + c)"}
        return symmfd.Manifold(**keys, parameters=DECODER), A, B, {"c": np.full(12, 0.3)}
    values = {"sphere": {"radius": 2.0}, "torus": {"R": 2.5, "r": 0.9}}[name]
    return symmfd.load(name), 3 * A[:, :2], 3 * B[0, :2], values


@pytest.fixture
def jax():
    module = pytest.importorskip("jax")
    before = module.config.jax_enable_x64
    module.config.update("jax_enable_x64", True)
    yield module
    module.config.update("jax_enable_x64", before)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize("name", ["sphere", "torus", "decoder"])
def test_torch_gives_the_distance_and_passes_gradcheck(torch, name):
    manifold, a, b, values = case(name)

    def distance(a, b, *given):
        return symmfd.torch.distance(manifold, a, b, **dict(zip(values, given, strict=True)))

    inputs = [torch.tensor(np.array(x), requires_grad=True) for x in (a, b, *values.values())]
    expected = manifold.with_parameters(**values).distance(a, b)
    np.testing.assert_allclose(distance(*inputs).detach(), expected, rtol=1e-12)
    assert torch.autograd.gradcheck(distance, inputs, check_forward_ad=name == "sphere")


@pytest.mark.parametrize("name", ["sphere", "torus", "decoder"])
def test_jax_gives_the_distance_and_passes_check_grads(jax, name):
    from jax.test_util import check_grads

    manifold, a, b, values = case(name)

    def distance(a, b, values):
        return symmfd.jax.distance(manifold, a, b, **values)

    values = {name: np.array(value) for name, value in values.items()}
    expected = manifold.with_parameters(**values).distance(a, b)
    np.testing.assert_allclose(jax.jit(distance)(a, b, values), expected, rtol=1e-12)
    check_grads(jax.jit(distance) if name == "torus" else distance, (a, b, values), order=1)


@pytest.mark.parametrize("library", ["torch", "jax"])
def test_transforms_nest_in_any_order(request, library):
    module = request.getfixturevalue(library)
    func, array = (module, module.numpy.array) if library == "jax" else (module.func, module.tensor)
    turns, radii = np.array([[0.5], [1.0], [2.0]]), np.array([2.0, 3.0, 5.0])

    def arc(turn, radius):
        return getattr(symmfd, library).distance("circle", [0.0], turn, radius=radius)

    def check(found, expected):
        np.testing.assert_allclose(found, expected)

    t, r = array(turns), array(radii)
    check(func.vmap(func.vmap(arc, (None, 0)), (0, None))(t, r), turns * radii)
    check(func.vmap(func.grad(arc, 1), (0, None))(t, r[0]), turns[:, 0])
    check(func.vmap(func.grad(arc, 0))(t, r), radii[:, None])
    check(func.grad(lambda radius: func.vmap(arc, (0, None))(t, radius).sum())(r[0]), turns.sum())
    check(func.jacrev(arc, 1)(t, r[0]), turns[:, 0])
    check(func.jacfwd(arc, 0)(t, r[0])[..., 0], 2 * np.eye(3))
    with pytest.raises(NotImplementedError, match="first derivatives only"):
        func.grad(func.grad(arc, 1), 1)(t[0], r[0])


def test_torch_keeps_single_precision_and_runs_when_compiled(torch):
    a = torch.tensor([0.1, 0.2], requires_grad=True)
    double = torch.compile(
        lambda a: 2 * symmfd.torch.distance(None, a, [3.1, 4.2]), backend="eager"
    )
    length = double(a)
    length.backward()
    assert length.dtype == a.grad.dtype == torch.float32
    np.testing.assert_allclose(a.grad, [-1.2, -1.6], rtol=1e-6)


def test_a_backward_pass_solves_nothing_again(torch, monkeypatch):
    radius = torch.tensor(2.25, requires_grad=True)
    length = symmfd.torch.distance("torus", [0.0, 0.0], [1.0, 0.0], R=radius)
    monkeypatch.delattr(symmfd.Manifold, "_solve")
    length.backward()
    assert 0.9 < radius.grad < 1.1


@pytest.mark.parametrize("library", ["torch", "jax"])
def test_bad_input_is_named(request, library):
    request.getfixturevalue(library)
    distance = getattr(symmfd, library).distance
    with pytest.raises(symmfd.InputError, match=r"b has shape \(3,\)"):
        distance("sphere", [0.0, 0.0], [0.0, 0.0, 1.0])
    with pytest.raises(symmfd.InputError, match="Did you mean 'radius'"):
        distance("sphere", [0.0, 0.0], [0.0, 1.0], radios=2.0)
    with pytest.raises(symmfd.InputError, match="outside the domain"):
        distance("sphere", [0.0, 0.0], [2.0, 1.0])
