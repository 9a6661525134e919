"""The solver's compiled entry: improve a list of paths, then measure each."""

from symmfd._compile.lanes import Registers, by_lane, choose, spread
from symmfd._compile.machine import LANES
from symmfd._compile.numba_support import Doubles, Longs, beyond, compiled
from symmfd._geodesics.spectral.loops.assessment import defect_of, firmness_of, length_of, tail_of
from symmfd._geodesics.spectral.loops.energy import differentiate, evaluate
from symmfd._geodesics.spectral.loops.group import lay_out, load, store, unpack_rule
from symmfd._geodesics.spectral.loops.newton import minimise


@compiled
def polish(
    kernel: int,
    parameters: Doubles,
    dim: int,
    degree: int,
    rule_table: Doubles,
    fine_table: Doubles,
    count: int,
    order: Longs,
    starts: Longs,
    origins: Doubles,
    coefficients: Doubles,
    spans: Doubles,
    barriers: Doubles,
    tolerance: float,
    most_steps: int,
    per_element: Doubles,
    per_path: Doubles,
    find_modes: int,
    modes: Doubles,
    results: Registers,
    work: Registers,
) -> None:
    """Improve in place the paths listed in `order`, which is by rising number of elements.

    `per_element` gets (length, energy, length on the minimised rule, defect, tail). `per_path` gets
    (energy still to gain, firmness, the energy's gradient at the start, and at the end).
    """
    rule, fine = unpack_rule(rule_table, degree), unpack_rule(fine_table, degree)
    for first in range(0, count, LANES):
        members, used = beyond(order, first), min(LANES, count - first)
        elements = starts[members[used - 1] + 1] - starts[members[used - 1]]
        group = lay_out(kernel, parameters, dim, degree, elements, fine.nodes, work)
        for lane in range(LANES):
            path = members[min(lane, used - 1)]
            start, own = starts[path], starts[path + 1] - starts[path]
            given, origin = beyond(coefficients, start * group.band), beyond(origins, path * dim)
            load(group, lane, own, origin, given, beyond(spans, start), barriers[path])

        remaining, damping = minimise(group, rule, tolerance, most_steps)
        firmness = firmness_of(group, rule, group.trial) if find_modes else spread(1.0)
        firmness = choose(damping > 0.02, 0.0, firmness)
        for element in range(elements):
            results[5 * element + 2] = length_of(group, rule, element)[0]
        # Measured on a finer rule than the one minimised: Newton can hide length between its nodes.
        evaluate(group, fine, group.path)
        differentiate(group, fine, group.step)
        for element in range(elements):
            results[5 * element], results[5 * element + 1] = length_of(group, fine, element)
            results[5 * element + 3] = defect_of(group, fine, element)
            results[5 * element + 4] = tail_of(group, fine, element)
        group.scratch[0], group.scratch[1] = remaining, firmness

        for lane in range(used):
            path = members[lane]
            start, own = starts[path], starts[path + 1] - starts[path]
            store(group, group.path, lane, own, beyond(coefficients, start * group.band))
            if find_modes:
                store(group, group.trial, lane, own, beyond(modes, start * group.band))
            for k in range(5 * own):
                per_element[5 * start + k] = by_lane(results)[k * LANES + lane]
            summary = beyond(per_path, path * (2 + 2 * dim))
            summary[0], summary[1] = (
                by_lane(group.scratch)[lane],
                by_lane(group.scratch)[LANES + lane],
            )
            for i in range(dim):
                summary[2 + i] = by_lane(group.step)[i * LANES + lane]
                summary[2 + dim + i] = by_lane(group.step)[(own * group.stride + i) * LANES + lane]
