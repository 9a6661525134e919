"""One round of Newton's method on a set of paths, and the error that is left in each."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._compile.kernel import Kernel, NativeKernel, registers
from symmfd._compile.machine import LANES
from symmfd._compile.routines import Routine
from symmfd._geodesics.solution import ROUNDING
from symmfd._geometry.basis import rule_table
from symmfd._geometry.paths import Paths

POLISH = Routine("symmfd._geodesics.spectral.loops.solve", "polish")

_MOST_STEPS = 40
# The defect leaves out the curvature terms of the Hessian, which can make the true gap larger.
_DEFECT_SAFETY = 3.0
# Multiply-adds in one Newton step over all the paths of one call, so that Ctrl-C gets through.
_WORK_PER_CALL = 1e8


@dataclass(frozen=True)
class Polished:
    """Per path, except `shortfall`. Everything is NaN where the metric failed along a path."""

    paths: Paths
    length: Floats
    error: Floats
    #: Per element: its part of the error, which splitting it would cure.
    shortfall: Floats
    gradient: Floats
    #: On a surface, when asked for: see `loops.assessment.firmness_of`.
    firmness: Floats
    modes: Floats


def polish(
    kernel: Kernel,
    paths: Paths,
    rtol: float,
    *,
    strictness: float = 1.0,
    barriers: Floats | None = None,
    find_modes: bool = False,
) -> Polished:
    """A Newton step's promised gain is taken to be the share `strictness` of the true one."""
    count, dim, degree = len(paths), paths.origins.shape[1], paths.degree
    nodes, fine_nodes, band = max(degree + 2, 5), max(2 * degree + 1, 8), (degree + 1) * dim
    coefficients = paths.coefficients.copy()
    modes = np.zeros(coefficients.shape if find_modes else (len(coefficients), 0, 0))
    per_element, per_path = np.empty((len(coefficients), 5)), np.empty((count, 2 + 2 * dim))

    most = int(paths.counts.max(initial=0))
    per_node = kernel.inputs + kernel.outputs
    work = registers((most + 1) * (band * (band + 6) + fine_nodes * per_node) + 6 * nodes)
    results = registers(5 * most)
    order = np.argsort(paths.counts, kind="stable")
    cost = band**2 * (nodes + band / 6) / LANES + (0 if isinstance(kernel, NativeKernel) else 1e5)
    calls = (np.cumsum(paths.counts[order]) * (cost / _WORK_PER_CALL)).astype(int)[::LANES]
    for part in np.split(order, LANES * (np.flatnonzero(np.diff(calls)) + 1)):
        kernel.lend(
            POLISH,
            *(dim, degree, rule_table(degree, nodes), rule_table(degree, fine_nodes)),
            *(len(part), part, paths.starts, paths.origins, coefficients, paths.spans),
            np.zeros(count) if barriers is None else barriers,
            *(max(strictness * rtol / 4, ROUNDING), _MOST_STEPS, per_element, per_path),
            *(int(find_modes), modes, results, work),
        )

    lengths, energies, minimised, defects, tails = per_element.T
    if barriers is not None:
        # Against an edge the defect is the edge's own force. The highest terms judge instead.
        defects = np.minimum(defects, tails)
    length = paths.total(lengths)
    # The energy is the square of the length, so a gap in it is twice the length times ours.
    to_length = 0.5 / np.maximum(length, 1e-300)
    shortfall = _DEFECT_SAFETY * defects / paths.spans * to_length[paths.owners]
    shortfall += np.abs(lengths - minimised)
    uneven_speed = np.abs(np.sqrt(paths.total(energies / paths.spans)) - length)
    unfinished = per_path[:, 0] * to_length / max(strictness, ROUNDING / rtol)
    error = paths.total(shortfall) + unfinished + uneven_speed + ROUNDING * length
    return Polished(
        paths=replace(paths, coefficients=coefficients).timed_by(lengths),
        length=np.where(np.isfinite(error), length, np.nan),
        error=error,
        shortfall=shortfall,
        gradient=per_path[:, 2:].reshape(count, 2, dim) * to_length[:, None, None],
        firmness=per_path[:, 1],
        modes=modes,
    )
