"""The nearest image on a flat torus or cylinder, in any chart.

Developed into the tangent space at one point, each turn round a period is a translation, and the
translations are a lattice.
"""

from __future__ import annotations

import numpy as np

from symmfd._base.arrays import Floats, Mask
from symmfd._geodesics.ivp.development import developed
from symmfd._geodesics.restarts.shots import AIMING
from symmfd._geodesics.search.lattice import Lattice
from symmfd._geometry.space import Space

# Developed vectors count as equal within this share of the longest turn.
_EQUAL = 1e-6


class FlatTorus:
    def __init__(self, space: Space, turns: Floats, translations: Floats) -> None:
        lowered = translations @ space.metric(space.probes[:1])[0]
        gram = lowered @ translations.T
        self._space, self._turns, self._lattice = space, turns, Lattice(gram)
        self._to_turns = np.linalg.solve(gram, lowered)

    @classmethod
    def of(cls, space: Space, turns: Floats) -> FlatTorus | None:
        """None if some turn also rotates, as round a cone, or leads nowhere, as round an axis."""
        probes = space.probes[: space.dim + 1]
        ends = probes[:, None] + np.vstack([0 * turns[:1], turns])
        images = _placed(space, ends.reshape(-1, space.dim)).reshape(ends.shape)
        translations = images[:, 1:] - images[:, :1]
        own = translations @ np.linalg.cholesky(space.metric(probes[:1])[0])
        size = np.linalg.norm(own[0], axis=1).max() + space.speed(probes[:1], images[1:2, 0])[0]
        if not np.abs(own - own[0]).max() < _EQUAL * size:
            return None
        is_lattice = np.linalg.svd(own[0], compute_uv=False)[-1] > _EQUAL * size
        return cls(space, turns, translations[0]) if is_lattice else None

    def nearest(self, a: Floats, steps: Floats) -> tuple[Floats, Mask]:
        """The step to each nearest image, and whether it surely is that."""
        origin = self._space.probes[0]
        a = origin + self._space.domain.difference(origin, a)
        first, last = np.split(_placed(self._space, np.vstack([a, a + steps])), 2)
        offsets = ((last - first)[:, None] * self._to_turns).sum(axis=2)
        near = self._lattice.closest(np.nan_to_num(offsets))
        return steps + near.turns @ self._turns, near.complete & np.isfinite(offsets).all(axis=1)


def _placed(space: Space, points: Floats) -> Floats:
    """In the tangent space at the first probe."""
    origins = np.broadcast_to(space.probes[0], points.shape)
    return developed(space, origins, points - origins, 0.0, AIMING)
