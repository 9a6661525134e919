"""Conformally flat spaces with competing routes, each with a shortest or a planted path.

A scene lives in the box [-2, 2] of the coordinates y. Its `ceiling` shares no code with the solver.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.interpolate import RectBivariateSpline
from scipy.optimize import minimize_scalar
from scipy.sparse.csgraph import dijkstra
from scipy.stats import special_ortho_group

from symmfd._base.arrays import Floats

Generator = np.random.Generator
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)
_PANELS = 600


@dataclass(frozen=True)
class Scene:
    #: The time that a unit step takes, as a formula in y and as a function of points (n, dim).
    formula: str
    slowness: Callable[[Floats], Floats]
    #: From two points to the length of some path between them: the shortest, if `is_exact`.
    ceiling: Callable[[Floats, Floats], float]
    is_exact: bool = False
    parameters: dict[str, Any] = field(default_factory=dict)
    constraints: list[str] = field(default_factory=list)
    contains: Callable[[Floats], np.ndarray] = lambda points: np.ones(len(points), bool)


def _uniform(points: Floats) -> Floats:
    return np.ones(len(points))


def _cost(slowness: Callable[[Floats], Floats], *vertices: Floats) -> float:
    """Of a polyline, by Gauss's rule on panels that are shorter than any planted feature."""
    corners = np.array(vertices)
    t = ((np.arange(_PANELS)[:, None] + (_NODES + 1) / 2) / _PANELS).ravel()
    steps = np.diff(corners, axis=0)
    values = slowness(
        (corners[:-1, None] + t[:, None] * steps[:, None]).reshape(-1, steps.shape[1])
    )
    means = (values.reshape(len(steps), _PANELS, -1) @ _WEIGHTS).mean(axis=1) / 2
    return float(means @ np.linalg.norm(steps, axis=1))


def _linear(weights: Floats, offset: float) -> str:
    return (
        "("
        + " + ".join(f"({w!r})*y[{i}]" for i, w in enumerate(weights.tolist()) if w)
        + f" - ({offset!r}))"
    )


def _frame(rng: Generator, dim: int) -> Floats:
    """Orthonormal rows: the axes, or else a random rotation of them."""
    return np.eye(dim) if rng.random() < 0.4 else special_ortho_group.rvs(dim, random_state=rng)


def _by_way_of(
    slowness: Callable[[Floats], Floats], across: Floats, offsets: Floats
) -> Callable[[Floats, Floats], float]:
    """The cheaper of the chord, and the way along the subspace `across @ y = offsets`."""

    def ceiling(a: Floats, b: Floats) -> float:
        enter, leave = (end - (across @ end - offsets) @ across for end in (a, b))
        ways = (
            _cost(slowness, a, enter + s * (leave - enter), leave + s * (enter - leave), b)
            for s in (0.02, 0.1, 0.25)
        )
        return min(_cost(slowness, a, b), *ways)

    return ceiling


def valley(rng: Generator, dim: int) -> Scene:
    across = _frame(rng, dim)[1 : 1 + rng.choice([1, dim - 1, int(rng.integers(1, dim))])]
    offsets = rng.uniform(-1, 1, len(across)) / np.sqrt(len(across))
    width, depth = 10 ** rng.uniform(-1.6, -0.5), rng.uniform(0.7, 0.95)
    square = " + ".join(
        f"{_linear(row, float(c))}^2" for row, c in zip(across, offsets, strict=True)
    )

    def slowness(y: Floats) -> Floats:
        return 1 - depth * np.exp(-((y @ across.T - offsets) ** 2).sum(axis=1) / width**2)

    formula = f"1 - {depth!r}*exp(-({square})/{width**2!r})"
    return Scene(formula, slowness, _by_way_of(slowness, across, offsets))


def layer(rng: Generator, dim: int) -> Scene:
    """Two units of a layer make a road."""
    weights = rng.normal(size=(20, dim)) * 0.3
    biases = rng.normal(size=20)
    outputs = rng.normal(size=20) * 0.02
    normal, offset, width = _frame(rng, dim)[1], rng.uniform(-1, 1), 10 ** rng.uniform(-2.3, -0.7)
    weights[:2] = normal / width
    biases[:2] = np.array([1, -1]) - offset / width
    outputs[:2] = (-1, 1)

    def slowness(y: Floats) -> Floats:
        return np.exp(np.tanh(y @ weights.T + biases) @ outputs)

    ceiling = _by_way_of(slowness, normal[None], np.array([offset]))
    return Scene(
        "exp(dot(v, tanh(W @ y + c)))",
        slowness,
        ceiling,
        parameters={"W": weights, "c": biases, "v": outputs},
    )


