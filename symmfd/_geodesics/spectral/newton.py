"""One Newton solve of a set of paths, and the error that is left in each."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._compile.kernel import Kernel, NativeKernel
from symmfd._compile.machine import LANES
from symmfd._emit import layout
from symmfd._geodesics.solution import ROUNDING
from symmfd._geodesics.spectral.joints import Joints
from symmfd._geodesics.spectral.loops import signatures as columns
from symmfd._geodesics.spectral.loops.signatures import NEWTON, SLIDING
from symmfd._geometry.basis import inner_places, monomials, rule_table
from symmfd._geometry.paths import Paths

_MOST_STEPS, _MOST_SLIDING_STEPS = 40, 40
# Sliding is dear, so a path with more unknowns than this gets only a few steps in each round.
_LONG, _FEW_STEPS = 2500, 6
# The residual leaves out the curvature terms of the Hessian, which can make the true gap larger.
_RESIDUAL_SAFETY = 3.0
# Multiply-adds in one Newton step over all the paths of one call, so that Ctrl-C gets through.
_WORK_PER_CALL = 1e8


@dataclass(frozen=True)
class Iterate:
    """Per path, except `indicator`. Everything is NaN where the metric failed along a path."""

    paths: Paths
    length: Floats
    error: Floats
    #: The error indicator of each element: its part of the error, which splitting it would cure.
    indicator: Floats
    gradient: Floats
    #: On a surface, when asked for: see `loops.assessment.second_variation_of`.
    second_variation: Floats
    modes: Floats


@dataclass(frozen=True)
class Sliding:
    joints: Joints
    #: `level`; and `clearance`, if the barrier is on each closest approach: see `loops.closest`.
    kernels: Sequence[Kernel]


def lend_all(kernels: Sequence[Kernel], routine: Callable[..., None], *addresses: int) -> None:
    """Call `routine(the parameters, the address of each kernel)`."""

    def with_first(address: int, parameters: Floats) -> int:
        if len(kernels) > 1:
            lend_all(kernels[1:], routine, *addresses, address)
        else:
            routine(parameters, *addresses, address)
        return 0

    kernels[0].lend(with_first)


def newton_solve(
    kernel: Kernel,
    paths: Paths,
    rtol: float,
    *,
    strictness: float = 1.0,
    barriers: Floats | None = None,
    find_modes: bool = False,
    sliding: Sliding | None = None,
    holding: bool = False,
) -> Iterate:
    """A Newton step's promised gain is taken to be the share `strictness` of the true one.

    `barriers` has a weight for each element. With `sliding`,
    the length is minimised and not the energy. For `holding` see `loops.holding`.
    """
    (count, dim), degree = paths.origins.shape, paths.degree
    if (kernel.inputs, kernel.outputs) != (layout.state_size(dim), layout.record_size(dim)):
        raise TypeError(f"this is no energy kernel in {dim} dimensions")
    nodes, coefficients = max(degree + 2, 5), paths.coefficients.copy()
    modes = np.zeros((len(coefficients) * find_modes, degree + 1, dim))
    per_element = np.empty((len(coefficients), columns.ELEMENT_COLUMNS))
    per_path, gradient = np.empty((count, columns.PATH_COLUMNS)), np.empty((count, 2, dim))

    joints = sliding.joints if sliding else Joints.none()
    place_values, place_fit = inner_places(degree, holding * (degree - 1))

    is_long = (paths.counts * degree * dim > _LONG) & (sliding is not None)
    most_steps = np.where(is_long, _FEW_STEPS, _MOST_SLIDING_STEPS if sliding else _MOST_STEPS)

    def run(
        order: Ints, parameters: Floats, address: int, level: int = 0, clearance: int = 0
    ) -> None:
        (SLIDING if sliding else NEWTON)(
            level_kernel=level,
            clearance_kernel=clearance,
            monomials=monomials(degree),
            levels=joints.levels,
            values=joints.values,
            held=joints.held,
            place_values=place_values,
            place_fit=place_fit,
            kernel=address,
            parameters=parameters,
            state_size=kernel.inputs,
            record_size=kernel.outputs,
            origins=paths.origins,
            starts=paths.starts,
            coefficients=coefficients,
            spans=paths.spans,
            barriers=np.zeros(len(coefficients)) if barriers is None else barriers,
            order=order,
            most_elements=paths.counts[order].max(initial=0),
            tolerance=max(strictness * rtol / 4, ROUNDING),
            most_steps=most_steps[order[:1]].sum(),
            find_modes=find_modes,
            rule=rule_table(degree, nodes),
            fine_rule=rule_table(degree, max(2 * degree + 1, 8)),
            per_element=per_element,
            per_path=per_path,
            end_gradients=gradient,
            modes=modes,
        )

    kernels = [kernel, *(sliding.kernels if sliding else ())]
    for order in _calls(kernel, paths, nodes, len(paths) - int(is_long.sum())):
        lend_all(kernels, partial(run, order))

    lengths, residuals = per_element[:, columns.LENGTH], per_element[:, columns.RESIDUAL]
    if barriers is not None:
        # On a boundary the residual is the boundary's own force. The highest terms judge instead.
        residuals = np.minimum(residuals, per_element[:, columns.TAIL])
    length, paths = paths.total(lengths), paths.timed_by(lengths) if sliding else paths
    # The energy is the square of the length, so a gap in it is twice the length times ours.
    to_length = 0.5 / np.maximum(length, 1e-300)
    indicator = _RESIDUAL_SAFETY * residuals / paths.spans * to_length[paths.owners]
    indicator += np.abs(lengths - per_element[:, columns.MINIMISED])
    energy = paths.total(per_element[:, columns.ENERGY] / paths.spans)
    unfinished = per_path[:, columns.REMAINING] * to_length / max(strictness, ROUNDING / rtol)
    uneven_speed = np.abs(np.sqrt(energy) - length)
    error = paths.total(indicator) + unfinished + uneven_speed + ROUNDING * length
    return Iterate(
        paths=replace(paths, coefficients=coefficients).timed_by(lengths),
        length=np.where(np.isfinite(error), length, np.nan),
        error=error,
        indicator=indicator,
        gradient=gradient * to_length[:, None, None],
        second_variation=per_path[:, columns.SECOND_VARIATION],
        modes=modes,
    )


def _calls(kernel: Kernel, paths: Paths, nodes: int, short: int) -> list[Ints]:
    """The paths by rising number of elements, so that those in a register are alike, in parts."""
    order, band = np.argsort(paths.counts, kind="stable"), paths.coefficients[:1].size
    cost = band**2 * (nodes + band / 6) / LANES + (0 if isinstance(kernel, NativeKernel) else 1e5)
    cost += 30 * kernel.entries * nodes
    calls = (np.cumsum(paths.counts[order]) * (cost / _WORK_PER_CALL)).astype(int)[::LANES]
    cuts = np.union1d(LANES * (np.flatnonzero(np.diff(calls)) + 1), [short])
    return [part for part in np.split(order, cuts) if len(part)]
