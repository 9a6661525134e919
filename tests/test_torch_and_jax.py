import os
import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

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
@pytest.mark.slow_cases("jax")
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
    monkeypatch.delattr("symmfd._manifold.measure.Measure.solve")
    length.backward()
    assert 0.9 < radius.grad < 1.1


def test_bad_input_is_named(library):
    distance, _ = library
    with pytest.raises(symmfd.InputError, match=r"b has shape \(3,\)"):
        distance("sphere", [0.0, 0.0], [0.0, 0.0, 1.0])
    with pytest.raises(symmfd.InputError, match="Did you mean 'radius'"):
        distance("sphere", [0.0, 0.0], [0.0, 1.0], radios=2.0)
    with pytest.raises(symmfd.InputError, match="as matrices or as rows"):
        distance("rotation", np.eye(3), [0.0, 0.0, 1.0])
    with pytest.raises(symmfd.InputError, match="outside the domain"):
        distance("sphere", [0.0, 0.0], [2.0, 1.0])


@pytest.fixture(params=["torch", "jax"])
def library(request):
    """Its `distance`, and the gradient of a function of one array."""
    module = request.getfixturevalue(request.param)

    def by_torch(function, value):
        tensor = module.tensor(np.array(value), requires_grad=True)
        return module.autograd.grad(function(tensor), tensor)[0].numpy()

    def by_jax(function, value):
        return np.asarray(module.grad(function)(np.array(value)))

    return getattr(symmfd, request.param).distance, by_jax if request.param == "jax" else by_torch


def matrices(name):
    if name == "rotation":
        return Rotation.random(4, random_state=0).as_matrix()
    signals = np.random.default_rng(0).normal(size=(4, 3, 9))
    return signals @ signals.transpose(0, 2, 1)


@pytest.mark.parametrize("name", ["spd", "rotation"])
def test_torch_takes_matrices_with_gradients_through_them(torch, name):
    a, b = (torch.tensor(x, requires_grad=True) for x in (matrices(name)[0], matrices(name)[1:]))
    expected = symmfd.load(name).distance(a.detach(), b.detach())
    assert expected.shape == (3,)

    def distance(a, b):
        return symmfd.torch.distance(name, a, b)

    np.testing.assert_allclose(distance(a, b).detach(), expected, rtol=1e-12)
    assert distance(a, b[0]).shape == ()
    np.testing.assert_allclose(torch.vmap(distance, (None, 0))(a, b).detach(), expected, rtol=1e-12)
    assert torch.autograd.gradcheck(distance, (a, b), check_forward_ad=True)


def test_jax_takes_matrices_under_jit_and_refuses_rows_in_their_shape(jax):
    a, b = matrices("spd")[:2]
    values, vectors = np.linalg.eig(np.linalg.solve(a, b))
    expected = -vectors * np.log(values) @ np.linalg.inv(a @ vectors)
    slope = jax.jit(jax.grad(lambda a: symmfd.jax.distance("spd", a, b) ** 2 / 2))
    np.testing.assert_allclose(slope(a), expected, rtol=1e-9)
    with pytest.raises(Exception, match="If its rows are three rotation vectors"):
        jax.jit(lambda a: symmfd.jax.distance("rotation", a, a))(a).block_until_ready()


def test_constants_keep_double_precision_beside_single(torch):
    jax = pytest.importorskip("jax")
    a, b = [48.5, 122.25], np.array([48.500001, 122.250003])
    expected = symmfd.load("earth").distance(a, b)
    assert 0.24 < expected < 0.25
    by_torch = symmfd.torch.distance("earth", torch.tensor(a, requires_grad=True), b).detach()
    by_jax = jax.jit(lambda a: symmfd.jax.distance("earth", a, b))(np.float32(a))
    np.testing.assert_allclose([by_torch, by_jax], expected, rtol=1e-6)


@pytest.mark.slow_cases("jax")
def test_every_form_of_a_parameter_or_a_point_gets_its_gradient(library):
    distance, gradient = library
    arc = gradient(lambda r: distance("earth", [0.0, 0], [0.0, 90], radius=r), 6378137.0)
    assert arc == pytest.approx(np.pi / 2)
    assert gradient(lambda r: distance("circle", [0.0], [1.5], radius=r), [2.0]) == [1.5]
    assert gradient(lambda x: distance(None, [[x, 0.0]], [0.0, 4]).sum(), 3.0) == pytest.approx(0.6)
    both = symmfd.product("circle", "circle")
    assert gradient(lambda w: distance(both, [0, 0], [0.3, 0.4], weights=w), 2.0) == pytest.approx(
        0.5
    )
    with pytest.raises(symmfd.InputError, match="dim is a size"):
        gradient(lambda dim: distance("euclidean", [0.0, 0], [1.0, 1], dim=dim), 2.0)


def test_each_tensor_keeps_its_own_type(torch):
    radius = torch.tensor(2.0, dtype=torch.bfloat16, requires_grad=True)
    a = torch.tensor([0.25], dtype=torch.float64, requires_grad=True)
    symmfd.torch.distance("circle", a, [1.75], radius=radius).backward()
    assert (radius.grad.dtype, radius.grad, a.grad) == (torch.bfloat16, 1.5, -2)
    circle = symmfd.load("circle", radius=radius)
    assert circle.exp(a.detach().bfloat16(), [1.0]) == [1.25]
    with pytest.raises(symmfd.InputError, match=r"b is a tensor with gradients.*Detach it"):
        circle.exp(a, [1.0])


SHARDED = """
import jax, numpy as np, symmfd.jax
from jax.sharding import Mesh, PartitionSpec as P

def arcs(turns, radius):
    return symmfd.jax.distance("circle", turns, [0.0], radius=radius)

mesh = Mesh(np.array(jax.devices()), ("i",))
sharded = jax.shard_map(arcs, mesh=mesh, in_specs=(P("i"), P()), out_specs=P("i"))
slopes = jax.jit(jax.grad(lambda *x: sharded(*x).sum(), (0, 1)))(np.float32([[0.5], [2]]), 3.0)
print(len(jax.devices()), *slopes[0].ravel(), slopes[1])
"""


@pytest.mark.slow
def test_the_gradient_in_a_shared_parameter_is_summed_over_the_shards(jax):
    flags = {"XLA_FLAGS": "--xla_force_host_platform_device_count=2", "JAX_PLATFORMS": "cpu"}
    printed = subprocess.check_output([sys.executable, "-c", SHARDED], env=os.environ | flags)
    assert printed.split() == [b"2", b"3.0", b"3.0", b"2.5"]
