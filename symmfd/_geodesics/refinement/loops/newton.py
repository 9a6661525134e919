"""Minimise the energy of paths by damped Newton steps, one path to a lane.

A lane that has settled is frozen, and a path with fewer elements than its neighbours is padded
with elements of no weight, so no result depends on which paths share a register. The same steps
serve paths with `walls` and with `junctions`, which add their terms to the gradient and the
Hessian.
"""

import math

from symmfd._compile.lanes import Lanes, any_of, choose, greater, lesser, spread
from symmfd._compile.marks import beyond, compiled
from symmfd._compile.signature import Registers
from symmfd._geodesics.refinement.loops.banded import factor, solve
from symmfd._geodesics.refinement.loops.energy import differentiate, evaluate, second
from symmfd._geodesics.refinement.loops.group import Group, Rule
from symmfd._geodesics.refinement.loops.hessian import assemble
from symmfd._geodesics.refinement.loops.junctions import (
    ALONG,
    add_junction_stiffness,
    limit_shrinking,
    project,
    remove_junction_forces,
    retime,
    squared_length,
    start_junctions,
)
from symmfd._geodesics.refinement.loops.signatures import Newton
from symmfd._geodesics.refinement.loops.walls import (
    add_wall_forces,
    add_wall_stiffness,
    find_walls,
    first_fraction,
    penalty,
    start_walls,
    update_loads,
    update_multipliers,
)

_MOST_DAMPINGS = 30
_MOST_BACKTRACKS = 25
_ENERGY_ROUNDING = 4e-15
# A simplified Newton step may be the last if it gains less than `_CONTRACTION` of the step before,
# which shows that the Hessian has hardly changed. That step must have gained under `_SHORT_STEP` of
# the energy.
_CONTRACTION, _SHORT_STEP = 0.01, 0.01


@compiled
def minimise(job: Newton, group: Group, rule: Rule) -> tuple[Lanes, Lanes]:
    """Improve `group.path`. Returns the energy that may still be gained, and the last damping.

    In the open, the last step only confirms convergence. So it is a simplified Newton step where it
    can be: one that uses the factors of the step before.
    """
    if job.level_kernel:
        evaluate(group, rule, group.path)
        _find_inverse_diagonals(job, group, rule)
        start_junctions(job, group)
    if job.walls:
        start_walls(job, group)
    value = _objective(job, group, rule, group.path)
    active = abs(value) < 1e300
    remaining = choose(active, abs(value), math.nan)
    damping = last_damping = gain = turning = spread(0.0)
    is_near = gain > 0.0
    least_damping = ALONG if job.level_kernel else 0.125
    for _ in range(job.most_steps):
        if job.stop[0] or not any_of(active):
            break
        tolerance = job.own_tolerances[0] * abs(value)
        merit = value + _gradient(job, group, rule, value, turning)
        is_last = is_near
        if any_of(is_near):
            for row in range(group.rows):
                group.step[row] = group.trial[row]
            before, gain = gain, _solve(group, group.step)
            is_last = is_near & (gain < _CONTRACTION * before) & (gain <= tolerance)
        if any_of(active & ~is_last):
            damping, positive = factor_hessian(job, group, rule, damping, active & ~is_last)
            active = active & (positive | is_last)
            gain = choose(is_last, gain, _solve(group, group.trial))
            for row in range(group.rows):
                group.step[row] = choose(is_last, group.step[row], group.trial[row])
        allowed, contacts = choose(active, 1.0, 0.0), 0
        if job.level_kernel:
            allowed = lesser(limit_shrinking(job, group, active), allowed)
        if job.walls:
            best, contacts = first_fraction(job, group, gain)
            allowed = lesser(best, allowed)
        lowered, reached, fraction = descend(job, group, rule, merit, gain, allowed)
        # A damped step underestimates what is left to gain in a shallow valley.
        distrust = 0.5 + lesser(6.0 * damping / least_damping, 50.0) + damping
        remaining = choose(active, gain * distrust, remaining)
        last_damping = choose(active, damping, last_damping)
        value = choose(fraction > 0.0, lowered, value)
        moved, active = fraction > 0.0, (fraction > 0.0) & (remaining > tolerance)
        if job.walls:
            update_loads(job, contacts, fraction)
            # The multipliers are updated once a step gains less than the springs' energy.
            is_close = (fraction >= 1.0) & (gain < abs(reached - lowered))
            is_due = moved & (is_close | ~active)
            is_unmet, turning = update_multipliers(job, group, value, is_due, turning)
            active = active | (is_due & is_unmet)
        is_near = active & (fraction >= 1.0) & (damping <= 0.0) & (gain < _SHORT_STEP * abs(value))
        is_near = is_near & (spread(job.mark_columns) < 1.0)
        eased = choose(damping > 0.16 * least_damping, 0.25 * damping, 0.0)
        raised = greater(4.0 * damping, ALONG) if job.level_kernel else damping
        damping = choose(active, choose(fraction < 0.2 * allowed, raised, eased), last_damping)
    if job.level_kernel:
        retime(job, group)
    if job.walls:
        _find_inverse_diagonals(job, group, rule)
    return remaining, last_damping


