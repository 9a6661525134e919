"""Call a JAX function, compiled for a few sizes of batch."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from symmfd._base.arrays import Floats, Mask
from symmfd._base.errors import InputError
from symmfd._base.locks import building, cached_property
from symmfd._networks.checks import (
    cannot_be_called,
    no_gradient,
    not_one_array,
    require_a_batch,
    require_repeatable,
)
from symmfd._networks.network import batch_size

_enable_x64 = importlib.import_module(
    "jax" if hasattr(jax, "enable_x64") else "jax.experimental"
).enable_x64
# A batch is padded to the largest size, or to one that is smaller by a power of this.
_SIZE_RATIO, _SMALLEST_BATCH = 4, 32


class JaxCalls:
    """See `Calls`. The device is the one that JAX picks: that of the weights, or its default."""

    def __init__(self, model: Any, points: Any, probes: Floats) -> None:
        self._model, self._is_x64, failures = model, bool(jax.config.read("jax_enable_x64")), []
        for dtype in (jnp.float64, jnp.float32, jnp.bfloat16, jnp.float16)[1 - self._is_x64 :]:
            self._dtype = dtype
            try:
                # Compiling would freeze the numbers that a random model draws as it is traced.
                first, again = (self._images(jnp.asarray(probes[:2], self._dtype)) for _ in "12")
                break
            except InputError:
                raise
            except Exception as error:
                failures.append(error)
        else:
            raise cannot_be_called(probes[:2], failures[0]) from failures[0]
        few, more = self._saved(2, probes.shape[1]), self._saved(3, probes.shape[1])
        computed = [y for x, y in zip(few, more, strict=True) if x.shape != y.shape]
        kinds = [self._dtype, *(x.dtype for x in computed if jnp.issubdtype(x.dtype, jnp.floating))]
        self.epsilon = max(float(jnp.finfo(kind).eps) for kind in kinds)
        require_repeatable(np.asarray(first, float), np.asarray(again, float), self.epsilon)
        size = sum(x.size * x.dtype.itemsize for x in computed) / 3
        self.batch = batch_size(2 * size, jax.default_backend() == "cpu")

    def values(self, points: Floats) -> Floats:
        return self._run(self._images, len(points), points)[0][: len(points)]

    def rates(self, points: Floats, directions: Floats) -> Floats | None:
        sizes = np.abs(directions).max(axis=1, keepdims=True) + 1e-300
        try:
            found = self._run(self._rates, len(points), points, directions / sizes)[0]
        except (TypeError, NotImplementedError):
            # A `custom_vjp` has no forward mode.
            return None
        return found[: len(points)] * sizes

    def chords(self, points: Floats, joined: Mask) -> Floats:
        return self._run(self._squares, len(points), points, joined)[0][: len(joined)]

    def chords_and_gradient(self, points: Floats, joined: Mask) -> tuple[Floats, Floats]:
        squares, gradient = self._run(self._with_gradient, len(points), points, joined)
        return squares[: len(joined)], gradient[: len(points)]

    def _images(self, given: Any) -> Any:
        images = self._model(given)
        if isinstance(images, jax.Array) and jnp.iscomplexobj(images):
            images = jnp.stack([images.real, images.imag], axis=-1)
        if not (isinstance(images, jax.Array) and jnp.issubdtype(images.dtype, jnp.floating)):
            raise not_one_array(images)
        require_a_batch(images.shape, len(given))
        return images.reshape(len(given), -1)

    def _rates(self, given: Any, directions: Any) -> Any:
        return jax.jvp(self._images, (given,), (directions,))[1]

    def _squares(self, given: Any, joined: Any) -> Any:
        images = self._images(given)
        steps = jnp.diff(images.astype(jnp.promote_types(images.dtype, jnp.float32)), axis=0)
        return jnp.square(jnp.where(joined[:-1, None], steps, 0)).sum(axis=1)

    def _with_gradient(self, given: Any, joined: Any) -> Any:
        squares, pull = jax.vjp(lambda points: self._squares(points, joined), given)
        return squares, pull(jnp.ones_like(squares))[0]

    def _saved(self, count: int, dim: int) -> list[Any]:
        """The shapes of the images, and of what a backward pass needs."""
        try:
            given = jax.ShapeDtypeStruct((count, dim), self._dtype)
            return list(jax.tree.leaves(jax.eval_shape(lambda x: jax.vjp(self._images, x), given)))
        except (TypeError, NotImplementedError) as error:
            raise no_gradient(f"cannot be taken ({str(error).splitlines()[0]})") from error

    @cached_property
    def _compiled(self) -> dict[tuple[str, int], Any]:
        return {}

    def _run(self, function: Callable[..., Any], count: int, *arrays: Any) -> list[Floats]:
        """Points are padded with the last one, and `joined` with False."""
        size = self.batch
        while size // _SIZE_RATIO >= max(count, _SMALLEST_BATCH):
            size //= _SIZE_RATIO
        padded = [
            np.pad(x, (0, size - len(x)))
            if x.dtype == bool
            else np.pad(x, ((0, size - len(x)), (0, 0)), "edge").astype(self._dtype)
            for x in arrays
        ]
        # Both settings belong to a thread. A GPU would multiply float32 with 10 bits.
        with _enable_x64(self._is_x64), jax.default_matmul_precision("highest"):
            if (key := (function.__name__, size)) not in self._compiled:
                with building:
                    self._compiled[key] = jax.jit(function).lower(*padded).compile()
            results = self._compiled[key](*padded)
        return [np.asarray(result, np.float64) for result in jax.tree.leaves(results)]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_compiled"}