def kernels(rng: Generator, dim: int) -> Scene:
    """Travel is cheap round each of a few centres."""
    centres = rng.uniform(-1.5, 1.5, (rng.integers(3, 9), dim))
    width = rng.uniform(0.15, 0.4) * dim**0.4

    def slowness(y: Floats) -> Floats:
        return 1 / (1 + 8 * np.exp(-((y[:, None] - centres) ** 2).sum(axis=2) / width**2).sum(1))

    points = list(centres)
    between = np.array([[_cost(slowness, p, q) for q in points] for p in points])

    def ceiling(a: Floats, b: Floats) -> float:
        first, last = (np.array([_cost(slowness, end, c) for c in points]) for end in (a, b))
        return min(_cost(slowness, a, b), float((first[:, None] + dijkstra(between) + last).min()))

    formula = f"1/(1 + 8*sum(exp(-sum((C - y)^2, axis=1)/{width**2!r})))"
    return Scene(formula, slowness, ceiling, parameters={"C": centres})


def grid(rng: Generator, dim: int) -> Scene:
    """A level cost grid with a few small lakes and one road, in the first two coordinates."""
    side = int(rng.integers(60, 160))
    axis, logs = np.linspace(-4, 4, side), np.zeros((side, side))
    lakes = rng.integers(side // 4, 3 * side // 4, (4, 2))
    road = int(rng.integers(side // 4, 3 * side // 4))
    for i, j in lakes:
        logs[i - 1 : i + 2, j - 1 : j + 2] = np.log(10)
    logs[:, road : road + 2] = np.log(0.3)
    spline, cell = RectBivariateSpline(axis, axis, logs), 8 / (side - 1)

    def slowness(y: Floats) -> Floats:
        return np.exp(spline.ev(*y[:, :2].clip(-4, 4).T))

    by_road = _by_way_of(slowness, np.eye(dim)[1:2], np.array([axis[road] + cell / 2]))

    def ceiling(a: Floats, b: Floats) -> float:
        beside = np.array([a[1] - b[1], b[0] - a[0], *[0] * (dim - 2)])
        beside *= 3 * cell / np.linalg.norm(beside)
        ways = (_cost(slowness, a, (a + b) / 2 + side * beside, b) for side in (-2, -1, 1, 2))
        return min(by_road(a, b), *ways)

    formula = f"exp(interpolate(H, (y[0] + 4)/{cell!r}, (y[1] + 4)/{cell!r}))"
    return Scene(formula, slowness, ceiling, parameters={"H": logs})


def passage(rng: Generator, dim: int) -> Scene:
    """A wall with a small hole, and a long way round it."""
    frame, radius = _frame(rng, dim), 10 ** rng.uniform(-1.7, -0.7)
    hole = rng.uniform(-1, 1, dim - 1) / np.sqrt(dim - 1)
    square = " + ".join(
        f"{_linear(row, float(c))}^2" for row, c in zip(frame[1:], hole, strict=True)
    )
    wall, end = _linear(frame[0], 0.0), _linear(frame[1], 2.5)
    rule = f"{wall}^2 > 0.01 or {square} < {radius**2!r} or {end} > 0"

    def ceiling(a: Floats, b: Floats) -> float:
        first, last = np.sign([frame[0] @ a, frame[0] @ b])
        mouths = (np.r_[0.1 * side, hole] @ frame for side in (first, last))
        return _cost(_uniform, a, b) if first == last else _cost(_uniform, a, *mouths, b)

    return Scene(
        "1", _uniform, ceiling, constraints=[rule], contains=lambda y: np.abs(y @ frame[0]) > 0.11
    )


def polygons(rng: Generator, dim: int) -> Scene:
    """Convex polygons in the plane. The visibility graph gives the distance."""
    shapes = []
    for _ in range(rng.integers(2, 13)):
        sides = int(rng.integers(3, 6))
        angles = 2 * np.pi * (np.arange(sides) + rng.uniform(0, 0.45, sides)) / sides
        corners = np.c_[np.cos(angles), np.sin(angles)] * 10 ** rng.uniform(
            [-1.7, -0.9], [-0.5, -0.2]
        )
        shapes.append(
            corners @ special_ortho_group.rvs(2, random_state=rng) + rng.uniform(-1.7, 1.7, 2)
        )
    faces = []
    for corners in shapes:
        normals = (np.roll(corners, -1, axis=0) - corners) @ np.array([[0, -1.0], [1, 0]])
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        faces.append((normals, (normals * corners).sum(axis=1)))

    def ceiling(a: Floats, b: Floats) -> float:
        points = np.vstack([a, b, *shapes])
        steps = points - points[:, None]
        lengths = np.linalg.norm(steps, axis=2)
        for normals, offsets in faces:
            rates, gaps = steps @ normals.T, (offsets - 1e-10 - points @ normals.T)[:, None]
            with np.errstate(all="ignore"):
                enters = np.where(
                    rates < 0, gaps / rates, np.where((rates == 0) & (gaps < 0), 1, 0)
                )
                leaves = np.where(rates > 0, gaps / rates, 1)
            lengths[np.maximum(enters.max(axis=2), 0) < np.minimum(leaves.min(axis=2), 1)] = np.inf
        return float(dijkstra(lengths, indices=0)[1])

    def contains(y: Floats) -> np.ndarray:
        return np.all(
            [(y @ normals.T - offsets).max(axis=1) > 1e-3 for normals, offsets in faces], axis=0
        )

    rules = [
        " or ".join(f"{_linear(n, float(c))} > 0" for n, c in zip(*own, strict=True))
        for own in faces
    ]
    return Scene("1", _uniform, ceiling, True, constraints=rules, contains=contains)


def layers(rng: Generator, dim: int) -> Scene:
    """Parallel layers. The first arrival is the direct ray, or a head wave along some interface."""
    normal, count = _frame(rng, dim)[1], int(rng.integers(1, 6))
    tops, times = np.sort(rng.uniform(-1.5, 1.5, count)), 10 ** rng.uniform(-0.4, 0.2, count + 1)
    edges = np.r_[-np.inf, tops, np.inf]

    def crossed(start: float, end: float) -> Floats:
        return np.diff(edges.clip(min(start, end), max(start, end)))

    def arrival(thicknesses: Floats, along: float, least: float) -> float:
        """The time is the largest of p x + Σ h sqrt(s² - p²) over the ray parameters p."""
        slowest = min(least, times[thicknesses > 0].min(initial=np.inf))

        def time(p: float) -> float:
            return float(p * along + thicknesses @ np.sqrt(np.maximum(times**2 - p**2, 0)))

        found = minimize_scalar(
            lambda p: -time(p), bounds=(0, slowest), method="bounded", options={"xatol": 1e-13}
        )
        return max(-float(found.fun), time(slowest))

    def ceiling(a: Floats, b: Floats) -> float:
        first, last = normal @ a, normal @ b
        along = float(np.linalg.norm(b - a - (last - first) * normal))
        waves = (
            arrival(crossed(first, top) + crossed(top, last), along, times[k : k + 2].min())
            for k, top in enumerate(tops)
        )
        return min(arrival(crossed(first, last), along, np.inf), *waves)

    cases = "".join(
        f"({float(s)!r}, {_linear(normal, float(top))} < 0), "
        for s, top in zip(times, tops, strict=False)
    )
    formula = f"Piecewise({cases}({float(times[-1])!r}, True))"
    return Scene(formula, lambda y: times[np.searchsorted(tops, y @ normal)], ceiling, True)


#: Each kind of scene, with the most dimensions that it has.
SCENES: dict[str, tuple[Callable[[Generator, int], Scene], int]] = {
    "valley": (valley, 12),
    "polygons": (polygons, 2),
    "kernels": (kernels, 12),
    "layers": (layers, 3),
    "layer": (layer, 12),
    "passage": (passage, 12),
    "grid": (grid, 3),
}
