"""Try a model at a few points, and refuse one that defines no manifold."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._base.errors import InputError
from symmfd._networks.network import Calls, Network, agree

_PROBES, _POINTS_TRIED = 4, 256


def require_a_batch(shape: Sequence[int], count: int) -> None:
    if not len(shape) or shape[0] != count or 0 in shape:
        raise InputError(
            f"the model returned shape {tuple(shape)} for a batch of {count} points. It must return"
            f" one result for each point, as ({count}, ...)."
        )


def not_one_array(output: object) -> InputError:
    return InputError(
        f"the model returned {type(output).__name__}, not one array of real numbers. Pass a"
        " function that picks or joins its outputs, such as `lambda z: model(z)[0]`."
    )


def cannot_be_called(points: Floats, error: Exception) -> InputError:
    reason = next(iter(str(error).splitlines()), "")
    return InputError(
        f"the model failed on a batch of shape {points.shape} ({type(error).__name__}: {reason})."
        " It must take a batch (n, dim), and `points` must be base points, such as latent codes."
    )


def no_gradient(fault: str) -> InputError:
    return InputError(
        f"the model's gradient in its input {fault}. Remove any `detach`, `no_grad`,"
        " `stop_gradient`, rounding or conversion to NumPy from it."
    )


def checked(calls: Calls, points: Floats, box: tuple[Floats, Floats]) -> Network:
    """`points` are the user's own. With too few distinct ones, others nearby are tried too."""
    rows = np.unique(np.linspace(0, len(points) - 1, _POINTS_TRIED).astype(int))
    for part in np.array_split(rows, -(-len(rows) // calls.batch)):
        finite = np.isfinite(calls.values(points[np.resize(part, max(len(part), 2))])).all(axis=1)
        if not finite.all():
            raise InputError(
                f"the model returns NaN or infinity at row {part[finite.argmin()]} of `points`."
                " Check its weights, or remove that point."
            )
    generator, widths = np.random.default_rng(0), box[1] - box[0]
    probes = generator.permutation(np.unique(points[rows], axis=0))[:_PROBES]
    if len(probes) < _PROBES:
        inside = generator.uniform(*box, (_PROBES, len(widths)))
        probes = np.concatenate([probes, probes[0] + 0.1 * (inside - probes[0])])[:_PROBES]
    _require_a_fixed_map(calls, probes)
    network = Network(calls, probes)
    _require_a_true_gradient(network, probes, widths * generator.normal(size=(4, *probes.shape)))
    return network


def require_repeatable(first: Floats, again: Floats, epsilon: float) -> None:
    if np.abs(first - again).max() > min(64 * epsilon, 0.02) * np.abs(first).max():
        raise InputError(
            "the model is random: it gave two results for the same points. Turn off its dropout"
            " with `eval()`, and let it return a mean instead of a sample."
        )


def _require_a_fixed_map(calls: Calls, probes: Floats) -> None:
    first, again = (np.nan_to_num(calls.values(probes)) for _ in range(2))
    require_repeatable(first, again, calls.epsilon)
    size = np.abs(first).max()
    if not agree(np.nan_to_num(calls.values(probes[:0:-1])), first[:0:-1], calls.epsilon, size):
        raise InputError(
            "the model's result for a point depends on the rest of the batch, as batch"
            " normalisation's does in training mode. Put it in evaluation mode, and let it return"
            " the points' results along its first axis."
        )


def _require_a_true_gradient(network: Network, line: Floats, directions: Floats) -> None:
    """Refuse a model whose gradient central differences confirm at no step size.

    With a wrong gradient, a descent could stop anywhere.
    """
    slopes = np.tensordot(directions, network.chords_and_gradient(line[None])[1][0], 2)
    steps = np.geomspace(3e-2, 3e-6, 9)[:, None]
    moves = (steps[..., None, None] * directions).reshape(-1, *line.shape)
    rises = network.chords(line + moves).sum(axis=1) - network.chords(line - moves).sum(axis=1)
    differences = rises.reshape(len(steps), -1) / (2 * steps)
    gaps = np.linalg.norm(differences - slopes, axis=1)
    # Beside a place where the model has no value, nothing can be told.
    if np.isfinite(gaps).all() and gaps.min() > (0.15 + 50 * network.epsilon) * np.linalg.norm(
        slopes
    ):
        raise no_gradient("does not fit its values")
