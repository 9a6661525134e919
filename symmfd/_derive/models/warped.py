"""Surfaces of constant curvature whose metric depends on one coordinate, as in polar charts."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import sympy as sp

from symmfd._derive.formulas import Formulas
from symmfd._derive.models.matching import MOST_OPERATIONS, at_origin, either_root, matches, step_of
from symmfd._derive.size import operations
from symmfd._derive.symmetry import reduced_metric


@dataclass(frozen=True)
class _Warp:
    """A surface with g = e du^2 + w(u) dv^2 and no boundary across v. `gap` is the way along v."""

    formulas: Formulas
    axis: int
    e: Any
    w: Any
    gap: Any

    @classmethod
    def of(cls, formulas: Formulas, polar: bool) -> _Warp | None:
        """With u from 0 and v periodic if `polar`: a disc is convex. Else with u unbounded."""
        x, metric = formulas.coordinates, reduced_metric(formulas)
        if len(x) != 2 or metric.keys() != {(0, 0), (1, 1)} or formulas.constraints:
            return None
        u = int(metric[0, 0].has(x[1]))
        v, bounded = 1 - u, formulas.lower.keys() | formulas.upper.keys()
        if polar and not (formulas.lower.get(u) == 0 and v in formulas.periods):
            return None
        if bounded != ({u} if polar else set()) or u in formulas.periods:
            return None
        gap = step_of(formulas)[v]
        return (
            cls(formulas, u, metric[u, u], metric[v, v], gap)
            if operations(metric[v, v]) <= MOST_OPERATIONS
            else None
        )

    @property
    def ends(self) -> tuple[Any, Any]:
        return self.formulas.start[self.axis], self.formulas.end[self.axis]

    def derivative(self, order: int) -> Any:
        return at_origin(self.formulas, self.w.diff(self.formulas.coordinates[self.axis], order))

    def matches(self, width: Callable[[Any], Any], *constants: Any) -> bool:
        entries = {self.axis: self.e, 1 - self.axis: width(self.formulas.coordinates[self.axis])}
        return matches(self.formulas, lambda i, j: int(i == j) * entries[i], self.e, *constants)

    def hyperbolic(self, c: Any, s: Any, width: Any, across: Callable[[Any], Any]) -> Any:
        """The law of haversines where w = c width(s u)^2, so that the radius is sqrt(e) / |s|."""
        (a, b), radius = self.ends, sp.sqrt(self.e / s**2)
        sideways = width(s * a) * width(s * b) * across(sp.sqrt(c) * self.gap / radius) ** 2
        return 2 * radius * sp.asinh(sp.sqrt(sp.sinh(s * (b - a) / 2) ** 2 + sideways))


def _half_chord(angle: Any) -> Any:
    """Beyond half a turn, the shortest way on a cone is through its tip."""
    return sp.sin(sp.Min(sp.Abs(angle), sp.pi, evaluate=False) / 2)


def flat_polar(formulas: Formulas) -> Any | None:
    """w = c u^2."""
    if not (warp := _Warp.of(formulas, polar=True)):
        return None
    c, (a, b) = warp.derivative(2) / 2, warp.ends
    if not warp.matches(lambda u: c * u**2, c):
        return None
    sideways = 4 * a * b * _half_chord(sp.sqrt(c / warp.e) * warp.gap) ** 2
    return sp.sqrt(warp.e * ((b - a) ** 2 + sideways))


def hyperbolic_polar(formulas: Formulas) -> Any | None:
    """w = c sinh(s u)^2."""
    if not (warp := _Warp.of(formulas, polar=True)) or not warp.w.has(sp.sinh, sp.cosh):
        return None
    s = either_root(warp.derivative(4) / warp.derivative(2)) / 2
    c = warp.derivative(2) / (2 * s**2)
    is_model = warp.matches(lambda u: c * sp.sinh(s * u) ** 2, c, s)
    return warp.hyperbolic(c, s, sp.sinh, _half_chord) if is_model else None


def fermi(formulas: Formulas) -> Any | None:
    """w = c cosh(s u)^2."""
    if not (warp := _Warp.of(formulas, polar=False)) or not warp.w.has(sp.sinh, sp.cosh):
        return None
    c = warp.derivative(0)
    s = either_root(warp.derivative(2) / (2 * c))
    is_model = warp.matches(lambda u: c * sp.cosh(s * u) ** 2, c, s)
    return warp.hyperbolic(c, s, sp.cosh, lambda t: sp.sinh(t / 2)) if is_model else None


def horocyclic(formulas: Formulas) -> Any | None:
    """w = c exp(s u)^2."""
    if not (warp := _Warp.of(formulas, polar=False)) or not warp.w.has(sp.exp):
        return None
    c = warp.derivative(0)
    s = warp.derivative(1) / (2 * c)
    is_model = warp.matches(lambda u: c * sp.exp(2 * s * u), c, s)
    return warp.hyperbolic(c, s, sp.exp, lambda t: t / 2) if is_model else None
