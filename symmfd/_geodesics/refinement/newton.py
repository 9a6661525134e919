"""Bind the compiled Newton solve to a space's kernels, and run it once on a set of paths."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.threads import checkpoint
from symmfd._compile.kernel import Kernel, NativeKernel
from symmfd._compile.machine import LANES
from symmfd._compile.routines import Call, Routine, address_of
from symmfd._geodesics.refinement.loops import signatures as columns
from symmfd._geodesics.refinement.loops.products import product_table
from symmfd._geodesics.refinement.loops.signatures import NEWTON, SAMPLES
from symmfd._geodesics.refinement.mesh import Mesh
from symmfd._geodesics.refinement.poles import Poles
from symmfd._geodesics.refinement.tolerances import WALL_TOLERANCES
from symmfd._geodesics.solution import FULL_EFFORT, ROUNDING, Effort
from symmfd._geometry.basis import inner_places, rule_table, sample_table
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

# In one solve. With walls there is a short descent for each update of the multipliers.
_MOST_STEPS, _MOST_STEPS_WITH_WALLS = 40, 60
# Multiply-adds in one Newton step over all the paths of one call, so that Ctrl-C gets through.
_WORK_PER_CALL = 1e8
# The fields of each kernel's address and parameters.
_FIELDS = {
    "walls": ("wall_kernel", "wall_parameters"),
    "wall_curvature": ("curvature_kernel", "curvature_parameters"),
    "level": ("level_kernel", "level_parameters"),
}


@dataclass(frozen=True)
class Problem:
    """What all the candidates of one solve share."""

    space: Space
    rtol: float
    effort: Effort = FULL_EFFORT
    poles: Poles | None = None
    #: Whether a soft path on a surface is tried again from both sides.
    find_modes: bool = False
    #: A Newton step's promised gain is taken to be this share of the true one.
    strictness: float = 1.0
    has_walls: bool = False
    #: Whether the length is minimised and not the energy, so that joints slide along the path.
    is_sliding: bool = False
    #: Whether the mesh is graded anew in each round. It needs `is_sliding`.
    is_graded: bool = False
    #: Whether the candidates are guesses, which get less work unless they lead.
    is_optional: bool = False
    #: Whether they are known to differ, though they may leave and arrive alike.
    are_distinct: bool = False

    @property
    def tolerances(self) -> tuple[float, float]:
        """For Newton's steps, and for the clearance from walls."""
        least, most = WALL_TOLERANCES
        return max(self.strictness * self.rtol / 4, ROUNDING), min(max(self.rtol, least), most)

    @property
    def has_marks(self) -> bool:
        return self.has_walls or self.is_sliding


class KernelCall:
    """A compiled loop bound to kernels of either back end, by their fields' names."""

    def __init__(
        self, routine: Routine, kernels: dict[tuple[str, str], Kernel], **given: Any
    ) -> None:
        self._borrowed = [
            (f, k) for (f, _), k in kernels.items() if not isinstance(k, NativeKernel)
        ]
        for (address, parameters), kernel in kernels.items():
            given[address] = address_of(kernel) if isinstance(kernel, NativeKernel) else 1
            given[parameters] = kernel.parameters
        self.call: Call = routine.bound(**given)
        self.job = self.call.record
        self.run: Callable[[], None] = self._with_callbacks if self._borrowed else self.call

    def _with_callbacks(self, done: int = 0) -> None:
        """A NumPy kernel has an address only while it is lent."""
        if done == len(self._borrowed):
            return self.call()
        field, kernel = self._borrowed[done]

        def lent(address: int, parameters: Floats) -> int:
            self.call.set(field, address)
            self._with_callbacks(done + 1)
            return 0

        kernel.lend(lent)


