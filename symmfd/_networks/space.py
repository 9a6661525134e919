"""The geometry of a model, point by point, from its values and first derivatives."""

from __future__ import annotations

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._base.errors import InputError
from symmfd._base.threads import blocks
from symmfd._compile.kernel import Kernel
from symmfd._compile.program import Program
from symmfd._definition.definition import Definition
from symmfd._definition.facts import Outline, Structure
from symmfd._geometry.space import Space
from symmfd._networks.network import Network

_NUMBERS_AT_ONCE = 1 << 22
# The square of a chord across two cells falls short of its arc's by a share of the squared second
# difference: a third on a smooth model, and a half across many creases.
_SHORTFALL = 5 / 12
# The default `rtol`, and the finest that the package asks for by itself, in single precision.
_DEFAULT_RTOL, _FINEST_RTOL = 1e-2, 3e-3


def needs_a_formula(what: str) -> InputError:
    return InputError(
        f"{what} needs a formula, and a `pullback` only calls its model. Write the model's layers"
        " as an `embedding` to have one."
    )


class NoProgram(Program):
    """Stands where a formula's kernels would. Its definition gives the domain alone."""

    def __init__(self, definition: Definition, ambient_dim: int) -> None:
        self.definition, self.backend, self.structure = definition, "numpy", Structure()
        self.outline = Outline(ambient_dim, 0, True, False, False, False)

    def kernel(self, name: str) -> Kernel:
        raise needs_a_formula("this")

    def source(self, name: str) -> str:
        raise needs_a_formula("generated code")


class NetworkSpace(Space):
    has_formula = False

    def __init__(self, definition: Definition, network: Network) -> None:
        super().__init__(NoProgram(definition, network.ambient_dim))
        self.network = network
        self.nodes_at_once = max(_NUMBERS_AT_ONCE // network.ambient_dim, 6**self.dim)
        # Chords in half precision are noisy, and each one's noise adds to a length.
        self.default_rtol = max(_DEFAULT_RTOL, min(10 * network.epsilon, 0.1))
        self.finest_rtol = self.default_rtol * _FINEST_RTOL / _DEFAULT_RTOL

    def embed(self, points: Floats) -> Floats:
        return self.network.values(points)

    def jacobian(self, points: Floats) -> Floats:
        axes = np.tile(np.eye(self.dim), (len(points), 1))
        rates = self._rates(points.repeat(self.dim, axis=0), axes)
        return rates.reshape(len(points), self.dim, self.network.ambient_dim).transpose(0, 2, 1)

    def metric(self, points: Floats) -> Floats:
        metrics = np.empty((len(points), self.dim, self.dim))
        for part in self._blocks(len(points), self.dim):
            jacobians = self.jacobian(points[part])
            metrics[part] = jacobians.transpose(0, 2, 1) @ jacobians
        return metrics

    def metric_on_grid(self, axes: list[Floats], cell: Floats) -> Floats:
        """By central differences, so that a node costs one value of the model and no derivative."""
        wider = [
            np.r_[axis[0] - width, axis, axis[-1] + width].clip(lower, upper)
            for axis, width, lower, upper in zip(
                axes, cell, self.domain.lower, self.domain.upper, strict=True
            )
        ]
        points = np.stack(np.meshgrid(*wider, indexing="ij"), axis=-1)
        images = self.embed(points.reshape(-1, self.dim)).reshape(*points.shape[:-1], -1)
        rates, bends = [], []
        for k, widths in enumerate(map(np.diff, wider)):
            # At a bound there is no node beyond, and the difference on the other side stands in.
            sides = np.arange(len(widths)).clip(*np.flatnonzero(widths > cell[k] / 2)[[0, -1]])
            lines = np.moveaxis(images, k, -2)[(slice(1, -1),) * (self.dim - 1)]
            slopes = np.diff(lines, axis=-2)[..., sides, :] / widths[sides, None]
            rates.append(np.moveaxis(slopes[..., 1:, :] + slopes[..., :-1, :], -2, k) / 2)
            bends.append(np.moveaxis(np.square(np.diff(slopes, axis=-2)).sum(axis=-1), -1, k))
        jacobians, squares = np.stack(rates, axis=-2), np.stack(bends, axis=-1)
        chords = jacobians @ jacobians.swapaxes(-1, -2)
        return np.asarray(chords + _SHORTFALL * squares[..., None] * np.eye(self.dim))

    def scales(self, points: Floats) -> Floats:
        return np.asarray(np.sqrt(np.einsum("nii->ni", self.metric(points))))

    def speed(self, points: Floats, velocities: Floats) -> Floats:
        speeds = np.empty(len(points))
        for part in self._blocks(len(points), 1):
            speeds[part] = np.linalg.norm(self._rates(points[part], velocities[part]), axis=1)
        return speeds

    def segment_lengths(self, starts: Floats, steps: Floats, nodes: int) -> Floats:
        """The lengths of straight segments, as sums of `nodes` ambient chords."""
        lines = starts[:, None] + np.linspace(0, 1, nodes + 1)[:, None] * steps[:, None]
        return np.asarray(np.sqrt(self.network.chords(lines)).sum(axis=1))

    def force(self, points: Floats, velocities: Floats) -> Floats:
        raise needs_a_formula("the geodesic equation")

    def _rates(self, points: Floats, directions: Floats) -> Floats:
        sizes = np.abs(directions / np.ptp(self.domain.box, axis=0)).max(axis=1) + 1e-300
        return self.network.rates(points, directions, 0.1 * self.network.epsilon ** (1 / 3) / sizes)

    def _blocks(self, count: int, each: int) -> list[slice]:
        return blocks(count, 1 + _NUMBERS_AT_ONCE // (each * self.network.ambient_dim))
