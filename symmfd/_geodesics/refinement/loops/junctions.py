"""Let the breakpoints of a path slide along it, and keep its junctions on their level sets.

With its span in proportion to its length, an element adds sqrt(E) to the length, where E is its
energy in its own parameter. The Hessian of that is the energy's, less g g^T / 2E for the gradient
g of E. Nothing then pulls a breakpoint along the path, so one finds a corner or a crease by itself.
A junction is an equality constraint. It is met by projection, and a stiff spring keeps the Newton
step along it.
"""

import math

from symmfd._compile.lanes import Lanes, choose, greater, lesser, root, run_kernel, spread
from symmfd._compile.marks import beyond, compiled
from symmfd._compile.signature import Registers
from symmfd._emit.layout import GRADIENT
from symmfd._geodesics.refinement.loops.assessment import integrals_of
from symmfd._geodesics.refinement.loops.banded import row_of
from symmfd._geodesics.refinement.loops.group import Group, Rule
from symmfd._geodesics.refinement.loops.level_sets import (
    add_springs,
    find_inner_levels,
    project_inner_points,
)
from symmfd._geodesics.refinement.loops.signatures import LEVEL, NORMAL, VALUE, Newton

#: The least share of the energy's stiffness along the path that is kept, so that the Hessian stays
#: positive definite.
ALONG = 3e-3
# A junction's stiffness across its level, over that of its breakpoint without it.
_STIFFNESS = 1e5
_SHORTEST = 1e-12
_PROJECTIONS = 3
# The share of its length that an element may lose in one step. With more it could fold over.
_MOST_SHRINKING = 0.9


@compiled
def start_junctions(job: Newton, group: Group) -> None:
    for element in range(group.elements):
        job.retained[element] = spread(ALONG)
    _choose_projections(job, group)
    for k in range(group.elements * job.places):
        job.place_targets[k] = job.on_places[k * job.level_size]
    project(job, group, group.path)


@compiled
def squared_length(job: Newton, group: Group, rule: Rule) -> Lanes:
    """The squared length of the path that was last evaluated. Stores each element's energy."""
    length = spread(0.0)
    for element in range(group.elements):
        energy = choose(group.rates[element] > 0.0, integrals_of(group, rule, element)[1], 0.0)
        job.energies[element], length = energy, length + root(energy)
    return length * length


@compiled
def retime(job: Newton, group: Group) -> None:
    """Give each element its share of the length as its span."""
    length = spread(0.0)
    for element in range(group.elements):
        length += root(job.energies[element])
    for element in range(group.elements):
        old = group.rates[element]
        rate = length / greater(root(job.energies[element]), _SHORTEST * length)
        group.rates[element] = choose((old > 0.0) & (rate > 0.0), rate, old)


@compiled
def _find_levels(job: Newton, group: Group, path: Registers) -> None:
    """How far each breakpoint is off its level, with two derivatives. All are 0 if it has none."""
    dim = group.dim
    for element in range(group.elements):
        point = beyond(job.at_breakpoints, element * (dim + 1))
        for i in range(dim):
            point[i] = group.origin[i] + path[element * group.stride + i]
        point[dim] = group.marks[element * group.mark_columns + LEVEL]
    run_kernel(
        job.level_kernel, group.elements, job.at_breakpoints, job.level_parameters, job.on_levels
    )
    for element in range(group.elements):
        marks = beyond(group.marks, element * group.mark_columns)
        level = beyond(job.on_levels, element * job.level_size)
        level[0] -= marks[VALUE]
        for i in range(dim):
            level[0] += marks[NORMAL + i] * path[element * group.stride + i]
            level[1 + i] += marks[NORMAL + i]


@compiled
def _choose_projections(job: Newton, group: Group) -> None:
    """Choose the move by which each junction raises its level by 1; none for a free breakpoint."""
    dim = group.dim
    _find_levels(job, group, group.path)
    if job.places:
        find_inner_levels(job, group, group.path)
    for element in range(group.elements):
        normal = beyond(job.on_levels, element * job.level_size + 1)
        way, slope = beyond(job.projections, element * dim), spread(0.0)
        for i in range(dim):
            way[i] = normal[i] * job.inverse_diagonals[element * dim + i]
            slope += way[i] * normal[i]
        for i in range(dim):
            way[i] = choose((slope > 0.0) & (slope < math.inf), way[i] / slope, 0.0)


