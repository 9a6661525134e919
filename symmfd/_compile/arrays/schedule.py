"""Order a kernel's steps, join those on the same entries into one loop, and place their arrays."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from symmfd._compile.arrays.reading import Steps
from symmfd._compile.kernel_sums.tree import TreeSearch
from symmfd._derive.arrays.eigenvalues import Rising
from symmfd._derive.arrays.matrices import Determinant, Inverse
from symmfd._derive.arrays.operations import (
    Contract,
    Gather,
    Greatest,
    Scatter,
    Shape,
    Stack,
    Unfold,
    strides_of,
)
from symmfd._derive.arrays.pyramids import Lookup
from symmfd._derive.arrays.splines import Spline
from symmfd._derive.arrays.symmetric import Eigen, Triangular
from symmfd._emit.graph import Term, dependents

#: These are views: they read an array that is stored already.
VIEWS = (Gather, Unfold)
#: These take one entry at a time, and so end a loop's work on it.
REDUCTIONS = (Scatter, Greatest)
#: These look up varying places in their first operand, which is a constant table.
READERS = (Spline, Lookup)
_WHOLE = (Contract, Stack, Inverse, Determinant, Eigen, Rising, Triangular, TreeSearch)


@dataclass(frozen=True)
class Schedule:
    """The order of a kernel's tasks, and its memory.

    A task is one step, or the steps of one loop.
    """

    #: The tasks that need no input, and so run once for each row of a `sweep`. The rest follow.
    per_row: list[list[Term]]
    per_block: list[list[Term]]
    #: Where in the working memory each stored array starts, and the size of it all, in registers.
    places: dict[Term, int]
    size: int


def has_loops(steps: Steps) -> bool:
    """Whether there is machine code for every step."""
    kinds = (*VIEWS, *REDUCTIONS, *_WHOLE, *READERS)
    tables = {term.operands[0] for term in steps.varying if isinstance(term.operation, READERS)}
    return (
        all(isinstance(term.operation, (str, *kinds)) for term in steps.varying)
        and tables <= set(steps.fixed)
        and steps.inputs[0].directions == 1
    )


def is_number(term: Term) -> bool:
    return not term.shape and term.directions == 1


def extent(term: Term) -> Shape | None:
    """What the loop that takes this step runs over; None for a step that needs no such loop."""
    if isinstance(term.operation, REDUCTIONS):
        return (*term.operands[0].shape, term.directions)
    if is_number(term) or isinstance(term.operation, VIEWS + _WHOLE):
        return None
    return (*term.shape, term.directions)


def needs_a_copy(term: Term) -> bool:
    """Whether a gather's source must be copied first, to lie in memory in row-major order."""
    if not isinstance(term.operation, VIEWS):
        return False
    (x,) = term.operands
    if isinstance(term.operation, Gather) and isinstance(x.operation, Gather):
        return x.operation.strides != strides_of(x.shape) or is_number(x)
    is_scattered = isinstance(x.operation, Unfold) and isinstance(x.operands[0].operation, Gather)
    return is_number(x) or (is_scattered and isinstance(term.operation, Gather))


def schedule_of(steps: Steps) -> Schedule:
    moving = dependents(steps.varying, steps.inputs)
    per_row, per_block = (
        list(_tasks([term for term in steps.varying if (term in moving) == moves]))
        for moves in (False, True)
    )
    tasks, lasting = per_row + per_block, [term for task in per_row for term in task]
    return Schedule(per_row, per_block, *_placed(tasks, steps.further, steps.outputs + lasting))


def _tasks(waiting: list[Term]) -> Iterator[list[Term]]:
    """Group steps into tasks.

    A loop is put off as long as possible, so that more steps can join it.
    """
    while waiting:
        pending, loops = set(waiting), dict[Term, Shape]()
        for term in waiting:
            if pending.isdisjoint(term.operands) and (own := extent(term)):
                loops[term] = own
            elif pending.isdisjoint(term.operands):
                pending.remove(term)
                yield [term]
        if loops:
            chosen, members, at_hand = min(loops.values(), key=lambda own: own[-1]), [], set[Term]()
            for term in (term for term in waiting if term in pending and extent(term) == chosen):
                if pending.intersection(term.operands) <= at_hand:
                    members.append(term)
                    if not isinstance(term.operation, REDUCTIONS):
                        at_hand.add(term)
            pending.difference_update(members)
            yield members
        waiting = [term for term in waiting if term in pending]


def _placed(
    tasks: list[list[Term]], further: list[Term], lasting: list[Term]
) -> tuple[dict[Term, int], int]:
    """Assign memory to the arrays.

    Freed memory is reused at once, while it is still in the cache.
    """
    owners, last_use = dict[Term, Term](), dict[Term, int]()
    for number, task in enumerate([*tasks, lasting]):
        is_end = number == len(tasks)
        for term in task if is_end else {x for step in task for x in step.operands} - set(task):
            last_use[owners.get(term, term)] = number
        if not is_end and isinstance(task[0].operation, VIEWS) and not needs_a_copy(task[0]):
            owners[task[0]] = owners.get(task[0].operands[0], task[0].operands[0])

    places, size = dict[Term, int](), 0
    free: dict[int, list[int]] = {}
    ending: dict[int, list[Term]] = {}
    for number, task in enumerate([further, *tasks], -1):
        for term in task:
            is_in_a_register = is_number(term) and isinstance(term.operation, (str, *READERS))
            if term in last_use and term not in owners and not is_in_a_register:
                reused = free.get(_room(term))
                places[term] = reused.pop() if reused else size
                size = max(size, places[term] + _room(term))
                ending.setdefault(last_use[term] if number >= 0 else len(tasks), []).append(term)
        for term in ending.pop(number, []):
            free.setdefault(_room(term), []).append(places[term])
    return places, size


def _room(term: Term) -> int:
    if isinstance(term.operation, TreeSearch):
        return sum(term.operation.room)
    if isinstance(term.operation, Eigen):
        return (2 * term.operation.n + 4) * term.operation.n
    if isinstance(term.operation, Inverse | Determinant):
        return term.size + 2 * term.operands[0].shape[-1] ** 2 + 1
    return term.operands[0].size if needs_a_copy(term) else term.size
