"""A binary heap whose keys can be lowered, for compiled loops that work as Dijkstra's method does.

The loop's record has `keys` and `items` in heap order, and `places`: for each item its index in
the heap, or one of the states below. The caller keeps the heap's size, and lists in `settled` the
items that it has removed.
"""

from typing import Any

from symmfd._compile.marks import compiled

UNSEEN, SETTLED = -1, -2


@compiled
def clear(job: Any, items: int) -> None:
    for item in range(items):
        job.places[item] = UNSEEN


@compiled
def forget(job: Any, size: int, settled: int) -> None:
    """As `clear`, at the cost of the items that were seen."""
    for k in range(size):
        job.places[job.items[k]] = UNSEEN
    for k in range(settled):
        job.places[job.settled[k]] = UNSEEN


@compiled
def lower_key(job: Any, size: int, item: int, key: float) -> int:
    """Insert an item that is not settled, or lower its key. Returns the new size."""
    place = int(job.places[item])
    if place == UNSEEN:
        place, size = size, size + 1
    while place > 0:
        parent = (place - 1) >> 1
        if job.keys[parent] <= key:
            break
        _put(job, place, job.items[parent], job.keys[parent])
        place = parent
    _put(job, place, item, key)
    return size


@compiled
def settle_first(job: Any, size: int) -> int:
    """Remove the item of least key, which the caller has read at index 0. Returns the new size."""
    first, size = job.items[0], size - 1
    item, key, place = job.items[size], job.keys[size], 0
    while 2 * place + 1 < size:
        # The entry at `size` is the one being placed, so a missing right child needs no test.
        child = 2 * place + 1
        child += int(job.keys[child + 1] < job.keys[child])
        if key <= job.keys[child]:
            break
        _put(job, place, job.items[child], job.keys[child])
        place = child
    _put(job, place, item, key)
    job.places[first] = SETTLED
    return size


@compiled
def _put(job: Any, place: int, item: int, key: float) -> None:
    job.items[place], job.keys[place], job.places[item] = item, key, place