@compiled
def _objective(job: Newton, group: Group, rule: Rule, path: Registers) -> Lanes:
    """The energy, or the square of the length where breakpoints slide. Also evaluates the walls."""
    value = evaluate(group, rule, path)
    if job.level_kernel:
        value = 0.0 * value + squared_length(job, group, rule)
    if job.walls:
        find_walls(job, group, path)
    return value


@compiled
def _gradient(job: Newton, group: Group, rule: Rule, value: Lanes, turning: Lanes) -> Lanes:
    """Put the gradient in `group.trial`. Returns the walls' penalty."""
    if job.level_kernel:
        retime(job, group)
    if job.mark_columns:
        _find_inverse_diagonals(job, group, rule)
    differentiate(group, rule, group.trial)
    total = add_wall_forces(job, group, value, turning) if job.walls else spread(0.0)
    if job.level_kernel:
        remove_junction_forces(job, group, rule)
    return total


@compiled
def _find_inverse_diagonals(job: Newton, group: Group, rule: Rule) -> None:
    dim = group.dim
    for element in range(group.elements):
        record = beyond(group.records, (element * rule.nodes + (rule.nodes >> 1)) * group.size)
        for i in range(dim):
            job.inverse_diagonals[element * dim + i] = 2.0 / (
                record[second(dim, dim + i, dim + i)] + 1e-200
            )


@compiled
def _solve(group: Group, vector: Registers) -> Lanes:
    return solve(
        group.matrix, group.inverse, group.rows, group.band, group.stride, group.dim, vector
    )


@compiled
def factor_hessian(
    job: Newton, group: Group, rule: Rule, damping: Lanes, active: Lanes
) -> tuple[Lanes, Lanes]:
    """Raise each lane's damping until its Hessian is positive definite.

    Where breakpoints slide, damping first gives back the stiffness along the path.
    """
    positive, least = active, ALONG if job.level_kernel else 0.125
    for _ in range(_MOST_DAMPINGS):
        assemble(group, rule, greater(damping - 0.125, 0.0) if job.level_kernel else damping)
        if job.level_kernel:
            add_junction_stiffness(job, group, 4.0 * damping)
        if job.walls:
            add_wall_stiffness(job, group)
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
        damping = choose(active & ~positive, greater(4.0 * damping, least), damping)
    return damping, positive


@compiled
def descend(
    job: Newton, group: Group, rule: Rule, merit: Lanes, gain: Lanes, fraction: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    """Backtrack from this fraction of the step until the merit falls, or else stay.

    Returns the objective without the walls' penalty and with it, and the fraction that was taken.
    """
    lowered = reached = merit
    for attempt in range(_MOST_BACKTRACKS + 1):
        for row in range(group.rows):
            group.trial[row] = group.path[row] - fraction * group.step[row]
        if job.level_kernel:
            project(job, group, group.trial)
        for row in range(group.rows):
            group.trial[row] = choose(fraction > 0.0, group.trial[row], group.path[row])
        lowered = _objective(job, group, rule, group.trial)
        reached = lowered + penalty(job, group) if job.walls else lowered
        enough = merit - 0.01 * fraction * gain + _ENERGY_ROUNDING * abs(merit)
        rejected = (fraction > 0.0) & ~(reached <= enough)
        if not any_of(rejected):
            break
        shrink = 0.4 if attempt < _MOST_BACKTRACKS - 1 else 0.0
        fraction = choose(rejected, shrink * fraction, fraction)
    for row in range(group.rows):
        group.path[row] = group.trial[row]
    return lowered, reached, fraction
