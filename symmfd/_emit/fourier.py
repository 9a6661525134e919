"""Rewrite a metric that is a polynomial in sines and cosines as its Fourier series.

Products of rotations, as in a linkage, hide many cancellations. A trigonometric polynomial is fixed
by its values at one more than twice its degree of points, so the series is exact but for rounding.
"""

from __future__ import annotations

import operator
from functools import reduce
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._emit.graph import Term, directional, gradient, in_order

_MOST_DIMENSIONS, _MOST_POINTS = 12, 100_000
# A coefficient below this share of its entry's scale is rounding.
_ROUNDING = 1e-14
_FUNCTIONS: dict[Any, Any] = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_FUNCTIONS |= {"sin": np.sin, "cos": np.cos}


def fourier_form(q: Term, x: list[Term], v: list[Term]) -> Term:
    """The energy density as a series, unless it has none or that would lose digits."""
    degrees = _degrees(q, x, v) if len(x) <= _MOST_DIMENSIONS else None
    if degrees is None or not degrees.any() or np.prod(2.0 * degrees + 1) > _MOST_POINTS:
        return q
    graph, momenta = q.graph, gradient(0.5 * q, v)
    entries = {
        (i, j): entry
        for i, velocity in enumerate(v)
        for j, entry in enumerate(directional(momenta[: i + 1], {velocity: graph.one}))
    }
    series = dict(zip(entries, _coefficients(list(entries.values()), x, degrees), strict=True))
    means = [series[i, i].flat[0] for i in range(len(x))]
    # An entry that may come near 0, as at a pole, would be a difference of much larger terms.
    if not all(np.abs(series[i, i]).sum() < 1.99 * mean for i, mean in enumerate(means)):
        return q
    waves, parts = list(map(_waves, x, degrees)), []
    for (i, j), own in series.items():
        own = np.where(np.abs(own) > _ROUNDING * (means[i] * means[j]) ** 0.5, own, 0)
        parts.append(_nested((1 + (i != j)) * own, waves) * (v[i] * v[j]))
    return graph.total(parts)


def _degrees(q: Term, x: list[Term], v: list[Term]) -> Ints | None:
    """Bound q's trigonometric degree in each coordinate.

    That needs q to be a quadratic form in v, whose entries are trigonometric polynomials. The
    degrees of the terms on the way have one more place, for v.
    """
    axes = np.eye(len(x) + 1)
    degrees, slopes = dict.fromkeys(v, axes[-1]), dict(zip(x, axes[:-1], strict=True))
    for term in in_order([q]):
        name, operands = term.operation, term.operands
        if term.is_array or (operands and name not in _FUNCTIONS):
            return None
        if term.constant is not None:
            degrees[term] = slopes[term] = 0 * axes[0]
        elif name in ("sin", "cos"):
            if operands[0] in slopes and not (slopes[operands[0]] % 1).any():
                degrees[term] = np.abs(slopes[operands[0]])
        elif operands and all(own in degrees for own in operands):
            first, second = (degrees[own] for own in operands)
            if name == "*" or first[-1] == second[-1]:
                degrees[term] = first + second if name == "*" else np.maximum(first, second)
        elif name in ("+", "-") and all(own in slopes for own in operands):
            slopes[term] = _FUNCTIONS[name](*map(slopes.get, operands))
        elif name == "*" and operands[0].constant is not None and operands[1] in slopes:
            slopes[term] = operands[0].constant * slopes[operands[1]]
    return degrees[q][:-1].astype(np.int64) if q in degrees and degrees[q][-1] == 2 else None


def _coefficients(entries: list[Term], x: list[Term], degrees: Ints) -> list[Floats]:
    """Each entry's Fourier coefficients: an axis for each coordinate, ordered as `_waves`."""
    angles = [np.linspace(0, 2 * np.pi, 2 * degree + 1, endpoint=False) for degree in degrees]
    values: dict[Term, Any] = dict(zip(x, np.ix_(*angles), strict=True))
    for term in in_order(entries):
        if term.operands:
            values[term] = _FUNCTIONS[term.operation](*map(values.get, term.operands))
        values.setdefault(term, term.constant)
    found = np.stack([np.broadcast_to(values[own], 2 * degrees + 1) for own in entries])
    for own, degree in zip(angles, degrees, strict=True):
        waves = [f(k * own) for k in range(1, degree + 1) for f in (np.cos, np.sin)]
        found = np.tensordot(found, np.array([0.5 + 0 * own, *waves]) * 2 / len(own), (1, 1))
    return list(found)


def _waves(angle: Term, degree: int) -> list[Term]:
    """1, cos x, sin x, cos 2x, sin 2x and so on."""
    cos, sin = angle.call("cos"), angle.call("sin")
    waves = [angle.graph.one, cos, sin]
    for _ in range(degree - 1):
        waves += [waves[-2] * cos - waves[-1] * sin, waves[-1] * cos + waves[-2] * sin]
    return waves[: 2 * degree + 1]


def _nested(coefficients: Floats, waves: list[list[Term]]) -> Any:
    """As in Horner's rule, so that the inner sums depend on few coordinates."""
    if not waves or not coefficients.any():
        return float(coefficients.sum())
    parts = zip(waves[0], coefficients, strict=True)
    return reduce(operator.add, (wave * _nested(own, waves[1:]) for wave, own in parts))
