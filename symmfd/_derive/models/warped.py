"""Surfaces of constant curvature whose metric depends on one coordinate, as in polar charts."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import sympy as sp

from symmfd._derive.constants import as_meant
from symmfd._derive.formulas import Formulas
from symmfd._derive.models.matching import (
    MOST_OPERATIONS,
    Model,
    common,
    either_root,
    is_identity,
    is_number,
    metric_of,
    shifted,
    step_of,
)
from symmfd._derive.size import operations


@dataclass(frozen=True)
class _Warp:
    """A surface with g = e du^2 + w(u) dv^2 and no boundary across v. u is 0 at `origin`."""

    formulas: Formulas
    axis: int
    origin: Any
    e: Any
    w: Any

    @classmethod
    def of(cls, formulas: Formulas, polar: bool) -> _Warp | None:
        """Recognise such a surface.

        If `polar`, u starts at a bound and v is periodic, so the domain is a disc, which is convex.
        Otherwise u is unbounded.
        """
        x = formulas.coordinates
        if len(x) != 2 or formulas.constraints:
            return None
        if (metric := metric_of(formulas)).keys() != {(0, 0), (1, 1)}:
            return None
        u = int(metric[0, 0].has(x[1]))
        e, w, bounded = metric[u, u], metric[1 - u, 1 - u], formulas.lower | formulas.upper
        if polar and not (u in formulas.lower and 1 - u in formulas.periods):
            return None
        if bounded.keys() != ({u} if polar else set()) or u in formulas.periods:
            return None
        if e.has(*x) or w.has(x[1 - u]) or operations(w) > MOST_OPERATIONS:
            return None
        origin = as_meant(formulas.lower[u]) if polar else _waist(w, x[u])
        return cls(formulas, u, origin, e, sp.expand_power_exp(shifted(w, {x[u]: x[u] + origin})))

    @property
    def ends(self) -> tuple[Any, Any, Any]:
        """u at both ends, and the step from one to the other."""
        a, b = self.formulas.start[self.axis], self.formulas.end[self.axis]
        return a - self.origin, b - self.origin, b - a

    @property
    def gap(self) -> Any:
        return step_of(self.formulas)[1 - self.axis]

    def derivative(self, order: int) -> Any:
        u = self.formulas.coordinates[self.axis]
        return self.w.diff(u, order).xreplace({u: sp.S.Zero})

    def matches(self, width: Callable[[Any], Any], *constants: Any) -> bool:
        u = self.formulas.coordinates[self.axis]
        return all(map(is_number, constants)) and is_identity(self.w - width(u))

    def model(self, name: str, distance: Any, chart: str, along: Any, across: Any) -> Model:
        """Build the model, with the scales `along` u and `across` it.

        A polar chart needs a whole turn.
        """
        period, order = self.formulas.periods.get(1 - self.axis), [self.axis, 1 - self.axis]
        is_whole = period is None or (
            "polar" in chart and common([as_meant(period) * across, 2 * sp.pi])
        )
        whole = chart if is_whole else None
        return Model(name, distance, whole, order, [along, across], [self.origin, 0])

    def hyperbolic(self, c: Any, s: Any, width: Any, across: Callable[[Any], Any]) -> Any:
        """The law of haversines where w = c width(s u)^2, so that the radius is sqrt(e) / |s|."""
        (a, b, step), radius = self.ends, sp.sqrt(self.e / s**2)
        sideways = width(s * a) * width(s * b) * across(sp.sqrt(c) * self.gap / radius) ** 2
        return 2 * radius * sp.asinh(sp.sqrt(sp.sinh(s * step / 2) ** 2 + sideways))


def _waist(w: Any, u: Any) -> Any:
    """Where the argument of a hyperbolic function in w is zero."""
    for call in sorted(w.atoms(sp.sinh, sp.cosh), key=str):
        if is_number(slope := call.args[0].diff(u)) and not slope.has(u):
            return -call.args[0].xreplace({u: sp.S.Zero}) / slope
    return sp.S.Zero


def _half_chord(angle: Any) -> Any:
    """Half the chord of an angle, up to half a turn: past that, a cone's paths cross its tip."""
    return sp.sin(sp.Min(sp.Abs(angle), sp.pi, evaluate=False) / 2)


def flat_polar(formulas: Formulas) -> Model | None:
    """w = c u^2."""
    if not (warp := _Warp.of(formulas, polar=True)):
        return None
    c, (a, b, step) = warp.derivative(2) / 2, warp.ends
    if not warp.matches(lambda u: c * u**2, c):
        return None
    turn = sp.sqrt(c / warp.e)
    distance = sp.sqrt(warp.e * (step**2 + 4 * a * b * _half_chord(turn * warp.gap) ** 2))
    return warp.model("a plane or a cone in polar coordinates", distance, "flat_polar", 1, turn)


def hyperbolic_polar(formulas: Formulas) -> Model | None:
    """w = c sinh(s u)^2."""
    if not (warp := _Warp.of(formulas, polar=True)) or not warp.w.has(sp.sinh, sp.cosh):
        return None
    s = either_root(warp.derivative(4) / warp.derivative(2)) / 2
    c = warp.derivative(2) / (2 * s**2)
    if not warp.matches(lambda u: c * sp.sinh(s * u) ** 2, c, s):
        return None
    name, turn = "a hyperbolic plane or cone in polar coordinates", sp.sqrt(c * s**2 / warp.e)
    distance = warp.hyperbolic(c, s, sp.sinh, _half_chord)
    return warp.model(name, distance, "hyperbolic_polar", abs(s), turn)


def fermi(formulas: Formulas) -> Model | None:
    """w = c cosh(s u)^2."""
    if not (warp := _Warp.of(formulas, polar=False)) or not warp.w.has(sp.sinh, sp.cosh):
        return None
    c = warp.derivative(0)
    s = either_root(warp.derivative(2) / (2 * c))
    if not warp.matches(lambda u: c * sp.cosh(s * u) ** 2, c, s):
        return None
    name = "a hyperbolic plane, measured from a geodesic"
    distance = warp.hyperbolic(c, s, sp.cosh, lambda t: sp.sinh(t / 2))
    return warp.model(name, distance, "fermi", s, sp.sqrt(c * s**2 / warp.e))


def horocyclic(formulas: Formulas) -> Model | None:
    """w = c exp(s u)^2."""
    if not (warp := _Warp.of(formulas, polar=False)) or not warp.w.has(sp.exp):
        return None
    c = warp.derivative(0)
    s = warp.derivative(1) / (2 * c)
    if not warp.matches(lambda u: c * sp.exp(2 * s * u), c, s):
        return None
    name = "a hyperbolic plane, measured from a horocycle"
    distance = warp.hyperbolic(c, s, sp.exp, lambda t: t / 2)
    return warp.model(name, distance, "horocyclic", s, sp.sqrt(c * s**2 / warp.e))
