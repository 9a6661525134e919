"""Send routes the other way round a period: see `routes.with_images`."""

import math

from symmfd._compile.lanes import by_lane, root, run_kernel, spread
from symmfd._compile.machine import LANES
from symmfd._compile.marks import beyond, compiled
from symmfd._geodesics.search.loops.charts import into_own_chart
from symmfd._geodesics.search.loops.signatures import Turning


@compiled
def turn_routes(job: Turning) -> None:
    """A conserved coordinate goes the short way in place. Otherwise new routes follow the old."""
    period = job.period
    for route in range(job.routes[0]):
        turn = job.ends[(2 * job.starts[route + 1] - 1) * job.dim + job.axis]
        if job.is_conserved and abs(turn) <= 0.5 * period:
            continue
        length, ease = _measure(job, route)
        if job.is_conserved:
            _stretch(job, route, -period * math.floor(turn / period + 0.5), ease)
        elif period * (period - 2.0 * abs(turn)) < 2.0 * job.margin * length * length * ease:
            _stretch(job, _copied(job, route), period if turn < 0.0 else -period, ease)


@compiled
def _measure(job: Turning, route: int) -> tuple[float, float]:
    """Its length and its ease. Keeps the ease up to the end of each segment.

    A segment's ease is its time, over the square of a unit step's length along the axis there.
    """
    dim, first, last = job.dim, job.starts[route], job.starts[route + 1]
    given, found, length, ease = by_lane(job.given), by_lane(job.squares), 0.0, 0.0
    for start in range(first, last, LANES):
        for lane in range(LANES):
            own = beyond(job.ends, 2 * dim * min(start + lane, last - 1))
            for i in range(dim):
                given[i * LANES + lane] = job.origins[route * dim + i] + 0.5 * (
                    own[i] + own[dim + i]
                )
                given[(dim + i) * LANES + lane] = own[dim + i] - own[i]
        into_own_chart(dim, job.chart, job.given, job.states)
        into_own_chart(dim, job.chart, beyond(job.given, dim), beyond(job.states, dim))
        for i in range(dim):
            job.states[2 * dim + i] = job.states[i]
            job.states[3 * dim + i] = spread(job.chart[job.axis * dim + i])
        run_kernel(job.kernel, 2, job.states, job.parameters, job.squares)
        job.squares[0] = root(job.squares[0])
        for lane in range(min(LANES, last - start)):
            length += found[lane]
            ease += job.spans[start + lane] / max(found[LANES + lane], 1e-200)
            job.eases[start - first + lane] = ease
    return length, ease


@compiled
def _copied(job: Turning, route: int) -> int:
    dim, copy, first = job.dim, job.routes[0], job.starts[route]
    count, start = job.starts[route + 1] - first, job.starts[copy]
    job.routes[0], job.starts[copy + 1], job.pairs[copy] = copy + 1, start + count, job.pairs[route]
    for i in range(dim):
        job.origins[copy * dim + i] = job.origins[route * dim + i]
    for k in range(count):
        job.spans[start + k], job.needs[start + k] = job.spans[first + k], job.needs[first + k]
    for k in range(2 * dim * count):
        job.ends[2 * dim * start + k] = job.ends[2 * dim * first + k]
    return copy


@compiled
def _stretch(job: Turning, route: int, change: float, ease: float) -> None:
    """Move its end by `change`, which the segments share in proportion to their eases."""
    first, count, move = job.starts[route], job.starts[route + 1] - job.starts[route], 0.0
    for k in range(count):
        own = beyond(job.ends, 2 * job.dim * (first + k) + job.axis)
        own[0] += move
        move = change * (job.eases[k] / ease) if k < count - 1 else change
        own[job.dim] += move
