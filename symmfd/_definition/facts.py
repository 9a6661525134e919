"""What the derive stage finds out about a definition, in a form that needs no SymPy to read."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Outline:
    """The facts that can be read off the formulas, with no proof."""

    #: 0 when the manifold is given by its metric.
    ambient_dim: int
    constraints: int
    #: Whether there is an embedding into Euclidean space, so that no path beats the ambient chord.
    is_euclidean: bool
    is_constant: bool
    #: Whether the embedding holds a root, a logarithm or the like.
    may_be_undefined: bool
    #: Whether a formula holds `abs`, `max` or the like, so that the metric may jump.
    has_creases: bool
    #: Whether a constraint does, so that the domain may have corners.
    has_corners: bool = False
    #: Whether the metric is one array, which only its values can show to be symmetric.
    may_be_asymmetric: bool = False
    #: For a Fisher metric by quadrature: the `keys` of a definition whose embedding is the log
    #: density and the scores, and the `nodes` and `weights` of a finer rule, to measure the error.
    integrand: dict[str, Any] | None = None


@dataclass(frozen=True)
class Piece:
    """A smaller manifold on some of the coordinates. Its keys take the parent's parameters."""

    indices: list[int]
    keys: dict[str, Any]
    #: Whether its coordinates are the parent's at `indices`, so that it inherits waypoints.
    is_factor: bool = False


@dataclass(frozen=True)
class Structure:
    """What the passes proved. Each default claims nothing."""

    #: A line for each finding, for `symmfd show`.
    findings: list[str] = field(default_factory=list)
    #: A formula for the `distance` key.
    closed_form: str | None = None
    factors: list[Piece] = field(default_factory=list)
    #: The plane that holds every geodesic of a rotationally symmetric metric, once rotated.
    plane: Piece | None = None
    #: Coordinates that are orthogonal to the rest, and whose momentum is conserved.
    conserved: list[int] = field(default_factory=list)
    #: With constraints ignored and periods unrolled, two points have one geodesic.
    has_unique_geodesics: bool = False
    #: A crease acts on every entry of an array, as `relu` does on a layer.
    has_creased_arrays: bool = False
    #: The surface is the graph of a height that is read from a grid, over a box.
    is_terrain: bool = False
    #: The model space that this is: its `chart`, and the `order` and `numbers` that lead to it.
    model: dict[str, Any] | None = None
    #: Parameters, such as the size of a degree, on whose present values these findings rest.
    consulted: list[str] = field(default_factory=list)
