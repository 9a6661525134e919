"""Which way round its periods a path should go, where no roadmap tells.

The squared length is nearly a quadratic form in the number of turns, and exactly so under a
constant metric. The form is measured on closed loops, once. Its centre is measured for each pair,
on the images next to the best so far. Then every image that the form cannot exclude is tried.
"""

from __future__ import annotations

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._base.locks import cached_property
from symmfd._geodesics.refinement.incumbents import Incumbents
from symmfd._geodesics.refinement.newton import Problem
from symmfd._geodesics.refinement.refiner import refine
from symmfd._geodesics.restarts.driver import Proposal
from symmfd._geodesics.search.lattice import Lattice
from symmfd._geodesics.search.routes import Routes
from symmfd._geodesics.search.shear import usual_metric
from symmfd._geodesics.solution import Pairs
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

_ROUGH = 1e-4
_MOST_IMAGES = 128
# The quadratic form may be off by `_SLACK` of the squared length. A path that is under `_SHORT` of
# the shortest loop has no nearer image.
_SLACK, _SHORT = 0.5, 0.2


class Images:
    def __init__(self, space: Space) -> None:
        domain, self._space = space.domain, space
        self._axes = np.setdiff1d(domain.periodic, space.program.structure.conserved)
        #: A row for each period: the step that is one turn.
        self._turns = np.diag(domain.periods)[self._axes]
        self._is_constant = space.program.outline.is_constant
        # At a bound a loop may shrink to a point, and then its length tells nothing.
        self.has_lattice = len(self._axes) > 0 and (self._is_constant or not domain.boundaries)

    def chords(self, pairs: Pairs, rows: Ints) -> tuple[Routes, Mask]:
        """For a constant metric: the chord to each nearest image, and whether that is certain."""
        steps = self._space.domain.difference(pairs.a[rows], pairs.b[rows])
        near = self._lattice.closest(self._in_turns(steps))
        chords = Paths.chords(pairs.a[rows], steps + self._as_steps(near.turns))
        return Routes.of(chords, rows), near.complete

    def __call__(self, best: Incumbents, rows: Ints) -> Proposal:
        """Chords to the images that may be nearer than the best path's."""
        if not self.has_lattice or self._is_constant:
            return Proposal()
        basis = self._lattice.basis
        gram = basis @ self._lattice.gram @ basis.T
        if not len(rows := rows[best.length[rows] > _SHORT * np.sqrt(gram.diagonal().min())]):
            return Proposal()
        paths, square = best.paths(rows), best.length[rows] ** 2
        slopes = self._in_turns(paths.steps) @ self._lattice.gram @ basis.T
        sides = np.where(slopes > 0, -1.0, 1.0)
        beside = paths.steps[:, None] + sides[:, :, None] * self._as_steps(basis)
        squares = self._lengths(paths.origins[:, None], beside) ** 2
        measured = sides * (squares - square[:, None] - gram.diagonal()) / 2
        slopes = np.where(np.isfinite(measured), measured, slopes)
        centres = (slopes[:, :, None] * (np.linalg.inv(gram) @ basis)).sum(axis=1)
        near = self._lattice.within(centres, _SLACK * square, _MOST_IMAGES)

        new, (row, k) = near.turns.any(axis=1), np.nonzero(squares < square[:, None])
        tried = np.c_[
            np.r_[near.targets[new], row],
            np.r_[near.turns[new], sides[row, k, None] * basis[k]],
        ]
        owners, turns = np.split(np.unique(tried, axis=0), [1], axis=1)
        owners = owners[:, 0].astype(np.int64)
        chords = Paths.chords(paths.origins[owners], paths.steps[owners] + self._as_steps(turns))
        is_listed = near.complete & np.isfinite(measured).all(axis=1)
        return Proposal(Routes.of(chords, rows[owners]), required=True, given_up=rows[~is_listed])

    @cached_property
    def _metric(self) -> Floats:
        usual = usual_metric(self._space)
        return np.eye(self._space.dim) if usual is None else usual

    @cached_property
    def _lattice(self) -> Lattice:
        lattice = Lattice(self._turns @ self._metric @ self._turns.T)
        for _ in range(0 if self._is_constant else 2):
            basis, (i, j) = lattice.basis, np.triu_indices(len(self._axes))
            signs = np.where((basis @ lattice.gram @ basis.T)[i, j] > 0, -1.0, 1.0) * (i != j)
            loops = self._as_steps(basis[i] + signs[:, None] * basis[j])
            squares = self._lengths(self._space.probes[:1], loops) ** 2
            alone, gram = squares[i == j], np.empty_like(basis)
            gram[i, j] = gram[j, i] = np.where(
                i == j, squares, signs * (squares - alone[i] - alone[j]) / 2
            )
            if not np.isfinite(gram).all() or np.linalg.eigvalsh(gram)[0] <= 1e-9 * alone.min():
                break
            inverse = np.linalg.inv(basis)
            lattice = Lattice(inverse @ gram @ inverse.T)
        return lattice

    def _in_turns(self, steps: Floats) -> Floats:
        """The part of each step that the periods span, by the usual metric."""
        pulled = self._metric @ self._turns.T
        return np.asarray(
            (steps[:, :, None] * (pulled @ np.linalg.inv(self._turns @ pulled))).sum(1)
        )

    def _as_steps(self, turns: Floats) -> Floats:
        return turns @ self._turns

    def _lengths(self, origins: Floats, steps: Floats) -> Floats:
        """The length of the geodesic near each chord, or NaN where none was found."""
        shape, dim = steps.shape[:-1], steps.shape[-1]
        origins, steps = (x.reshape(-1, dim) for x in np.broadcast_arrays(origins, steps))
        routes = Routes.of(Paths.chords(origins, steps), np.arange(len(steps)))
        nothing = Incumbents.none(np.full(len(steps), np.inf), dim)
        best = refine(Problem(self._space, _ROUGH), nothing, routes).best
        return np.where(best.error < 10 * _ROUGH * best.length, best.length, np.nan).reshape(shape)
