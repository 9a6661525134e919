"""What users write today: the geodesic equations from SymPy, lambdified into `solve_bvp`."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import sympy as sp
from scipy.integrate import simpson, solve_bvp

FIRST_MESH = np.linspace(0, 1, 11)
LENGTH_MESH = np.linspace(0, 1, 101)


class Baseline:
    """Starts from the chord, at SciPy's default tolerance. The derivation is not timed."""

    def __init__(self, metric: sp.Matrix, coordinates: Sequence[sp.Symbol]) -> None:
        self.dim = len(coordinates)
        axes, x = range(self.dim), coordinates
        v = sp.Matrix(sp.symbols(f"velocity:{self.dim}", real=True))
        g = sp.Matrix(metric)
        force = sp.Matrix(
            [
                sum(
                    (g[i, j].diff(x[k]) / 2 - g[k, i].diff(x[j])) * v[i] * v[j]
                    for i, j in product(axes, axes)
                )
                for k in axes
            ]
        )
        self.rates = sp.lambdify([*x, *v], [*v, *g.LUsolve(force)], cse=True)
        self.speed = sp.lambdify([*x, *v], sp.sqrt((v.T * g * v)[0]), cse=True)

    def distance(self, a: np.ndarray, b: np.ndarray) -> float:
        """NaN when SciPy reports a failure."""
        chord = np.hstack([a + FIRST_MESH[:, None] * (b - a), np.tile(b - a, (len(FIRST_MESH), 1))])
        with np.errstate(all="ignore"):
            solved = solve_bvp(
                lambda t, state: np.array(np.broadcast_arrays(*self.rates(*state))),
                lambda start, end: np.concatenate([start[: self.dim] - a, end[: self.dim] - b]),
                FIRST_MESH,
                chord.T,
            )
            length = simpson(self.speed(*solved.sol(LENGTH_MESH)), x=LENGTH_MESH)
        return float(length) if solved.success else np.nan
