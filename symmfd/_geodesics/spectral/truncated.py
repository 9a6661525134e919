"""In many dimensions, bring paths near their geodesics before any Hessian is formed.

A product with the Hessian costs a few times what the formula does, so it is linear in the dimension
for a diagonal, conformal, sparse or low-rank metric. A factorisation is cubic for any. The exact
Newton solve still follows, and alone judges the result: it then takes one step and not a dozen.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from symmfd._compile.kernel import NativeKernel
from symmfd._compile.routines import address_of
from symmfd._geodesics.spectral.loops.signatures import TRUNCATED
from symmfd._geodesics.spectral.newton import calls, newton_arguments
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

_LEAST_DIMENSIONS = 16


def approached(space: Space, paths: Paths, rtol: float) -> Paths:
    """The paths as they are, where the exact solve alone is faster."""
    if space.dim < _LEAST_DIMENSIONS or space.program.outline.has_creases or not len(paths):
        return paths
    energy = space.program.kernel("energy")
    if not isinstance(energy, NativeKernel) or energy.entries:
        return paths
    kernel = space.program.kernel("hessian_product")
    paths = replace(paths, coefficients=paths.coefficients.copy())
    middles = paths.origins[paths.owners] + paths.coefficients[:, [0, -1]].mean(axis=1)
    given = newton_arguments(energy, paths, rtol, find_modes=False) | {
        "kernel": address_of(kernel),
        "parameters": kernel.parameters,
        "state_size": kernel.inputs,
        "record_size": kernel.outputs,
        "diagonals": np.ascontiguousarray(space.scales(middles) ** 2),
    }
    for order in calls(energy, paths, len(paths)):
        TRUNCATED(**given, order=order, most_elements=paths.counts[order[-1]])
    return paths
