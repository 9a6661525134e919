"""The distinct routes over a roadmap that come within a margin of the best.

The best route through a node has length f = (distance from a) + (distance from b). Every geodesic
from a to b lies in a valley of f. So: take the lowest node that no earlier route passes close to,
and keep its route unless that has a corner at the node, which shows a slope and not a valley.
"""

import math

from symmfd._compile.lanes import any_of, by_lane, least_of, lesser
from symmfd._compile.machine import WIDE_LANES
from symmfd._compile.marks import beyond, compiled
from symmfd._compile.signature import Float32s, Float64s, Int32s, Int64s, WideRegisters
from symmfd._geodesics.search.loops.signatures import Routing

_SAMPLE = 400


@compiled
def find_routes(job: Routing) -> None:
    """List each route's nodes, and how far along it each is."""
    nodes, reach, neighbours, weights = job.nodes, job.reach, job.neighbours, job.weights
    band, covered, routes = job.band, job.covered, 0
    job.routes[0], job.route_starts[0] = -1, 0
    for node in range(nodes):
        covered[node] = -1
    for pair in range(job.pairs):
        from_a = beyond(job.fields, job.sources[pair] * (nodes // WIDE_LANES))
        from_b = beyond(job.fields, job.targets[pair] * (nodes // WIDE_LANES))
        job.best[pair] = _lowest(nodes, from_a, from_b)
        waiting = _within(
            nodes, from_a, from_b, job.discounts, job.best[pair] + job.allowance, band
        )
        a, b = by_lane(from_a), by_lane(from_b)
        for found in range(job.most_routes):
            via, waiting = _take_lowest(a, b, band, waiting, covered, pair)
            if found == 1 and via >= 0:
                band[waiting] = via
                waiting = _in_valleys(
                    reach, neighbours, weights, a, b, band, waiting + 1, job.corner
                )
                via, waiting = _take_lowest(a, b, band, waiting, covered, pair)
            if via < 0:
                break
            start = job.route_starts[routes]
            if start + 2 * nodes > job.room:
                return
            end = _trace(
                reach, neighbours, weights, a, b, via, job.route_nodes, job.progress, start
            )
            for k in range(2 * start, 2 * end):
                first = job.route_nodes[k >> 1] * reach + (k & 1) * (reach >> 1)
                for near in range(first, first + job.close):
                    if weights[near] < math.inf:
                        covered[neighbours[near]] = pair
                covered[job.route_nodes[k >> 1]] = pair
            job.route_pairs[routes], job.route_starts[routes + 1] = pair, end
            routes += 1
    job.routes[0] = routes


@compiled
def _lowest(nodes: int, from_a: WideRegisters, from_b: WideRegisters) -> float:
    least = from_a[0] + from_b[0]
    for k in range(nodes // WIDE_LANES):
        least = lesser(from_a[k] + from_b[k], least)
    return least_of(least)


@compiled
def _within(
    nodes: int,
    from_a: WideRegisters,
    from_b: WideRegisters,
    discounts: WideRegisters,
    best: float,
    band: Int64s,
) -> int:
    a, b, discount, count = by_lane(from_a), by_lane(from_b), by_lane(discounts), 0
    for k in range(nodes // WIDE_LANES):
        if any_of((from_a[k] + from_b[k]) * discounts[k] < best):
            for node in range(k * WIDE_LANES, (k + 1) * WIDE_LANES):
                band[count] = node
                count += (a[node] + b[node]) * discount[node] < best
    return count


@compiled
def _take_lowest(
    a: Float32s, b: Float32s, band: Int64s, waiting: int, covered: Int64s, pair: int
) -> tuple[int, int]:
    """Drop covered nodes from the band, and take out its lowest; -1 when none is left."""
    kept, at, lowest = 0, -1, math.inf
    for k in range(waiting):
        node = band[k]
        if covered[node] != pair:
            if a[node] + b[node] < lowest:
                at, lowest = kept, a[node] + b[node]
            band[kept] = node
            kept += 1
    if at < 0:
        return -1, 0
    via, band[at] = band[at], band[kept - 1]
    return via, kept - 1


@compiled
def _towards(reach: int, neighbours: Int32s, weights: Float32s, field: Float32s, node: int) -> int:
    """The next node on the way to a field's source; -1 where the source is reached directly."""
    following, lowest = -1, field[node] * 1.000001
    for k in range(node * reach, (node + 1) * reach):
        through = field[neighbours[k]] + weights[k]
        if through <= lowest and field[neighbours[k]] < field[node]:
            following, lowest = neighbours[k], through
    return following


@compiled
def _in_valleys(
    reach: int,
    neighbours: Int32s,
    weights: Float32s,
    a: Float32s,
    b: Float32s,
    band: Int64s,
    waiting: int,
    corner: float,
) -> int:
    """Keep a sample of the nodes at which the best route through them has no corner.

    A valley is long, so a sample meets it. Large cells are sampled more often, or the many small
    ones at an obstacle's corner would crowd them out.
    """
    kept, total, due = 0, 1e-30, 0.0
    for k in range(waiting):
        total += _size(reach, weights, band[k])
    for k in range(waiting):
        node = band[k]
        due += _SAMPLE * max(1.0 / waiting, _size(reach, weights, node) / total)
        if due >= 1.0:
            due -= math.floor(due)
            if not _turns(reach, neighbours, weights, a, b, node, corner):
                band[kept] = node
                kept += 1
    return kept


@compiled
def _size(reach: int, weights: Float32s, node: int) -> float:
    """The length of a node's first edge, or 0 if that is blocked."""
    length = float(weights[node * reach])
    return length if length < math.inf else 0.0


@compiled
def _turns(
    reach: int,
    neighbours: Int32s,
    weights: Float32s,
    a: Float32s,
    b: Float32s,
    via: int,
    corner: float,
) -> bool:
    """One step back from a corner of angle t, f is lower by the step's length times 1 - cos t."""
    for own, other in (a, b), (b, a):
        back = _towards(reach, neighbours, weights, own, via)
        if back < 0 or own[via] + other[via] - own[back] - other[back] > corner * (
            own[via] - own[back]
        ):
            return True
    return False


@compiled
def _trace(
    reach: int,
    neighbours: Int32s,
    weights: Float32s,
    a: Float32s,
    b: Float32s,
    via: int,
    route: Int64s,
    progress: Float64s,
    start: int,
) -> int:
    end, node, total = start, via, a[via] + b[via]
    while node >= 0:
        route[end], progress[end] = node, a[node] / total
        end, node = end + 1, _towards(reach, neighbours, weights, a, node)
    for k in range((end - start) >> 1):
        route[start + k], route[end - 1 - k] = route[end - 1 - k], route[start + k]
        progress[start + k], progress[end - 1 - k] = progress[end - 1 - k], progress[start + k]
    node = _towards(reach, neighbours, weights, b, via)
    while node >= 0:
        route[end], progress[end] = node, 1 - b[node] / total
        end, node = end + 1, _towards(reach, neighbours, weights, b, node)
    return end
