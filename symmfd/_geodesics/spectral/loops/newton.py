"""Minimise the energy of paths by damped Newton steps, one path to a lane.

A lane that has settled is frozen, and a path with fewer elements than its neighbours is padded
with elements of no weight, so no result depends on which paths share a register.
"""

import math

from symmfd._compile.lanes import Lanes, any_of, choose, greater, spread
from symmfd._compile.marks import compiled
from symmfd._compile.signature import Registers
from symmfd._geodesics.spectral.loops.banded import factor, solve
from symmfd._geodesics.spectral.loops.energy import differentiate, evaluate
from symmfd._geodesics.spectral.loops.group import Group, Rule
from symmfd._geodesics.spectral.loops.hessian import assemble

_MOST_DAMPINGS = 28
_MOST_BACKTRACKS = 25
_ENERGY_ROUNDING = 4e-15
# A simplified step can be the last only if it gains less than this share of the step before, which
# shows that the Hessian has hardly changed; and only after a step that gained this share at most.
_CONTRACTION, _SHORT_STEP = 0.01, 0.01


@compiled
def minimise(group: Group, rule: Rule, tolerance: float, most_steps: int) -> tuple[Lanes, Lanes]:
    """Improve `group.path`. Returns the energy that may still be gained, and the last damping.

    The last step only confirms convergence, so it is a simplified Newton step where it can be: one
    that uses the factors of the step before.
    """
    energy = evaluate(group, rule, group.path)
    active = abs(energy) < 1e300
    remaining = choose(active, abs(energy), math.nan)
    damping = last_damping = gain = spread(0.0)
    is_near = gain > 0.0
    for _ in range(most_steps):
        if not any_of(active):
            break
        differentiate(group, rule, group.trial)
        is_last = is_near
        if any_of(is_near):
            for row in range(group.rows):
                group.step[row] = group.trial[row]
            before, gain = gain, _solve(group, group.step)
            is_last = is_near & (gain < _CONTRACTION * before) & (gain <= tolerance * abs(energy))
        if any_of(active & ~is_last):
            damping, positive = factor_hessian(group, rule, damping, active & ~is_last)
            active = active & (positive | is_last)
            gain = choose(is_last, gain, _solve(group, group.trial))
            for row in range(group.rows):
                group.step[row] = choose(is_last, group.step[row], group.trial[row])
        lowered, fraction = descend(group, rule, energy, gain, active)
        # A damped step says little of how far the floor of a shallow valley still falls.
        remaining = choose(active, gain * choose(damping > 0.0, 50.0 + damping, 0.5), remaining)
        last_damping = choose(active, damping, last_damping)
        energy = choose(fraction > 0.0, lowered, energy)
        active = (fraction > 0.0) & (remaining > tolerance * abs(energy))
        is_near = active & (fraction >= 1.0) & (damping <= 0.0) & (gain < _SHORT_STEP * abs(energy))
        eased = choose(damping > 0.02, 0.25 * damping, 0.0)
        damping = choose(active, choose(fraction < 0.2, damping, eased), last_damping)
    return remaining, last_damping


@compiled
def _solve(group: Group, vector: Registers) -> Lanes:
    return solve(
        group.matrix, group.inverse, group.rows, group.band, group.stride, group.dim, vector
    )


@compiled
def factor_hessian(group: Group, rule: Rule, damping: Lanes, active: Lanes) -> tuple[Lanes, Lanes]:
    """Raise each lane's damping until its Hessian is positive definite."""
    positive = active
    for _ in range(_MOST_DAMPINGS):
        assemble(group, rule, damping)
        positive = factor(
            group.matrix,
            group.inverse,
            group.rows,
            group.band,
            group.stride,
            group.dim,
            group.free[0],
        )
        if not any_of(active & ~positive):
            break
        damping = choose(active & ~positive, greater(4.0 * damping, 0.125), damping)
    return damping, positive


@compiled
def descend(
    group: Group, rule: Rule, energy: Lanes, gain: Lanes, active: Lanes
) -> tuple[Lanes, Lanes]:
    """Move by the largest fraction of the step that lowers the energy; 0 if none does."""
    fraction, lowered = choose(active, 1.0, 0.0), energy
    for attempt in range(_MOST_BACKTRACKS + 1):
        for row in range(group.rows):
            moved = group.path[row] - fraction * group.step[row]
            group.trial[row] = choose(fraction > 0.0, moved, group.path[row])
        lowered = evaluate(group, rule, group.trial)
        enough = energy - 0.01 * fraction * gain + _ENERGY_ROUNDING * abs(energy)
        rejected = (fraction > 0.0) & ~(lowered <= enough)
        if not any_of(rejected):
            break
        shrink = 0.4 if attempt < _MOST_BACKTRACKS - 1 else 0.0
        fraction = choose(rejected, shrink * fraction, fraction)
    for row in range(group.rows):
        group.path[row] = group.trial[row]
    return lowered, fraction
