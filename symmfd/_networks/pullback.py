"""The `Manifold` whose embedding is a model."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

from symmfd._base.arguments import one_of
from symmfd._base.arrays import Floats
from symmfd._base.errors import InputError
from symmfd._base.locks import cached_property
from symmfd._definition.definition import Definition
from symmfd._geodesics.dispatch import Geometry
from symmfd._geodesics.solution import Solver
from symmfd._geodesics.spectral import Spectral
from symmfd._geometry.domain import Domain
from symmfd._manifold.manifold import Manifold
from symmfd._manifold.vectors import as_array
from symmfd._networks.checks import checked
from symmfd._networks.network import Calls, Network
from symmfd._networks.solver import PolylineSolver
from symmfd._networks.space import NetworkSpace, NoProgram, needs_a_formula

_KEYS = ("domain", "periodic", "sample", "name", "description")


def pullback(calls: Callable[[Floats], Calls], points: Any, keys: dict[str, Any]) -> Manifold:
    """`calls` binds the model to its framework, given three points to try it at."""
    for key in keys:
        one_of("key", key, _KEYS)
    codes = as_array(points, "points")
    if codes.ndim != 2 or 0 in codes.shape:
        raise InputError(
            f"points has shape {codes.shape}. Give one base point in each row, such as the latent"
            " codes of the data."
        )
    given = {"name": "pullback", "coordinates": {"z": codes.shape[1]}, "metric": 1} | keys
    definition = Definition(given | {"waypoints": codes})
    box = Domain(NoProgram(definition, 0)).box
    network = checked(calls(codes[[0, len(codes) // 2, -1]]), codes, box)
    # The model's identity tells two pullbacks apart, wherever a definition is a key.
    identity = {"model": str(int(network.identity[:12], 16))}
    return Pullback(definition.replace(definitions=identity).keys, network)


class NetworkGeometry(Geometry):
    def __init__(self, keys: dict[str, Any], network: Network) -> None:
        self.space = self._own = NetworkSpace(Definition(keys), network)
        self.program = self.space.program
        self.gluings = None
        self.poles = None
        self.network = network
        self.suits_a_table = self.space.dim in (2, 3)

    @cached_property
    def general(self) -> Solver:
        return PolylineSolver(self._own)

    @cached_property
    def spectral(self) -> Spectral:
        raise needs_a_formula("this method")

    def __reduce__(self) -> tuple[Any, ...]:
        return NetworkGeometry, (self.program.definition.keys, self.network)


def _refusal(what: str) -> Callable[..., NoReturn]:
    def refuse(*given: Any, **named: Any) -> NoReturn:
        raise needs_a_formula(what)

    return refuse


class Pullback(Manifold):
    _geometry: NetworkGeometry

    symbolic = property(_refusal("`symbolic`"))  # type: ignore[assignment]
    lambdified = property(_refusal("`lambdified`"))
    curvature, check = _refusal("`curvature`"), _refusal("`check`")
    exp, transport = _refusal("`exp`"), _refusal("`transport`")
    __mul__ = __rmul__ = _refusal("a product")

    def __init__(self, keys: dict[str, Any], network: Network) -> None:
        geometry = NetworkGeometry(keys, network)
        self._adopt(geometry.program.definition, geometry)

    def with_parameters(self, /, **values: Any) -> Manifold:
        if values:
            raise needs_a_formula("a parameter")
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Pullback, (self._definition.keys, self._geometry.network)

    def _repr_latex_(self) -> str | None:
        return None
