"""Newton's method on the length itself, with some joints kept on level sets.

With its span in proportion to its length, an element adds sqrt(E) to the length, where E is its
energy in its own parameter. The Hessian of that is the energy's, less g g^T / 2E for the gradient
g of E. Nothing then pulls a joint along the path, so a pinned one slides freely on its level.
"""

import math

from symmfd._compile.lanes import (
    Lanes,
    any_of,
    by_lane,
    choose,
    greater,
    lesser,
    root,
    run_kernel,
    spread,
)
from symmfd._compile.machine import LANES
from symmfd._compile.marks import beyond, compiled
from symmfd._compile.signature import Registers
from symmfd._emit.layout import GRADIENT
from symmfd._geodesics.spectral.loops.assessment import length_of
from symmfd._geodesics.spectral.loops.banded import factor, row_of, solve
from symmfd._geodesics.spectral.loops.closest import add_barrier, barrier_of
from symmfd._geodesics.spectral.loops.energy import differentiate, evaluate, second
from symmfd._geodesics.spectral.loops.group import Group, Rule, unpack_rule
from symmfd._geodesics.spectral.loops.hessian import assemble
from symmfd._geodesics.spectral.loops.holding import add_springs, find_inner_levels, hold
from symmfd._geodesics.spectral.loops.signatures import REMAINING, SECOND_VARIATION, Newton
from symmfd._geodesics.spectral.loops.solve import loaded, measure, report

# The share of the energy's stiffness along the path that is kept, to hold the free joints.
_ALONG = 3e-3
# A pin's stiffness, over that of its joint without it.
_PIN = 1e5
_SHORTEST = 1e-12
_PROJECTIONS = 3
_MOST_DAMPINGS = 30
_MOST_BACKTRACKS = 20
_ROUNDING = 4e-15


@compiled
def sliding_solve(job: Newton) -> None:
    rule = unpack_rule(job.rule, job.degree, job.nodes)
    fine = unpack_rule(job.fine_rule, job.degree, job.fine_nodes)
    for first in range(0, job.listed, LANES):
        group = loaded(job, first)
        _load_pins(job, group, first)
        job.path_results[REMAINING] = _minimise(job, group, rule)
        job.path_results[SECOND_VARIATION] = spread(1.0)
        measure(job, group, rule, fine)
        report(job, group, first)


@compiled
def _load_pins(job: Newton, group: Group, first: int) -> None:
    for lane in range(LANES):
        path = job.order[min(first + lane, job.listed - 1)]
        start, own = job.starts[path], job.starts[path + 1] - job.starts[path]
        for element in range(group.elements):
            number = job.levels[start + element] if element < own else -1
            by_lane(job.at_joints)[((element + 1) * (job.dim + 1) - 1) * LANES + lane] = number
            held = job.held[start + element] if element < own else -1
            by_lane(job.held_levels)[element * LANES + lane] = held
            by_lane(job.targets)[element * LANES + lane] = job.values[start + min(element, own - 1)]


@compiled
def _minimise(job: Newton, group: Group, rule: Rule) -> Lanes:
    """Improve `group.path`. Returns the square of the length that may still be gained."""
    evaluate(group, rule, group.path)
    _aim(job, group, rule)
    for k in range(group.elements * job.places):
        job.place_targets[k] = job.on_places[k * job.level_size]
    _project(job, group, group.path)
    value = _objective(job, group, rule, group.path)
    active = abs(value) < 1e300
    remaining, damping = choose(active, abs(value), math.nan), spread(0.0)
    for _ in range(job.most_steps):
        _retime(job, group, rule)
        if not any_of(active):
            break
        _aim(job, group, rule)
        differentiate(group, rule, group.step)
        for element in range(group.elements * (job.clearance_kernel != 0)):
            add_barrier(job, group, element, False)
        _split_forces(job, group)
        positive = active
        for _ in range(_MOST_DAMPINGS):
            positive = _factor_hessian(job, group, rule, damping)
            if not any_of(active & ~positive):
                break
            damping = choose(active & ~positive, greater(4.0 * damping, _ALONG), damping)
        active = active & positive
        gain = solve(
            group.matrix, group.inverse, group.rows, group.band, group.stride, group.dim, group.step
        )
        lowered, fraction = _descend(job, group, rule, value, gain, active)
        remaining = choose(
            active, gain * (1.0 + lesser(damping / _ALONG, 50.0) + damping), remaining
        )
        value = choose(fraction > 0.0, lowered, value)
        active = (fraction > 0.0) & (remaining > job.tolerance * abs(value))
        damping = choose(fraction < 0.2, greater(4.0 * damping, _ALONG), 0.25 * damping)
        damping = choose(damping < 0.5 * _ALONG, 0.0, damping)
    _retime(job, group, rule)
    return remaining


