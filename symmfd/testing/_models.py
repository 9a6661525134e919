"""Spaces of constant curvature, tori and cones in their usual charts, with exact distances.

The distances are textbook formulas in NumPy, and use nothing else of symmfd.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats
from symmfd.testing._changes import combination, rounded

Distance = Callable[[Floats, Floats], Floats]


@dataclass(frozen=True)
class Model:
    """Formulas are in the coordinates y0, y1, ..."""

    chart: str
    distance: Distance
    #: The line element, as a sum of weight * (covector . dy)^2.
    squares: list[tuple[str, list[str]]]
    #: Empty where the space has none.
    embedding: list[str]
    #: Further keys of the definition, in the coordinates x0, x1, ...
    keys: dict[str, Any] = field(default_factory=dict)
    is_minkowski: bool = False


def _names(dim: int) -> list[str]:
    return [f"y{i}" for i in range(dim)]


def _square(dim: int) -> str:
    return "(" + " + ".join(f"{y}^2" for y in _names(dim)) + ")"


def _diagonal(weights: list[str]) -> list[tuple[str, list[str]]]:
    axes = np.eye(len(weights), dtype=int).astype(str).tolist()
    return list(zip(weights, axes, strict=True))


def _norm(vectors: Floats) -> Floats:
    return np.asarray(np.linalg.norm(vectors, axis=1))


def _angle(a: Floats, b: Floats) -> Floats:
    """Kahan's formula, which is exact near 0 and near pi alike."""
    a, b = a / _norm(a)[:, None], b / _norm(b)[:, None]
    return 2 * np.arctan2(_norm(a - b), _norm(a + b))


def _on_a_cone(first: Floats, second: Floats, angle: Floats) -> Floats:
    """The law of cosines. Past half a turn the shortest path goes through the apex."""
    return np.hypot(first - second, 2 * np.sqrt(first * second) * np.sin(angle.clip(0, np.pi) / 2))


def _in_hyperbolic_space(first: Floats, second: Floats, angle: Floats) -> Floats:
    across = np.sqrt(np.sinh(first) * np.sinh(second)) * np.sin(angle / 2)
    return 2 * np.arcsinh(np.hypot(np.sinh((first - second) / 2), across))


def cartesian(rng: np.random.Generator, dim: int) -> Model:
    return Model("cartesian", lambda a, b: _norm(a - b), _diagonal(["1"] * dim), _names(dim))


def stereographic(rng: np.random.Generator, dim: int) -> Model:
    """The equator is at |y| = 2 sqrt(dim), so that points fall on both sides of it."""
    size, square = 4 * dim, _square(dim)

    def lifted(y: Floats) -> Floats:
        return np.column_stack([2 * np.sqrt(size) * y, size - (y**2).sum(axis=1)])

    above = [f"2*sqrt({size})*{y}" for y in _names(dim)] + [f"({size} - {square})"]

    def distance(a: Floats, b: Floats) -> Floats:
        if dim == 1:  # The chart leaves out one point, and that cuts a circle open.
            return np.asarray(2 * np.abs(np.arctan(a / 2) - np.arctan(b / 2))[:, 0])
        return _angle(lifted(a), lifted(b))

    return Model(
        "stereographic",
        distance,
        _diagonal([f"4*{size}/({size} + {square})^2"] * dim),
        [f"{entry}/({size} + {square})" for entry in above],
    )


def gnomonic(rng: np.random.Generator, dim: int) -> Model:
    radius, height = rounded(10 ** rng.uniform(-1, 2)), f"(1 + {_square(dim)})"

    def distance(a: Floats, b: Floats) -> Floats:
        return radius * _angle(*(np.column_stack([y, np.ones(len(y))]) for y in (a, b)))

    return Model(
        "gnomonic",
        distance,
        [*_diagonal([f"{radius}^2/{height}"] * dim), (f"-({radius}/{height})^2", _names(dim))],
        [f"{radius}*{y}/sqrt{height}" for y in [*_names(dim), "1"]],
    )


def hyperboloid(rng: np.random.Generator, dim: int) -> Model:
    height = f"(1 + {_square(dim)})"
    return Model(
        "hyperboloid",
        lambda a, b: _in_hyperbolic_space(np.arcsinh(_norm(a)), np.arcsinh(_norm(b)), _angle(a, b)),
        [*_diagonal(["1"] * dim), (f"-1/{height}", _names(dim))],
        [*_names(dim), f"sqrt{height}"],
        is_minkowski=True,
    )


def horospherical(rng: np.random.Generator, dim: int) -> Model:
    """The half space, with height exp(y0/2) above the plane of the other coordinates."""

    def distance(a: Floats, b: Floats) -> Floats:
        across = _norm(a[:, 1:] - b[:, 1:]) * np.exp(-(a[:, 0] + b[:, 0]) / 4) / 2
        return 2 * np.arcsinh(np.hypot(np.sinh((a[:, 0] - b[:, 0]) / 4), across))

    return Model("horospherical", distance, _diagonal(["1/4", *["exp(-y0)"] * (dim - 1)]), [])


