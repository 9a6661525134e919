"""The similar and dissimilar pairs that MMC learns from: given, or drawn from labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from symmfd._base.arrays import Ints
from symmfd._base.errors import InputError
from symmfd._learn.estimator import input_errors


@dataclass(frozen=True)
class PairSample:
    """Row numbers, shape (n_pairs, 2), of a uniform sample from `total` pairs."""

    rows: Ints
    total: int


def pairs_from_labels(
    codes: Ints, limit: int, rng: np.random.Generator
) -> tuple[PairSample, PairSample]:
    """Return up to `limit` pairs within classes, and as many between, without listing them all."""
    order = np.argsort(codes, kind="stable")
    class_ends = np.cumsum(np.bincount(codes))[codes[order]]

    def sample(starts: Ints, ends: Ints) -> PairSample:
        """Draw from the pairs (i, j) with starts[i] <= j < ends[i], in sorted order."""
        before = np.concatenate([[0], np.cumsum(ends - starts)])
        total = int(before[-1])
        ranks = np.sort(rng.choice(total, min(limit, total), replace=False))
        first = np.searchsorted(before, ranks, side="right") - 1
        return PairSample(
            order[np.column_stack([first, starts[first] + ranks - before[first]])], total
        )

    n = len(codes)
    return sample(np.arange(1, n + 1), class_ends), sample(class_ends, np.full(n, n))


def between_groups(sample: PairSample, groups: Ints | None) -> PairSample:
    """Leave out the pairs that lie within a group, unless all of them do."""
    if groups is None or not (kept := np.diff(groups[sample.rows])[:, 0] != 0).any():
        return sample
    return PairSample(sample.rows[kept], round(sample.total * kept.mean()))


def given_pairs(name: str, pairs: Any, n_points: int) -> PairSample:
    """Check a user's pairs of row numbers. None is no pairs."""
    with input_errors():
        rows = np.asarray([] if pairs is None else pairs)
    if rows.size == 0:
        return PairSample(np.empty((0, 2), dtype=np.int64), 0)
    if rows.ndim != 2 or rows.shape[1] != 2 or rows.dtype.kind not in "iuf":
        raise InputError(
            f"{name} has shape {rows.shape} and type {rows.dtype}: give pairs of row numbers of "
            "X, such as [(0, 1), (4, 7)]."
        )
    valid = (rows >= 0) & (rows < n_points) & (rows == np.floor(rows))
    if not valid.all():
        at = np.flatnonzero(~valid.all(axis=1))[0]
        raise InputError(
            f"{name}[{at}] = {rows[at].tolist()}: give row numbers of X, 0 to {n_points - 1}."
        )
    return PairSample(rows.astype(np.int64), len(rows))
