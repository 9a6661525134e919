"""Call a PyTorch module or function, on its own device and in its own precision."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch

from symmfd._base.arrays import Floats, Mask
from symmfd._base.errors import InputError
from symmfd._networks.checks import cannot_be_called, no_gradient, not_one_array, require_a_batch
from symmfd._networks.network import batch_size


class TorchCalls:
    """See `Calls`. No gradient reaches the weights, and the caller's grad mode has no effect."""

    def __init__(self, model: Any, points: Any, probes: Floats) -> None:
        self._model, failures = model, []
        with _refusing_batch_statistics():
            for placement in _placements(self._module, points):
                self._device, self._dtype = placement
                try:
                    self.values(probes[:2])
                    break
                except InputError:
                    raise
                except Exception as error:
                    failures.append(error)
            else:
                raise cannot_be_called(probes[:2], failures[0]) from failures[0]
        (few, kinds), (more, _) = self._saved(probes[:2]), self._saved(probes[:3])
        self.epsilon: float = max(torch.finfo(kind).eps for kind in kinds)
        self.batch = batch_size(2 * max(more - few, 1), self._device.type == "cpu")
        self._has_rates = True

    def values(self, points: Floats) -> Floats:
        with self._calling(with_gradient=False):
            return _array(self._images(self._tensor(points)))

    def rates(self, points: Floats, directions: Floats) -> Floats | None:
        """J^T w is linear in w, so its own vector-Jacobian product is J v."""
        if not self._has_rates:
            return None
        # Scaled, since a short direction would underflow in half precision.
        sizes = np.abs(directions).max(axis=1, keepdims=True) + 1e-300
        with self._calling(with_gradient=True):
            given = self._tensor(points).requires_grad_()
            images = self._images(given)
            weights = torch.zeros_like(images, requires_grad=True)
            try:
                (pull,) = torch.autograd.grad(images, given, weights, create_graph=True)
                (rates,) = torch.autograd.grad(pull, weights, self._tensor(directions / sizes))
            except RuntimeError:
                self._has_rates = False
                return None
        return _array(rates) * sizes

    def chords(self, points: Floats, joined: Mask) -> Floats:
        with self._calling(with_gradient=False):
            return _array(_steps(self._images(self._tensor(points)), joined).square().sum(1))

    def chords_and_gradient(self, points: Floats, joined: Mask) -> tuple[Floats, Floats]:
        with self._calling(with_gradient=True):
            given = self._tensor(points).requires_grad_()
            squares = _steps(self._images(given), joined).square().sum(1)
            return _array(squares), _array(torch.autograd.grad(squares.sum(), given)[0])

    @property
    def _module(self) -> Any:
        """The model, or the module whose method it is. None for a plain function."""
        owner = getattr(self._model, "__self__", self._model)
        return owner if isinstance(owner, torch.nn.Module) else None

    def _tensor(self, array: Floats) -> Any:
        return torch.tensor(np.ascontiguousarray(array), dtype=self._dtype, device=self._device)

    def _images(self, given: Any) -> Any:
        # A copy, since a first layer may work in place.
        images = self._model(given.clone())
        if torch.is_tensor(images) and images.is_complex():
            images = torch.view_as_real(images.resolve_conj())
        if not (torch.is_tensor(images) and images.is_floating_point()):
            raise not_one_array(images)
        require_a_batch(images.shape, len(given))
        return images.reshape(len(given), -1)

    @contextmanager
    def _calling(self, with_gradient: bool) -> Iterator[None]:
        if self._module is not None and any(part.training for part in self._module.modules()):
            raise _in_training(self._module)
        with ExitStack() as stack:
            stack.enter_context(torch.inference_mode(False))
            stack.enter_context(torch.set_grad_enabled(with_gradient))
            if torch.amp.is_autocast_available(self._device.type):
                stack.enter_context(torch.autocast(self._device.type, enabled=False))
            if self._device.type == "cuda":
                stack.enter_context(without_tf32())
            yield

    def _saved(self, points: Floats) -> tuple[int, set[Any]]:
        """The bytes that a backward pass needs, and the floating types that it meets."""
        saved: list[Any] = []

        def keep(tensor: Any) -> Any:
            saved.append(tensor)
            return tensor

        with self._calling(with_gradient=True):
            given = self._tensor(points).requires_grad_()
            try:
                with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
                    images = self._images(given)
                torch.autograd.grad(images.sum(), given)
            except RuntimeError as error:
                raise no_gradient(f"cannot be taken ({str(error).splitlines()[0]})") from error
        # Weights and constants are exact, in whatever precision they are held.
        computed = [given, images, *(tensor for tensor in saved if tensor.requires_grad)]
        kinds = {tensor.dtype for tensor in computed if tensor.is_floating_point()}
        return sum(t.numel() * t.element_size() for t in (*saved, images, images)), kinds


def _placements(module: Any, points: Any) -> list[tuple[Any, Any]]:
    """The devices and types to try. A function that takes any type gets the most precise."""
    tensors = itertools.chain(module.parameters(), module.buffers()) if module is not None else ()
    own = [(tensor.device, tensor.dtype) for tensor in tensors if tensor.is_floating_point()]
    devices = [points.device] if torch.is_tensor(points) else []
    devices += [torch.device("cpu")]
    devices += [torch.device("cuda", k) for k in range(torch.cuda.device_count())]
    devices += [torch.device("mps")] * torch.backends.mps.is_available()
    types = torch.float64, torch.float32, torch.bfloat16, torch.float16
    return list(dict.fromkeys([*own[:1], *itertools.product(devices, types)]))


def _steps(images: Any, joined: Mask) -> Any:
    """In single precision at least. A NaN stays in its own polyline."""
    steps = images.to(torch.promote_types(images.dtype, torch.float32)).diff(dim=0)
    return torch.where(torch.as_tensor(joined, device=images.device)[:, None], steps, 0)


def _array(tensor: Any) -> Floats:
    return np.asarray(tensor.detach().cpu().double().numpy())


def _in_training(module: Any) -> InputError:
    return InputError(
        f"the model ({type(module).__name__}) is in training mode, where dropout is random and"
        " batch normalisation mixes the points. Call its `eval()` first."
    )


@contextmanager
def _refusing_batch_statistics() -> Iterator[None]:
    """A function hides its modules. Stop at one whose running statistics a call would overwrite."""
    thread = threading.get_ident()

    def look(module: Any, inputs: Any) -> None:
        keeps_statistics = module.training and getattr(module, "track_running_stats", False)
        if keeps_statistics and threading.get_ident() == thread:
            raise _in_training(module)

    with torch.nn.modules.module.register_module_forward_pre_hook(look):
        yield


@contextmanager
def without_tf32() -> Iterator[None]:
    """CUDA convolves float32 with 10 bits by default, and short chords would be mostly noise."""
    backends: Any = torch.backends
    off: str | bool
    if hasattr(backends.cudnn, "conv"):
        owners, name, off = (backends.cudnn.conv, backends.cuda.matmul), "fp32_precision", "ieee"
    else:
        owners, name, off = (backends.cudnn, backends.cuda.matmul), "allow_tf32", False
    with ExitStack() as stack:
        for owner in owners:
            stack.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, off)
        yield