def cone(rng: np.random.Generator, dim: int) -> Model:
    """dr^2 + (k r)^2 dOmega^2, with its apex at y = 0. Only k < 1 can be embedded."""
    k = float(rounded(rng.uniform(0.3, 1.3)))

    def distance(a: Floats, b: Floats) -> Floats:
        # A cone over two points is two rays, whatever its k.
        return _on_a_cone(_norm(a), _norm(b), _angle(a, b) * (k if dim > 1 else 1))

    return Model(
        f"cartesian, k = {k}",
        distance,
        [*_diagonal([f"{k}^2"] * dim), (f"(1 - {k}^2)/{_square(dim)}", _names(dim))],
        [*(f"{k}*{y}" for y in _names(dim)), f"sqrt((1 - {k}^2)*{_square(dim)})"] if k < 1 else [],
    )


def _directions(angles: Floats) -> Floats:
    ones = np.ones((len(angles), 1))
    return np.hstack([ones, np.cumprod(np.sin(angles), axis=1)]) * np.hstack([np.cos(angles), ones])


def polar(kind: str, rng: np.random.Generator, dim: int) -> Model:
    """dr^2 + f(r)^2 dOmega^2, by a radius y0 and hyperspherical angles. `dim` is at least 2."""
    k = float(rounded(rng.uniform(0.3, 1.3))) if kind == "cone" else 1.0
    width, height = {
        "sphere": ("sin(y0)", "cos(y0)"),
        "hyperbolic": ("sinh(y0)", "cosh(y0)"),
    }.get(kind, (f"{k}*y0", f"sqrt(1 - {k}^2)*y0"))

    def distance(a: Floats, b: Floats) -> Floats:
        if kind == "sphere":
            return _angle(_directions(a), _directions(b))
        law = _in_hyperbolic_space if kind == "hyperbolic" else _on_a_cone
        return law(a[:, 0], b[:, 0], k * _angle(_directions(a[:, 1:]), _directions(b[:, 1:])))

    radii = ["*".join([width, *(f"sin(y{j})" for j in range(1, i))]) for i in range(1, dim + 1)]
    around = [f"{radius}*cos(y{i})" for i, radius in enumerate(radii[:-1], 1)]
    domain = {f"x{i}": [0, "pi" if i or kind == "sphere" else "inf"] for i in range(dim - 1)}
    return Model(
        "polar" + (f", k = {k}" if kind == "cone" else ""),
        distance,
        _diagonal(["1", *(f"({radius})^2" for radius in radii[:-1])]),
        [*around, radii[-1], *([] if kind == "flat" else [height])] if k <= 1 else [],
        {"domain": domain, "periodic": {f"x{dim - 1}": "2*pi"}},
        is_minkowski=kind == "hyperbolic",
    )


def torus(rng: np.random.Generator, dim: int) -> Model:
    """A product of circles, whose angles are whole-number combinations of the coordinates.

    Up to `dim` shears hide the short vectors of the lattice, and further circles slant it.
    """
    shear = np.eye(dim)
    for _ in range(rng.integers(dim + 1) if dim > 1 else 0):
        i, j = rng.permutation(dim)[:2]
        shear[i] += rng.choice([-2, -1, 1, 2]) * shear[j]
    slants = rng.integers(-1, 2, (rng.integers(3), dim))
    windings = np.vstack([np.eye(dim), slants[slants.any(axis=1)]])
    radii = rounded(2 ** rng.uniform(-1, 1, len(windings)))
    triangle = np.linalg.qr(2 * np.pi * radii[:, None] * windings)[1]
    covectors = (windings @ shear).astype(int)
    angles = [combination(list(row), _names(dim)) for row in covectors]
    is_sheared = len(windings) > dim or (shear != np.eye(dim)).any()
    return Model(
        "sheared" if is_sheared else "rectangular",
        lambda a, b: to_the_lattice(triangle, (b - a) @ shear.T / (2 * np.pi)),
        [(f"{r}^2", row.astype(str).tolist()) for r, row in zip(radii, covectors, strict=True)],
        [f"{r}*{f}({t})" for r, t in zip(radii, angles, strict=True) for f in ("cos", "sin")],
        {"periodic": {f"x{i}": "2*pi" for i in range(dim)}},
    )


def to_the_lattice(triangle: Floats, steps: Floats) -> Floats:
    """The least |triangle @ (step - n)| over whole n, by Fincke and Pohst's enumeration."""
    rest = steps - np.rint(steps)
    least = ((rest @ triangle.T) ** 2).sum(axis=1)
    owner, used = np.arange(len(rest)), np.zeros(len(rest))
    for axis in reversed(range(len(triangle))):
        row = triangle[axis]
        reach = int(np.sqrt(least.max(initial=0)) / abs(row[axis]) + 1)
        turns = np.rint(rest @ row / row[axis])[:, None] + np.arange(-reach, reach + 1)
        tried = used[:, None] + ((rest @ row)[:, None] - turns * row[axis]) ** 2
        i, j = np.nonzero(tried <= least[owner, None])
        owner, used, rest = owner[i], tried[i, j], rest[i]
        rest[:, axis] -= turns[i, j]
    np.minimum.at(least, owner, used)
    return np.asarray(np.sqrt(least))
