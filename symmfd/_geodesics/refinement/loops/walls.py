"""Keep paths inside their walls by an active set, with the augmented Lagrangian method.

Each wall has a margin m, and must leave a small clearance c at each contact point of an element.
With the multiplier y and a spring of stiffness k, it pushes with the force max(0, y + k (c - m)).
The clearance makes room for what the polynomial does between the points, and `check_walls` tells
whether that was enough. So an accepted path lies inside, and its length is a true upper bound.

A step along a curved wall lifts its points off it. As in a primal-dual method, each point keeps an
estimate of its load, and stays stiff in the Hessian while that is positive.
"""

import math

from symmfd._compile.lanes import Lanes, any_of, choose, greater, lesser, root, run_kernel, spread
from symmfd._compile.marks import beyond, compiled
from symmfd._compile.signature import Float64s, Registers
from symmfd._geodesics.refinement.loops.banded import row_of
from symmfd._geodesics.refinement.loops.group import Group, reference_of
from symmfd._geodesics.refinement.loops.signatures import (
    CONTACTS,
    DEPTH,
    ELEMENT_COLUMNS,
    LENGTH,
    SAMPLES,
    SINE,
    WALL_COST,
    Newton,
)

# For each contact point and wall: y, k, c, the length of the margin's gradient in the inverse
# metric, how fast the margin falls along the step, the load, and the force before the step.
MULTIPLIER, _SPRING, _CLEARANCE, _SLOPE, _FALL, _LOAD, _BEFORE, CONTACT_COLUMNS = range(8)
# The clearance takes this share of the tolerance. It adds its own width to the length for each
# radian that the path turns.
_CLEAR_SHARE = 0.3
# The clearance is set anew if the path turns this many times more than was assumed.
_UNDERRATED = 1.5
# An element's clearance from a crease is at most this share of its own length.
_MOST_OF_AN_ELEMENT = 1e-3
# A collapsed element's springs would swamp its neighbours' digits.
_HIGHEST_RATE = 1e3
# The springs' stiffness, relative to their elements': at first, at most, and its growth in one
# update. Soft springs find all the contact points in a few steps, and stiff ones then settle the
# multipliers.
_SOFT_SPRINGS, _STIFF_SPRINGS, _STIFFENING = 3e2, 1e5, 30.0
# An element may overlap a crease by this share of the clearance, since that changes no length.
_OVERLAP = 1e-3
# The loads on points that have lifted off a wall are negligible if they turn the path by less than
# this angle.
_LIFTED = 1e-5
_ROUNDING = 2e-15
_LINE_SEARCH_STEPS = 8


@compiled
def start_walls(job: Newton, group: Group) -> None:
    job.springs[0] = spread(_SOFT_SPRINGS)
    for k in range(group.elements * CONTACTS * job.walls):
        contact = beyond(job.contacts, k * CONTACT_COLUMNS)
        contact[MULTIPLIER] = contact[_LOAD] = spread(0.0)


@compiled
def _combined(group: Group, weights: Float64s, own: Registers, i: int) -> Lanes:
    """Coordinate i of an element's coefficients, summed with one weight for each."""
    total = weights[0] * own[i]
    for k in range(1, group.degree + 1):
        total += weights[k] * own[k * group.dim + i]
    return total


@compiled
def _place(
    job: Newton, group: Group, path: Registers, element: int, sample: int, to: Registers
) -> None:
    """The kernels' inputs at one sample of an element."""
    own = beyond(path, element * group.stride)
    values = beyond(job.samples, sample * (group.degree + 1))
    for i in range(group.dim):
        to[i] = group.origin[i] + _combined(group, values, own, i)
        to[group.dim + i] = reference_of(group, element)[i]


@compiled
def find_walls(job: Newton, group: Group, path: Registers) -> None:
    """Run the kernel `walls` at each contact point."""
    for element in range(group.elements):
        for point in range(CONTACTS):
            _place(
                job, group, path, element, 2 * point, beyond(job.at_walls, 2 * point * group.dim)
            )
        found = beyond(job.on_walls, element * CONTACTS * job.wall_size)
        run_kernel(job.wall_kernel, CONTACTS, job.at_walls, job.wall_parameters, found)


@compiled
def _force(contact: Registers, margin: Lanes) -> Lanes:
    """Negative where the wall does not push."""
    force = contact[MULTIPLIER] + contact[_SPRING] * (contact[_CLEARANCE] - margin)
    return choose(contact[_SPRING] > 0.0, force, -1.0)


@compiled
def _is_stiff(contact: Registers, force: Lanes) -> Lanes:
    return (force > 0.0) | (contact[_LOAD] > 0.0) & (contact[_SPRING] > 0.0)


