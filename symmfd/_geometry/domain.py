"""The set of base points: bounds, periods and constraints."""

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._compile.program import Program
from symmfd._geometry.paths import Paths

# A point this close to a boundary, relative to its size, is on it.
_ON_THE_BOUNDARY = 1e-12
_ROUNDING = 4e-15
_SAMPLES_PER_ELEMENT = 17
_WARY_BISECTIONS = 5
_MOST_BISECTIONS = 40
_MOST_PROJECTION_STEPS = 60


def _may_dip(gaps: Floats, allowed: Floats, depth: int) -> Mask:
    """Given (place, margin, slope) at both ends of each gap, whether a breach could lie within."""
    (left, at_left, first), (right, at_right, last) = gaps
    width = right - left
    # A convex dip stays above both tangents. In wide gaps any steep approach is suspect too.
    floor = np.maximum(at_left + first * width, at_right - last * width)
    convex = (first < 0) & (last > 0) & (floor < allowed)
    steep = at_left + at_right < 0.9 * np.maximum(np.abs(first), np.abs(last)) * width
    return np.asarray(convex | (steep & (depth < _WARY_BISECTIONS)))


class Domain:
    def __init__(self, program: Program) -> None:
        definition = program.definition
        self._program = program
        self.lower, self.upper = np.full(definition.dim, -np.inf), np.full(definition.dim, np.inf)
        self.periods = np.zeros(definition.dim)
        for index, (lower, upper) in definition.bounds.items():
            self.lower[index], self.upper[index] = lower.value, upper.value
        for index, period in definition.periods.items():
            self.periods[index] = period.value
        self.periodic = np.flatnonzero(self.periods)
        self.constrained = program.outline.constraints > 0
        faces = np.isfinite(self.lower).sum() + np.isfinite(self.upper).sum()
        #: How many bounds and constraints there are.
        self.boundaries = int(faces) + program.outline.constraints
        self.box = self._default_box()
        for index, (lower, upper) in definition.sample.items():
            self.box[0][index] = max(lower.value, self.lower[index])
            self.box[1][index] = min(upper.value, self.upper[index])
            if self.box[0][index] >= self.box[1][index]:
                place = ("sample", definition.coordinates[index])
                raise definition.source.error(place, "this box lies outside the `domain`.")

    def _default_box(self) -> tuple[Floats, Floats]:
        below, above = np.isfinite(self.lower), np.isfinite(self.upper)
        cases = [self.periods > 0, below & above, below, above]
        lower = np.select(
            cases, [0 * self.periods, self.lower, self.lower + 0.25, self.upper - 4], -2
        )
        upper = np.select(cases, [self.periods, self.upper, self.lower + 4, self.upper - 0.25], 2)
        return lower, upper

    def margins(self, points: Floats, directions: Floats) -> tuple[Floats, Floats]:
        """Each constraint's margin at points (..., dim), and its rate along the directions."""
        dim, count = points.shape[-1], self._program.outline.constraints
        flat = self._program.kernel("constraints")(
            points.reshape(-1, dim), directions.reshape(-1, dim)
        )
        values = flat.reshape(*points.shape[:-1], 1 + 2 * count)
        return values[..., 1 : 1 + count], values[..., 1 + count :]

    def clearance(self, points: Floats) -> Floats:
        """How far inside each bound and constraint a point is, in units of what rounding allows.

        Columns are the lower bounds, the upper bounds, then the constraints.
        """
        slack = _ON_THE_BOUNDARY * np.abs(points) + 1e-300
        with np.errstate(over="ignore", invalid="ignore"):
            columns = [(points - self.lower) / slack, (self.upper - points) / slack]
            if self.constrained:
                margins, rates = self.margins(points, points)
                columns.append(margins / (_ON_THE_BOUNDARY * np.nan_to_num(np.abs(rates)) + 1e-300))
        return np.concatenate(columns, axis=-1)

    def contains(self, points: Floats) -> Mask:
        inside = self.clearance(points) >= -1 if self.boundaries else np.isfinite(points)
        return np.asarray(inside.all(axis=-1))

    def wrap(self, points: Floats) -> Floats:
        """The points, with each periodic coordinate in the period that the sample box starts."""
        wrapped = np.array(points, dtype=np.float64)
        for i in self.periodic:
            turns = np.floor((wrapped[..., i] - self.box[0][i]) / self.periods[i])
            wrapped[..., i] -= turns * self.periods[i]
        return wrapped

    def nearest_image(self, steps: Floats) -> Floats:
        """Steps with whole periods taken off. The array is changed in place."""
        for i in self.periodic:
            steps[..., i] -= np.rint(steps[..., i] / self.periods[i]) * self.periods[i]
        return steps

    def difference(self, a: Floats, b: Floats) -> Floats:
        return self.nearest_image(np.subtract(b, a, dtype=np.float64))

    def project(self, points: Floats) -> Floats:
        """A nearby point of the domain for each one outside it, by Newton steps on the margins."""
        moved = np.clip(points, self.lower, self.upper)
        flat = moved.reshape(-1, moved.shape[-1])
        dim = flat.shape[1]
        outside = np.arange(len(flat) if self.constrained else 0)
        for attempt in range(_MOST_PROJECTION_STEPS):
            if len(outside):
                outside = outside[~(self.margins(flat[outside], flat[outside])[0] >= 0).all(axis=1)]
            if not len(outside):
                break
            margins, slopes = self.margins(*np.broadcast_arrays(flat[outside, None], np.eye(dim)))
            worst, rows = margins[:, 0].argmin(axis=1), np.arange(len(outside))
            margin, slope = margins[rows, 0, worst, None], slopes[rows, :, worst]
            with np.errstate(all="ignore"):
                step = -margin * slope / (slope**2).sum(axis=1, keepdims=True)
            # Where a margin is level or has no value, any way towards the sample box will do.
            lost = ~np.isfinite(step).all(axis=1)
            step[lost] = 0.25 * (0.3 * self.box[0] + 0.7 * self.box[1] - flat[outside[lost]])
            step += np.sign(step) * np.spacing(np.abs(flat[outside])) * 2.0 ** (attempt // 2)
            flat[outside] = np.clip(flat[outside] + step, self.lower, self.upper)
        return moved

    def blocked(self, paths: Paths, samples: int = _SAMPLES_PER_ELEMENT) -> Mask:
        """The elements that leave the domain."""
        elements = np.arange(len(paths.spans))
        if not self.boundaries:
            return np.zeros(len(elements), bool)
        s = np.linspace(0, 1, samples)
        points, rates = paths.motion(elements, s)
        margins, slopes = self._all_margins(points, rates)
        # A path may start or end on a boundary, and rounding must not put it over.
        sensitivity = self._all_margins(points[:, 0], points[:, 0])[1]
        allowed = -_ROUNDING * (np.abs(sensitivity) + np.abs(slopes).max(axis=1))
        blocked = ~(margins >= allowed[:, None]).all(axis=(1, 2))

        # Between two samples a margin may dip below zero and recover, as it does in a thin wall.
        steepest = np.abs(slopes).max(axis=1, keepdims=True)
        element, k, boundary = np.nonzero(margins[:, :-1] + margins[:, 1:] < 2 * steepest * s[1])
        ends = [
            [s[j], margins[element, j, boundary], slopes[element, j, boundary]] for j in (k, k + 1)
        ]
        gaps = np.array(ends).reshape(2, 3, -1)
        for depth in range(_MOST_BISECTIONS):
            unsure = _may_dip(gaps, allowed[element, boundary], depth) & ~blocked[element]
            if not unsure.any():
                break
            element, boundary, gaps = element[unsure], boundary[unsure], gaps[:, :, unsure]
            middle, rows = gaps[:, 0].mean(axis=0), np.arange(len(element))
            both = self._all_margins(*paths.motion(element, middle[:, None]))
            halfway = np.stack([middle, *(values[rows, 0, boundary] for values in both)])
            blocked[element[~(halfway[1] >= allowed[element, boundary])]] = True
            gaps = np.concatenate([[gaps[0], halfway], [halfway, gaps[1]]], axis=2)
            element, boundary = np.tile(element, 2), np.tile(boundary, 2)
        return np.asarray(blocked)

    def leaves(self, paths: Paths) -> Mask:
        """The paths that leave the domain."""
        return np.asarray(paths.total(self.blocked(paths).astype(float)) > 0)

    def _all_margins(self, points: Floats, rates: Floats) -> tuple[Floats, Floats]:
        below: Ints = np.flatnonzero(np.isfinite(self.lower))
        above: Ints = np.flatnonzero(np.isfinite(self.upper))
        parts = [
            (points[..., below] - self.lower[below], rates[..., below]),
            (self.upper[above] - points[..., above], -rates[..., above]),
        ]
        if self.constrained:
            parts.append(self.margins(points, rates))
        margins, slopes = (np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True))
        # A margin such as a distance has no slope at its own centre.
        return margins, np.where(np.isfinite(slopes), slopes, 0)
