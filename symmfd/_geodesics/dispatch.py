"""Choose the quickest sound solver for a manifold, from what the passes proved about it."""

from __future__ import annotations

from functools import cached_property

from symmfd._compile.program import Program
from symmfd._definition.facts import Piece
from symmfd._geodesics.closed_form import ClosedForm
from symmfd._geodesics.reductions import Plane, Product
from symmfd._geodesics.solution import Solver
from symmfd._geodesics.spectral.poles import Poles
from symmfd._geodesics.spectral.solver import Spectral
from symmfd._geometry.space import Space


class Geometry:
    def __init__(self, program: Program) -> None:
        self.program, self.space = program, Space(program)

    @cached_property
    def poles(self) -> Poles | None:
        return Poles.of(self.space)

    @cached_property
    def spectral(self) -> Spectral:
        """The general solver, on the manifold as it stands."""
        return Spectral(self.space, self.poles)

    @cached_property
    def general(self) -> Solver:
        """The general solver, on smaller manifolds where the structure allows."""
        structure = self.program.structure
        if structure.factors:
            indices = [piece.indices for piece in structure.factors]
            return Product(indices, [self._on(piece).best for piece in structure.factors])
        if structure.plane:
            return Plane(self._on(structure.plane).general)
        return self.spectral

    @cached_property
    def closed_form(self) -> ClosedForm | None:
        """The declared formula, or else one that a pass derived."""
        program = self.program
        if "distance" not in program.definition.keys:
            if program.structure.closed_form is None:
                return None
            definition = program.definition.replace(distance=program.structure.closed_form)
            program = Program(definition, program.backend)
        return ClosedForm(self.space, program, lambda: self.general)

    @property
    def best(self) -> Solver:
        """A formula is used only once it has been tried against the metric."""
        formula = self.closed_form
        return formula if formula is not None and formula.is_plausible else self.general

    def _on(self, piece: Piece) -> Geometry:
        return Geometry(self.program.on_piece(piece))
