"""The Poincaré disk, for any manifold whose distances prove to be those of hyperbolic space."""

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._manifold.manifold import Manifold, internals
from symmfd.plot._views import View
from symmfd.plot._window import Window

_PROBES = 8
_AGREEMENT = 1e-4
_ARC_POINTS = 17


def hyperbolic_rate(manifold: Manifold) -> float | None:
    """Return κ if distances obey the law of cosines for the curvature -κ², else None.

    With r the distances from one point and u the directions there, that law is
    cosh κρ = cosh κr₁ cosh κr₂ - sinh κr₁ sinh κr₂ (u₁ · u₂).
    κ is fitted to some triangles together, and each must then agree.
    """
    from scipy.optimize import brentq

    probes = internals(manifold).space.scattered(_PROBES)
    if manifold.dim < 2 or len(probes) < _PROBES or internals(manifold).domain.periods.any():
        return None
    radii, directions = _polar(manifold, probes[0], probes[1:])
    first, second = np.triu_indices(len(radii), 1)
    lengths = manifold.geodesic(probes[1:][first], probes[1:][second], errors="nan").length
    cosines = np.sum(directions[first] * directions[second], axis=1)

    def excess(rate: float) -> Floats:
        a, b = rate * radii[first], rate * radii[second]
        half = np.sinh((a - b) / 2) ** 2 + np.sinh(a) * np.sinh(b) * (1 - cosines) / 2
        return np.asarray(2 * np.arcsinh(np.sqrt(half)) / (rate * lengths) - 1)

    least, most = 0.01 / radii.max(), 50 / radii.max()
    if not excess(least).sum() < 0 < excess(most).sum():
        return None
    rate = float(brentq(lambda rate: excess(rate).sum(), least, most))
    return rate if np.abs(excess(rate)).max() < _AGREEMENT else None


def _polar(manifold: Manifold, centre: Floats, points: Floats) -> tuple[Floats, Floats]:
    """The distances from `centre`, and the unit directions there in an orthonormal frame."""
    paths = manifold.geodesic(centre, points, errors="nan")
    frame = np.linalg.cholesky(manifold.metric(centre))
    return paths.length, np.linalg.solve(frame, -paths.gradient[0].T).T


class DiskView(View):
    """The Poincaré disk.

    Past two dimensions, points are projected onto a plane through `centre`.
    """

    def __init__(self, window: Window, rate: float, centre: Floats) -> None:
        super().__init__(window)
        self._rate, self._centre = rate, centre
        self.axis_labels = ["Poincaré disk, x", "Poincaré disk, y"]
        if self.notes:
            plane = ", ".join(window.names)
            self.notes = [f"{self.manifold.dim} dimensions, projected onto the plane of ({plane})"]

    def place(self, points: Floats) -> Floats:
        radii, directions = _polar(self.manifold, self._centre, points)
        # On the hyperboloid that projection drops coordinates, and rescales to undo their part.
        lifted = np.sinh(self._rate * radii)[:, None] * directions
        dropped = np.delete(lifted, self.window.along, axis=1)
        rest = np.sqrt(1 + np.sum(dropped**2, axis=1))
        return np.asarray(
            lifted[:, self.window.along] / (np.cosh(self._rate * radii) + rest)[:, None]
        )


def arcs(starts: Floats, ends: Floats) -> Floats:
    """The geodesics between points (n, 2) of the disk: a radius, carried over by a Möbius map."""
    a, b = (points @ [[1], [1j]] for points in (starts, ends))
    radius = (b - a) / (1 - a.conj() * b)
    # Evenly spaced in the picture, which for points near the rim is far from evenly on the radius.
    share = np.linspace(0, 1, _ARC_POINTS)
    steps = share / (share + (1 - share) * np.abs(1 + a.conj() * radius))
    curve = (a + steps * radius) / (1 + a.conj() * steps * radius)
    return np.stack([curve.real, curve.imag], axis=-1)
