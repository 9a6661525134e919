"""What a metric is learned from: classes, numbers or pairs, and the groups that rows came in."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.errors import InputError
from symmfd._learn.distances import Distances, without_self
from symmfd._learn.estimator import encode_classes
from symmfd._learn.metric.pairs import PairSample
from symmfd._manifold.manifold import Manifold

# A larger group is searched for apart, rather than by looking past all its members.
_SMALL_GROUP = 32


@dataclass(frozen=True)
class Supervision:
    """One of `codes`, `numbers` and `pairs` is given."""

    #: Classes, numbered by first appearance.
    codes: Ints | None = None
    #: Continuous targets (n, outputs), each scaled to a variance of 1.
    numbers: Floats | None = None
    #: The similar pairs and the dissimilar.
    pairs: tuple[PairSample, PairSample] | None = None
    groups: Ints | None = None

    def take(self, rows: Ints) -> Supervision:
        arrays = {name: getattr(self, name) for name in ("codes", "numbers", "groups")}
        return replace(self, **{name: x[rows] for name, x in arrays.items() if x is not None})

    @property
    def is_informative(self) -> bool:
        if self.codes is not None:
            sizes = np.bincount(self.codes)
            return bool(np.count_nonzero(sizes) >= 2 and sizes.max() >= 2)
        return self.numbers is None or len(self.numbers) > 2


def class_codes(y: Any, n_points: int, learner: str) -> Ints:
    """Check labels that a metric is to be learned from."""
    classes, codes = encode_classes(y, n_points)
    if len(classes) == 1:
        raise InputError(f"y has only one class: {learner} needs points of two or more.")
    if len(classes) == n_points:
        raise InputError(f"Every class in y has one member: {learner} needs a class with two.")
    # Numbered by first appearance, so that renaming the classes changes nothing.
    _, first_rows = np.unique(codes, return_index=True)
    return np.argsort(np.argsort(first_rows))[codes]


def group_codes(groups: Any, n_points: int) -> Ints | None:
    """Number the groups by first appearance."""
    if groups is None:
        return None
    given = np.asarray(groups, dtype=object)
    if given.shape not in ((n_points,), (n_points, 1)):
        raise InputError(
            f"X has {n_points} rows but groups has shape {given.shape}: give one group a row."
        )
    names: dict[str, int] = {}
    for row, name in enumerate(given.ravel()):
        if name is None or str(name).strip() in ("", "nan", "NaT", "<NA>"):
            raise InputError(f"groups[{row}] is missing: give every row a group.")
        names.setdefault(str(name), len(names))
    if len(names) < 2:
        raise InputError("Every row is in the same group: give two groups or more, or none.")
    return np.array([names[str(name)] for name in given.ravel()], dtype=np.int64)


def nearest_elsewhere(
    manifold: Manifold, points: Floats, groups: Ints | None, k: int, distances: Distances
) -> Ints:
    """Return each point's k nearest outside its group: (n, k), filled up with the point itself.

    Without groups, or with one alone, those are its k nearest.
    """
    n = len(points)
    found = np.repeat(np.arange(n)[:, None], k, axis=1)
    if groups is None or (groups == groups[0]).all():
        if depth := min(k, n - 1):
            nearest = distances.nearest(manifold, points, points, depth + 1)
            found[:, :depth] = without_self(*nearest)[1]
        return found
    sizes = np.bincount(groups)
    for group in np.flatnonzero(sizes > _SMALL_GROUP):
        rows, others = np.flatnonzero(groups == group), np.flatnonzero(groups != group)
        depth = min(k, len(others))
        near = distances.nearest(manifold, points[others], points[rows], depth)[1]
        found[rows, :depth] = others[near]
    if len(rows := np.flatnonzero(sizes[groups] <= _SMALL_GROUP)):
        depth = min(n, k + int(sizes[groups[rows]].max()))
        near = distances.nearest(manifold, points, points[rows], depth)[1]
        is_own = groups[near] == groups[rows, None]
        order = np.argsort(is_own, axis=1, kind="stable")[:, :k]
        found[rows, : order.shape[1]] = np.take_along_axis(
            np.where(is_own, rows[:, None], near), order, axis=1
        )
    return found


def neighbour_pairs(neighbours: Ints) -> Ints:
    """Return the pairs (point, neighbour), leaving out the filling."""
    rows, columns = np.nonzero(neighbours != np.arange(len(neighbours))[:, None])
    return np.column_stack([rows, neighbours[rows, columns]])


def nearest_in_class(
    manifold: Manifold,
    points: Floats,
    codes: Ints,
    groups: Ints | None,
    k: int,
    distances: Distances,
) -> Ints:
    """As `nearest_elsewhere`, within each class."""
    found = np.empty((len(points), min(k, np.bincount(codes).max() - 1)), dtype=np.int64)
    for code in np.unique(codes):
        rows = np.flatnonzero(codes == code)
        own = None if groups is None else groups[rows]
        found[rows] = rows[
            nearest_elsewhere(manifold, points[rows], own, found.shape[1], distances)
        ]
    return found