@compiled
def project(job: Newton, group: Group, path: Registers) -> None:
    """Bring the junctions back onto their levels."""
    dim = group.dim
    for _ in range(_PROJECTIONS):
        _find_levels(job, group, path)
        for element in range(1, group.elements):
            level = beyond(job.on_levels, element * job.level_size)
            way, slope = beyond(job.projections, element * dim), spread(0.0)
            for i in range(dim):
                slope += way[i] * level[1 + i]
            move = choose(slope > 0.0, level[0] / slope, 0.0)
            for i in range(dim):
                path[element * group.stride + i] -= move * way[i]
        if job.places:
            project_inner_points(job, group, path)


@compiled
def remove_junction_forces(job: Newton, group: Group, rule: Rule) -> None:
    """Take from the gradient at each junction the part that its level bears: the multiplier."""
    dim = group.dim
    _choose_projections(job, group)
    for element in range(group.elements):
        _differentiate_energy(job, group, rule, element)
    for element in range(1, group.elements):
        normal = beyond(job.on_levels, element * job.level_size + 1)
        force, multiplier = beyond(group.trial, element * group.stride), spread(0.0)
        for i in range(dim):
            multiplier += job.projections[element * dim + i] * force[i]
        for i in range(dim):
            force[i] -= choose(abs(multiplier) > 0.0, multiplier * normal[i], 0.0)
        job.multipliers[element] = multiplier


@compiled
def _differentiate_energy(job: Newton, group: Group, rule: Rule, element: int) -> None:
    dim, nodes = group.dim, rule.nodes
    for k in range(group.degree + 1):
        for i in range(dim):
            total = spread(0.0)
            for node in range(nodes):
                own = beyond(group.records, (element * nodes + node) * group.size + GRADIENT + i)
                pull = rule.values[k * nodes + node] * own[0]
                total += rule.weights[node] * (pull + rule.slopes[k * nodes + node] * own[dim])
            job.energy_gradients[element * group.band + k * dim + i] = total


@compiled
def add_junction_stiffness(job: Newton, group: Group, damping: Lanes) -> None:
    """Turn the energy's Hessian into the length's, and add the junctions' springs."""
    for element in range(group.elements):
        released = greater(1.0 - job.retained[element] - damping, 0.0)
        energy, base = job.energies[element], element * group.stride
        weight = choose(energy > 0.0, 0.5 * released * group.rates[element] / energy, 0.0)
        slope = beyond(job.energy_gradients, element * group.band)
        for row in range(group.band):
            entries = row_of(group.matrix, group.band, base + row)
            for column in range(row + 1):
                entries[base + column] -= weight * slope[row] * slope[column]
    for element in range(1, group.elements):
        _stiffen(job, group, element)
    for element in range(group.elements):
        add_springs(job, group, element)


@compiled
def _stiffen(job: Newton, group: Group, element: int) -> None:
    """A stiff spring across the level, and the level's own curvature times its multiplier."""
    dim, base, stiffness = group.dim, element * group.stride, spread(0.0)
    normal = beyond(job.on_levels, element * job.level_size + 1)
    way = beyond(job.projections, element * dim)
    for i in range(dim):
        diagonal = row_of(group.matrix, group.band, base + i)[base + i]
        stiffness += _STIFFNESS * abs(diagonal) * way[i] * way[i]
    for i in range(dim):
        entries = row_of(group.matrix, group.band, base + i)
        for j in range(i + 1):
            bend = job.multipliers[element] * normal[(i + 1) * dim + j]
            entries[base + j] += choose(
                stiffness > 0.0, stiffness * normal[i] * normal[j] - bend, 0.0
            )


@compiled
def limit_shrinking(job: Newton, group: Group, active: Lanes) -> Lanes:
    """The fraction of the step that folds no element over.

    This is a trust region for each element: one that would fold keeps more of its stiffness along
    the path in the next step, and the others keep less.
    """
    fraction = spread(1.0)
    for element in range(group.elements):
        fall = spread(0.0)
        for k in range(group.band):
            fall += (
                job.energy_gradients[element * group.band + k]
                * group.step[element * group.stride + k]
            )
        shrinking = choose(job.energies[element] > 0.0, 0.5 * fall / job.energies[element], 0.0)
        fraction = choose(
            shrinking > _MOST_SHRINKING, lesser(_MOST_SHRINKING / shrinking, fraction), fraction
        )
        retained = job.retained[element] * greater(shrinking / _MOST_SHRINKING, 0.3)
        job.retained[element] = choose(
            active, lesser(greater(retained, ALONG), 1.0), job.retained[element]
        )
    return fraction
