"""One round on some paths: a Newton solve, checked against the formula for what its nodes miss."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._geodesics.spectral.joints import jointed, parities, reflected
from symmfd._geodesics.spectral.newton import Iterate, Sliding, newton_solve
from symmfd._geodesics.spectral.poles import Poles
from symmfd._geodesics.spectral.truncated import approached
from symmfd._geometry.measuring import missed_by_nodes
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

# The share of the tolerance that one element may hide unexamined.
_NEGLIGIBLE = 2e-3
# The error of a path that a pinned joint holds back, as a share of its length.
_HELD_BACK = 0.1


@dataclass(frozen=True)
class Problem:
    """What all the candidates of one solve share."""

    space: Space
    rtol: float
    poles: Poles | None = None
    find_modes: bool = False
    #: See `newton_solve`.
    strictness: float = 1.0
    #: Whether joints are put on creases and narrow features, and slide along them.
    sliding: bool = False
    #: Whether a barrier is on each closest approach, and not at the nodes. It needs `sliding`.
    closest: bool = False

    def solve(self, paths: Paths, barriers: Floats | None = None) -> tuple[Paths, Iterate]:
        """The paths as they were begun, and the result."""
        space, program, joints, sliding = self.space, self.space.program, None, None
        if self.sliding:
            paths, joints = jointed(space, paths, self.rtol)
            names = ["level", "clearance"] if self.closest else ["level"]
            sliding = Sliding(joints, [program.kernel(name) for name in names])
        if barriers is not None:
            barriers = barriers[paths.owners]
            barriers *= parities(space, paths) if program.outline.has_creases else 1
        behind = "crease_barrier" if program.outline.has_creases else "barrier"
        is_free = barriers is None and not sliding
        new = newton_solve(
            program.kernel("energy" if barriers is None or self.closest else behind),
            approached(space, paths, self.strictness * self.rtol) if is_free else paths,
            self.rtol,
            strictness=self.strictness,
            barriers=barriers,
            find_modes=self.find_modes,
            sliding=sliding,
        )
        allowed = (self.rtol * new.length)[paths.owners]
        missed = missed_by_nodes(space, new.paths, _NEGLIGIBLE * allowed)
        error = new.error + paths.total(missed.error)
        if joints:
            held_back = paths.owners[reflected(space, new.paths, joints)]
            error[held_back] += _HELD_BACK * new.length[held_back]
        length, indicator = new.length + paths.total(missed.length), new.indicator + missed.error
        new = replace(
            new,
            length=np.where(np.isfinite(error), length, np.nan),
            error=error,
            indicator=indicator,
        )
        return paths, new
