"""The Newton solve's compiled entry: improve a list of paths, then measure each."""

from symmfd._compile.lanes import Lanes, any_of, by_lane, choose, root, spread
from symmfd._compile.machine import LANES
from symmfd._compile.marks import beyond, compiled
from symmfd._compile.routines import ABANDON
from symmfd._geodesics.refinement.loops.assessment import (
    integrals_of,
    residual_of,
    second_variation_of,
    tail_of,
)
from symmfd._geodesics.refinement.loops.energy import differentiate, evaluate
from symmfd._geodesics.refinement.loops.group import Group, Rule, loaded, store, unpack_rule
from symmfd._geodesics.refinement.loops.newton import factor_hessian, minimise
from symmfd._geodesics.refinement.loops.signatures import (
    CONTACTS,
    DEPTH,
    ELEMENT_COLUMNS,
    ENERGY,
    LENGTH,
    PATH_COLUMNS,
    QUADRATURE,
    REMAINING,
    RESIDUAL,
    SECOND_VARIATION,
    SINE,
    TAIL,
    WALL_COST,
    Newton,
)
from symmfd._geodesics.refinement.loops.walls import CONTACT_COLUMNS, MULTIPLIER, check_walls
from symmfd._geodesics.refinement.tolerances import SOFT

_NEARLY_SOFT = 1.5 * SOFT


@compiled
def newton_solve(job: Newton) -> None:
    rule = unpack_rule(job.rule, job.degree, job.nodes)
    fine = unpack_rule(job.fine_rule, job.degree, job.fine_nodes)
    for first in range(0, job.listed, LANES):
        if job.stop[0] == ABANDON:
            break
        group = loaded(job, first)
        remaining, damping = minimise(job, group, rule)
        stiffness = choose(damping > 0.02, 0.0, spread(1.0))
        if job.find_modes:
            stiffness = _stiffness(job, group, rule, damping, remaining >= 0.0)
        job.path_results[REMAINING] = remaining
        job.path_results[SECOND_VARIATION] = stiffness
        measure(job, group, rule, fine)
        report(job, group, first)


@compiled
def _stiffness(job: Newton, group: Group, rule: Rule, damping: Lanes, solved: Lanes) -> Lanes:
    """The second variation.

    The factors at hand are a step or two old, so any path that they show to be nearly soft is
    factored again where it ended.
    """
    stiffness = damping
    for is_fresh in range(2):
        stiffness = choose(damping > 0.02, 0.0, second_variation_of(group, rule, group.trial))
        is_borderline = solved & ~(stiffness > _NEARLY_SOFT)
        if is_fresh or not any_of(is_borderline):
            break
        damping = factor_hessian(job, group, rule, damping, is_borderline)[0]
    return stiffness


@compiled
def measure(job: Newton, group: Group, rule: Rule, fine: Rule) -> None:
    for element in range(group.elements):
        results = beyond(job.element_results, element * ELEMENT_COLUMNS)
        # These two columns hold the coarse length and moment until the fine ones are known.
        results[LENGTH], _, results[QUADRATURE] = integrals_of(group, rule, element)
    # Measured on a finer rule than the one minimised: Newton can hide length between its nodes.
    evaluate(group, fine, group.path)
    differentiate(group, fine, group.step)
    length = spread(0.0)
    for element in range(group.elements):
        results = beyond(job.element_results, element * ELEMENT_COLUMNS)
        # Two rules may agree on the length by chance, but hardly on its first moment as well.
        own, results[ENERGY], moment = integrals_of(group, fine, element)
        even, odd = own - results[LENGTH], moment - results[QUADRATURE]
        results[LENGTH], results[QUADRATURE] = own, root(even * even + odd * odd)
        results[RESIDUAL] = residual_of(group, fine, element)
        results[TAIL] = tail_of(group, fine, element)
        results[WALL_COST] = results[DEPTH] = results[SINE] = spread(0.0)
        length += choose(group.rates[element] > 0.0, results[LENGTH], 0.0)
    for element in range(group.elements * (job.walls > 0)):
        check_walls(job, group, element, length)


@compiled
def report(job: Newton, group: Group, first: int) -> None:
    """Copy each lane's path and results to the caller's arrays."""
    dim, gradient = job.dim, by_lane(group.step)
    for lane in range(min(LANES, job.listed - first)):
        path = job.order[first + lane]
        start, own = job.starts[path], job.starts[path + 1] - job.starts[path]
        store(group, group.path, lane, own, beyond(job.solved, start * job.band))
        if job.find_modes:
            store(group, group.trial, lane, own, beyond(job.modes, start * job.band))
        for k in range(own * ELEMENT_COLUMNS):
            value = by_lane(job.element_results)[k * LANES + lane]
            job.per_element[start * ELEMENT_COLUMNS + k] = value
        for k in range(own * CONTACTS * job.walls * job.find_forces):
            force = by_lane(job.contacts)[(k * CONTACT_COLUMNS + MULTIPLIER) * LANES + lane]
            job.forces[start * CONTACTS * job.walls + k] = force
        for k in range(1, own * job.find_forces * (job.level_kernel != 0)):
            job.junction_forces[start + k] = by_lane(job.multipliers)[k * LANES + lane]
        for k in range(PATH_COLUMNS):
            job.per_path[path * PATH_COLUMNS + k] = by_lane(job.path_results)[k * LANES + lane]
        at_ends = beyond(job.end_gradients, path * 2 * dim)
        for i in range(dim):
            at_ends[i] = gradient[i * LANES + lane]
            at_ends[dim + i] = gradient[(own * job.stride + i) * LANES + lane]
