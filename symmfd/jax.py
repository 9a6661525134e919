"""A JAX function as a manifold, and distance as a differentiable operation. Needs `jax`."""

import functools
import importlib
from typing import Any

import numpy as np

from symmfd._base.extras import import_extra
from symmfd._manifold.differentiable import Distance
from symmfd._manifold.loading import ManifoldLike
from symmfd._manifold.manifold import Manifold
from symmfd._manifold.traced import Traced
from symmfd._networks import pullback as networks

__all__ = ["distance", "pullback"]

jax: Any = import_extra("jax", "jax", "symmfd.jax")
ad, batching, mlir, core = (
    importlib.import_module(f"jax.{name}")
    for name in ("interpreters.ad", "interpreters.batching", "interpreters.mlir", "extend.core")
)


def pullback(f: Any, points: Any, **keys: Any) -> Manifold:
    """The manifold whose embedding is `f`, a map from a batch (n, dim) to a batch of any shape.

    `points` (n, dim) are its waypoints, such as latent codes. `keys` may be `domain`, `periodic`
    and `sample`, for the coordinates z0, z1, ... The model runs on its own device and in its own
    precision, and must not change afterwards.

    >>> import jax.numpy as jnp
    >>> bowl = pullback(lambda z: jnp.hstack([z, (z * z).sum(1, keepdims=True)]), [[0, 0], [1, 1]])
    >>> round(bowl.distance([0, 0], [1, 0]), 2)
    1.48
    """
    from symmfd._networks.in_jax import JaxCalls

    return networks.pullback(functools.partial(JaxCalls, f, points), points, keys)


def distance(manifold: ManifoldLike, a: Any, b: Any, **parameters: Any) -> Any:
    """The distances between `a` and `b`, as a JAX array.

    Each is base points (..., dim), or matrices (..., n, n) on a manifold of covariances or
    rotations. The result is differentiable once, forwards and backwards, in `a`, `b` and each array
    among `parameters`, which replace the manifold's own values. It runs under `jit`, `vmap` and
    `shard_map`, by a call back to the CPU, where the work is done in double precision.

    >>> import jax
    >>> float(jax.grad(lambda radius: distance("circle", [0.0], [1.5], radius=radius))(2.0))
    1.5
    """
    jnp = jax.numpy
    arrays = [
        x for x in jax.tree.leaves([a, b, parameters]) if isinstance(x, (jax.Array, np.ndarray))
    ]
    kinds = [
        jax.dtypes.canonicalize_dtype(x.dtype)
        for x in arrays
        if jnp.issubdtype(x.dtype, jnp.floating)
    ]
    dtype = jnp.result_type(*kinds, jnp.float32) if kinds else jnp.result_type(float)
    operation = Distance(manifold, _read(a), _read(b), {k: _read(x) for k, x in parameters.items()})
    inputs = [
        jnp.broadcast_to(
            jnp.asarray(points if end.constant is None else 0), operation.batch + end.point
        ).reshape(-1, end.size)
        for points, end in zip((a, b), operation.ends, strict=True)
    ]
    for name, shape in operation.shapes.items():
        value = jnp.asarray(parameters[name])
        inputs.append(jnp.broadcast_to(value if shape else value.reshape(()), shape))
    # Under `shard_map` the inputs of a primitive must vary over the same devices, or the gradient
    # in a shared one is not summed. Adding this zero, which varies as they all do, sees to that.
    zero = jax.lax.stop_gradient(sum(x.ravel()[:0].astype(dtype).sum() for x in inputs))
    return _lengths(operation, *(x.astype(dtype) + zero for x in inputs)).reshape(operation.batch)


def _read(value: Any) -> Any:
    """An array, or a list with some, as a `Traced`; or in NumPy if nothing traces it."""
    if any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves(value)):
        array = jax.lax.stop_gradient(jax.numpy.asarray(value))
        is_hidden = isinstance(array, jax.core.Tracer)
        return Traced(array.shape, None if is_hidden else np.asarray(array))
    if isinstance(value, jax.Array):
        return np.asarray(value, np.float32 if value.dtype == jax.numpy.bfloat16 else None)[()]
    return value


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _lengths(operation: Any, *inputs: Any) -> Any:
    return _call.bind(*inputs, operation=operation, method="lengths")[0]


@_lengths.defjvp
def _(operation: Any, inputs: Any, rates: Any) -> Any:
    rate = _call.bind(*inputs, *rates, operation=operation, method="push")[0]
    return _lengths(operation, *inputs), rate


# One of the operation's methods. A primitive of its own, because a plain callback cannot be told
# that "pull" is the transpose of "push", and `custom_vjp` would rule out forward mode.
_call = core.Primitive("symmfd_distance")
_call.multiple_results = True


def _results(*arrays: Any, operation: Any, method: str) -> list[Any]:
    depth = arrays[0].ndim - 2
    lead = np.broadcast_shapes(*(array.shape[:depth] for array in arrays))
    shapes = (
        [x.shape[depth:] for x in arrays[:-1]] if method == "pull" else [arrays[0].shape[-2:-1]]
    )
    # The results vary over the same devices as the inputs do.
    return [arrays[0].update(weak_type=False, shape=lead + shape) for shape in shapes]


def _on_the_host(*arrays: Any, operation: Any, method: str) -> list[Any]:
    results = getattr(operation, method)(*map(np.asarray, arrays))
    return [x.astype(arrays[0].dtype) for x in (results if method == "pull" else [results])]


def _by_callback(*arrays: Any, **options: Any) -> Any:
    shapes = [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in _results(*arrays, **options)]
    return jax.pure_callback(functools.partial(_on_the_host, **options), shapes, *arrays)


def _mapped(arrays: Any, axes: Any, **options: Any) -> Any:
    pairs = zip(arrays, axes, strict=True)
    moved = (x[None] if axis is None else jax.numpy.moveaxis(x, axis, 0) for x, axis in pairs)
    results = _call.bind(*moved, **options)
    return results, [0] * len(results)


def _transposed(weights: Any, *arrays: Any, operation: Any, method: str) -> list[Any]:
    inputs, rates = arrays[: len(arrays) // 2], arrays[len(arrays) // 2 :]
    weight = ad.instantiate_zeros(weights[0])
    gradients = _call.bind(*inputs, weight, operation=operation, method="pull")
    results: list[Any] = [None] * len(arrays)
    for position, (gradient, rate) in enumerate(zip(gradients, rates, strict=True), len(inputs)):
        if ad.is_undefined_primal(rate):
            unmapped = [axis for axis, size in enumerate(rate.aval.shape) if size == 1]
            results[position] = gradient.sum(unmapped, keepdims=True)
    return results


def _second_order(*arguments: Any, **options: Any) -> Any:
    raise NotImplementedError("symmfd.jax.distance has first derivatives only.")


_call.def_abstract_eval(_results)
_call.def_impl(
    lambda *arrays, **options: [*map(jax.numpy.asarray, _on_the_host(*arrays, **options))]
)
mlir.register_lowering(_call, mlir.lower_fun(_by_callback, multiple_results=True))
batching.primitive_batchers[_call] = _mapped
ad.primitive_transposes[_call] = _transposed
ad.primitive_jvps[_call] = _second_order
