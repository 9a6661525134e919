"""Paths whose elements carry marks: a reference point, and perhaps a junction at the start.

A breakpoint is where two elements meet. A junction is a breakpoint that is constrained to a level
set. The reference point says on which side of each crease an element lies.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._geodesics.refinement.loops.signatures import INNER_LEVEL, LEVEL, NORMAL, VALUE
from symmfd._geometry.paths import Paths

#: The polynomial degree of an element.
DEGREE = 6
#: A cut within this share of an element's end is at that end.
AT_THE_END = 1e-7


@dataclass(frozen=True)
class Mesh:
    paths: Paths
    #: A row for each element, with the columns of `loops.signatures`, or with none.
    marks: Floats

    @classmethod
    def unmarked(cls, paths: Paths) -> Mesh:
        return cls(paths, np.empty((len(paths.spans), 0)))

    @classmethod
    def marked(cls, paths: Paths) -> Mesh:
        """With no junctions, and each element's middle for its reference point."""
        marks = np.zeros((len(paths.spans), NORMAL + 2 * paths.origins.shape[1]))
        marks[:, [LEVEL, INNER_LEVEL]] = -1
        return cls(paths, marks).recentred()

    @classmethod
    def joined(cls, parts: Sequence[Mesh]) -> Mesh:
        if len({part.marks.shape[1] for part in parts}) > 1:
            parts = [part.with_marks() for part in parts]
        return cls(Paths.joined([p.paths for p in parts]), np.concatenate([p.marks for p in parts]))

    def __len__(self) -> int:
        return len(self.paths)

    @property
    def normals(self) -> Floats:
        return self.marks[:, NORMAL : NORMAL + self.paths.origins.shape[1]]

    @property
    def references(self) -> Floats:
        return self.marks[:, NORMAL + self.paths.origins.shape[1] :]

    def with_marks(self) -> Mesh:
        return self if self.marks.shape[1] else Mesh.marked(self.paths)

    def recentred(self) -> Mesh:
        new, everyone = Mesh(self.paths, self.marks.copy()), np.arange(len(self.marks))
        new.references[:] = self.paths.motion(everyone, np.array([0.5]))[0][:, 0]
        return new

    def take(self, which: Ints | Mask) -> Mesh:
        chosen = np.arange(len(self))[which]
        return Mesh(self.paths.take(chosen), self.marks[self.paths.elements_of(chosen)])

    def cut(self, elements: Ints, s: Floats) -> Mesh:
        return self._divided(*self.paths.cut(elements, s, AT_THE_END))

    def split(self, pieces: Ints) -> Mesh:
        return self._divided(self.paths.split(pieces), np.arange(len(pieces)).repeat(pieces))

    def release(self, elements: Mask) -> None:
        """Remove any junction from the starts of these elements."""
        self.marks[elements, LEVEL], self.marks[elements, VALUE], self.normals[elements] = -1, 0, 0

    def _divided(self, paths: Paths, parents: Ints) -> Mesh:
        """A junction stays with the first part of its element."""
        new = Mesh(paths, self.marks[parents])
        new.release(np.diff(parents, prepend=-1) == 0)
        return new
