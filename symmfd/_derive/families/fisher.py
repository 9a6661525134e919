"""From a `density` to a metric: check that it sums to one, then derive or integrate."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from symmfd._definition.definition import Definition
from symmfd._derive.arrays.calls import has_calls
from symmfd._derive.expressions import Scope
from symmfd._derive.families import rules
from symmfd._derive.families.exponential import exponential_metric
from symmfd._derive.families.family import Family, Support
from symmfd._derive.families.placement import Placement
from symmfd._derive.families.quadrature import MOST_OPERATIONS, Integrand, by_quadrature

# How far from one the total may be: a constant rounded to seven digits passes.
_NORMALISED = 1e-6
_MOST_COUNTS = 1_000_000


def fisher_metric(
    definition: Definition, scope: Scope, x: list[Any], margins: list[Any]
) -> tuple[dict[tuple[int, int], Any], dict[str, Any] | None]:
    """The metric's entries, and the `Outline.integrand` if they come from a rule with an error."""
    support = Support.of(definition, scope.read)
    density = scope.read(definition.keys["density"], "density")
    if has_calls([density, *margins]) or len(x) != definition.dim:
        message = "arrays of more than 32 entries cannot be used with it. Give the `metric`."
        raise definition.source.error(("density",), message)
    if support.is_discrete and _MOST_COUNTS < support.upper - support.lower < math.inf:
        message = f"a finite support is past the limit of {_MOST_COUNTS:,} values. Use inf."
        raise definition.source.error(("support",), message)
    family = Family.of(definition, support, density, x, margins)
    placement = None if support.is_discrete else Placement.of(family)
    _check_total(definition, family, placement)
    metric, integrand = exponential_metric(family), None
    if metric is None:
        if (found := by_quadrature(Integrand.of(family, placement))) is None:
            raise definition.source.error(
                ("density",),
                f"summed over its support, this is past the limit of {MOST_OPERATIONS:,}"
                " operations. Shorten it, or give its `metric`.",
            )
        metric, integrand = found
    entries = metric.xreplace(family.plain).todok()
    return dict(sorted(entries.items())), integrand


def _check_total(definition: Definition, family: Family, placement: Placement | None) -> None:
    """Refuse a density that does not sum to one at each probe.

    The spread among rules with different steps tells how far their totals can be trusted.
    """
    support, logarithm, totals = family.support, family.function(family.on_the_line), []
    scheme = rules.ON_THE_LINE[1] if placement else rules.over_counts(support.lower, support.upper)
    for step in 0.004, 0.0067, 0.011:
        rule = scheme(step)
        at, weights = rule.nodes, rule.weights
        if placement:
            at = placement.centres[:, None] + placement.widths[:, None] * at
            weights = placement.widths[:, None] * weights
        with np.errstate(all="ignore"):
            terms = np.nan_to_num(weights * np.exp(logarithm(family.probes, at)), posinf=1e300)
        totals.append(terms.sum(axis=1))
    error = 3 * np.ptp(totals, axis=0)
    if math.isinf(support.upper - support.lower) or placement:
        # Allow for a tail that is so heavy that it goes on past the rule's last node.
        error += 1e4 * (terms[:, -1] + terms[:, 0] * bool(placement))
    excess = np.abs(totals[0] - 1) - np.minimum(error, 0.05)
    if excess[row := int(excess.argmax())] > _NORMALISED:
        named = zip(definition.coordinates, family.probes[row], strict=True)
        place = ", ".join(f"{name} = {value:.4g}" for name, value in named)
        verb = "sums" if support.is_discrete else "integrates"
        found = (
            f"{verb} to {totals[0][row]:.7g}, not to one,"
            if totals[0][row]
            else "is negative, zero or without a value"
        )
        raise definition.source.error(
            ("density",),
            f"at {place} it {found} over its support. Divide it by its total, or correct the"
            " `support` or the `domain`.",
        )
