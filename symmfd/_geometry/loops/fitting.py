"""Turn polylines into smooth paths."""

from symmfd._compile.marks import beyond, compiled
from symmfd._compile.signature import Float64s
from symmfd._geometry.loops.signatures import Fitting


@compiled
def fit_polylines(job: Fitting) -> None:
    """Cut each polyline into elements of equal weight, and fit each at evenly spaced times."""
    dim, degree, spans, points = job.dim, job.degree, job.spans, job.points
    gaps = 2 * degree
    for line in range(job.lines):
        first, last = job.starts[line], job.starts[line + 1] - 1
        element = job.element_starts[line]
        count = job.element_starts[line + 1] - job.element_starts[line]
        _cut(first, last, spans, job.weights, count, beyond(job.element_spans, element))
        segment, time, duration = first, 0.0, 0.0
        for k in range(first, last + 1):
            duration += spans[k]
        for i in range(dim):
            points[gaps * dim + i] = 0.0
        for own in range(element, element + count):
            for i in range(dim):
                points[i] = points[gaps * dim + i]
            for k in range(1, gaps + 1):
                time += job.element_spans[own] / gaps
                while time > spans[segment] and segment < last:
                    segment, time = segment + 1, time - spans[segment]
                both, share = beyond(job.ends, 2 * dim * segment), time / spans[segment]
                for i in range(dim):
                    points[k * dim + i] = both[i] + share * (both[dim + i] - both[i])
            if own == element + count - 1:
                for i in range(dim):
                    points[gaps * dim + i] = job.ends[(2 * last + 1) * dim + i]
            for row in range(degree + 1):
                for i in range(dim):
                    total = 0.0
                    for k in range(gaps + 1):
                        total += job.fit[row * (gaps + 1) + k] * points[k * dim + i]
                    job.coefficients[(own * (degree + 1) + row) * dim + i] = total
            job.element_spans[own] /= duration


@compiled
def _cut(
    first: int, last: int, spans: Float64s, weights: Float64s, count: int, pieces: Float64s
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