@compiled
def _stiffness(contact: Registers, force: Lanes) -> Lanes:
    """Off the wall, a point is as stiff as lets its load carry it back there in one step."""
    load = contact[_LOAD]
    return contact[_SPRING] * choose(force > 0.0, 1.0, load / (load - force + 1e-300))


@compiled
def _slope(job: Newton, element: int, wall: Registers) -> Lanes:
    square = spread(0.0)
    for i in range(job.dim):
        square += job.inverse_diagonals[element * job.dim + i] * wall[1 + i] * wall[1 + i]
    return root(square)


@compiled
def _clearance(job: Newton, value: Lanes, turning: Lanes) -> Lanes:
    return _CLEAR_SHARE * job.own_tolerances[1] * root(abs(value)) / greater(turning, 1.0)


@compiled
def add_wall_forces(job: Newton, group: Group, value: Lanes, turning: Lanes) -> Lanes:
    """Set the springs and the clearances in each margin's own units, and add to the gradient.

    Returns the `penalty`. The two ends of a path cannot move, and a junction on a crease needs no
    clearance from it.
    """
    dim, length, clearance = group.dim, root(abs(value)), _clearance(job, value, turning)
    total, per_length = spread(0.0), 1.0 / length
    for element in range(group.elements):
        rate, is_last = group.rates[element], group.free[0] <= (element + 1) * group.stride
        off_a_crease = lesser(_MOST_OF_AN_ELEMENT * length / rate, clearance)
        for point in range(CONTACTS):
            is_fixed = (rate <= 0.0) | is_last & (spread(point) > CONTACTS - 2)
            is_fixed = is_fixed | (spread(element + point) < 1.0)
            is_inner, is_pushed = 0 < point < CONTACTS - 1, False
            for number in range(job.walls):
                k = (element * CONTACTS + point) * job.walls + number
                wall = beyond(job.on_walls, k * (1 + dim))
                contact = beyond(job.contacts, k * CONTACT_COLUMNS)
                slope, gap = _slope(job, element, wall), wall[0] * per_length
                spring = job.springs[0] * lesser(rate, _HIGHEST_RATE) / (slope * slope + gap * gap)
                is_usable = ~is_fixed & (spring < math.inf) & (slope < math.inf)
                contact[_SPRING], contact[_SLOPE] = choose(is_usable, spring, 0.0), slope
                own = clearance if number < job.first_crease else off_a_crease * float(is_inner)
                contact[_CLEARANCE] = own * slope
                force = _force(contact, wall[0])
                total += _penalty_of(contact, force)
                if any_of(_is_stiff(contact, force)):
                    is_pushed = True
                    values = beyond(job.samples, 2 * point * (group.degree + 1))
                    for i in range(dim):
                        push = choose(force > 0.0, force * wall[1 + i], 0.0)
                        for m in range(group.degree + 1):
                            group.trial[element * group.stride + m * dim + i] -= values[m] * push
            job.is_pushed[element * CONTACTS + point] = int(is_pushed)
    return total


@compiled
def penalty(job: Newton, group: Group) -> Lanes:
    """The walls' part of the augmented Lagrangian. It is NaN where a margin has lost its value."""
    total = spread(0.0)
    for k in range(group.elements * CONTACTS * job.walls):
        contact, margin = beyond(job.contacts, k * CONTACT_COLUMNS), job.on_walls[k * (1 + job.dim)]
        total += _penalty_of(contact, _force(contact, margin))
    return total


@compiled
def _penalty_of(contact: Registers, force: Lanes) -> Lanes:
    part, multiplier = spread(0.0), contact[MULTIPLIER]
    if any_of(~(force <= 0.0) | (multiplier > 0.0)):
        force = choose(force <= 0.0, 0.0, force)
        part = 0.5 * (force - multiplier) * (force + multiplier) / contact[_SPRING]
        part = choose(contact[_SPRING] > 0.0, part, 0.0)
    return part


@compiled
def add_wall_stiffness(job: Newton, group: Group) -> None:
    """At each point that is pushed: the springs, less the walls' curvature times their loads."""
    dim, hessian = group.dim, job.wall_hessian
    for at in range(group.elements * CONTACTS):
        if not job.is_pushed[at]:
            continue
        element, point, forces = at // CONTACTS, at % CONTACTS, beyond(job.at_curvature, 2 * dim)
        walls, is_pushed = beyond(job.on_walls, at * job.wall_size), spread(0.0) > 0.0
        contacts = beyond(job.contacts, at * job.walls * CONTACT_COLUMNS)
        for number in range(job.walls):
            forces[number] = contacts[number * CONTACT_COLUMNS + _LOAD]
            is_pushed = is_pushed | (forces[number] > 0.0)
        _place(job, group, group.path, element, 2 * point, job.at_curvature)
        run_kernel(job.curvature_kernel, 1, job.at_curvature, job.curvature_parameters, hessian)
        for k in range(dim * dim):
            hessian[k] = choose(is_pushed & (abs(hessian[k]) < math.inf), -hessian[k], 0.0)
        for number in range(job.walls):
            contact = beyond(contacts, number * CONTACT_COLUMNS)
            normal = beyond(walls, number * (1 + dim) + 1)
            force = _force(contact, walls[number * (1 + dim)])
            is_active = _is_stiff(contact, force)
            for i in range(dim * any_of(is_active)):
                pull = _stiffness(contact, force) * normal[i]
                for j in range(dim):
                    hessian[i * dim + j] += choose(is_active, pull * normal[j], 0.0)
        _add_at_a_point(job, group, element, 2 * point)


