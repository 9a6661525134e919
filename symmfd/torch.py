"""A PyTorch model as a manifold, and distance as a differentiable operation. Needs `torch`."""

import functools
from typing import Any

from symmfd._base.errors import InputError
from symmfd._base.extras import import_extra
from symmfd._manifold.differentiable import Distance
from symmfd._manifold.loading import ManifoldLike
from symmfd._manifold.manifold import Manifold
from symmfd._manifold.traced import Traced
from symmfd._manifold.vectors import as_array
from symmfd._networks import pullback as networks

__all__ = ["distance", "pullback"]

torch: Any = import_extra("torch", "torch", "symmfd.torch")


def pullback(f: Any, points: Any, **keys: Any) -> Manifold:
    """The manifold whose embedding is `f`, a map from a batch (n, dim) to a batch of any shape.

    `points` (n, dim) are its waypoints, such as latent codes. `keys` may be `domain`, `periodic`
    and `sample`, for the coordinates z0, z1, ... The model runs on its own device and in its own
    precision, and must not change afterwards.

    >>> import torch
    >>> def lift(z):
    ...     return torch.column_stack([z, z.square().sum(1)])
    >>> bowl = pullback(lift, [[0, 0], [1, 1]])
    >>> round(bowl.distance([0, 0], [1, 0]), 2)
    1.48
    """
    from symmfd._networks.in_torch import TorchCalls

    return networks.pullback(functools.partial(TorchCalls, f, points), points, keys)


@torch.compiler.disable
def distance(manifold: ManifoldLike, a: Any, b: Any, **parameters: Any) -> Any:
    """The distances between `a` and `b`, as a tensor.

    Each is base points (..., dim), or matrices (..., n, n) on a manifold of covariances or
    rotations. The result is differentiable once, in `a`, `b` and each tensor among `parameters`,
    which replace the manifold's own values. The work is done on the CPU in double precision. It
    runs under `torch.func`'s transforms, and `torch.compile` steps round it.

    >>> import torch
    >>> radius = torch.tensor(2.0, requires_grad=True)
    >>> distance("circle", [0.0], [1.5], radius=radius).backward()
    >>> float(radius.grad)
    1.5
    """
    tensors = _tensors_in([a, b, *parameters.values()])
    kinds = [x.dtype for x in tensors if x.is_floating_point()] or [torch.float64]
    device = next((x.device for x in tensors if x.device.type != "cpu"), "cpu")

    a, b = _on_the_cpu(a, "a"), _on_the_cpu(b, "b")
    values = {name: _on_the_cpu(value, name) for name, value in parameters.items()}
    operation = Distance(manifold, _read(a), _read(b), {k: _read(x) for k, x in values.items()})
    inputs = [
        (points if end.constant is None else torch.zeros((), device="cpu"))
        .expand(operation.batch + end.point)
        .reshape(-1, end.size)
        for points, end in zip((a, b), operation.ends, strict=True)
    ]
    for name, shape in operation.shapes.items():
        inputs.append((values[name].reshape(()) if not shape else values[name]).expand(shape))
    lengths = _Lengths.apply(operation, *inputs)[0].reshape(operation.batch)
    return lengths.to(functools.reduce(torch.promote_types, kinds)).to(device)


def _tensors_in(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in _tensors_in(item)]
    return [value] if torch.is_tensor(value) else []


def _on_the_cpu(value: Any, name: str) -> Any:
    """A tensor, or a list with some, as one that NumPy can hold. Anything else stays as it is.

    Autograd undoes these steps, so each gradient returns to its own tensor's device and type.
    """
    if torch.is_tensor(value):
        value = value.cpu()
        return value.float() if value.dtype == torch.bfloat16 else value
    if not _tensors_in(value):
        return value
    items = [_on_the_cpu(item, name) for item in value]
    items = [
        x if torch.is_tensor(x) else torch.tensor(as_array(x, name), device="cpu") for x in items
    ]
    if len({x.shape for x in items}) > 1:
        raise InputError(f"{name}: expected real numbers, in rows of equal length.")
    return torch.stack(items)


def _read(value: Any) -> Any:
    """A tensor as a `Traced`, or as an array if nothing tracks it."""
    if not torch.is_tensor(value):
        return value
    try:
        array = value.numpy(force=True)
    except RuntimeError:  # The transforms of `torch.func` hide the values.
        return Traced(tuple(value.shape))
    is_dual = torch.autograd.forward_ad.unpack_dual(value).tangent is not None
    return Traced(array.shape, array) if value.requires_grad or is_dual else array[()]


class _OnArrays(torch.autograd.Function):
    """Calls a function of NumPy arrays. It has no derivative of its own."""

    @staticmethod
    def forward(function: Any, *tensors: Any) -> Any:
        results = function(*(x.numpy(force=True) for x in tensors))
        listed = results if isinstance(results, list) else [results]
        return tuple(torch.from_numpy(result) for result in listed)

    @staticmethod
    def setup_context(context: Any, inputs: Any, output: Any) -> None:
        pass

    @staticmethod
    def backward(context: Any, *weights: Any) -> Any:
        raise NotImplementedError("symmfd.torch.distance has first derivatives only.")

    @classmethod
    def vmap(cls, info: Any, axes: Any, first: Any, *tensors: Any) -> Any:
        pairs = zip(tensors, axes[1:], strict=True)
        results = cls.apply(first, *(x[None] if k is None else x.movedim(k, 0) for x, k in pairs))
        return results, (0,) * len(results)


class _Lengths(_OnArrays):
    @staticmethod
    def forward(operation: Any, *tensors: Any) -> Any:
        return _OnArrays.forward(operation.lengths, *tensors)

    @staticmethod
    def setup_context(context: Any, inputs: Any, output: Any) -> None:
        context.operation = inputs[0]
        context.save_for_backward(*inputs[1:])
        context.save_for_forward(*inputs[1:])

    @staticmethod
    def backward(context: Any, *weights: Any) -> Any:
        inputs = context.saved_tensors
        gradients = _OnArrays.apply(context.operation.pull, *inputs, *weights)
        return None, *(g.sum_to_size(x.shape) for g, x in zip(gradients, inputs, strict=True))

    @staticmethod
    def jvp(context: Any, _: None, *rates: Any) -> Any:
        return _OnArrays.apply(context.operation.push, *context.saved_tensors, *rates)
