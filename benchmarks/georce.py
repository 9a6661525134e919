"""GEORCE (Rygaard and Hauberg, arXiv 2505.05961) in JAX, as a peer for `decoders.py`.

It minimises the energy of a polyline from the chord, by a fixed-point iteration on its steps.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)

SEGMENTS = 100
GRADIENT_NORM = 1e-4
_MOST_ITERATIONS = 1000


def solver(decoder: Callable[[Any], Any]) -> Callable[[Any, Any], Any]:
    """A compiled function from two latent points to the length of the path that it finds."""

    def metric(x: Any) -> Any:
        jacobian = jax.jacfwd(decoder)(x)
        return jacobian.T @ jacobian

    def square(x: Any, step: Any) -> Any:
        return (jax.jvp(decoder, (x,), (step,))[1] ** 2).sum()

    def energy(path: Any) -> Any:
        return jax.vmap(square)(path[:-1], jnp.diff(path, axis=0)).sum()

    def linearised(path: Any) -> tuple[Any, Any, Any]:
        """The metrics, the pulls on the points with the steps held, and the energy's gradient."""
        steps = jnp.diff(path, axis=0)
        metrics, pulls = jax.vmap(metric)(path[:-1]), jax.vmap(jax.grad(square))(path[:-1], steps)
        momenta = 2 * jnp.einsum("tij,tj->ti", metrics, steps)
        return metrics, pulls, pulls[1:] - jnp.diff(momenta, axis=0)

    def iterate(state: tuple[Any, ...]) -> tuple[Any, ...]:
        path, metrics, pulls, gradient, count = state
        steps, inverses = jnp.diff(path, axis=0), jnp.linalg.inv(metrics)
        later = pulls.sum(axis=0) - jnp.cumsum(pulls, axis=0)
        side = 2 * (path[0] - path[-1]) - jnp.einsum("tij,tj->i", inverses, later)
        costate = jnp.linalg.solve(inverses.sum(axis=0), side) + later
        wanted = -0.5 * jnp.einsum("tij,tj->ti", inverses, costate)
        move = jnp.zeros_like(path).at[1:-1].set(jnp.cumsum(wanted - steps, axis=0)[:-1])
        now, slope = jnp.einsum("ti,tij,tj->", steps, metrics, steps), (gradient * move[1:-1]).sum()

        def is_too_long(share: Any) -> Any:
            return (energy(path + share * move) > now + 1e-4 * share * slope) & (share > 1e-9)

        path += jax.lax.while_loop(is_too_long, lambda share: share / 2, 1.0) * move
        return path, *linearised(path), count + 1

    def goes_on(state: tuple[Any, ...]) -> Any:
        return (jnp.linalg.norm(state[3]) > GRADIENT_NORM) & (state[4] < _MOST_ITERATIONS)

    def length(a: Any, b: Any) -> Any:
        chord = jnp.linspace(a, b, SEGMENTS + 1)
        path = jax.lax.while_loop(goes_on, iterate, (chord, *linearised(chord), 0))[0]
        return jnp.linalg.norm(jnp.diff(jax.vmap(decoder)(path), axis=0), axis=1).sum()

    return jax.jit(length)
