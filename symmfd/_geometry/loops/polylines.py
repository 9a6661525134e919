"""Turn routes into polylines, and polylines into smooth paths."""

import math

from symmfd._compile.numba_support import Doubles, Longs, beyond, compiled, inlined

_SHORTEST_SPAN = 1e-6


@compiled
def draw_routes(
    dim: int,
    periods: Doubles,
    centres: Doubles,
    widths: Doubles,
    routes: int,
    starts: Longs,
    nodes: Longs,
    progress: Doubles,
    a: Doubles,
    b: Doubles,
    ends: Doubles,
    spans: Doubles,
    cells: Doubles,
) -> None:
    """Segments from each route's a through its nodes to its b, unrolled across periodic seams.

    `cells` gets how many cells each segment crosses, along the axis where that is most.
    """
    for route in range(routes):
        first, last = starts[route], starts[route + 1]
        for k in range(first, last + 1):
            segment, node = k + route, nodes[min(k, last - 1)]
            began, ended = progress[k - 1] if k > first else 0.0, progress[k] if k < last else 1.0
            spans[segment], cells[segment] = max(ended - began, _SHORTEST_SPAN), 0.0
            own = beyond(ends, 2 * dim * segment)
            for i in range(dim):
                start = own[i - dim] if k > first else 0.0
                end = centres[node * dim + i] if k < last else b[route * dim + i]
                end -= a[route * dim + i]
                if periods[i] > 0.0:
                    end -= math.floor((end - start) / periods[i] + 0.5) * periods[i]
                own[i], own[dim + i] = start, end
                cells[segment] = max(cells[segment], abs(end - start) / widths[node * dim + i])


@compiled
def fit_polylines(
    dim: int,
    degree: int,
    fit: Doubles,
    lines: int,
    starts: Longs,
    ends: Doubles,
    spans: Doubles,
    weights: Doubles,
    element_starts: Longs,
    coefficients: Doubles,
    element_spans: Doubles,
    points: Doubles,
) -> None:
    """Cut each polyline into elements of equal weight, and fit each at evenly spaced times."""
    gaps = 2 * degree
    for line in range(lines):
        first, last = starts[line], starts[line + 1] - 1
        element, count = element_starts[line], element_starts[line + 1] - element_starts[line]
        _cut(first, last, spans, weights, count, beyond(element_spans, element))
        segment, time, duration = first, 0.0, 0.0
        for k in range(first, last + 1):
            duration += spans[k]
        for i in range(dim):
            points[gaps * dim + i] = 0.0
        for own in range(element, element + count):
            for i in range(dim):
                points[i] = points[gaps * dim + i]
            for k in range(1, gaps + 1):
                time += element_spans[own] / gaps
                while time > spans[segment] and segment < last:
                    segment, time = segment + 1, time - spans[segment]
                both, share = beyond(ends, 2 * dim * segment), time / spans[segment]
                for i in range(dim):
                    points[k * dim + i] = both[i] + share * (both[dim + i] - both[i])
            if own == element + count - 1:
                for i in range(dim):
                    points[gaps * dim + i] = ends[(2 * last + 1) * dim + i]
            for row in range(degree + 1):
                for i in range(dim):
                    total = 0.0
                    for k in range(gaps + 1):
                        total += fit[row * (gaps + 1) + k] * points[k * dim + i]
                    coefficients[(own * (degree + 1) + row) * dim + i] = total
            element_spans[own] /= duration


@inlined
def _cut(
    first: int, last: int, spans: Doubles, weights: Doubles, count: int, pieces: Doubles
) -> None:
    """The times that `count` pieces of equal weight take."""
    each = 0.0
    for segment in range(first, last + 1):
        each += weights[segment] / count
    piece, room = 0, each
    pieces[0] = 0.0
    for segment in range(first, last + 1):
        weight, time = weights[segment], spans[segment]
        while weight > room and piece < count - 1:
            taken = time * room / weight
            pieces[piece], pieces[piece + 1] = pieces[piece] + taken, 0.0
            weight, time, room, piece = weight - room, time - taken, each, piece + 1
        pieces[piece] += time
        room -= weight
