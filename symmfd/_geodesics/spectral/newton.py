"""One Newton solve of a set of paths, and the error that is left in each."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._compile.kernel import Kernel, NativeKernel
from symmfd._compile.machine import LANES
from symmfd._emit import layout
from symmfd._geodesics.solution import ROUNDING
from symmfd._geodesics.spectral.joints import Joints
from symmfd._geodesics.spectral.loops import signatures as columns
from symmfd._geodesics.spectral.loops.products import product_table
from symmfd._geodesics.spectral.loops.signatures import NEWTON, SLIDING
from symmfd._geodesics.spectral.tolerances import RESIDUAL_SAFETY
from symmfd._geometry.basis import inner_places, monomials, rule_table
from symmfd._geometry.paths import Paths

_MOST_STEPS = 40
# Sliding is dear, so a path with more unknowns than this gets only a few steps in each round.
_LONG, _FEW_STEPS = 2500, 6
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


def lend_all(kernels: Sequence[Kernel], routine: Callable[..., None], *lent: Any) -> None:
    """Call `routine` with the address and the parameters of each kernel, which are its own."""

    def with_first(address: int, parameters: Floats) -> int:
        if len(kernels) > 1:
            lend_all(kernels[1:], routine, *lent, address, parameters)
        else:
            routine(*lent, address, parameters)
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

    `barriers` has a weight for each element. With `sliding` the length is minimised and not the
    energy. For `holding` see `loops.holding`.
    """
    paths = replace(paths, coefficients=paths.coefficients.copy())
    given = newton_arguments(kernel, paths, strictness * rtol, find_modes=find_modes)
    per_element, per_path = given["per_element"], given["per_path"]
    if barriers is not None:
        given["barriers"] = barriers
    if sliding:
        joints, places = sliding.joints, inner_places(paths.degree, holding * (paths.degree - 1))
        given |= {"levels": joints.levels, "values": joints.values, "held": joints.held}
        given |= {"place_values": places[0], "place_fit": places[1]}
    is_long = (paths.counts * paths.coefficients[:1, 1:].size > _LONG) & (sliding is not None)

    def run(order: Ints, *lent: Any) -> None:
        names = (p + n for p in ("", "level_", "clearance_") for n in ("kernel", "parameters"))
        own = dict(zip(names, lent, strict=False))
        own["most_steps"] = _FEW_STEPS if is_long[order[0]] else _MOST_STEPS
        (SLIDING if sliding else NEWTON)(
            **given | own, order=order, most_elements=paths.counts[order[-1]]
        )

    for order in calls(kernel, paths, len(paths) - int(is_long.sum())):
        lend_all([kernel, *(sliding.kernels if sliding else ())], partial(run, order))

    lengths, residuals = per_element[:, columns.LENGTH], per_element[:, columns.RESIDUAL]
    if barriers is not None:
        # On a boundary the residual is the boundary's own force. The highest terms judge instead.
        residuals = np.minimum(residuals, per_element[:, columns.TAIL])
    length, paths = paths.total(lengths), paths.timed_by(lengths) if sliding else paths
    # The energy is the square of the length, so a gap in it is twice the length times ours.
    to_length = 0.5 / np.maximum(length, 1e-300)
    indicator = RESIDUAL_SAFETY * residuals / paths.spans * to_length[paths.owners]
    indicator += np.abs(lengths - per_element[:, columns.MINIMISED])
    energy = paths.total(per_element[:, columns.ENERGY] / paths.spans)
    unfinished = per_path[:, columns.REMAINING] * to_length / max(strictness, ROUNDING / rtol)
    uneven_speed = np.abs(np.sqrt(energy) - length)
    error = paths.total(indicator) + unfinished + uneven_speed + ROUNDING * length
    return Iterate(
        paths=paths.timed_by(lengths),
        length=np.where(np.isfinite(error), length, np.nan),
        error=error,
        indicator=indicator,
        gradient=given["end_gradients"] * to_length[:, None, None],
        second_variation=per_path[:, columns.SECOND_VARIATION],
        modes=given["modes"],
    )


def newton_arguments(kernel: Kernel, paths: Paths, rtol: float, find_modes: bool) -> dict[str, Any]:
    """For a solve of these paths in place, with no barrier and no joints, and room for results."""
    (count, dim), (elements, terms, _) = paths.origins.shape, paths.coefficients.shape
    if (kernel.inputs, kernel.outputs) != (layout.state_size(dim), layout.record_size(dim)):
        raise TypeError(f"this is no energy kernel in {dim} dimensions")
    degree, nodes, joints = terms - 1, max(terms + 1, 5), Joints.none()
    return {
        "state_size": kernel.inputs,
        "record_size": kernel.outputs,
        "origins": paths.origins,
        "starts": paths.starts,
        "coefficients": paths.coefficients,
        "spans": paths.spans,
        "barriers": np.zeros(elements),
        "tolerance": max(rtol / 4, ROUNDING),
        "most_steps": _MOST_STEPS,
        "find_modes": find_modes,
        "rule": rule_table(degree, nodes),
        "products": product_table(degree, nodes),
        "fine_rule": rule_table(degree, max(2 * degree + 1, 8)),
        "per_element": np.empty((elements, columns.ELEMENT_COLUMNS)),
        "per_path": np.empty((count, columns.PATH_COLUMNS)),
        "end_gradients": np.empty((count, 2, dim)),
        "modes": np.empty((elements * find_modes, terms, dim)),
        "level_kernel": 0,
        "level_parameters": np.empty(0),
        "levels": joints.levels,
        "values": joints.values,
        "held": joints.held,
        "place_values": inner_places(degree, 0)[0],
        "place_fit": inner_places(degree, 0)[1],
        "clearance_kernel": 0,
        "clearance_parameters": np.empty(0),
        "monomials": monomials(degree),
        "diagonals": np.empty((0, dim)),
    }


def elements_per_call(kernel: Kernel, paths: Paths) -> float:
    band, nodes = math.prod(paths.coefficients.shape[1:]), paths.degree + 2
    cost = band**2 * (nodes + band / 6) / LANES + (0 if isinstance(kernel, NativeKernel) else 1e5)
    return _WORK_PER_CALL / (cost + 30 * kernel.entries * nodes)


def calls(kernel: Kernel, paths: Paths, short: int) -> list[Ints]:
    """The paths by rising number of elements, so that those in a register are alike, in parts."""
    order = np.argsort(paths.counts, kind="stable")
    parts = (np.cumsum(paths.counts[order]) // elements_per_call(kernel, paths))[::LANES]
    cuts = np.union1d(LANES * (np.flatnonzero(np.diff(parts)) + 1), [short])
    return [part for part in np.split(order, cuts) if len(part)]
