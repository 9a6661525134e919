"""Geodesic distance as a differentiable JAX operation. Needs the extra `jax`."""

import functools
import importlib
from typing import Any

import numpy as np

from symmfd._base.extras import import_extra
from symmfd._manifold.differentiable import Distance
from symmfd._manifold.loading import ManifoldLike

__all__ = ["distance"]

jax: Any = import_extra("jax", "jax", "symmfd.jax")
ad, batching, mlir, core = (
    importlib.import_module(f"jax.{name}")
    for name in ("interpreters.ad", "interpreters.batching", "interpreters.mlir", "extend.core")
)


def distance(manifold: ManifoldLike, a: Any, b: Any, **parameters: Any) -> Any:
    """The distances between base points `a` and `b`, (..., dim), as a JAX array.

    It is differentiable once, forwards and backwards, in `a`, `b` and each array among
    `parameters`, which replace the manifold's own values. It runs under `jit` and `vmap`, by a
    call back to the CPU, where the work is done in double precision.

    >>> import jax
    >>> float(jax.grad(lambda radius: distance("circle", [0.0], [1.5], radius=radius))(2.0))
    1.5
    """
    jnp = jax.numpy
    a, b = jnp.asarray(a), jnp.asarray(b)
    operation = Distance.of(manifold, a.shape[-1] if a.ndim else 1, parameters)
    batch, dim = operation.batch_of(a.shape, b.shape), operation.manifold.dim
    inputs = [jnp.broadcast_to(points, (*batch, dim)).reshape(-1, dim) for points in (a, b)]
    inputs += [jnp.asarray(parameters[name]) for name in operation.names]
    dtype = jnp.result_type(*inputs, jnp.float32)
    return _lengths(operation, *(x.astype(dtype) for x in inputs)).reshape(batch)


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
    return [jax.core.ShapedArray(lead + shape, arrays[0].dtype) for shape in shapes]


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
