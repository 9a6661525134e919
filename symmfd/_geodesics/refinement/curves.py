"""The paths behind the general solver's lengths."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._base.locks import cached_property
from symmfd._geodesics.refinement.incumbents import Candidates, Incumbents
from symmfd._geodesics.refinement.mesh import DEGREE
from symmfd._geodesics.refinement.poles import Poles
from symmfd._geodesics.solution import Pairs
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space


@dataclass(frozen=True)
class PolarPaths:
    """The best paths of some pairs, in the regular chart."""

    poles: Poles
    rows: Ints
    paths: Paths


@dataclass(frozen=True)
class SpectralCurves:
    pairs: Pairs
    incumbents: Incumbents
    space: Space
    polar: PolarPaths | None

    @cached_property
    def paths(self) -> Paths:
        """Each pair's best path, or its chord where it has none."""
        solved = np.flatnonzero(self.incumbents.has_path)
        return self._completed(
            solved, self.incumbents.paths(solved) if len(solved) else None, DEGREE
        )

    @cached_property
    def routes(self) -> Paths:
        """The polyline that each best path was refined from."""
        solved = np.flatnonzero(self.incumbents.has_path)
        routes = self.incumbents.route[solved]
        return self._completed(
            solved, Paths.joined(self.incumbents.lines).take(routes) if len(solved) else None, 1
        )

    def at(self, t: Floats) -> Floats:
        points = self.paths.at(t)
        if self.polar is not None:
            # These rows hold chords so far, which say what period each point belongs in.
            chords = points[self.polar.rows]
            folded = self.polar.poles.folded(self.polar.paths.at(t))
            inner = ((t > 0) & (t < 1))[:, None]
            points[self.polar.rows] += inner * self.space.domain.difference(chords, folded)
        return points

    def moved_to(self, pairs: Pairs, wanted: Mask) -> Candidates:
        """Warm starts: these paths, stretched to the new ends of the `wanted` pairs.

        A pair gets none if its nearest periodic image has changed.
        """
        domain, old = self.space.domain, self.paths
        steps = domain.difference(pairs.a, pairs.b)
        change = domain.difference(old.steps, steps)
        crossed = np.abs(domain.nearest_image(old.steps) + change - steps) > domain.periods / 2
        usable = wanted & (self.incumbents.has_path) & ~crossed[:, domain.periodic].any(axis=1)
        rows = np.flatnonzero(usable)
        moved = replace(old, origins=pairs.a).stretched(change, old.spans).take(rows)
        return Candidates(moved, rows, np.zeros_like(rows))

    def _completed(self, solved: Ints, paths: Paths | None, degree: int) -> Paths:
        rest = np.flatnonzero(~self.incumbents.has_path)
        a, b = self.pairs.a[rest], self.pairs.b[rest]
        chords = Paths.chords(a, self.space.domain.difference(a, b), degree)
        if paths is None or not len(rest):
            return chords if paths is None else paths
        return Paths.joined([paths, chords]).take(np.argsort(np.concatenate([solved, rest])))
