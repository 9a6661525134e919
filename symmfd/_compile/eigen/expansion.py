"""Rewrite functions of symmetric matrices as steps that a kernel's own loops can take.

Each becomes one eigendecomposition, some products of matrices, and functions of single numbers.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from symmfd._compile.arrays.evaluation import evaluated
from symmfd._compile.arrays.reading import Steps
from symmfd._derive.arrays.eigenvalues import Eigenvalues, Rising
from symmfd._derive.arrays.operations import Contract, Gather
from symmfd._derive.arrays.symmetric import Eigen, MappedEigen, MatrixFunction
from symmfd._emit.graph import Term, in_order

#: The eigenvectors as rows, and the eigenvalues.
Spectrum = tuple[Term, Term]


def expanded(steps: Steps) -> Steps:
    """Rewrite the matrix functions in these steps. Derivatives past the first are left to NumPy."""
    kinds = {type(term.operation) for term in steps.varying}
    # A sweep for eigenvalues alone has a quicker loop of its own, which finds no eigenvectors.
    is_sweep = Eigenvalues in kinds and steps.further and len(steps.outputs) == 1
    if is_sweep or not kinds & {Eigen, Eigenvalues}:
        return steps
    expansion = _Expansion()
    for term in in_order(steps.outputs):
        expansion.add(term)
    return replace(steps, outputs=[expansion.new[term] for term in steps.outputs])


class _Expansion:
    def __init__(self) -> None:
        self.new: dict[Term, Term] = {}
        #: The spectra of new matrices, and of the old terms that are decompositions.
        self._spectra: dict[Term, Spectrum] = {}

    def add(self, term: Term) -> None:
        operation, operands = term.operation, [self.new[x] for x in term.operands]
        self.new[term] = term.graph.term(operation, *operands) if operands else term
        if isinstance(operation, Eigen):
            self._spectra[term] = self._spectrum(operands[0], operation.is_logarithm)
        elif isinstance(operation, MappedEigen) and term.operands[0] in self._spectra:
            rows, values = self._spectra[term.operands[0]]
            self._spectra[term] = rows, _applied(operation.function, operation.c, values)
        elif isinstance(operation, MatrixFunction) and term.operands[1] in self._spectra:
            spectrum, function = self._spectra[term.operands[1]], (operation.function, operation.c)
            if operation.order == 0:
                self.new[term] = self._function(*function, spectrum)
            elif operation.order == 1:
                self.new[term] = _derivative(*function, spectrum, operands[2])
        elif isinstance(operation, Eigenvalues):
            first, second, _ = operands
            if not _is_identity(second):
                whitening = self._function("power", -0.5, self._spectrum(second))
                first = _times(_times(whitening, first), whitening)
            self.new[term] = Rising(operation.n)(self._spectrum(first)[1])

    def _spectrum(self, matrix: Term, is_logarithm: bool = False) -> Spectrum:
        if matrix not in self._spectra:
            eigen = Eigen(n := matrix.shape[0], is_logarithm)
            rows = Gather(eigen.table, (n, n), (n, 1))
            values = Gather(eigen.table, (n,), (1,), n * n)
            self._spectra[matrix] = rows(eigen(matrix)), values(eigen(matrix))
        return self._spectra[matrix]

    def _function(self, function: str, c: float, spectrum: Spectrum) -> Term:
        rows, values = spectrum[0], _applied(function, c, spectrum[1])
        matrix = _times(rows, _down(values) * rows, "ji,jk->ik")
        self._spectra.setdefault(matrix, (rows, values))
        return matrix


def _applied(function: str, c: float, values: Term) -> Term:
    if function == "power" and c in (-1, -0.5, 0.5):
        root = values.call("sqrt") if c % 1 else values
        return root if c > 0 else 1 / root
    if function == "power":
        return values.graph.apply("power", values, c)
    return (c * values).call(function)


def _derivative(function: str, c: float, spectrum: Spectrum, direction: Term) -> Term:
    """The derivative of f(A) along a direction.

    Divided differences are written with sinh(h) / h, which is exact where eigenvalues meet.
    """
    rows, values = spectrum
    halves = 0.5 * (values if function == "exp" else values.call("log"))
    middle, gap = _down(halves) + halves, _down(halves) - halves

    def of_exponential(rate: float) -> Term:
        sinhc = gap.graph.apply("sinc_root", 0, -(rate**2) * (gap * gap))
        return rate * (rate * middle).call("exp") * sinhc

    weights = rows.graph.one if function == "log" else of_exponential(c)
    weights = weights if function == "exp" else weights / of_exponential(1)
    turned = _times(_times(rows, direction), rows, "ij,kj->ik")
    turned = 0.5 * weights * (turned + Gather(rows.shape, rows.shape, (1, rows.shape[0]))(turned))
    return _times(rows, _times(turned, rows), "ji,jk->ik")


def _is_identity(matrix: Term) -> bool:
    program = in_order([matrix])
    if any(term.constant is None and not term.operands for term in program):
        return False
    (value,) = evaluated([term for term in program if term.operands], {}, [matrix])
    return np.array_equal(value[..., 0, 0], np.eye(matrix.shape[0]))


def _down(vector: Term) -> Term:
    """The vector as a column, to be broadcast along rows."""
    return Gather(vector.shape, (*vector.shape, 1), (1, 0))(vector)


def _times(left: Term, right: Term, indices: str = "ij,jk->ik") -> Term:
    return Contract(indices, left.shape, left.shape)(left, right)
