"""The functions of symmetric matrices, and the two built-in distances, that formulas may use."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import sympy as sp

from symmfd._definition.syntax import FormulaError
from symmfd._derive.arrays.calls import Call, packed, shape_of
from symmfd._derive.arrays.distances import SpheroidDistance, SpheroidGeodesic, SquaredDistance
from symmfd._derive.arrays.eigenvalues import Eigenvalues
from symmfd._derive.arrays.language import Value, elementwise, eye, total
from symmfd._derive.arrays.symmetric import (
    Eigen,
    MappedEigen,
    MatrixFunction,
    Triangular,
)

_FLATTEST = 0.9


def _side(name: str, *matrices: Value) -> int:
    shapes = list(dict.fromkeys(map(shape_of, matrices)))
    if len(shapes) > 1 or len(shapes[0]) != 2 or shapes[0][0] != shapes[0][1]:
        listed = " and ".join(map(str, shapes))
        raise FormulaError(f"{name} needs square matrices of one size, not shape {listed}.")
    return shapes[0][0]


def _plain_number(value: Value, what: str) -> float:
    if shape_of(value) or not value.is_number:
        raise FormulaError(f"{what} must be a plain number, not a parameter or a coordinate.")
    return float(value)


def _eigen(n: int, matrix: Any, is_logarithm: bool = False) -> Any:
    """The eigendecomposition of a matrix.

    That of f(A) reuses A's, since their eigenvectors agree.
    """
    operation = matrix.operation if isinstance(matrix, Call) else None
    if isinstance(operation, MatrixFunction) and not operation.order:
        return MappedEigen(n, operation.function, operation.c)(matrix.operands[1])
    return Eigen(n, is_logarithm)(matrix)


def _function(name: str, function: str, matrix: Value, c: float = 1.0) -> Value:
    n = _side(name, matrix)
    return MatrixFunction(n, function, c)(matrix, _eigen(n, matrix, function == "exp"))


def powm(matrix: Value, exponent: Value) -> Value:
    return _function("powm", "power", matrix, _plain_number(exponent, "the exponent of powm"))


def eigvalsh(first: Value, second: Value = None) -> Value:
    second = eye(sp.Integer(_side("eigvalsh", first))) if second is None else second
    n = _side("eigvalsh", first, second)
    return Eigenvalues(n)(first, second, _eigen(n, second))


def lyapunov(matrix: Value, side: Value) -> Value:
    """The X with A X + X A = E, which is the derivative of the square root at A^2 along E."""
    n, square = _side("lyapunov", matrix, side), powm(matrix, sp.Integer(2))
    return MatrixFunction(n, "power", 0.5, 1)(square, _eigen(n, square), side)


def smat(vector: Value) -> Value:
    shape = shape_of(vector)
    unfolding = Triangular(math.isqrt(2 * math.prod(shape)), unfolds=True)
    if unfolding.sources != (shape,):
        raise FormulaError(f"smat needs a vector of n(n + 1)/2 entries, not shape {shape}.")
    return unfolding(packed(vector))


def sqdist(first: Value, second: Value) -> Value:
    shapes = shape_of(first), shape_of(second)
    if shapes[0] != shapes[1] or len(shapes[0]) != 1:
        raise FormulaError(f"sqdist needs two vectors of one size, not shapes {shapes}.")
    if isinstance(first, list) and isinstance(second, list):
        return total(elementwise(lambda u, v: (u - v) ** 2, first, second))
    return SquaredDistance(*shapes[0])(packed(first), packed(second))


def spheroid_distance(first: Value, second: Value, turn: Value, flattening: Value) -> Value:
    given = _plain_number(flattening, "the flattening")
    if any(map(shape_of, (first, second, turn))) or not 0 <= given <= _FLATTEST:
        raise FormulaError(
            f"spheroid_distance needs three angles, and a flattening from 0 to {_FLATTEST}."
        )
    return SpheroidDistance()(first, second, turn, SpheroidGeodesic(given)(first, second, turn))


FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{f.__name__: f for f in (powm, eigvalsh, lyapunov, smat, sqdist, spheroid_distance)},
    "expm": lambda matrix: _function("expm", "exp", matrix),
    "logm": lambda matrix: _function("logm", "log", matrix),
    "sqrtm": lambda matrix: _function("sqrtm", "power", matrix, 0.5),
    "svec": lambda matrix: Triangular(_side("svec", matrix), unfolds=False)(matrix),
}
