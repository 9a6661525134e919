"""Many paths in base space, each a chain of polynomial elements."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._base.locks import cached_property
from symmfd._geometry.basis import basis, fitting, restrictions
from symmfd._geometry.loops.signatures import FIT, SPLIT

MOST_PIECES = 4
_SMALLEST_SPAN = 1e-13


def offsets(counts: Ints) -> Ints:
    """Where each run starts when runs of these lengths are laid end to end, and where all end."""
    starts = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=starts[1:])
    return starts


def ranks(counts: Ints, firsts: Ints | int = 0) -> Ints:
    """`range(first, first + count)` for each count, end to end."""
    starts = offsets(counts)
    return np.arange(starts[-1]) + (firsts - starts[:-1]).repeat(counts)


@dataclass(frozen=True)
class Paths:
    """Elements are stored end to end; `counts` says how many each path has.

    Coefficients are displacements from the path's origin, so that a path 1e-12 long keeps its
    digits. A span is an element's share of the time from 0 to 1. Degree 1 gives polylines.
    """

    origins: Floats
    counts: Ints
    coefficients: Floats
    spans: Floats

    @classmethod
    def chords(cls, origins: Floats, steps: Floats, degree: int = 1) -> Paths:
        coefficients = np.zeros((len(origins), degree + 1, origins.shape[1]))
        coefficients[:, -1] = steps
        ones = np.ones(len(origins))
        return cls(np.ascontiguousarray(origins), ones.astype(np.int64), coefficients, ones)

    @classmethod
    def polylines(cls, vertices: Floats) -> Paths:
        """Polylines through vertices (paths, vertices, dim), with equal time on each segment."""
        count, segments = len(vertices), vertices.shape[1] - 1
        relative = vertices - vertices[:, :1]
        ends = np.stack([relative[:, :-1], relative[:, 1:]], axis=2).reshape(
            -1, 2, vertices.shape[2]
        )
        spans = np.full(count * segments, 1 / segments)
        return cls(vertices[:, 0].copy(), np.full(count, segments), ends, spans)

    @classmethod
    def joined(cls, parts: Sequence[Paths]) -> Paths:
        if len(parts) == 1:
            return parts[0]
        fields = ("origins", "counts", "coefficients", "spans")
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in fields))

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def degree(self) -> int:
        return int(self.coefficients.shape[1]) - 1

    @cached_property
    def starts(self) -> Ints:
        return offsets(self.counts)

    @cached_property
    def owners(self) -> Ints:
        """The path that each element belongs to."""
        return np.repeat(np.arange(len(self)), self.counts)

    @property
    def steps(self) -> Floats:
        """The vector from each path's start to its end."""
        terms, dim = self.coefficients.shape[1:]
        return self.coefficients.reshape(-1, dim).take(self.starts[1:] * terms - 1, axis=0)

    def total(self, per_element: Floats) -> Floats:
        return np.asarray(np.bincount(self.owners, per_element, len(self)), dtype=np.float64)

    def elements_of(self, chosen: Ints) -> Ints:
        return ranks(self.counts[chosen], self.starts[chosen])

    def take(self, which: Ints | Mask) -> Paths:
        chosen = np.arange(len(self))[which]
        elements = self.elements_of(chosen)
        return Paths(
            self.origins.take(chosen, axis=0),
            self.counts[chosen],
            self.coefficients.take(elements, axis=0),
            self.spans[elements],
        )

    def timed_by(self, lengths: Floats) -> Paths:
        """The same curves, with each span in proportion to its element's length."""
        totals = self.total(lengths)[self.owners]
        shares = np.divide(lengths, totals, out=self.spans.copy(), where=totals > 0)
        return replace(self, spans=np.maximum(shares, _SMALLEST_SPAN))

    def split(self, pieces: Ints) -> Paths:
        """The same curves, with each element cut into up to `MOST_PIECES` equal pieces."""
        coefficients = SPLIT(
            given=np.ascontiguousarray(self.coefficients),
            pieces=pieces,
            all_pieces=pieces.sum(),
            most_pieces=MOST_PIECES,
            restrictions=restrictions(self.degree, MOST_PIECES),
        ).results
        counts = np.diff(offsets(pieces)[self.starts])
        return Paths(self.origins, counts, coefficients, np.repeat(self.spans / pieces, pieces))

    def cut(self, elements: Ints, s: Floats, apart: float) -> tuple[Paths, Ints]:
        """The same curves, with these elements cut at s, unless an end is within `apart`.

        Also returns the element that each new one is a part of.
        """
        inside, everyone = (s > apart) & (s < 1 - apart), np.arange(len(self.spans))
        if not inside.any():
            return self, everyone
        owner = np.concatenate([everyone, elements[inside]])
        start = np.concatenate([0.0 * everyone, s[inside]])
        order = np.lexsort((start, owner))
        owner, start = owner[order], start[order]
        kept = (start == 0) | (np.diff(start, prepend=0) > apart)
        owner, start = owner[kept], start[kept]
        end = np.where(np.roll(start, -1) > 0, np.roll(start, -1), 1)
        coefficients, (places, fit) = self.coefficients[owner], fitting(self.degree)
        rows = np.flatnonzero(end - start < 1)
        values = basis(self.degree, start[rows, None] + (end - start)[rows, None] * places)[0]
        coefficients[rows] = fit @ (values @ coefficients[rows])
        coefficients[start == 0, 0] = self.coefficients[:, 0]
        coefficients[end == 1, -1] = self.coefficients[:, -1]
        counts = np.bincount(self.owners[owner], minlength=len(self))
        return Paths(self.origins, counts, coefficients, self.spans[owner] * (end - start)), owner

    def raised(self, degree: int) -> Paths:
        """The same curves, with room for higher terms."""
        coefficients = np.zeros((len(self.spans), degree + 1, self.origins.shape[1]))
        coefficients[:, : self.degree] = self.coefficients[:, :-1]
        coefficients[:, -1] = self.coefficients[:, -1]
        return replace(self, coefficients=coefficients)

    def fitted(self, counts: Ints, degree: int, weights: Floats | None = None) -> Paths:
        """Smooth copies of polylines, in elements of equal weight, or else of equal span."""
        fit = FIT(
            ends=np.ascontiguousarray(self.coefficients),
            spans=self.spans,
            weights=self.spans if weights is None else weights,
            lines=len(self),
            starts=self.starts,
            elements=counts.sum(),
            element_starts=offsets(counts),
            degree=degree,
            fit=fitting(degree)[1],
        )
        return Paths(self.origins, counts, fit.coefficients, fit.element_spans)

    def shares(self, weights: Floats) -> Floats:
        """The share of its path's weight that lies before each element's start, and its end."""
        shares = weights / self.total(weights)[self.owners]
        ends = np.cumsum(shares)
        ends -= (ends - shares)[self.starts[:-1]][self.owners]
        both = np.stack([np.roll(ends, 1), ends], axis=1)
        both[self.starts[:-1], 0], both[self.starts[1:] - 1, 1] = 0, 1
        return both

    def stretched(self, change: Floats, weights: Floats) -> Paths:
        """Move each path's end by `change`, which its elements share in proportion to `weights`."""
        coefficients = self.coefficients.copy()
        shares = self.shares(weights)
        for axis in np.flatnonzero(change.any(axis=0)):
            moves = change[:, axis].repeat(self.counts)
            coefficients[:, 0, axis] += shares[:, 0] * moves
            coefficients[:, -1, axis] += shares[:, 1] * moves
        return replace(self, coefficients=coefficients)

    def motion(self, elements: Ints, s: Floats) -> tuple[Floats, Floats]:
        """Base points and their rates in s, each (elements, s, dim). `s` is shared, or a column."""
        values, slopes = basis(self.degree, s)
        own = self.coefficients[elements]
        return self.origins[self.owners[elements], None] + values @ own, slopes @ own

    def as_polylines(self, t: Floats) -> Paths:
        """Polylines through the paths' points at times t, from 0 to 1."""
        return self.rerouted(self.at(t))

    def rerouted(self, vertices: Floats) -> Paths:
        """Polylines through these vertices, with exactly the same ends as the paths.

        Each path may have several polylines in a row.
        """
        lines = Paths.polylines(vertices)
        lines.coefficients[lines.starts[1:] - 1, 1] = self.steps.repeat(
            len(lines) // len(self), axis=0
        )
        return lines

    def at(self, t: Floats) -> Floats:
        """The base points at times t, of shape (paths, len(t), dim)."""
        # Each path gets its own stretch of one rising clock, so that one search serves them all.
        began, ended = self.shares(self.spans).T
        clock = 2 * np.arange(len(self))[:, None] + t
        element = np.searchsorted(2 * self.owners + began, clock, side="right") - 1
        s = np.clip((t - began[element]) / np.maximum(ended - began, _SMALLEST_SPAN)[element], 0, 1)
        values, own = basis(self.degree, s)[0], self.coefficients[element]
        return np.asarray(self.origins[:, None] + np.einsum("...k,...kd->...d", values, own))
