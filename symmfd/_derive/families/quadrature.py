"""The Fisher metric as a weighted sum over nodes, which move with the distribution."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import sympy as sp

from symmfd._base.arrays import Floats
from symmfd._base.locks import cached_property
from symmfd._definition.as_text import formula_text
from symmfd._derive.arrays.calls import packed
from symmfd._derive.arrays.language import total
from symmfd._derive.families import rules
from symmfd._derive.families.family import Family
from symmfd._derive.families.placement import Placement, crease, fitted
from symmfd._derive.families.rules import Rule, Scheme
from symmfd._derive.families.separation import separated
from symmfd._derive.size import operations, symbols_in

#: The most operations in all the nodes' terms together, which the kernels hold written out.
MOST_OPERATIONS = 16_000
# The tolerance of a rule whose error is measured with each distance, and of one that is taken as
# exact.
_ACCURATE, _EXACT = 1e-11, 1e-14
_STEPS = 0.8 * 0.85 ** np.arange(22)
_FINEST_STEP = 0.01
_MOST_TO_TIDY = 80
_MOST_NODES = 1024


@dataclass(frozen=True)
class Integrand:
    """The log density and the scores, as functions of a variable that the rule's nodes give."""

    family: Family
    logarithm: Any
    scores: list[Any]
    schemes: list[Scheme]

    @classmethod
    def of(cls, family: Family, placement: Placement | None) -> Integrand:
        support, logarithm = family.support, family.on_the_line
        scores = [logarithm.diff(z) for z in family.coordinates]
        if placement is None:
            return cls(family, logarithm, scores, [rules.over_counts(support.lower, support.upper)])
        x, (centre, width), corner = support.variable, fitted(family, placement), crease(family)
        moved = {x: (centre if corner is None else corner) + width * x}
        logarithm, *scores = (_tidy(part.xreplace(moved)) for part in (logarithm, *scores))
        logarithm = _tidy(logarithm + sp.expand_log(sp.log(width)))
        schemes = rules.ON_THE_LINE if corner is None else rules.ON_HALF_LINES
        return cls(family, logarithm, scores, schemes)

    @cached_property
    def inner(self) -> set[Any]:
        """The coordinates that change the distribution's shape, and the variable."""
        family = self.family
        return {*symbols_in(self.logarithm)} & {*family.coordinates} | {family.support.variable}

    @cached_property
    def _functions(self) -> list[Any]:
        return [self.family.function(part) for part in (self.logarithm, *self.scores)]

    def terms(self, rule: Rule) -> Floats:
        """Each node's part in the mass and in the metric's diagonal: (1 + dim, probes, nodes)."""
        logarithm, *scores = (f(self.family.probes, rule.nodes) for f in self._functions)
        with np.errstate(all="ignore"):
            terms = rule.weights * np.exp(logarithm) * np.square([1 + 0 * logarithm, *scores])
        return np.where(np.isfinite(terms), terms, 0)

    def trimmed(self, rule: Rule, share: float) -> Rule:
        """The rule without the outer nodes whose part is below this share at every probe."""
        terms = self.terms(rule)
        matters = (terms > share * terms.sum(axis=2, keepdims=True)).any(axis=(0, 1))
        inside = np.maximum.accumulate(matters) & np.maximum.accumulate(matters[::-1])[::-1]
        return rule.take(inside)

    def chosen(self, tolerance: float, most: int) -> tuple[Scheme, float, bool]:
        """The scheme and the step with the fewest nodes, and whether they meet the tolerance."""
        tried: list[tuple[float, int, int, float]] = []
        truth = self.terms(self.schemes[-1](_FINEST_STEP)).sum(axis=2)
        for index, scheme in enumerate(self.schemes):
            for step in _STEPS:
                rule = self.trimmed(scheme(step), tolerance / 1e4)
                if len(rule.nodes) > most and tried:
                    break
                error = np.max(np.abs(self.terms(rule).sum(axis=2) - truth) / (truth + 1e-300))
                tried.append((max(error, tolerance), len(rule.nodes), index, step))
                if error <= tolerance:
                    break
        error, _, index, step = min(tried)
        return self.schemes[index], step, error <= tolerance


def by_quadrature(integrand: Integrand) -> tuple[Any, dict[str, Any] | None] | None:
    """The metric as a matrix, and what is needed to measure its error, if it has any.

    None if the sums would be too long. A factor of a score that the shape does not depend on is
    taken out of the sums, so that for a location and a scale they are plain numbers.
    """
    family, inner = integrand.family, integrand.inner
    x, outer, support = family.support.variable, {*family.coordinates} - inner, family.support
    scores = [separated(s, inner, outer) if outer else None for s in integrand.scores]
    expanded = [terms or {s: sp.S.One} for terms, s in zip(scores, integrand.scores, strict=True)]
    # Terms with the same coefficient share one sum.
    grouped = [_by_coefficient(terms, outer) for terms in expanded]
    functions = list(dict.fromkeys(f for terms in grouped for f in terms.values()))
    used = set().union(*map(symbols_in, (integrand.logarithm, *functions)))
    size = operations(integrand.logarithm) + sum(map(operations, functions)) + len(functions) ** 2
    most = 4000 if used <= {x} else MOST_OPERATIONS // size
    is_fixed, as_arrays = not used & {*family.coordinates}, False
    if support.is_discrete and math.isfinite(support.upper - support.lower):
        rule, finer = integrand.schemes[0](1), None
    else:
        tolerance = _EXACT if is_fixed else _ACCURATE
        scheme, step, is_met = integrand.chosen(tolerance, most)
        if as_arrays := not is_met and most < _MOST_NODES:
            most = _MOST_NODES
            scheme, step, is_met = integrand.chosen(tolerance, most)
        rule = integrand.trimmed(scheme(step), tolerance / 1e4)
        finer = None if is_fixed and is_met else integrand.trimmed(scheme(0.6 * step), 1e-30)
    if len(rule.nodes) > most:
        return None
    if as_arrays:
        moments = _moments_by_arrays(integrand, functions, rule)
    else:
        moments = _moments(integrand, functions, rule, used <= {x})

    def entry(i: int, j: int) -> Any:
        pairs = ((c * d, f, g) for c, f in grouped[i].items() for d, g in grouped[j].items())
        return sp.Add(*(factor * moments[frozenset((f, g))] for factor, f, g in pairs))

    dim = len(scores)
    metric = sp.Matrix(dim, dim, lambda i, j: entry(i, j) if i <= j else 0)
    return metric, _facts(integrand, finer) if finer else None