@compiled
def _objective(job: Newton, group: Group, rule: Rule, path: Registers) -> Lanes:
    """The square of the length, and the barrier's part. Keeps each element's energy."""
    value, length = evaluate(group, rule, path), spread(0.0)
    for element in range(group.elements):
        energy = choose(group.rates[element] > 0.0, length_of(group, rule, element)[1], 0.0)
        job.energies[element] = energy
        value, length = value - group.rates[element] * energy, length + root(energy)
    return (
        value
        + length * length
        + (barrier_of(job, group, path) if job.clearance_kernel else spread(0.0))
    )


@compiled
def _retime(job: Newton, group: Group, rule: Rule) -> None:
    """Give each element its share of the length as its span. Its barrier keeps its strength."""
    length, has_barrier = spread(0.0), False
    for element in range(group.elements):
        length += root(job.energies[element])
    for element in range(group.elements):
        old = group.rates[element]
        rate = length / greater(root(job.energies[element]), _SHORTEST * length)
        changes = (old > 0.0) & (rate > 0.0)
        group.barriers[element] = choose(changes, old / rate, 1.0) * group.barriers[element]
        group.rates[element] = choose(changes, rate, old)
        has_barrier = has_barrier or any_of(changes & (abs(group.barriers[element]) > 0.0))
    if has_barrier:
        evaluate(group, rule, group.path)


@compiled
def _find_levels(job: Newton, group: Group, path: Registers) -> None:
    for element in range(group.elements):
        joint = beyond(job.at_joints, element * (group.dim + 1))
        for i in range(group.dim):
            joint[i] = group.origin[i] + path[element * group.stride + i]
    run_kernel(job.level_kernel, group.elements, job.at_joints, job.level_parameters, job.on_levels)


@compiled
def _aim(job: Newton, group: Group, rule: Rule) -> None:
    """Choose the way in which each pinned joint changes its level by 1; none for a free joint."""
    dim = group.dim
    _find_levels(job, group, group.path)
    if job.places:
        find_inner_levels(job, group, group.path)
    for element in range(group.elements):
        normal = beyond(job.on_levels, element * job.level_size + 1)
        record = beyond(group.records, element * rule.nodes * group.size)
        way, slope = beyond(job.ways, element * dim), spread(0.0)
        for i in range(dim):
            job.ease[element * dim + i] = 1.0 / (record[second(dim, dim + i, dim + i)] + 1e-200)
            way[i] = normal[i] * job.ease[element * dim + i]
            slope += way[i] * normal[i]
        for i in range(dim):
            way[i] = choose((slope > 0.0) & (slope < math.inf), way[i] / slope, 0.0)


@compiled
def _project(job: Newton, group: Group, path: Registers) -> None:
    """Bring the pinned joints back onto their levels."""
    dim = group.dim
    for _ in range(_PROJECTIONS):
        _find_levels(job, group, path)
        for element in range(1, group.elements):
            level, way = (
                beyond(job.on_levels, element * job.level_size),
                beyond(job.ways, element * dim),
            )
            slope = spread(0.0)
            for i in range(dim):
                slope += way[i] * level[1 + i]
            move = choose(slope > 0.0, (level[0] - job.targets[element]) / slope, 0.0)
            for i in range(dim):
                path[element * group.stride + i] -= move * way[i]
        if job.places:
            hold(job, group, path)


