"""Choose the quickest sound solver for a manifold, from what the passes proved about it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from symmfd._base.arrays import Floats
from symmfd._base.locks import cached_property
from symmfd._compile.program import Program
from symmfd._definition.definition import Definition
from symmfd._geodesics.closed_form import ClosedForm
from symmfd._geodesics.declared import DeclaredMaps, Towards
from symmfd._geodesics.glued import Glued
from symmfd._geodesics.graph.neighbour_graph import NeighbourGraph
from symmfd._geodesics.reductions import Plane, Product
from symmfd._geodesics.refinement.poles import Poles
from symmfd._geodesics.rounded import Rounded
from symmfd._geodesics.solution import Solver
from symmfd._geodesics.spectral import Spectral
from symmfd._geometry import isometries, matrix_free, seams
from symmfd._geometry.gluings import Gluings
from symmfd._geometry.invariance import period_gaps
from symmfd._geometry.malformed import refuse_malformed
from symmfd._geometry.space import Space


class Geometry:
    def __init__(self, program: Program) -> None:
        self.program, self.space = program, Space(program)
        self.gluings: Gluings | None = None
        refuse_malformed(self.space)
        if "gluings" in program.definition.keys:
            maps = isometries.declared(self.space)
            if (definition := seams.opened(self.space, maps)) is not program.definition:
                self.program = Program(definition, program.backend)
                self.space = Space(self.program)
                maps = isometries.declared(self.space)
            seams.refuse_distortion(self.space, maps)
            self.gluings = Gluings(self.space, maps)

    @classmethod
    def of(cls, definition: Definition, backend: str) -> Geometry:
        return cls(Program(definition, backend))

    def declared(self, name: str) -> Callable[..., Floats] | None:
        """The definition's own `exp`, `log` or `transport`, if it fits the metric."""
        return partial(self.maps.apply, name) if name in self.maps.trusted else None

    def towards(self, points: Floats) -> Towards | None:
        """For the steps of a mean, where the definition has both `log` and `distance`."""
        has_both = self.declared("log") and "distance" in self.program.definition.keys
        return self.maps.towards(points) if has_both and self.best is self.closed_form else None

    @cached_property
    def maps(self) -> DeclaredMaps:
        return DeclaredMaps(self.space)

    @cached_property
    def is_ever_positive(self) -> bool:
        return matrix_free.is_ever_positive(self.space)

    @cached_property
    def period_gaps(self) -> dict[int, dict[str, float]]:
        """For each periodic coordinate, how far the definition is from repeating at the probes."""
        space = self.space
        if self.program.outline.is_constant and not (
            self.program.outline.ambient_dim or space.domain.constrained
        ):
            return {}
        periodic = space.domain.periodic.tolist()
        return {i: period_gaps(space, space.probes, i) for i in periodic if len(space.probes)}

    @cached_property
    def poles(self) -> Poles | None:
        return Poles.of(self.space)

    @cached_property
    def spectral(self) -> Spectral:
        """The general solver, on the manifold as it stands but for its gluings."""
        return Spectral(self.space, self.poles)

    @cached_property
    def waypoint_graph(self) -> NeighbourGraph | None:
        """On those of the waypoints that meet the constraints, if there are any."""
        points = self.program.definition.waypoints
        if points is None or not (inside := self.space.domain.contains(points)).any():
            return None
        return NeighbourGraph(points[inside])

    @cached_property
    def pieces(self) -> list[Geometry]:
        """The factors of a product, or the plane of a rotationally symmetric metric."""
        structure = self.program.structure
        pieces = structure.factors or ([structure.plane] if structure.plane else [])
        return [Geometry(self.program.on_piece(piece)) for piece in pieces]

    @cached_property
    def suits_a_table(self) -> bool:
        """Whether distances may be measured on a table of the metric.

        That is so for the general solver in two or three dimensions, if no wall or thin layer can
        lie unseen between the table's nodes.
        """
        space, outline = self.space, self.program.outline
        if space.dim not in (2, 3) or space.domain.constrained or self.gluings or outline.integrand:
            return False
        if isinstance(self.best, Rounded):
            return True
        return self.best is self.spectral and not (self.poles or outline.has_creases)

    @property
    def has_whole_factors(self) -> bool:
        """Whether `pieces` are factors as they were declared, each with all of its own keys."""
        return "factors" in self.program.definition.keys

    def glued(self, solver: Solver) -> Solver:
        """A solver for the covering space, made to respect the gluings."""
        return solver if self.gluings is None else Glued(self.space, self.gluings, solver)

    @cached_property
    def general(self) -> Solver:
        """The general solver, on smaller manifolds where the structure allows."""
        if self.has_whole_factors:
            return self._reduced
        if self.gluings is not None and self._derived is not None and self._derived.is_plausible:
            return self.glued(self._derived)
        return self.glued(self._reduced)

    @cached_property
    def closed_form(self) -> ClosedForm | None:
        """The declared formula, or else one that a pass derived."""
        if "distance" in self.program.definition.keys:
            return ClosedForm(self.space, self.program, lambda: self.general, self.maps)
        return self._derived if self.gluings is None else None

    @property
    def best(self) -> Solver:
        """A formula is used only once it has been tried against the metric."""
        formula = self.closed_form
        return formula if formula is not None and formula.is_plausible else self.general

    # The passes know nothing of gluings, so what they find holds for the covering space.

    @cached_property
    def _reduced(self) -> Solver:
        structure = self.program.structure
        if structure.has_creased_arrays:
            return Rounded(self.space)
        if structure.factors:
            indices = [piece.indices for piece in structure.factors]
            return Product(indices, [piece.best for piece in self.pieces])
        return Plane(self.pieces[0].general) if structure.plane else self.spectral

    @cached_property
    def _derived(self) -> ClosedForm | None:
        if (formula := self.program.structure.closed_form) is None:
            return None
        definition = self.program.definition.replace(distance=formula, gluings=None)
        program = Program(definition, self.program.backend)
        return ClosedForm(self.space, program, lambda: self._reduced)
