"""Constrain the inner points of elements to their level sets too, and not only the breakpoints.

Within a narrow feature the metric changes with the level, and hardly otherwise. While each point of
an element keeps its level, the length is nearly quadratic in the other directions, however steep
the feature. So Newton's method converges from far away.
"""

import math

from symmfd._compile.lanes import choose, run_kernel, spread
from symmfd._compile.marks import beyond, compiled
from symmfd._compile.signature import Registers
from symmfd._geodesics.refinement.loops.banded import row_of
from symmfd._geodesics.refinement.loops.group import Group
from symmfd._geodesics.refinement.loops.signatures import INNER_LEVEL, Newton

# A spring's stiffness, over that of its element without it.
_SPRING = 1e5


@compiled
def find_inner_levels(job: Newton, group: Group, path: Registers) -> None:
    """Run the kernel `level` at each constrained point of each element."""
    dim, places = group.dim, job.places
    for element in range(group.elements):
        for j in range(places):
            point = beyond(job.at_places, (element * places + j) * (dim + 1))
            for i in range(dim):
                point[i] = group.origin[i]
                for k in range(group.degree + 1):
                    own = path[element * group.stride + k * dim + i]
                    point[i] += job.place_values[j * (group.degree + 1) + k] * own
            point[dim] = group.marks[element * group.mark_columns + INNER_LEVEL]
    count = group.elements * places
    run_kernel(job.level_kernel, count, job.at_places, job.level_parameters, job.on_places)


@compiled
def project_inner_points(job: Newton, group: Group, path: Registers) -> None:
    """Move each constrained point back towards its level set, by one Newton step."""
    dim, places = group.dim, job.places
    find_inner_levels(job, group, path)
    for element in range(group.elements):
        weights = beyond(job.inverse_diagonals, element * dim)
        for j in range(places):
            level = beyond(job.on_places, (element * places + j) * job.level_size)
            slope = spread(0.0)
            for i in range(dim):
                slope += weights[i] * level[1 + i] * level[1 + i]
            gap = (level[0] - job.place_targets[element * places + j]) / slope
            move = choose((slope > 0.0) & (abs(gap) < math.inf), gap, 0.0)
            for k in range(places):
                share = job.place_fit[k * places + j] * move
                for i in range(dim):
                    change = choose(abs(share) > 0.0, share * weights[i] * level[1 + i], 0.0)
                    path[element * group.stride + (k + 1) * dim + i] -= change


@compiled
def add_springs(job: Newton, group: Group, element: int) -> None:
    dim, base, pull = group.dim, element * group.stride, job.pull
    weights = beyond(job.inverse_diagonals, element * dim)
    for j in range(job.places):
        normal = beyond(job.on_places, (element * job.places + j) * job.level_size + 1)
        slope = spread(0.0)
        for i in range(dim):
            slope += weights[i] * normal[i] * normal[i]
        stiffness = choose(slope > 0.0, _SPRING * group.rates[element] / slope, 0.0)
        for k in range(group.degree + 1):
            for i in range(dim):
                value = job.place_values[j * (group.degree + 1) + k] * normal[i]
                pull[k * dim + i] = choose(slope > 0.0, value, 0.0)
        for row in range(group.band):
            entries, scaled = row_of(group.matrix, group.band, base + row), stiffness * pull[row]
            for column in range(row + 1):
                entries[base + column] += scaled * pull[column]