@compiled
def _add_at_a_point(job: Newton, group: Group, element: int, sample: int) -> None:
    dim, base = group.dim, element * group.stride
    values = beyond(job.samples, sample * (group.degree + 1))
    for k in range(group.degree + 1):
        for i in range(dim):
            entries = beyond(row_of(group.matrix, group.band, base + k * dim + i), base)
            for j in range(dim):
                entry = values[k] * job.wall_hessian[i * dim + j]
                for m in range(k + (j <= i)):
                    entries[m * dim + j] += values[m] * entry


@compiled
def first_fraction(job: Newton, group: Group, gain: Lanes) -> tuple[Lanes, int]:
    """The best fraction of the step, up to 1, if the margins were linear.

    Also returns how many contacts it has listed in `ahead`.
    """
    dim, count, stiffness = group.dim, 0, gain
    for at in range(group.elements * CONTACTS):
        own = beyond(group.step, (at // CONTACTS) * group.stride)
        values = beyond(job.samples, 2 * (at % CONTACTS) * (group.degree + 1))
        for i in range(dim):
            job.at_walls[i] = _combined(group, values, own, i)
        for k in range(at * job.walls, (at + 1) * job.walls):
            fall = spread(0.0)
            for i in range(dim):
                fall += job.on_walls[k * (1 + dim) + 1 + i] * job.at_walls[i]
            contact = beyond(job.contacts, k * CONTACT_COLUMNS)
            before = _force(contact, job.on_walls[k * (1 + dim)])
            if any_of(_is_stiff(contact, before) | (before + contact[_SPRING] * fall > 0.0)):
                contact[_FALL], contact[_BEFORE] = fall, before
                is_lifted = _is_stiff(contact, before) & (before <= 0.0)
                stiffness -= choose(is_lifted, _stiffness(contact, before) * fall * fall, 0.0)
                job.ahead[count], count = k, count + 1
    fraction, going = spread(1.0), gain > 0.0
    for _ in range(_LINE_SEARCH_STEPS):
        slope, curvature = fraction * stiffness - gain, stiffness
        for listed in range(count):
            k = job.ahead[listed]
            contact = beyond(job.contacts, k * CONTACT_COLUMNS)
            before, fall = contact[_BEFORE], contact[_FALL]
            after = before + fraction * contact[_SPRING] * fall
            starts = (before <= 0.0) & (after > 0.0)
            slope += choose(starts, after * fall, 0.0)
            curvature += choose(starts, contact[_SPRING] * fall * fall, 0.0)
        going = going & (slope > 0.1 * gain)
        if not any_of(going):
            break
        fraction = choose(going, fraction - slope / curvature, fraction)
    return fraction, count


@compiled
def update_loads(job: Newton, count: int, fraction: Lanes) -> None:
    """Move each load towards what its spring would carry after the whole step."""
    for listed in range(count):
        contact = beyond(job.contacts, job.ahead[listed] * CONTACT_COLUMNS)
        before, fall, old = contact[_BEFORE], contact[_FALL], contact[_LOAD]
        load = greater(before, 0.0) + _stiffness(contact, before) * fall
        reached = before + fraction * contact[_SPRING] * fall
        new = choose(_is_stiff(contact, before), old + fraction * (load - old), reached)
        contact[_LOAD] = greater(new, 0.0)


@compiled
def update_multipliers(
    job: Newton, group: Group, value: Lanes, is_due: Lanes, turning: Lanes
) -> tuple[Lanes, Lanes]:
    """In the lanes that are due, let the multipliers take over the springs' forces.

    Returns the lanes in which a loaded point is not yet at its clearance, and the angle by which
    the walls turn each path.
    """
    if not any_of(is_due):
        return is_due, turning
    is_unmet, total, lifted = is_due & ~is_due, spread(0.0), spread(0.0)
    overlap = _OVERLAP * _clearance(job, value, turning)
    for k in range(group.elements * CONTACTS * job.walls):
        contact = beyond(job.contacts, k * CONTACT_COLUMNS)
        wall = beyond(job.on_walls, k * (1 + job.dim))
        force = greater(_force(contact, wall[0]), 0.0)
        if any_of((force > 0.0) | (contact[MULTIPLIER] + contact[_LOAD] > 0.0)):
            is_lifted = (force <= 0.0) & (contact[_LOAD] > 0.0)
            lifted += choose(is_lifted, contact[_LOAD] * contact[_SLOPE], 0.0)
            allowed = 0.5 * greater(contact[_CLEARANCE], overlap * contact[_SLOPE])
            allowed += _noise(group, wall)
            is_unmet = is_unmet | (force > 0.0) & (abs(contact[_CLEARANCE] - wall[0]) > allowed)
            total += choose(force > 0.0, force * contact[_SLOPE], 0.0)
            contact[MULTIPLIER] = choose(is_due, force, contact[MULTIPLIER])
    angle = 0.5 * total / root(abs(value))
    is_unmet = is_unmet | (angle > _UNDERRATED * greater(turning, 1.0))
    is_unmet = is_unmet | (0.5 * lifted > _LIFTED * root(abs(value)))
    stiffer = lesser(_STIFFENING * job.springs[0], _STIFF_SPRINGS)
    job.springs[0] = choose(is_due & is_unmet, stiffer, job.springs[0])
    return is_unmet, choose(is_due & is_unmet, angle, turning)


@compiled
def _noise(group: Group, wall: Registers) -> Lanes:
    """What rounding the coordinates does to a margin."""
    total = spread(0.0)
    for i in range(group.dim):
        size = abs(group.origin[i]) + abs(group.path[group.rows - group.dim + i])
        total += abs(wall[1 + i]) * size
    return _ROUNDING * total


@compiled
def check_walls(job: Newton, group: Group, element: int, length: Lanes) -> None:
    """Fill an element's results from the margins at all its samples, and from the dips between."""
    dim, terms = group.dim, group.degree + 1
    found = beyond(job.on_walls, group.elements * CONTACTS * job.wall_size)
    for sample in range(SAMPLES):
        _place(job, group, group.path, element, sample, beyond(job.at_walls, 2 * sample * dim))
    run_kernel(job.wall_kernel, SAMPLES, job.at_walls, job.wall_parameters, found)
    own = beyond(group.path, element * group.stride)
    results = beyond(job.element_results, element * ELEMENT_COLUMNS)
    for sample in range(SAMPLES):
        for i in range(dim):
            slopes = beyond(job.samples, (SAMPLES + sample) * terms)
            job.at_walls[sample * dim + i] = _combined(group, slopes, own, i)
    clearance = _CLEAR_SHARE * job.own_tolerances[1] * length
    cost = deepest = sine = spread(0.0)
    for number in range(job.walls):
        forces = depth = last_margin = last_rate = spread(0.0)
        for sample in range(SAMPLES):
            wall, rate = beyond(found, sample * job.wall_size + number * (1 + dim)), spread(0.0)
            for i in range(dim):
                rate += wall[1 + i] * job.at_walls[sample * dim + i]
            least = wall[0]
            if sample > 0:
                width = job.samples[sample * terms + terms - 1] - job.samples[sample * terms - 1]
                least = lesser(_floor(last_margin, last_rate, wall[0], rate, width), least)
            if any_of(~(least >= 0.0)):
                slope = _slope(job, element, wall)
                overlap = _OVERLAP * clearance * slope * float(number >= job.first_crease)
                allowed = _noise(group, wall) + overlap
                past = choose(least >= -allowed, 0.0, lesser(-least / slope, length))
                steepest = greater(abs(rate), abs(last_rate)) / (slope * results[LENGTH])
                sine = choose(past > greater(deepest, depth), lesser(steepest, 1.0), sine)
                depth = greater(past, depth)
            if sample & 1 == 0:
                k = (element * CONTACTS + (sample >> 1)) * job.walls + number
                contact = beyond(job.contacts, k * CONTACT_COLUMNS)
                force = contact[MULTIPLIER]
                cost += choose(force > 0.0, force * abs(wall[0]), 0.0)
                forces += choose(force > 0.0, force * _slope(job, element, wall), 0.0)
            last_margin, last_rate = wall[0], rate
        cost, deepest = cost + forces * depth, greater(depth, deepest)
    results[WALL_COST], results[DEPTH], results[SINE] = cost, deepest / clearance, sine


@compiled
def _floor(first: Lanes, first_rate: Lanes, last: Lanes, last_rate: Lanes, width: float) -> Lanes:
    """The bottom of a dip between two samples, by the parabolas from each, less their gap."""
    share = first_rate / (first_rate - last_rate)
    from_first = first + 0.5 * first_rate * share * width
    from_last = last - 0.5 * last_rate * (1.0 - share) * width
    dips = (first_rate < 0.0) & (last_rate > 0.0)
    return choose(dips, lesser(from_first, from_last) - abs(from_first - from_last), last)
