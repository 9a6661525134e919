"""Refuse the faults of a definition that only its values show."""

import re

import numpy as np

from symmfd._geometry.space import Space

_OF_SYMMETRIC_MATRICES = re.compile(r"\b(?:expm|logm|sqrtm|powm|eigvalsh|lyapunov)(?=\s*\()")
_MAKING_THE_METRIC = ("embedding", "metric", "ambient_metric", "line_element")


def refuse_malformed(space: Space) -> None:
    definition = space.program.definition
    keys, source = definition.keys, definition.source
    function = _OF_SYMMETRIC_MATRICES.search(
        str([keys.get(key) for key in ("definitions", *_MAKING_THE_METRIC)])
    )
    if not (function or "line_element" in keys) or not len(points := space.probes):
        return
    u, v = np.random.default_rng(0).normal(size=(2, *points.shape))
    u, v = (w * np.ptp(space.domain.box, axis=0) for w in (u, v))
    density = space.program.kernel("density")
    squares = np.array([density(points, w)[:, 0] for w in (u + v, v - u, u, v)])
    if function and np.isnan(squares).all():
        raise source.error(
            (next(key for key in _MAKING_THE_METRIC if key in keys),),
            f"this has no value in the sample box. {function[0]} takes symmetric matrices only,"
            " and logm, sqrtm and powm positive definite ones. Correct the matrix.",
        )
    with np.errstate(invalid="ignore"):
        # A quadratic form obeys the parallelogram law.
        is_off = np.abs([1, 1, -2, -2] @ squares) > 1e-6 * np.abs(squares).sum(axis=0)
    if "line_element" in keys and is_off.mean() > 0.5:
        raise source.error(
            ("line_element",),
            "this is not a quadratic form in the differentials, so it gives no Riemannian metric."
            " Make each term a product of two of them, as in x*d(x)*d(y).",
        )