@compiled
def _split_forces(job: Newton, group: Group) -> None:
    """Take from the gradient at each joint the part that its pin bears: Lagrange's multiplier."""
    dim = group.dim
    for element in range(1, group.elements):
        normal, way = (
            beyond(job.on_levels, element * job.level_size + 1),
            beyond(job.ways, element * dim),
        )
        force, multiplier = beyond(group.step, element * group.stride), spread(0.0)
        for i in range(dim):
            multiplier += way[i] * force[i]
        for i in range(dim):
            force[i] -= choose(abs(multiplier) > 0.0, multiplier * normal[i], 0.0)
        job.multipliers[element] = multiplier


@compiled
def _factor_hessian(job: Newton, group: Group, rule: Rule, damping: Lanes) -> Lanes:
    """Damping first gives back the stiffness along the path, and then adds to all of it."""
    assemble(group, rule, greater(damping - 0.125, 0.0))
    for element in range(group.elements):
        _release(job, group, rule, element, greater(1.0 - _ALONG - 4.0 * damping, 0.0))
    for element in range(1, group.elements):
        _pin(job, group, element)
    for element in range(group.elements):
        add_springs(job, group, element)
        if job.clearance_kernel:
            add_barrier(job, group, element, True)
    return factor(
        group.matrix, group.inverse, group.rows, group.band, group.stride, group.dim, group.free[0]
    )


@compiled
def _release(job: Newton, group: Group, rule: Rule, element: int, share: Lanes) -> None:
    dim, nodes, slope = group.dim, rule.nodes, job.element_gradient
    for k in range(group.degree + 1):
        for i in range(dim):
            total = spread(0.0)
            for node in range(nodes):
                own = beyond(group.records, (element * nodes + node) * group.size + GRADIENT + i)
                pull = rule.values[k * nodes + node] * own[0]
                total += rule.weights[node] * (pull + rule.slopes[k * nodes + node] * own[dim])
            slope[k * dim + i] = total
    energy, base = job.energies[element], element * group.stride
    weight = choose(energy > 0.0, 0.5 * share * group.rates[element] / energy, 0.0)
    for row in range(group.band):
        entries = row_of(group.matrix, group.band, base + row)
        for column in range(row + 1):
            entries[base + column] -= weight * slope[row] * slope[column]


@compiled
def _pin(job: Newton, group: Group, element: int) -> None:
    """A stiff spring across the level, and the level's own curvature times its multiplier."""
    dim, base, stiffness = group.dim, element * group.stride, spread(0.0)
    normal, way = (
        beyond(job.on_levels, element * job.level_size + 1),
        beyond(job.ways, element * dim),
    )
    for i in range(dim):
        stiffness += (
            _PIN * abs(row_of(group.matrix, group.band, base + i)[base + i]) * way[i] * way[i]
        )
    for i in range(dim):
        entries = row_of(group.matrix, group.band, base + i)
        for j in range(i + 1):
            added = (
                stiffness * normal[i] * normal[j]
                - job.multipliers[element] * normal[(i + 1) * dim + j]
            )
            entries[base + j] += choose(stiffness > 0.0, added, 0.0)


@compiled
def _descend(
    job: Newton, group: Group, rule: Rule, value: Lanes, gain: Lanes, active: Lanes
) -> tuple[Lanes, Lanes]:
    """Move by the largest fraction of the step that lowers the objective; 0 if none does."""
    fraction, lowered = choose(active, 1.0, 0.0), value
    for attempt in range(_MOST_BACKTRACKS + 1):
        for row in range(group.rows):
            group.trial[row] = group.path[row] - fraction * group.step[row]
        _project(job, group, group.trial)
        for row in range(group.rows):
            group.trial[row] = choose(fraction > 0.0, group.trial[row], group.path[row])
        lowered = _objective(job, group, rule, group.trial)
        enough = value - 0.01 * fraction * gain + _ROUNDING * abs(value)
        rejected = (fraction > 0.0) & ~(lowered <= enough)
        if not any_of(rejected):
            break
        shrink = 0.4 if attempt < _MOST_BACKTRACKS - 1 else 0.0
        fraction = choose(rejected, shrink * fraction, fraction)
    for row in range(group.rows):
        group.path[row] = group.trial[row]
    return lowered, fraction
