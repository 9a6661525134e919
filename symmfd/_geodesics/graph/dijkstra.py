"""Dijkstra's method from one source after another, each at a cost in proportion to what it visits.

SciPy's fills a whole row for each source, which makes a search for neighbours quadratic.
"""

import math
from typing import Any

from symmfd._compile.marks import compiled
from symmfd._geodesics.graph.heap import SETTLED, UNSEEN, clear, forget, lower_key, settle_first
from symmfd._geodesics.graph.signatures import Nearest, ToTargets, Within


@compiled
def to_targets(job: ToTargets) -> None:
    clear(job, job.vertices)
    for run in range(job.runs):
        first, last, waiting = job.firsts[run], job.firsts[run + 1], 0
        for pair in range(first, last):
            waiting += 1 - job.is_wanted[job.targets[pair]]
            job.is_wanted[job.targets[pair]] = 1
        size, visited = lower_key(job, 0, job.sources[run], 0.0), 0
        while size > 0 and waiting > 0:
            vertex, length = job.items[0], job.keys[0]
            job.settled[visited], job.reached[vertex] = vertex, length
            size = _relax(job, settle_first(job, size), vertex, length, visited == 0)
            visited, waiting = visited + 1, waiting - job.is_wanted[vertex]
        for pair in range(first, last):
            target = job.targets[pair]
            job.lengths[pair] = job.reached[target] if job.places[target] == SETTLED else math.inf
            job.is_wanted[target] = 0
        forget(job, size, visited)


@compiled
def within(job: Within) -> None:
    clear(job, job.vertices)
    filled, work = 0, 0
    for run in range(job.runs):
        job.sizes[run] = -1
        if work > job.room:
            continue
        size, visited, before = lower_key(job, 0, job.sources[run], 0.0), 0, filled
        while size > 0 and job.keys[0] <= job.radius:
            vertex, length = job.items[0], job.keys[0]
            job.settled[visited], job.found[filled], job.lengths[filled] = vertex, vertex, length
            size = _relax(job, settle_first(job, size), vertex, length, visited == 0)
            visited, filled = visited + 1, filled + job.is_wanted[vertex]
        job.sizes[run], work = filled - before, work + visited
        forget(job, size, visited)


@compiled
def nearest(job: Nearest) -> None:
    """A source that k others beat at a vertex is beaten on every path through it, so it stops.

    With n sources in random order, a vertex is passed about k (1 + ln(n / k)) times (E. Cohen).
    """
    clear(job, job.vertices)
    for run in range(job.runs):
        size, visited, label = lower_key(job, 0, job.sources[run], 0.0), 0, job.labels[run]
        while size > 0:
            vertex, length = job.items[0], job.keys[0]
            job.settled[visited], size = vertex, settle_first(job, size)
            # A query is no way through for others, so its own list says nothing of its links.
            if _enter(job, vertex, length, label) or visited == 0:
                size = _relax(job, size, vertex, length, visited == 0)
            visited += 1
        forget(job, size, visited)


@compiled
def _enter(job: Nearest, vertex: int, length: float, label: int) -> bool:
    """Put a source in its place in a vertex's list. Returns whether it has one."""
    first, end = vertex * job.k, (vertex + 1) * job.k
    place = end
    while place > first:
        other = job.lengths[place - 1]
        if other < length or (other == length and job.nearest[place - 1] < label):
            break
        if place < end:
            job.lengths[place], job.nearest[place] = other, job.nearest[place - 1]
        place -= 1
    if place < end:
        job.lengths[place], job.nearest[place] = length, label
    return place < end


@compiled
def _relax(job: Any, size: int, vertex: int, length: float, is_source: bool) -> int:
    """Offer each neighbour the path through this vertex. Returns the heap's new size."""
    if vertex < job.nodes or is_source:
        for edge in range(job.starts[vertex], job.starts[vertex + 1]):
            other, offer = job.neighbours[edge], length + job.weights[edge]
            place = job.places[other]
            if place == UNSEEN or (place != SETTLED and offer < job.keys[place]):
                size = lower_key(job, size, other, offer)
                job.parents[other] = vertex
    return size
