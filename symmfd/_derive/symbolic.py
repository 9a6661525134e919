"""The geometry of a manifold as SymPy objects, each derived on first use."""

import math
from collections.abc import Callable
from itertools import combinations_with_replacement, product
from typing import Any

import numpy as np
import sympy as sp

from symmfd._base.locks import cached_property
from symmfd._definition.array_values import entry_names
from symmfd._derive.arrays.calls import size_of, whole
from symmfd._derive.arrays.indexed import Indexed, array_symbol, entry_of
from symmfd._derive.arrays.operations import Gather, Scatter, Stack
from symmfd._derive.arrays.rates import rate_of, without_differentials
from symmfd._derive.formulas import Entries, Formulas, symmetric_matrix
from symmfd._derive.symmetry import reduced_metric


class Symbolic:
    """Formulas in `coordinates`, `velocities` and `parameters`, which are real symbols.

    An array parameter is a `MatrixSymbol`, and a product with it is a `Sum` over its entries.
    """

    def __init__(self, formulas: Formulas) -> None:
        self._formulas, definition = formulas, formulas.definition
        self._axes = range(definition.dim)
        shapes = {name: np.shape(value) for name, value in definition.real_parameters.items()}
        named = {n: array_symbol(n, s) if s else sp.Symbol(n, real=True) for n, s in shapes.items()}
        symbols = {x: array_symbol(x.name, shape) for x, shape in formulas.shapes.items()}
        for name, shape in shapes.items():
            if shape and name not in definition.arrays:
                entries = [sp.Symbol(entry, real=True) for entry in entry_names(name, shape)]
                places = (entry_of(named[name], index) for index in np.ndindex(*shape))
                symbols |= dict(zip(entries, places, strict=True))
                symbols[Stack(shape)(*entries)] = named[name]
        self.coordinates = tuple(
            entry for x in formulas.coordinates for entry in symbols.get(x, [x])
        )
        self.parameters = tuple(named.values())
        self.velocities = self._dotted("dot")
        self.accelerations = self._dotted("ddot")
        self._indexed = Indexed(symbols)
        self._entries = {x: entry for x, entry in symbols.items() if x.is_Symbol}

    @cached_property
    def embedding(self) -> Any:
        """The map F as a column. A manifold given by its metric has None."""
        return self._rows(lambda entry: [entry])

    @cached_property
    def jacobian(self) -> Any:
        """The matrix J[k, i] = dF_k/dx_i. A manifold given by its metric has None."""
        return self._rows(lambda entry: [rate_of(entry, unit) for unit in self._units])

    @cached_property
    def metric(self) -> Any:
        """The matrix g = J^T G J."""
        if self._formulas.has_arrays:
            return self._matrix(self._metric_entries)
        metric = symmetric_matrix(reduced_metric(self._formulas), len(self._axes))
        return metric.xreplace(self._entries)

    @cached_property
    def christoffel(self) -> Any:
        """The array [k, i, j] of Christoffel symbols of the second kind, upper index first."""
        axes = self._axes
        slope = list(map(self._metric_slope, axes))

        def entry(k: int, i: int, j: int) -> Any:
            lowered = (slope[i][m, j] + slope[j][m, i] - slope[m][i, j] for m in axes)
            return sp.Add(*(self._inverse[k, m] * term / 2 for m, term in enumerate(lowered)))

        return sp.ImmutableDenseNDimArray(
            [[[entry(k, i, j) for j in axes] for i in axes] for k in axes]
        )

    @cached_property
    def arc_length(self) -> Any:
        """The integrand sqrt(v^T g v) of a path's length."""
        velocity = sp.Matrix(self.velocities)
        return sp.sqrt((velocity.T * self.metric * velocity)[0])

    @cached_property
    def euler_lagrange(self) -> Any:
        """The column x'' + Gamma(x', x'), which vanishes along a geodesic of constant speed."""
        v, gamma = self.velocities, self.christoffel
        pairs = list(product(self._axes, repeat=2))
        return sp.ImmutableMatrix(
            [
                acceleration + sp.Add(*(gamma[k, i, j] * v[i] * v[j] for i, j in pairs))
                for k, acceleration in enumerate(self.accelerations)
            ]
        )

    @cached_property
    def scalar_curvature(self) -> Any:
        """The trace of the Ricci tensor: twice the Gaussian curvature on a surface."""
        gamma, x, axes = self.christoffel, self.coordinates, self._axes
        if len(axes) == 2:
            return 2 * gaussian_curvature(self.metric, x)
        trace = [sp.Add(*(gamma[k, k, i] for k in axes)) for i in axes]

        def ricci(i: int, j: int) -> Any:
            linear = (gamma[k, i, j].diff(x[k]) + trace[k] * gamma[k, i, j] for k in axes)
            crossed = (gamma[k, j, m] * gamma[m, i, k] for k in axes for m in axes)
            return sp.Add(*linear) - trace[i].diff(x[j]) - sp.Add(*crossed)

        pairs = [(i, j) for i in axes for j in axes if self._inverse[i, j] != 0]
        return sp.Add(*(self._inverse[i, j] * ricci(i, j) for i, j in pairs))

    @cached_property
    def _inverse(self) -> Any:
        """g^-1 by sweeping pivots, which needs no zero test because g is positive definite."""
        swept = self.metric.as_mutable()
        if len(self._axes) == 2:
            (e, f), (_, g) = swept.tolist()
            return sp.Matrix([[g, -f], [-f, e]]) / (e * g - f**2)
        for k in self._axes:
            pivot, column = swept[k, k], swept[:, k]
            swept -= column * column.T / pivot
            swept[:, k], swept[k, :] = column / pivot, column.T / pivot
            swept[k, k] = -1 / pivot
        return -swept

    @cached_property
    def _metric_entries(self) -> Entries:
        """The entries of the metric, as array formulas."""
        formulas = self._formulas
        rates = {x: sp.Dummy(real=True) for x in self._formulas.coordinates}
        velocity = {
            x: whole(v, formulas.shapes[x]) if x in formulas.shapes else v for x, v in rates.items()
        }
        square = without_differentials(formulas.square_of_speed, velocity)
        units = [{rates[x]: unit for x, unit in own.items()} for own in self._units]
        momenta = [rate_of(square, unit) / 2 for unit in units]
        pairs = combinations_with_replacement(self._axes, 2)
        return {(i, j): rate_of(momenta[i], units[j]) for i, j in pairs}

    @cached_property
    def _units(self) -> list[dict[Any, Any]]:
        """For each axis, the rate of the symbol that moves along it."""
        shapes = ((x, self._formulas.shapes.get(x, ())) for x in self._formulas.coordinates)
        return [
            {x: Scatter(Gather(shape, (), (), k))(sp.S.One) if shape else sp.S.One}
            for x, shape in shapes
            for k in range(math.prod(shape))
        ]

    def _matrix(self, entries: Entries) -> Any:
        indexed = {place: self._indexed(entry) for place, entry in entries.items()}
        return symmetric_matrix(indexed, len(self._axes))

    def _metric_slope(self, axis: int) -> Any:
        if not self._formulas.has_arrays:
            return self.metric.diff(self.coordinates[axis])
        entries = self._metric_entries.items()
        return self._matrix({place: rate_of(g, self._units[axis]) for place, g in entries})

    def _rows(self, row_for: Callable[[Any], list[Any]]) -> Any:
        """A row for each ambient coordinate. Those of a vector are one formula in an index."""
        rows, k = [], sp.Dummy("k", integer=True)
        for member in self._formulas.embedding:
            row = sp.Tuple(*(self._indexed(entry, (k,)) for entry in row_for(member)))
            rows += [list(row.xreplace({k: sp.Integer(i)})) for i in range(size_of([member]))]
        return sp.ImmutableMatrix(rows) if rows else None

    def _dotted(self, accent: str) -> tuple[Any, ...]:
        definition = self._formulas.definition
        taken = {*definition.coordinates, *definition.parameters}
        names = (f"{name}{accent}" for name in definition.coordinates)
        return tuple((sp.Dummy if n in taken else sp.Symbol)(n, real=True) for n in names)


def gaussian_curvature(metric: Any, coordinates: Any) -> Any:
    """Brioschi's formula, from the entries E, F and G of a surface's metric."""
    (e, f), (_, g) = metric.tolist()
    u, v = coordinates
    e_u, e_v, f_u, f_v, g_u, g_v = (entry.diff(x) for entry in (e, f, g) for x in (u, v))
    area = e * g - f**2

    def bordered(corner: Any, row: tuple[Any, Any], column: tuple[Any, Any]) -> Any:
        along_u, along_v = g * column[0] - f * column[1], e * column[1] - f * column[0]
        return corner * area - row[0] * along_u - row[1] * along_v

    corner = f_u.diff(v) - e_v.diff(v) / 2 - g_u.diff(u) / 2
    first = bordered(corner, (e_u / 2, f_u - e_v / 2), (f_v - g_u / 2, g_v / 2))
    return (first - bordered(0, (e_v / 2, g_u / 2), (e_v / 2, g_u / 2))) / area**2
