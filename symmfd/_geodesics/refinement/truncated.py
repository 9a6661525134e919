"""In many dimensions, bring paths near their geodesics before any Hessian is formed.

A product with the Hessian costs a few times what the formula does, so it is linear in the dimension
for a diagonal, conformal, sparse or low-rank metric. A factorisation is cubic for any. The exact
Newton solve still follows, and alone judges the result: it then takes one step and not a dozen.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from symmfd._geodesics.refinement.loops.signatures import TRUNCATED
from symmfd._geodesics.refinement.mesh import Mesh
from symmfd._geodesics.refinement.newton import Problem, run_once
from symmfd._geometry.paths import Paths

_LEAST_DIMENSIONS = 16


def uses_truncated_newton(problem: Problem) -> bool:
    """Whether conjugate gradients save time here, as against exact Newton steps alone."""
    if problem.space.dim < _LEAST_DIMENSIONS or problem.has_marks:
        return False
    energy = problem.space.program.kernel("energy")
    return energy.is_native and not energy.entries


def truncated_newton(problem: Problem, paths: Paths) -> Paths:
    if not uses_truncated_newton(problem) or not len(paths):
        return paths
    middles = paths.origins[paths.owners] + paths.coefficients[:, [0, -1]].mean(axis=1)
    diagonals = np.ascontiguousarray(problem.space.scales(middles) ** 2)
    job = run_once(
        problem,
        Mesh.unmarked(paths),
        TRUNCATED,
        kernel=problem.space.program.kernel("hessian_product"),
        diagonals=diagonals,
    )
    return replace(paths, coefficients=job.solved)