def _by_coefficient(terms: dict[Any, Any], outer: set[Any]) -> dict[Any, Any]:
    grouped: dict[Any, Any] = {}
    for function, coefficient in terms.items():
        number, rest = sp.factor_terms(coefficient).as_independent(*outer, as_Add=False)
        number, rest = (number, rest) if outer else (coefficient, sp.S.One)
        grouped[rest] = grouped.get(rest, sp.S.Zero) + number * function
    return grouped


def _moments(
    integrand: Integrand, functions: list[Any], rule: Rule, are_numbers: bool
) -> dict[frozenset[Any], Any]:
    """The mean of each product of two functions."""
    family, pairs = integrand.family, list(combinations_with_replacement(functions, 2))
    x = family.support.variable
    if are_numbers:
        at = {
            f: family.function(f)(family.probes[:1], rule.nodes)[0]
            for f in (integrand.logarithm, *functions)
        }
        mass = rule.weights * np.exp(at[integrand.logarithm])
        sums = {frozenset((f, g)): math.fsum((mass * at[f] * at[g])[mass > 0]) for f, g in pairs}
        moments = {key: sp.Float(total) for key, total in sums.items()}
    else:
        columns = []
        for node, weight in zip(rule.nodes, rule.weights, strict=True):
            value = {x: sp.Integer(node) if node % 1 == 0 and abs(node) < 1e3 else sp.Float(node)}
            if (logarithm := integrand.logarithm.xreplace(value)) != -sp.oo:
                # SymPy would take a float out as a factor, which may be past the range of a double.
                constant, rest = logarithm.as_independent(*symbols_in(logarithm), as_Add=True)
                offset = sp.Rational(float(constant) + math.log(weight))
                mass = sp.exp(offset + rest) if rest != 0 else sp.Float(math.exp(offset))
                columns.append((mass, {f: f.xreplace(value) for f in functions}))
        moments = {
            frozenset((f, g)): sp.Add(*(mass * at[f] * at[g] for mass, at in columns))
            for f, g in pairs
        }
    # Set moments that vanish by symmetry to zero, so that a diagonal metric is seen to be one.
    logarithm = family.function(integrand.logarithm)(family.probes, rule.nodes)
    values = {f: family.function(f)(family.probes, rule.nodes) for f in functions}
    for f, g in pairs:
        with np.errstate(all="ignore"):
            terms = np.nan_to_num(np.exp(logarithm) * values[f] * values[g])
        is_symmetric = not family.support.is_discrete and np.all(rule.nodes == -rule.nodes[::-1])
        if is_symmetric and np.allclose(terms, -terms[:, ::-1], rtol=1e-12, atol=0):
            moments[frozenset((f, g))] = sp.S.Zero
    return moments


def _moments_by_arrays(
    integrand: Integrand, functions: list[Any], rule: Rule
) -> dict[frozenset[Any], Any]:
    """As `_moments`, for a rule with too many nodes to write out: the kernels loop over them."""
    nodes, weights = (packed([*map(sp.Float, own)]) for own in (rule.nodes, np.log(rule.weights)))
    at = {integrand.family.support.variable: nodes}
    mass = sp.exp(weights + integrand.logarithm.xreplace(at))
    pairs = combinations_with_replacement(functions, 2)
    return {frozenset((f, g)): total(mass * (f * g).xreplace(at)) for f, g in pairs}


def _facts(integrand: Integrand, rule: Rule) -> dict[str, Any]:
    """The `Outline.integrand`: a definition of the log density and the scores, and a finer rule."""
    family = integrand.family
    keys = {
        "coordinates": [z.name for z in (*family.coordinates, family.support.variable)],
        "embedding": [formula_text(part) for part in (integrand.logarithm, *integrand.scores)],
    }
    return {"keys": keys, "nodes": rule.nodes.tolist(), "weights": rule.weights.tolist()}


def _tidy(expression: Any) -> Any:
    """Simplify from the inside out, writing each sum in the form that names its symbols least."""
    if not expression.args or not isinstance(expression, sp.Expr | sp.Tuple | sp.Rel):
        return expression
    rebuilt = expression.func(*map(_tidy, expression.args))
    if isinstance(rebuilt, sp.log):
        return sp.expand_log(rebuilt, deep=False)
    if not (rebuilt.is_Add or rebuilt.is_Mul) or operations(rebuilt) > _MOST_TO_TIDY:
        return rebuilt
    expanded = sp.Add(*(sp.expand_mul(term, deep=False) for term in sp.Add.make_args(rebuilt)))
    return min(rebuilt, expanded, sp.factor_terms(expanded, clear=False), key=_mentions)


def _mentions(expression: Any) -> int:
    return 1 if expression.is_Symbol else sum(map(_mentions, expression.args))
