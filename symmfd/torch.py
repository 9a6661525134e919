"""Geodesic distance as a differentiable PyTorch operation. Needs the extra `torch`."""

import functools
from typing import Any

from symmfd._base.extras import import_extra
from symmfd._manifold.differentiable import Distance
from symmfd._manifold.loading import ManifoldLike

__all__ = ["distance"]

torch: Any = import_extra("torch", "torch", "symmfd.torch")


@torch.compiler.disable
def distance(manifold: ManifoldLike, a: Any, b: Any, **parameters: Any) -> Any:
    """The distances between base points `a` and `b`, (..., dim), as a tensor.

    It is differentiable once, in `a`, `b` and each tensor among `parameters`, which replace the
    manifold's own values. The work is done on the CPU in double precision. It runs under
    `torch.func`'s transforms, and `torch.compile` steps round it.

    >>> import torch
    >>> radius = torch.tensor(2.0, requires_grad=True)
    >>> distance("circle", [0.0], [1.5], radius=radius).backward()
    >>> float(radius.grad)
    1.5
    """
    tensors = [x for x in (a, b, *parameters.values()) if torch.is_tensor(x)]
    kinds = [x.dtype for x in tensors if x.is_floating_point()] or [torch.float64]
    dtype, device = functools.reduce(torch.promote_types, kinds), next(iter(tensors), None)

    def tensor(value: Any) -> Any:
        if torch.is_tensor(value):
            return value.to(dtype)
        return torch.tensor(value, dtype=dtype, device=getattr(device, "device", None))

    a, b = tensor(a), tensor(b)
    operation = Distance.of(manifold, a.shape[-1] if a.ndim else 1, parameters)
    batch = operation.batch_of(a.shape, b.shape)
    ends = [points.expand(*batch, -1).reshape(-1, points.shape[-1]) for points in (a, b)]
    values = [tensor(parameters[name]) for name in operation.names]
    return _Lengths.apply(operation, *ends, *values)[0].reshape(batch)


class _OnArrays(torch.autograd.Function):
    """Calls a function of NumPy arrays. It has no derivative of its own."""

    @staticmethod
    def forward(function: Any, *tensors: Any) -> Any:
        arrays = [x.detach().cpu() for x in tensors]
        results = function(*((x.float() if x.itemsize < 4 else x).numpy() for x in arrays))
        listed = results if isinstance(results, list) else [results]
        return tuple(torch.from_numpy(result).to(tensors[0]) for result in listed)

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
