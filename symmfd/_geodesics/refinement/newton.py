"""Bind the compiled Newton solve to a space's kernels, and run it once on a set of paths."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._compile.machine import LANES
from symmfd._compile.routines import RUN, Routine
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

# The most Newton steps in one solve. With walls, each update of the multipliers takes a few.
_MOST_STEPS, _MOST_STEPS_WITH_WALLS = 40, 60
# Multiply-adds in one Newton step over all its paths, above which a solve is run interruptibly.
_MOST_UNINTERRUPTED = 1e7


@dataclass(frozen=True)
class Problem:
    """What all the candidates of one solve share."""

    space: Space
    rtol: float
    effort: Effort = FULL_EFFORT
    poles: Poles | None = None
    #: Whether a path near a conjugate point is retried on both sides. For surfaces only.
    tries_both_sides: bool = False
    #: The gain that a Newton step predicts is assumed to be this share of the true one.
    strictness: float = 1.0
    has_walls: bool = False
    #: Whether to minimise the length in place of the energy, which lets breakpoints slide.
    is_sliding: bool = False
    #: Whether the mesh is graded anew in each round. It needs `is_sliding`.
    is_graded: bool = False
    #: Whether the candidates are guesses, which get less work unless they lead.
    is_optional: bool = False
    #: Whether the candidates are known to differ, so that none is dropped as a duplicate.
    are_distinct: bool = False

    @property
    def tolerances(self) -> tuple[float, float]:
        """The relative tolerances for Newton's steps, and for the clearance from walls."""
        least, most = WALL_TOLERANCES
        return max(self.strictness * self.rtol / 4, ROUNDING), min(max(self.rtol, least), most)

    def with_constraints(self) -> Problem:
        """With the walls and sliding breakpoints that the space's constraints and creases need."""
        outline = self.space.program.outline
        has_walls = self.has_walls or self.space.domain.constrained or outline.has_creases
        is_sliding = self.is_sliding or outline.has_creases or outline.has_corners
        return replace(self, has_walls=has_walls, is_sliding=is_sliding)

    @property
    def has_marks(self) -> bool:
        """Whether elements carry `Mesh.marks`, which walls and junctions need."""
        return self.has_walls or self.is_sliding


class NewtonCall:
    """The compiled solve, bound to a space's kernels and to the arrays of a mesh."""

    def __init__(
        self,
        problem: Problem,
        mesh: Mesh,
        most_elements: int,
        routine: Routine = NEWTON,
        on_level_sets: bool = False,
        **fields: Any,
    ) -> None:
        """`fields` replace the usual values in the record `Newton`."""
        space, paths, kernel = problem.space, mesh.paths, problem.space.program.kernel
        is_branched = problem.has_walls and space.program.outline.has_creases
        energy = fields.get("kernel") or kernel("branch_energy" if is_branched else "energy")
        degree, nodes = paths.degree, max(paths.degree + 2, 5)
        place_values, place_fit = inner_places(degree, on_level_sets * (degree - 1))
        usual = {
            "kernel": energy,
            "wall_kernel": kernel("walls") if problem.has_walls else None,
            "curvature_kernel": kernel("wall_curvature") if problem.has_walls else None,
            "level_kernel": kernel("level") if problem.is_sliding else None,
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
            "stop": np.array([RUN], np.int64),
            "find_modes": problem.tries_both_sides and not problem.is_sliding,
            "rule": rule_table(degree, nodes),
            "products": product_table(degree, nodes),
            "fine_rule": rule_table(degree, max(2 * degree + 1, 8)),
            "walls": problem.has_walls and kernel("walls").outputs // (1 + space.dim),
            "first_crease": space.domain.boundaries,
            "samples": sample_table(degree, SAMPLES),
            "find_forces": 0,
            "place_values": place_values,
            "place_fit": place_fit,
            "diagonals": np.empty((0, space.dim)),
        }
        self._call = routine.bound(**usual | fields)
        self.job = self._call.record
        band = math.prod(paths.coefficients.shape[1:])
        cost = band**2 * (nodes + band / 6) / LANES + 30 * energy.entries * nodes
        cost *= 1 + 9 * problem.has_marks
        self._most_uninterrupted = _MOST_UNINTERRUPTED / cost if energy.is_native else 0

    def solve(self, count: int, elements: int, effort: Effort = FULL_EFFORT) -> None:
        """Solve the first `count` paths of `order`. Past the deadline they are only measured."""
        self._call.limit("listed", count)
        # A register with one path in it costs as much as a full one.
        if elements * max(count, LANES) <= self._most_uninterrupted * count:
            self._call()
        else:
            self._call.interruptibly(effort.deadline)


@dataclass(frozen=True)
class Solved:
    """Paths after one solve, timed by length. The length is NaN where the metric failed."""

    paths: Paths
    length: Floats
    #: The gradient of the length in the two ends.
    gradient: Floats
    #: The record of the compiled loop.
    job: Any


def run_once(problem: Problem, mesh: Mesh, routine: Routine = NEWTON, **given: Any) -> Any:
    """Run `routine` once on all the paths of the mesh, and return its record."""
    counts: Ints = mesh.paths.counts
    call = NewtonCall(problem, mesh, int(counts.max(initial=1)), routine, **given)
    call.job.order[:] = np.argsort(counts, kind="stable")
    call.job.tolerances[:] = problem.tolerances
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
