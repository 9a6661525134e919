"""The short vectors of a lattice, and its points near a target. A point counts whole turns."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._geometry.paths import ranks

_LOVASZ = 0.99
# How many partial sums are kept for each target: in a first pass that finds a radius, and in the
# second.
_FIRST_LOOK, _MOST_KEPT = 4, 4096


@dataclass(frozen=True)
class Near:
    """Lattice points, sorted by target and then by distance. `complete` is for each target."""

    targets: Ints
    turns: Floats
    squares: Floats
    complete: Mask


class Lattice:
    """With the squared length n^T gram n. The rows of `basis` are reduced, as by LLL."""

    def __init__(self, gram: Floats) -> None:
        self.gram, self.basis = gram, _reduced(gram)
        self._inverse = np.rint(np.linalg.inv(self.basis))
        self._triangle = np.linalg.cholesky(self.basis @ gram @ self.basis.T).T

    def closest(self, offsets: Floats) -> Near:
        """For each row, the n that makes offset + n shortest."""
        near = self.within(offsets, np.zeros(len(offsets)), _MOST_KEPT)
        first = np.flatnonzero(np.diff(near.targets, prepend=-1))
        return Near(near.targets[first], near.turns[first], near.squares[first], near.complete)

    def within(self, offsets: Floats, slack: Floats, most: int) -> Near:
        """Every n for which the square of offset + n is within `slack` of the least."""
        own, everything = offsets @ self._inverse, np.full(len(offsets), np.inf)
        rough, least = self._enumerate(own, everything, _FIRST_LOOK), everything.copy()
        np.minimum.at(least, rough.targets, rough.squares)
        near = self._enumerate(own, least * (1 + 1e-9) + slack + 1e-300, _MOST_KEPT)
        np.minimum.at(least, near.targets, near.squares)
        wanted = near.squares <= (least + slack)[near.targets]
        counts = np.bincount(near.targets[wanted], minlength=len(own))
        kept = np.flatnonzero(wanted)[ranks(counts) < most]
        turns, complete = near.turns[kept] @ self.basis, near.complete & (counts <= most)
        return Near(near.targets[kept], turns, near.squares[kept], complete)

    def _enumerate(self, offsets: Floats, radii: Floats, most: int) -> Near:
        """Fincke and Pohst's enumeration, breadth first. `radii` are squares."""
        targets, turns = np.arange(len(offsets)), np.zeros_like(offsets)
        used, complete = np.zeros(len(offsets)), np.ones(len(offsets), bool)
        for axis in reversed(range(offsets.shape[1])):
            row = self._triangle[axis]
            centre = -((offsets[targets] + turns) * row).sum(axis=1) / row[axis]
            room = np.sqrt(radii[targets] - used) / row[axis]
            complete[targets[room > most / 2]] = False
            room = np.minimum(room, most / 2)
            lowest = np.ceil(centre - room)
            counts = (np.floor(centre + room) - lowest + 1).astype(np.int64)
            parents = np.arange(len(counts)).repeat(counts)
            tried = lowest[parents] + ranks(counts)
            squares = used[parents] + ((tried - centre[parents]) * row[axis]) ** 2
            order = np.lexsort((squares, targets[parents]))
            each = np.bincount(targets[parents], minlength=len(offsets))
            complete &= each <= most
            kept = order[ranks(each) < most]
            targets, turns = targets[parents[kept]], turns[parents[kept]]
            turns[:, axis], used = tried[kept], np.minimum(squares[kept], radii[targets])
        return Near(targets, turns, used, complete)


def _reduced(gram: Floats) -> Floats:
    """The algorithm of Lenstra, Lenstra and Lovász."""
    basis, root, k = np.eye(len(gram)), np.linalg.cholesky(gram), 1
    while k < len(gram):
        triangle = np.asarray(np.linalg.qr((basis[: k + 1] @ root).T, mode="r"))
        for j in reversed(range(k)):
            times = np.rint(triangle[j, k] / triangle[j, j])
            basis[k] -= times * basis[j]
            triangle[:, k] -= times * triangle[:, j]
        if (triangle[k - 1 :, k] ** 2).sum() < _LOVASZ * triangle[k - 1, k - 1] ** 2:
            basis[[k - 1, k]], k = basis[[k, k - 1]], max(k - 1, 1)
        else:
            k += 1
    return basis
