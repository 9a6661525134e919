"""Hypothesis strategies, and checks that raise `AssertionError` when their property fails."""

from __future__ import annotations

from typing import Any

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._manifold.manifold import Manifold, internals

try:
    from hypothesis import HealthCheck, given, settings
    from hypothesis import strategies as st
except ImportError as error:
    raise ImportError("symmfd.testing needs hypothesis: install the `testing` extra.") from error

# Fractions of the sample box are drawn on a lattice, so that equal and opposite points come up.
_STEPS = 1 << 12
_EPSILON = float(np.finfo(float).eps)


def points(manifold: Manifold) -> st.SearchStrategy[Floats]:
    """Base points of shape (dim,), strictly inside the domain and the `sample` box.

    >>> on_the_saddle = given(points(symmfd.load("saddle")))
    """
    lower, upper = internals(manifold).domain.box
    fractions = st.lists(st.integers(1, _STEPS - 1), min_size=manifold.dim, max_size=manifold.dim)
    inside = fractions.map(lambda steps: lower + (upper - lower) * np.array(steps) / _STEPS)
    return inside.filter(manifold.contains)


def vectors(manifold: Manifold) -> st.SearchStrategy[Floats]:
    """Tangent vectors of shape (dim,), with components from -1 to 1.

    >>> with_a_vector = given(vectors(symmfd.load("saddle")))
    """
    components = st.integers(-_STEPS, _STEPS)
    return st.lists(components, min_size=manifold.dim, max_size=manifold.dim).map(
        lambda steps: np.array(steps) / _STEPS
    )


def surfaces() -> st.SearchStrategy[Manifold]:
    """Graphs over the plane: a bump, a wave and a twist of random sizes. All share one kernel.

    >>> on_any_surface = given(surfaces())
    """
    height = "bump*exp(-((x - x0)^2 + (y - y0)^2)/width^2) + wave*sin(kx*x + ky*y) + twist*x*y"
    ranges: dict[str, tuple[float, float]] = {
        "bump": (-3, 3),
        "x0": (-2, 2),
        "y0": (-2, 2),
        "width": (0.5, 2),
    }
    ranges |= {"wave": (0, 1), "kx": (-2, 2), "ky": (-2, 2), "twist": (-0.3, 0.3)}
    values = {
        name: st.floats(low, high).map(lambda x: round(x, 3))
        for name, (low, high) in ranges.items()
    }
    return st.fixed_dictionaries(values).map(
        lambda parameters: Manifold(
            ["x", "y"],
            ["x", "y", height],
            parameters=parameters,
            sample={"x": [-3, 3], "y": [-3, 3]},
        )
    )


def check_zero_diagonal(manifold: Manifold, a: Any) -> None:
    """Each point, of shape (..., dim), is at distance 0 from itself.

    >>> check_zero_diagonal(symmfd.load("saddle"), [0, 1])
    """
    _require(manifold.distance(a, a) == 0, "the distance from a point to itself is not 0")


def check_symmetry(manifold: Manifold, a: Any, b: Any) -> None:
    """The way back is as long, within the errors. Points have shape (..., dim).

    >>> check_symmetry(symmfd.load("saddle"), [0, 1], [1, 0])
    """
    there, back = manifold.geodesic(a, b), manifold.geodesic(b, a)
    gap = np.abs(there.length - back.length)
    _require(gap <= there.error + back.error, f"{there.length} there, but {back.length} back")


def check_triangle_inequality(manifold: Manifold, a: Any, b: Any, c: Any) -> None:
    """The way from a to c is no longer than that through b. Points have shape (..., dim).

    >>> check_triangle_inequality(symmfd.load("saddle"), [0, 1], [1, 0], [1, 1])
    """
    direct, first, second = (manifold.geodesic(*pair) for pair in ((a, c), (a, b), (b, c)))
    detour, slack = first.length + second.length, direct.error + first.error + second.error
    _require(direct.length <= detour + slack, f"{direct.length} directly, but {detour} by a detour")


