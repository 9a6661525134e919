"""Random invertible changes of coordinates, each both as formulas and as a NumPy function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats

_NARROWEST, _WIDEST = 1e-3, 0.3


def rounded(values: object) -> Floats:
    """Short numbers, so that a space's file can be read and its formulas lose nothing."""
    return np.asarray(values, dtype=np.float64).round(3)


def combination(weights: Sequence[object] | Floats, terms: Sequence[str]) -> str:
    """The formula for the sum of weight times term, without its zeros and ones."""
    products = [
        "*".join(f"({factor})" for factor in (str(weight), term) if factor not in ("1", "1.0"))
        for weight, term in zip(weights, terms, strict=True)
        if str(weight) not in ("0", "0.0", "-0.0") and term != "0"
    ]
    return " + ".join(product or "1" for product in products) or "0"


@dataclass(frozen=True)
class Profile:
    """A function of one number: its formula and its slope's, in `{t}`, and its values."""

    formula: str
    slope: str
    at: Callable[[Floats], Floats]


_SINE = Profile("sin({t})", "cos({t})", np.sin)


def _step(width: float) -> Profile:
    return Profile(
        f"tanh({{t}}/{width})",
        f"(1 - tanh({{t}}/{width})^2)/{width}",
        lambda t: np.tanh(t / width),
    )


def _periodic_step(width: float) -> Profile:
    """One narrow rise in each turn. Its slope is the Poisson kernel less 1, so it exceeds -1."""
    r = round(1 - width, 6)
    return Profile(
        f"2*atan({r}*sin({{t}})/(1 - {r}*cos({{t}})))",
        f"(1 - {r}^2)/((1 - {r})^2 + 4*{r}*sin({{t}}/2)^2) - 1",
        lambda t: 2 * np.arctan(r * np.sin(t) / (1 - r * np.cos(t))),
    )


@dataclass(frozen=True)
class Ridge:
    """x -> direction * profile(normal . x + offset)."""

    direction: Floats
    normal: Floats
    offset: float
    profile: Profile


@dataclass(frozen=True)
class Change:
    """x -> matrix @ x, plus some ridges."""

    name: str
    matrix: Floats
    ridges: Sequence[Ridge] = ()

    def __call__(self, x: Floats) -> Floats:
        y = x @ self.matrix.T
        for ridge in self.ridges:
            y = y + np.outer(ridge.profile.at(x @ ridge.normal + ridge.offset), ridge.direction)
        return y

    def formulas(self, x: list[str]) -> list[str]:
        heights = [ridge.profile.formula.format(t=_argument(ridge, x)) for ridge in self.ridges]
        return [
            combination([*row, *(ridge.direction[i] for ridge in self.ridges)], [*x, *heights])
            for i, row in enumerate(self.matrix)
        ]

    def jacobian(self, x: list[str]) -> list[list[str]]:
        slopes = [ridge.profile.slope.format(t=_argument(ridge, x)) for ridge in self.ridges]
        return [
            [
                combination(
                    [entry, *(round(r.direction[i] * r.normal[j], 9) for r in self.ridges)],
                    ["1", *slopes],
                )
                for j, entry in enumerate(row)
            ]
            for i, row in enumerate(self.matrix)
        ]


def _argument(ridge: Ridge, x: list[str]) -> str:
    return f"({combination([*ridge.normal, ridge.offset], [*x, '1'])})"


def _sparse(rng: np.random.Generator, dim: int, among: Sequence[int], values: Floats) -> Floats:
    """A vector with some of `values` on random axes `among`, and zeros elsewhere."""
    vector, axes = np.zeros(dim), rng.permutation(among)[: len(values)]
    vector[axes] = values[: len(axes)]
    return vector


def _width(rng: np.random.Generator) -> float:
    return float(f"{np.exp(rng.uniform(np.log(_NARROWEST), np.log(_WIDEST))):.2g}")


def _phase(rng: np.random.Generator) -> float:
    return float(rounded(rng.uniform(0, 2 * np.pi)))


def linear(rng: np.random.Generator, dim: int) -> Change:
    """Two rotations about a stretch, with a condition number of up to 16."""
    first, second = (np.linalg.qr(rng.normal(size=(dim, dim)))[0] for _ in range(2))
    return Change("linear", rounded(first * 4 ** rng.uniform(-1, 1, dim) @ second))


def wavy(rng: np.random.Generator, dim: int, *, periodic: bool = False) -> Change:
    """Each coordinate waves with some that come before it, so the Jacobian is triangular.

    The first waves with itself, too gently to fold. A `periodic` change keeps periods of 2 pi.
    """
    order, ridges = rng.permutation(dim).tolist(), []
    for rank, axis in enumerate(order):
        sizes = rng.integers(1, 3, 2) if periodic else rounded(rng.uniform(0.5, 2.5, 2))
        normal = _sparse(rng, dim, order[:rank] or [axis], sizes * rng.choice([-1, 1], 2))
        height = rng.uniform(0.2, 0.8) / (1 if rank else np.abs(normal).max())
        ridges.append(Ridge(rounded(height * np.eye(dim)[axis]), normal, _phase(rng), _SINE))
    return Change("wavy", np.eye(dim), ridges)


def step(rng: np.random.Generator, dim: int) -> Change:
    """One side of a plane slides or draws away from the other, over a narrow band."""
    normal = _sparse(rng, dim, range(dim), rng.normal(size=rng.integers(1, 3)))
    normal = rounded(normal / np.linalg.norm(normal))
    direction = rounded(_sparse(rng, dim, range(dim), rng.uniform(-1, 1, 2)))
    direction *= -1 if direction @ normal < 0 else 1
    width, offset = _width(rng), float(rounded(rng.uniform(-1, 1)))
    return Change(f"step {width}", np.eye(dim), [Ridge(direction, normal, offset, _step(width))])


def periodic_step(rng: np.random.Generator, dim: int) -> Change:
    normal = _sparse(rng, dim, range(dim), rng.choice([-1, 1], rng.integers(1, 3)))
    direction = rounded(_sparse(rng, dim, range(dim), rng.uniform(-0.4, 0.4, 2)))
    direction *= -1 if direction @ normal < 0 else 1
    width = _width(rng)
    ridge = Ridge(direction, normal, _phase(rng), _periodic_step(width))
    return Change(f"step {width}", np.eye(dim), [ridge])


def wavy_angles(rng: np.random.Generator, dim: int) -> Change:
    """For polar coordinates: each moves within its own range, which ends at multiples of pi."""
    ridges = []
    for axis in np.eye(dim):
        waves = int(rng.integers(1, 4))
        ridges.append(Ridge(rounded(rng.uniform(-0.7, 0.7) / waves * axis), waves * axis, 0, _SINE))
    return Change("wavy", np.eye(dim), ridges)


def twist(rng: np.random.Generator, dim: int) -> Change:
    """For polar coordinates: the last angle turns over a narrow band of another coordinate."""
    axes, width = np.eye(dim), _width(rng)
    direction, offset = rounded(rng.uniform(-1, 1) * axes[-1]), float(rounded(-rng.uniform(0.5, 2)))
    ridge = Ridge(direction, axes[rng.integers(dim - 1)], offset, _step(width))
    return Change(f"step {width}", axes, [ridge])
