"""A compiled manifold, point by point: its metric, its embedding and its geodesic equation."""

import copy

import numpy as np

from symmfd._base.arrays import Floats, Mask
from symmfd._base.locks import cached_property
from symmfd._compile.program import Program
from symmfd._geometry.basis import gauss
from symmfd._geometry.domain import Domain
from symmfd._geometry.paths import Paths
from symmfd._geometry.resolution import Box, over_boxes

_PROBES = 24
_SHRINKING = np.geomspace(1, 1e-12, 7)
# The least eigenvalue of a metric with unit diagonal that rounding cannot account for.
_DEGENERATE = 1e-14


class Space:
    """The geometry at points (n, dim), which are not checked."""

    #: False for a model that can only be called. It has no kernels, and no bounds on intervals.
    has_formula = True
    #: The `rtol` of a call that gives none, and the finest that the package asks for by itself.
    default_rtol, finest_rtol = 1e-8, 0.0
    #: How many nodes to give `metric_on_grid`.
    nodes_at_once = 1 << 13

    def __init__(self, program: Program) -> None:
        self.program, self.dim = program, program.definition.dim
        self.domain = Domain(program)

    def speed(self, points: Floats, velocities: Floats) -> Floats:
        """The length of each velocity; NaN where its square is negative."""
        with np.errstate(invalid="ignore"):
            return np.sqrt(self.program.kernel("density")(points, velocities)[:, 0])

    def segment_lengths(self, starts: Floats, steps: Floats, nodes: int) -> Floats:
        """The lengths of segments that are straight in base space."""
        rule = zip(*gauss(nodes), strict=True)
        return np.asarray(sum(weight * self.speed(starts + s * steps, steps) for s, weight in rule))

    def with_box(self, lower: Floats, upper: Floats) -> "Space":
        """The same space, with another sample box."""
        twin = copy.copy(self)
        twin.domain = copy.copy(self.domain)
        twin.domain.box = lower, upper
        vars(twin).pop("probes", None)
        return twin

    def in_own_chart(self, paths: Paths) -> Paths:
        """The paths in the coordinates that the kernels take."""
        return paths

    def own_box(self, box: Box) -> Box:
        """A box that holds this one, in the coordinates that the kernels take."""
        return box

    @property
    def own(self) -> "Space":
        """The space in those coordinates."""
        return self

    def enclosed(self, kernel: str, *boxes: Box, sweep: float, jumps: bool) -> Floats:
        """Run a kernel of `_emit.enclosure` over boxes of points, of rates and of velocities."""
        own, function = map(self.own_box, boxes), self.program.kernel(kernel)
        return over_boxes(function, *own, sweep=sweep, along_a_curve=False, jumps=jumps)

    @cached_property
    def is_polynomial(self) -> bool:
        """Whether the metric is a polynomial of low degree, which has no narrow feature."""
        # With no sweep allowed every nonlinear step hides its range, which here is NaN.
        wide = np.full((1, self.dim), np.nan), np.full((1, self.dim), np.nan)
        kernel = self.program.kernel("enclosure")
        found = over_boxes(kernel, wide, wide, wide, sweep=-1, along_a_curve=False, jumps=True)
        return bool(found[1] == 0) and not self.program.outline.has_creases

    def metric(self, points: Floats) -> Floats:
        columns = self._along_axes("momentum", points)
        return np.asarray((columns + columns.transpose(0, 2, 1)) / 2)

    def metric_on_grid(self, axes: list[Floats], cell: Floats) -> Floats:
        """The metric (*sizes, dim, dim) at the nodes of a grid with cells of this size."""
        points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
        return self.metric(points.reshape(-1, self.dim)).reshape(*points.shape, self.dim)

    def scales(self, points: Floats) -> Floats:
        """The length of a unit step along each axis."""
        with np.errstate(invalid="ignore"):
            return np.sqrt(self._along_axes("density", points)[:, :, 0])

    def embed(self, points: Floats) -> Floats:
        return self.program.kernel("embedding")(points, points)[
            :, : self.program.outline.ambient_dim
        ]

    def jacobian(self, points: Floats) -> Floats:
        rates = self._along_axes("embedding", points)[:, :, self.program.outline.ambient_dim :]
        return rates.transpose(0, 2, 1)

    def raise_index(self, points: Floats, covectors: Floats) -> Floats:
        """g^-1 p. At a pole, where g is singular, the part that g can see."""
        metric = self.metric(points)
        diagonal = np.einsum("nii->ni", metric)
        diagonal += 1e-15 * diagonal + 1e-290
        try:
            return np.asarray(np.linalg.solve(metric, covectors[..., None])[..., 0])
        except np.linalg.LinAlgError:
            inverse = np.linalg.pinv(np.nan_to_num(metric, posinf=0, neginf=0), hermitian=True)
            return np.asarray(np.einsum("nij,nj->ni", inverse, covectors))

    def force(self, points: Floats, velocities: Floats) -> Floats:
        """g x'' on the geodesic through each point with each velocity."""
        return self.program.kernel("force")(points, velocities)

    def acceleration(self, points: Floats, velocities: Floats) -> Floats:
        return self.raise_index(points, self.force(points, velocities))

    def least_eigenvalue(self, points: Floats) -> Floats:
        """The least eigenvalue of the metric scaled to a unit diagonal; NaN if not finite."""
        metric = self.metric(points)
        finite = np.isfinite(metric).all(axis=(1, 2))
        metric[~finite] = 0
        size = np.sqrt(np.abs(np.einsum("nii->ni", metric)))
        size[size == 0] = 1
        least = np.linalg.eigvalsh(metric / size[:, :, None] / size[:, None, :])[:, 0]
        return np.where(finite, least, np.nan)

    def is_positive(self, points: Floats) -> Mask:
        return self.least_eigenvalue(points) > _DEGENERATE

    def scattered(self, count: int, seed: int = 0) -> Floats:
        """Up to `count` points of the domain, uniform in the sample box's coordinates."""
        generator = np.random.default_rng(seed)
        points = generator.uniform(
            *self.domain.box, (count * (1 + 15 * self.domain.constrained), self.dim)
        )
        return points[self.domain.contains(points)][:count]

    @cached_property
    def probes(self) -> Floats:
        """A few fixed points at which to try a claim about the manifold."""
        return self.scattered(_PROBES if self.dim <= 64 else 2)

    @cached_property
    def is_ever_positive(self) -> bool:
        """False when the metric has values at the probes, and none of them is positive definite."""
        # In small units the sample box may be so large that rounding hides a flat direction.
        middle, shrinking = np.mean(self.domain.box, axis=0), _SHRINKING[:, None, None]
        points = (middle + shrinking * (self.probes - middle)).reshape(-1, self.dim)
        least = self.least_eigenvalue(self.probes)
        if len(least) and (np.abs(least) <= _DEGENERATE).all():
            least = self.least_eigenvalue(points[self.domain.contains(points)])
        return bool((least > _DEGENERATE).any() or np.isnan(least).any() or not len(least))

    def _along_axes(self, kernel: str, points: Floats) -> Floats:
        repeated = np.repeat(points, self.dim, axis=0)
        axes = np.tile(np.eye(self.dim), (len(points), 1))
        function = self.program.kernel(kernel)
        return function(repeated, axes).reshape(len(points), self.dim, function.outputs)