class NewtonCall(KernelCall):
    def __init__(
        self,
        problem: Problem,
        mesh: Mesh,
        most_elements: int,
        routine: Routine = NEWTON,
        **given: Any,
    ) -> None:
        """It works on the arrays of `mesh`. `given` may have `holding`, or fields of the record."""
        space, paths, program = problem.space, mesh.paths, problem.space.program
        is_branched = problem.has_walls and program.outline.has_creases
        energy = program.kernel(given.pop("energy", "branch_energy" if is_branched else "energy"))
        names = ["walls", "wall_curvature"] * problem.has_walls + ["level"] * problem.is_sliding
        kernels = {_FIELDS[name]: program.kernel(name) for name in names}
        degree, nodes = paths.degree, max(paths.degree + 2, 5)
        places = inner_places(degree, given.pop("holding", False) * (degree - 1))
        unused = {
            field: x
            for pair in _FIELDS.values()
            for field, x in zip(pair, (0, np.empty(0)), strict=True)
        }
        arguments = unused | {
            "state_size": energy.inputs,
            "record_size": energy.outputs,
            "origins": paths.origins,
            "starts": paths.starts,
            "coefficients": np.ascontiguousarray(paths.coefficients),
            "spans": paths.spans,
            "marks": mesh.marks,
            "tolerances": np.empty((len(paths), 2)),
            "order": np.empty(len(paths), np.int64),
            "most_elements": most_elements,
            "most_steps": _MOST_STEPS_WITH_WALLS if problem.has_walls else _MOST_STEPS,
            "find_modes": problem.find_modes and not problem.is_sliding,
            "rule": rule_table(degree, nodes),
            "products": product_table(degree, nodes),
            "fine_rule": rule_table(degree, max(2 * degree + 1, 8)),
            "walls": problem.has_walls and program.kernel("walls").outputs // (1 + space.dim),
            "first_crease": space.domain.boundaries,
            "samples": sample_table(degree, SAMPLES),
            "find_forces": 0,
            "place_values": places[0],
            "place_fit": places[1],
            "diagonals": np.empty((0, space.dim)),
        }
        super().__init__(routine, kernels | {("kernel", "parameters"): energy}, **arguments | given)
        band = math.prod(paths.coefficients.shape[1:])
        cost = band**2 * (nodes + band / 6) / LANES + 30 * energy.entries * nodes
        cost = cost * (1 + 9 * problem.has_marks) + (0 if isinstance(energy, NativeKernel) else 1e5)
        self._elements_at_once = _WORK_PER_CALL / cost

    def solve(self, count: int, elements: int, effort: Effort = FULL_EFFORT) -> None:
        """The first `count` paths of `order`, in parts. Late ones are only measured."""
        call = self.call
        if elements <= self._elements_at_once:
            call.limit("listed", count)
            return self.run()
        sizes = np.diff(self.job.starts[: count + 1])[self.job.order[:count]]
        parts = (sizes.cumsum() // self._elements_at_once)[::LANES]
        cuts = [0, *(LANES * (np.flatnonzero(np.diff(parts)) + 1)).tolist(), count]
        try:
            for first, end in pairwise(cuts):
                checkpoint()
                call.set("most_steps", 0 if effort.is_late else self.job.most_steps)
                call.limit_to("order", "listed", first, end - first)
                self.run()
        finally:
            call.set("most_steps", self.job.most_steps)
            call.limit_to("order", "listed", 0, 0)


@dataclass(frozen=True)
class Solved:
    """Paths after one solve, timed by length. The length is NaN where the metric failed."""

    paths: Paths
    length: Floats
    #: Of the length, in the two ends.
    gradient: Floats
    #: The record of the compiled loop.
    job: Any


def run_once(problem: Problem, mesh: Mesh, routine: Routine = NEWTON, **given: Any) -> Any:
    """Run a loop with the Newton solve's record on all these paths, and return the record."""
    counts: Ints = mesh.paths.counts
    call = NewtonCall(problem, mesh, int(counts.max(initial=1)), routine, **given)
    call.job.order[:], call.job.tolerances[:] = (
        np.argsort(counts, kind="stable"),
        problem.tolerances,
    )
    call.solve(len(counts), len(mesh.marks), problem.effort)
    return call.job


def newton_solve(problem: Problem, mesh: Mesh, **given: Any) -> Solved:
    """One solve on a fixed mesh, with no estimate of its error."""
    job, paths = run_once(problem, mesh, **given), mesh.paths
    lengths = job.per_element[:, columns.LENGTH]
    length = paths.total(lengths + 0 * job.per_element[:, columns.RESIDUAL])
    length += 0 * job.per_path[:, columns.REMAINING]
    gradient = job.end_gradients * (0.5 / np.maximum(length, 1e-300))[:, None, None]
    return Solved(replace(paths, coefficients=job.solved).timed_by(lengths), length, gradient, job)
