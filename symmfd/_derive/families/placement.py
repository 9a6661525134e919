"""Where a family's mass lies, as formulas in its coordinates, so that nodes can follow it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from symmfd._base.arrays import Floats
from symmfd._derive.families.family import Family, root_of
from symmfd._derive.families.rules import ON_THE_LINE
from symmfd._derive.size import parts, symbols_in

_ZOOMS = 6
_MOST_FEATURES = 3


@dataclass(frozen=True)
class Placement:
    """At each probe, the median and half the gap between the quartiles."""

    centres: Floats
    widths: Floats

    @classmethod
    def of(cls, family: Family) -> Placement:
        """Locate the mass, starting from the mode: log p has a slope even where p underflows."""
        logarithm, probes = family.function(family.on_the_line), family.probes
        rule, rows = ON_THE_LINE[1](0.05), np.arange(len(probes))[:, None]
        centres, widths = np.zeros((len(probes), 1)), np.full((len(probes), 1), 1e-9)
        for _ in range(_ZOOMS):
            at = centres + widths * rule.nodes
            values = np.nan_to_num(logarithm(probes, at), nan=-np.inf, posinf=-np.inf)
            centres = at[rows, values.argmax(axis=1, keepdims=True)]
        for _ in range(3):
            at = centres + widths * rule.nodes
            values = np.nan_to_num(logarithm(probes, at), nan=-1e300, posinf=-1e300)
            mass = np.exp(values - values.max(axis=1, keepdims=True)) * rule.weights
            shares = (mass.cumsum(axis=1) - mass / 2) / mass.sum(axis=1, keepdims=True)
            low, middle, high = np.transpose(
                [np.interp([0.25, 0.5, 0.75], *row) for row in zip(shares, at, strict=True)]
            )
            centres, widths = middle[:, None], np.maximum((high - low)[:, None] / 2, 1e-300)
        return cls(centres[:, 0], widths[:, 0])


def crease(family: Family) -> Any | None:
    """Where the density has its one crease, as Laplace's has."""
    x, arguments = family.support.variable, []
    for part in parts([family.on_the_line]):
        if isinstance(part, sp.Abs | sp.sign):
            arguments.append(part.args[0])
        elif isinstance(part, sp.Min | sp.Max) or part.is_Relational:
            arguments.append(part.args[0] - part.args[1])
    roots = {root_of(argument, x) for argument in arguments if x in symbols_in(argument)}
    return roots.pop() if len(roots) == 1 else None


def fitted(family: Family, placement: Placement) -> tuple[Any, Any]:
    """Formulas for the centre and the width. They are exact in a location-scale family."""
    t, x = family.coordinates, family.support.variable
    logarithms = [sp.log(z) for z in t if z.is_positive]
    exponent = _regression(family, [*logarithms, *t], np.log(placement.widths), 0.2, halves=True)
    offset, powers = exponent.as_coeff_Add()
    width = sp.Rational(f"{float(sp.exp(offset)):.2g}") * sp.exp(powers)
    roots = {root_of(part, x) for part in parts([family.on_the_line]) if part.is_Add} - {None}
    features = list(dict.fromkeys([*sorted(roots, key=str), *t, *logarithms, width]))
    centre = _regression(family, features, placement.centres, 0.003 * placement.widths)
    return centre, width


def _regression(
    family: Family, features: list[Any], target: Floats, unit: Any, halves: bool = False
) -> Any:
    """Fit the target by a few features with round coefficients. Errors below `unit` are ignored."""
    at = np.zeros(1)
    columns = {f: family.function(f)(family.probes, at)[:, 0] / unit for f in (sp.S.One, *features)}
    columns = {f: column for f, column in columns.items() if np.isfinite(column).all()}
    chosen, rest, formula = [sp.S.One], target / unit, sp.S.Zero

    def fit(some: list[Any]) -> tuple[float, Floats]:
        matrix = np.column_stack([columns[feature] for feature in some])
        found = np.linalg.lstsq(matrix, rest, rcond=None)[0]
        return float(np.sqrt(np.mean((matrix @ found - rest) ** 2))), found

    for _ in range(_MOST_FEATURES):
        best = min(columns, key=lambda feature: fit([*chosen, feature])[0])
        if fit(chosen)[0] > max(1, 1.2 * fit([*chosen, best])[0]):
            chosen.append(best)
    # Each coefficient is rounded in turn, and the rest make up for it.
    while chosen:
        feature, found = chosen[-1], fit(chosen)[1][-1]
        if halves and feature != 1:
            rounded = sp.Rational(round(2 * found), 2)
        else:
            digits = int(np.ceil(np.log10(np.abs(columns[feature]).max() + 1e-300)))
            is_whole = abs(found - round(found)) * np.abs(columns[feature]).mean() < 10
            rounded = sp.Rational(str(round(found) if is_whole else round(found, digits)))
        formula, rest = formula + rounded * feature, rest - float(rounded) * columns[chosen.pop()]
    return formula
