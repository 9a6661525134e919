"""Sum the kernels near a point. The points are taken one by one, with a row in each lane."""

from typing import Any

from symmfd._compile.kernel_sums.signatures import Search
from symmfd._compile.lanes import any_of, by_lane, choose, greater, lesser, root, spread
from symmfd._compile.machine import LANES
from symmfd._compile.marks import beyond, compiled
from symmfd._derive.arrays.kernel_sums import BOUNDED_ORDERS, POWER


@compiled
def derivatives(job: Search) -> None:
    """The sum; then its gradient and its Hessian, as far as there are `entries` for them."""
    for lane in range(LANES):
        x, waiting = beyond(by_lane(job.given), lane), _start(job)
        leaf, waiting = _next_leaf(job, x, False, waiting)
        while leaf >= 0:
            _add_derivatives(job, x, beyond(job.tree, leaf))
            leaf, waiting = _next_leaf(job, x, False, waiting)
        _finish(job, lane, job.dim)
    if job.entries > 1 + job.dim:
        hessian = beyond(job.results, 1 + job.dim)
        for i in range(job.dim):
            for j in range(i):
                hessian[j * job.dim + i] = hessian[i * job.dim + j]


@compiled
def bounds(job: Search) -> None:
    """Bounds on the sum and its derivatives over a box, as `KernelSumBounds` defines them."""
    for lane in range(LANES):
        box, waiting = beyond(by_lane(job.given), lane), _start(job)
        leaf, waiting = _next_leaf(job, box, True, waiting)
        while leaf >= 0:
            _add_bounds(job, box, beyond(job.tree, leaf))
            leaf, waiting = _next_leaf(job, box, True, waiting)
        _finish(job, lane, 2 * job.dim)


@compiled
def _start(job: Search) -> int:
    """Clear the sums, and put the root on the stack. Returns how many nodes wait there."""
    for k in range(job.entries):
        job.sums[k] = spread(0.0)
    by_lane(job.work)[LANES] = job.size - (2 * job.dim + 2)
    return 1


@compiled
def _next_leaf(job: Search, x: Any, is_box: bool, waiting: int) -> tuple[int, int]:
    """Where the next leaf that may reach x starts, or -1; and how many nodes still wait."""
    dim, is_near, stack = job.dim, by_lane(job.work), by_lane(beyond(job.work, 1))
    while waiting > 0:
        waiting -= 1
        start = int(stack[waiting])
        if start < job.end_of_leaves:
            return start, waiting
        node, square = beyond(job.tree, start), spread(0.0)
        for i in range(dim):
            gap = abs(node[i] - x[i * LANES]) - node[dim + i]
            gap = greater(gap - x[(dim + i) * LANES] if is_box else gap, 0.0)
            square += gap * gap
        job.work[0] = choose(square < node[2 * dim], 1.0, 0.0)
        children = by_lane(beyond(node, 2 * dim + 1))
        for k in range(LANES):
            stack[waiting] = children[k]
            waiting += is_near[k] > 0
    return -1, 0


@compiled
def _add_derivatives(job: Search, x: Any, leaf: Any) -> None:
    dim, square = job.dim, spread(0.0)
    for i in range(dim):
        offset = job.offsets[i] = x[i * LANES] - leaf[i]
        square += offset * offset
    t = 1 - square * leaf[dim]
    if not any_of(t > 0):
        return
    bend, t = choose(t > 0, -2 * leaf[dim], 0.0), greater(t, 0.0)
    common = leaf[dim + 1] * t ** (POWER - 2)
    job.sums[0] += common * t * t
    if job.entries == 1:
        return
    first, second = POWER * common * t * bend, POWER * (POWER - 1) * common * bend
    for i in range(dim):
        job.sums[1 + i] += first * job.offsets[i]
    if job.entries > 1 + dim:
        for i in range(dim):
            row, factor = beyond(job.sums, 1 + dim + i * dim), second * (bend * job.offsets[i])
            row[i] += first
            for j in range(i + 1):
                row[j] += factor * job.offsets[j]


@compiled
def _add_bounds(job: Search, box: Any, leaf: Any) -> None:
    dim, nearest, farthest = job.dim, spread(0.0), spread(0.0)
    for i in range(dim):
        offset, side = abs(box[i * LANES] - leaf[i]), box[(dim + i) * LANES]
        nearest += greater(offset - side, 0.0) ** 2
        farthest += (offset + side) ** 2
    most, least = greater(1 - nearest * leaf[dim], 0.0), greater(1 - farthest * leaf[dim], 0.0)
    inverse = choose(most > 0, root(leaf[dim]), 0.0)
    height = choose(inverse * box[2 * dim * LANES] <= 1, 0.0, leaf[dim + 1])
    first, second = height * most**POWER, height * least**POWER
    job.sums[0] += lesser(first, second)
    job.sums[1] += greater(first, second)
    envelope = abs(height) * most ** (POWER - BOUNDED_ORDERS)
    for m in range(BOUNDED_ORDERS):
        envelope *= inverse
        job.sums[2 + m] += envelope


@compiled
def _finish(job: Search, lane: int, operands: int) -> None:
    """Add up the lanes of each sum. An operand that is not finite makes it NaN."""
    zero, sums = 0.0, by_lane(job.sums)
    for i in range(operands):
        zero *= by_lane(job.given)[i * LANES + lane]
    for k in range(job.entries):
        total = zero
        for row in range(LANES):
            total += sums[k * LANES + row]
        by_lane(job.results)[k * LANES + lane] = total