def check_exp_undoes_log(manifold: Manifold, a: Any, b: Any, rtol: float = 1e-6) -> None:
    """This holds unless the shortest path follows a boundary. Points have shape (..., dim).

    >>> check_exp_undoes_log(symmfd.load("saddle"), [0, 1], [1, 0])
    """
    miss = manifold.distance(manifold.exp(a, manifold.log(a, b)), b)
    allowed = rtol * manifold.distance(a, b) + _rounding(manifold, b)
    _require(miss <= allowed, f"exp(a, log(a, b)) ends {miss} away from b")


def check_transport_keeps_lengths(
    manifold: Manifold, a: Any, b: Any, v: Any, rtol: float = 1e-6
) -> None:
    """The vector v at a is as long at b. All three have shape (..., dim).

    >>> check_transport_keeps_lengths(symmfd.load("saddle"), [0, 1], [1, 0], [1, 1])
    """
    before, after = _norm(manifold, a, v), _norm(manifold, b, manifold.transport(a, b, v))
    _require(np.abs(after - before) <= rtol * before, f"a vector of length {before} became {after}")


def check_mean_is_midpoint(manifold: Manifold, a: Any, b: Any, rtol: float = 1e-6) -> None:
    """For one pair of points, each of shape (dim,).

    >>> check_mean_is_midpoint(symmfd.load("saddle"), [0, 1], [1, 0])
    """
    whole, halves = manifold.distance(a, b), manifold.distance(manifold.mean([a, b]), [a, b])
    allowed = rtol * whole + _rounding(manifold, b)
    _require(np.abs(halves - whole / 2) <= allowed, f"the mean divides {whole} into {halves}")


def check_closed_form(manifold: Manifold, a: Any, b: Any) -> None:
    """The general solver agrees with the closed form, or the reduction, that `auto` uses.

    >>> check_closed_form(symmfd.load("sphere"), [0, 1], [1, 0])
    """
    method = "closed_form" if "distance" in internals(manifold).definition.keys else "auto"
    quick, general = (manifold.geodesic(a, b, method=name) for name in (method, "spectral"))
    allowed = quick.error + general.error + _rounding(manifold, b)
    gap = np.abs(quick.length - general.length)
    _require(
        gap <= allowed, f"{quick.length} by the closed form, but {general.length} by the solver"
    )


def check_manifold(manifold: Manifold, max_examples: int = 20) -> None:
    """Run every check on seeded random points.

    >>> check_manifold(symmfd.load("saddle"), max_examples=2)
    """

    @settings(
        max_examples=max_examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(points(manifold), points(manifold), points(manifold), vectors(manifold))
    def every_property(a: Floats, b: Floats, c: Floats, v: Floats) -> None:
        check_zero_diagonal(manifold, a)
        check_symmetry(manifold, a, b)
        check_triangle_inequality(manifold, a, b, c)
        check_closed_form(manifold, a, b)
        check_transport_keeps_lengths(manifold, a, b, v)
        check_mean_is_midpoint(manifold, a, b)
        if not _touches_a_boundary(manifold, a, b):
            check_exp_undoes_log(manifold, a, b)

    every_property()


def _touches_a_boundary(manifold: Manifold, a: Floats, b: Floats) -> bool:
    """Whether a small step to one side or another takes part of the path out of the domain."""
    lower, upper = internals(manifold).domain.box
    steps = np.vstack([np.diag(upper - lower), np.diag(lower - upper)]) / _STEPS / 2
    path = manifold.geodesic(a, b).path(np.linspace(0, 1, 257))
    return not manifold.contains(path[:, None] + steps).all()


def _norm(manifold: Manifold, b: Any, v: Any) -> Floats:
    return np.asarray(np.sqrt(np.einsum("...i,...ij,...j->...", v, manifold.metric(b), v)))


def _rounding(manifold: Manifold, b: Any) -> Floats:
    """The length of a few roundings of a point's coordinates."""
    scales = np.sqrt(np.einsum("...ii->...i", manifold.metric(b)))
    return np.asarray(
        16 * _EPSILON * (scales * (np.abs(b) + internals(manifold).domain.periods)).sum(axis=-1)
    )


def _require(holds: Any, failure: str) -> None:
    if not np.all(holds):
        raise AssertionError(failure)
