"""exp, log and transport in the spaces of curvature 0, 1 and -1, written on terms of a graph.

A pair of points is given as the first and the step to the second, so that close points keep their
digits. NaN marks where a formula cannot be trusted.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Protocol

from symmfd._emit.graph import Term

Vector = list[Term]

# The square of the distance from an antipode within which rounding hides the way there.
_ANTIPODAL = 1e-12


class ModelSpace(Protocol):
    def exp(self, a: Vector, v: Vector) -> Vector: ...
    def log(self, a: Vector, b: Vector, step: Vector) -> Vector: ...
    def transport(self, a: Vector, b: Vector, step: Vector, w: Vector) -> Vector: ...


def dot(p: Vector, q: Vector) -> Term:
    return p[0].graph.total(x * y for x, y in zip(p, q, strict=True))


def combined(*terms: tuple[Term | float, Vector]) -> Vector:
    """A sum of multiples of vectors."""
    columns = zip(*([x * weight for x in vector] for weight, vector in terms), strict=True)
    return [column[0].graph.total(column) for column in columns]


def where(test: Term, then: Term | float, otherwise: Term | float) -> Term:
    """`then` where the test is positive."""
    return test.graph.apply("if_positive", test, then, otherwise)


def _over(function: str, x: Term) -> Term:
    """f(x) / x, for x from 0, and an f with slope 1 there."""
    return where(x, x.call(function) / x, 1.0)


def _rotated(w: Vector, cosine: Term, p: Vector, q: Vector, norm: Term) -> Vector:
    """w turned by the rotor cosine + p ^ q, whose squared norm is given."""
    along_p, along_q, mixed = dot(p, w), dot(q, w), dot(p, q)
    first = along_q * (cosine + mixed) - along_p * dot(q, q)
    second = along_p * (mixed - cosine) - along_q * dot(p, p)
    return combined((1.0, w), (2 * first / norm, p), (2 * second / norm, q))


class Flat:
    def exp(self, a: Vector, v: Vector) -> Vector:
        return combined((1.0, a), (1.0, v))

    def log(self, a: Vector, b: Vector, step: Vector) -> Vector:
        return step

    def transport(self, a: Vector, b: Vector, step: Vector, w: Vector) -> Vector:
        return w


class Sphere:
    """The unit sphere, whose points are unit vectors."""

    def exp(self, a: Vector, v: Vector) -> Vector:
        angle = dot(v, v).call("sqrt")
        return combined((angle.call("cos"), a), (_over("sin", angle), v))

    def log(self, a: Vector, b: Vector, step: Vector) -> Vector:
        near, far = dot(step, step), self._far(a, b)
        chord, rest = near.call("sqrt"), far.call("sqrt")
        ratio = where(near, 4 * near.graph.apply("atan2", chord, rest) / (chord * rest), 1.0)
        return combined((ratio, step), (0.5 * ratio * near, a))

    def transport(self, a: Vector, b: Vector, step: Vector, w: Vector) -> Vector:
        return combined((1.0, w), (-2 * dot(step, w) / self._far(a, b), Flat().exp(a, b)))

    def _far(self, a: Vector, b: Vector) -> Term:
        middle = Flat().exp(a, b)
        return where(dot(middle, middle) - _ANTIPODAL, dot(middle, middle), math.nan)


class Hyperboloid:
    """The point x stands for (x, sqrt(1 + x.x)) in Minkowski space."""

    def exp(self, a: Vector, v: Vector) -> Vector:
        """cosh(L) a + sinh(L) v / L.

        The part along a is found apart, since it cancels on a long way towards the origin.
        """
        size, height = dot(a, a).call("sqrt"), self._height(a)
        unit = combined((where(size, 1 / size, 0.0), a))
        outwards = dot(unit, v) / height
        across = combined((1.0, v), (-dot(unit, v), unit))
        across = combined((1.0, across), (-dot(unit, across), unit))
        length = (outwards * outwards + dot(across, across)).call("sqrt")
        ratio = _over("sinh", length)
        along = (size.call("asinh") - length).call("sinh")
        along = along + ratio * height * dot(across, across) / (length - outwards)
        usual = combined((length.call("cosh"), a), (ratio, v))
        inwards = combined((along, unit), (ratio, across))
        return [where(-outwards - 1, x, y) for x, y in zip(inwards, usual, strict=True)]

    def log(self, a: Vector, b: Vector, step: Vector) -> Vector:
        square = self._half_chord_squared(a, b, step)
        ratio = _over("asinh", square.call("sqrt")) / (1 + square).call("sqrt")
        return combined((ratio, step), (-2 * ratio * square, a))

    def transport(self, a: Vector, b: Vector, step: Vector, w: Vector) -> Vector:
        """Transport by way of the Poincare ball, where it rotates the orthonormal components."""
        height_a, height_b = self._height(a), self._height(b)
        p, q = combined((1 / (1 + height_b), b)), combined((-1 / (1 + height_a), a))
        gap = self._step_in_the_ball(a, b, step)
        square = dot(gap, gap)
        inside_a, inside_b = 2 / (1 + height_a), 2 / (1 + height_b)
        cosine = 0.5 * (inside_a + inside_b + square)
        turned = _rotated(self._framed(a, w), cosine, gap, q, inside_a * inside_b + square)
        return combined((1.0, turned), (dot(p, turned), b))

    def _height(self, a: Vector) -> Term:
        return (1 + dot(a, a)).call("sqrt")

    def _framed(self, a: Vector, v: Vector) -> Vector:
        """Orthonormal components: those of v after a boost from a to the origin."""
        height = self._height(a)
        return combined((1.0, v), (-dot(a, v) / (height * (1 + height)), a))

    def _step_in_the_ball(self, a: Vector, b: Vector, step: Vector) -> Vector:
        height_a, height_b, middle = self._height(a), self._height(b), Flat().exp(a, b)
        rise = dot(step, middle) / (height_a + height_b)
        scale = 0.5 / ((1 + height_a) * (1 + height_b))
        return combined((scale * (2 + height_a + height_b), step), (-scale * rise, middle))

    def _half_chord_squared(self, a: Vector, b: Vector, step: Vector) -> Term:
        gap = self._step_in_the_ball(a, b, step)
        return 0.25 * dot(gap, gap) * (1 + self._height(a)) * (1 + self._height(b))


@dataclass(frozen=True)
class Stereographic:
    """g = 4 / (1 + k x.x)^2: the Poincare ball for k = -1, and the sphere for k = 1."""

    k: int

    def exp(self, a: Vector, v: Vector) -> Vector:
        """The Mobius sum of a and a vector u along v."""
        at_a = self._at(a)
        half = dot(v, v).call("sqrt") / at_a
        if self.k < 0:
            u = combined((_over("tanh", half) / at_a, v))
            total, sech = Flat().exp(a, u), half.call("sech")
            divisor = dot(total, total) + at_a * sech * sech
        else:
            u = combined((_over("sin", half) / (half.call("cos") * at_a), v))
            divisor = 1 - 2 * dot(a, u) + dot(a, a) * dot(u, u)
        move = combined((1.0, u), (-self.k * dot(u, u), a))
        return combined((1.0, a), (at_a / divisor, move))

    def log(self, a: Vector, b: Vector, step: Vector) -> Vector:
        square, at_a = dot(step, step), self._at(a)
        chord, rest = square.call("sqrt"), self._norm(a, b, step).call("sqrt")
        if self.k < 0:
            half = (chord / (at_a * self._at(b)).call("sqrt")).call("asinh")
        else:
            half = square.graph.apply("atan2", chord, rest)
        ratio = where(square, at_a * half / (chord * rest), 0.0)
        return combined((ratio * at_a, step), (self.k * ratio * square, a))

    def transport(self, a: Vector, b: Vector, step: Vector, w: Vector) -> Vector:
        cosine = self._at(a) + self.k * dot(a, step)
        turned = _rotated(w, cosine, step, combined((self.k, a)), self._norm(a, b, step))
        return combined((self._at(b) / self._at(a), turned))

    def _at(self, a: Vector) -> Term:
        return 1 + self.k * dot(a, a)

    def _norm(self, a: Vector, b: Vector, step: Vector) -> Term:
        both = self._at(a) * self._at(b)
        norm = both - self.k * dot(step, step)
        return norm if self.k < 0 else where(norm - 1e-5 * both, norm, math.nan)


class HalfSpace:
    """g = 1 / h^2, where the height h is the last coordinate."""

    def exp(self, a: Vector, v: Vector) -> Vector:
        height, across = a[-1], dot(v[:-1], v[:-1])
        size = (across + v[-1] * v[-1]).call("sqrt")
        length = size / height
        # size - v_h, which would cancel for a steep ascent.
        lean = where(v[-1], across / (size + v[-1]), size - v[-1]) / height
        ratio = _over("sinh", length)
        divisor = (-length).call("exp") + lean * ratio
        return [*combined((1.0, a[:-1]), (ratio / divisor, v[:-1])), height / divisor]

    def log(self, a: Vector, b: Vector, step: Vector) -> Vector:
        across, heights = dot(step[:-1], step[:-1]), a[-1] + b[-1]
        mean = 2 * (a[-1] * b[-1]).call("sqrt")
        ratio = _over("asinh", dot(step, step).call("sqrt") / mean) / mean
        ratio = 2 * ratio * a[-1] / (across + heights * heights).call("sqrt")
        return [*combined((2 * ratio * a[-1], step[:-1])), ratio * (across + step[-1] * heights)]

    def transport(self, a: Vector, b: Vector, step: Vector, w: Vector) -> Vector:
        graph, heights = a[0].graph, a[-1] + b[-1]
        across, up = [*step[:-1], graph.zero], [graph.zero] * (len(a) - 1) + [graph.one]
        turned = _rotated(w, heights, across, up, dot(across, across) + heights * heights)
        return combined((b[-1] / a[-1], turned))
