"""A definition's own formulas for exp, log and transport, checked numerically before use."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.errors import SymmfdWarning
from symmfd._base.locks import cached_property
from symmfd._definition.auxiliary import MAPS
from symmfd._geodesics.solution import ROUNDING
from symmfd._geometry.space import Space

#: From a centre, some rows and their weights, gives the weighted sums of squared distances and of
#: logarithms.
Towards = Callable[[Floats, Ints, Floats], tuple[float, Floats]]

# The step of central differences along a geodesic, and their relative accuracy.
_STEP, _TOLERANCE = 1e-3, 1e-4
_SHORT = 0.1


@dataclass(frozen=True)
class DeclaredCurves:
    maps: DeclaredMaps
    starts: Floats
    velocities: Floats

    def at(self, t: Floats) -> Floats:
        starts = self.starts.repeat(len(t), axis=0)
        steps = (self.velocities[:, None] * t[:, None]).reshape(starts.shape)
        steps = self.maps.space.domain.difference(starts, self.maps.apply("exp", starts, steps))
        return (starts + steps).reshape(len(self.starts), len(t), -1)


class DeclaredMaps:
    """A row is NaN where a formula has no value. A first point may have one row for all."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.names = [name for name in MAPS if name in space.program.definition.keys]

    def apply(self, name: str, *arrays: Floats) -> Floats:
        kernel, count = self.space.program.kernel, max(map(len, arrays))
        if name == "log" and len(arrays[0]) == 1 < count:
            return kernel("declared_log_from").at_row(arrays[0][0], arrays[1])
        whole = (np.broadcast_to(array, (count, array.shape[1])) for array in arrays)
        return kernel(f"declared_{name}")(*whole)

    @cached_property
    def trusted(self) -> list[str]:
        space = self.space
        faults = self.faults(space.probes, np.roll(space.probes, 1, axis=0)) if self.names else {}
        for name in filter(faults.get, faults):
            message = f"{faults[name]}, so the solver is used instead. Run `symmfd check`."
            error = space.program.definition.source.error((name,), message)
            warnings.warn(str(error), SymmfdWarning, stacklevel=2)
        return [name for name, fault in faults.items() if not fault]

    def towards(self, points: Floats) -> Towards:
        """A `Towards` for these points. Work that depends on one point alone is done once."""
        columns = np.ascontiguousarray(self.space.program.kernel("declared_log_column")(points))

        def sums(centre: Floats, rows: Ints, weights: Floats) -> tuple[float, Floats]:
            chosen = columns if len(rows) == len(columns) else columns[rows]
            found = self.space.program.kernel("declared_log_row").at_row(centre, chosen)
            pull = weights @ found[:, 1:]
            if self._is_rounding(centre, pull / weights.sum()):
                pull[:] = 0
            # A distance of nearly 0 may be the root of a negative rounding.
            return float(weights @ np.nan_to_num(found[:, 0]) ** 2), pull

        return sums

    def faults(self, a: Floats, b: Floats) -> dict[str, str]:
        """What is wrong with each formula between these points, if anything, by the metric alone.

        Each is held to its differential equation, which takes no solver and suits any dimension.
        """
        space, found = self.space, dict.fromkeys(self.names, "")
        step = _SHORT * space.domain.difference(a, b)
        if "exp" in found and not self._is_geodesic(a, step):
            found["exp"] = "this does not follow the geodesic of each velocity"
        if "exp" not in found or found["exp"]:
            fault = "this cannot be verified without a right `exp`"
            return {name: found[name] or fault for name in found}
        ends = self.apply("exp", a, step)
        if "log" in found and not self._are_close(a, self.apply("log", a, ends), step):
            found["log"] = "this does not undo `exp`"
        if "transport" in found and not self._is_parallel(a, step, np.roll(step, 1, axis=0)[::-1]):
            found["transport"] = "this does not keep a vector parallel to itself"
        if "log" in found and "transport" in found and not any(found.values()):
            carried = self.apply("transport", a, b, self.apply("log", a, b))
            if not self._are_close(b, carried, -self.apply("log", b, a)):
                found["transport"] = "over a long way, this does not follow the path of `log`"
        return found

    def _is_rounding(self, point: Floats, vector: Floats) -> bool:
        """The logarithm of a point at itself shows how many digits the formula keeps there."""
        size = np.abs(vector).max()
        scale = np.abs(point).max() + np.ptp(self.space.domain.box, axis=0).min()
        if size > _STEP**2 * scale:
            return False
        return bool(
            size <= 8 * np.abs(self.apply("log", point[None], point[None])).max() + ROUNDING * scale
        )

    def _is_geodesic(self, a: Floats, v: Floats) -> bool:
        """Whether `exp` leaves with the given velocity, and keeps it parallel at its end."""
        difference = self.space.domain.difference
        back, ahead, *near = (
            self.apply("exp", a, t * v) for t in (-_STEP, _STEP, 1 - _STEP, 1, 1 + _STEP)
        )
        before, after = difference(near[0], near[1]) / _STEP, difference(near[1], near[2]) / _STEP
        velocity = (before + after) / 2
        leaves = self._are_close(a, difference(back, ahead) / (2 * _STEP), v)
        return leaves and self._stays(near[1], velocity, velocity, (after - before) / _STEP)

    def _is_parallel(self, a: Floats, v: Floats, w: Floats) -> bool:
        """Whether `transport` starts from the vector, keeps its length, and keeps it parallel."""
        space, ends = self.space, [self.apply("exp", a, t * v) for t in (1 - _STEP, 1, 1 + _STEP)]
        before, carried, after = (self.apply("transport", a, end, w) for end in ends)
        velocity = space.domain.difference(ends[0], ends[2]) / (2 * _STEP)
        return (
            self._are_close(a, self.apply("transport", a, a, w), w)
            and self._stays(ends[1], velocity, carried, (after - before) / (2 * _STEP))
            and _mostly(np.abs(space.speed(ends[1], carried) / space.speed(a, w) - 1))
        )

    def _are_close(self, points: Floats, found: Floats, expected: Floats) -> bool:
        speed = self.space.speed
        return _mostly(speed(points, found - expected) / speed(points, expected))

    def _stays(self, points: Floats, v: Floats, w: Floats, rate: Floats) -> bool:
        """Whether w, changing at this rate along v, has no covariant derivative.

        Koszul's formula gives its product with a random vector, from differences of the metric.
        """
        speed = self.space.speed
        u = np.random.default_rng(0).normal(size=v.shape) * np.ptp(self.space.domain.box, axis=0)
        u *= (speed(points, v) / speed(points, u))[:, None]

        def inner(at: Floats, first: Floats, second: Floats) -> Floats:
            return (speed(at, first + second) ** 2 - speed(at, first - second) ** 2) / 4

        def slope(along: Floats, *vectors: Floats) -> Floats:
            ahead, behind = (inner(points + t * along, *vectors) for t in (_STEP, -_STEP))
            return (ahead - behind) / (2 * _STEP)

        turning = (slope(v, w, u) + slope(w, v, u) - slope(u, v, w)) / 2
        sizes = speed(points, w) * speed(points, u)
        return _mostly(np.abs(inner(points, rate, u) + turning) / sizes)


def _mostly(errors: Floats) -> bool:
    """A formula may have no value at some points, and a step may cross a seam of the inverse."""
    return bool(np.mean(errors <= _TOLERANCE) >= 0.75) if len(errors) else True
