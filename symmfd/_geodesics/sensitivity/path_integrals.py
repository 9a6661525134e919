"""The gradient of a solved path's length in the parameters θ, by the envelope theorem.

The path is stationary, so its own change costs nothing to first order. What is left is

    ∫ ∂q/∂θ / (2√q) dt  −  Σ λ ∂m/∂θ,

where m = 0 is a boundary or a crease that holds the path with the force λ ∇m.
"""

from collections.abc import Iterator

import numpy as np

from symmfd._base.arrays import Floats
from symmfd._geodesics.refinement.junctions import walls_at
from symmfd._geodesics.refinement.loops.signatures import CONTACTS, LEVEL
from symmfd._geodesics.refinement.mesh import Mesh
from symmfd._geodesics.refinement.newton import Problem, newton_solve
from symmfd._geodesics.sensitivity.sums import Summands
from symmfd._geometry.basis import gauss
from symmfd._geometry.features import level_at
from symmfd._geometry.paths import Paths
from symmfd._geometry.space import Space

# The integrand is no smoother than the length's, whose rule this exceeds.
_EXTRA_NODES = 6
# A path's multipliers are found on a finer mesh than its length needed, and to this tolerance.
_PIECES, _ENOUGH_ELEMENTS, _RTOL = 2, 64, 1e-14
_CONTACT_POINTS = np.sin(np.linspace(0, np.pi / 2, CONTACTS)) ** 2


def through_the_metric(space: Space, paths: Paths, lengths: Floats) -> Summands:
    points, rates, weights = _quadrature(space, paths)
    owners = paths.owners.repeat(weights.shape[1])
    columns = points.reshape(-1, space.dim), rates.reshape(-1, space.dim)
    weights = (weights.ravel() * lengths[owners])[:, None]
    return Summands(space.program, "density", columns, weights, owners)


def with_multipliers(space: Space, mesh: Mesh, lengths: Floats) -> Iterator[Summands]:
    """Both terms of the gradient, for paths with active constraints.

    They are solved again, to find their multipliers.
    """
    paths, dim = mesh.paths, space.dim
    mesh = mesh.with_marks().split(
        np.where(paths.counts < _ENOUGH_ELEMENTS, _PIECES, 1)[paths.owners]
    )
    has_junctions = bool((mesh.marks[:, LEVEL] >= 0).any() or mesh.normals.any())
    problem = Problem(space, _RTOL, has_walls=True, is_sliding=has_junctions).with_constraints()
    solved = newton_solve(problem, mesh, find_forces=1)
    paths, job = solved.paths, solved.job
    yield through_the_metric(space, paths, lengths)

    # The solver's multipliers are those of ρ², and each junction's acts on its crease's wall.
    points = paths.motion(np.arange(len(paths.spans)), _CONTACT_POINTS)[0]
    weights = -job.forces / 2
    walls = space.domain.boundaries + mesh.marks[:, LEVEL].astype(np.int64)
    rows = np.flatnonzero((walls >= space.domain.boundaries) & (walls < job.walls))
    if len(rows):
        normals = walls_at(space, points[rows, 0], mesh.references[rows])[1][
            np.arange(len(rows)), walls[rows]
        ]
        slopes = level_at(space, points[rows, 0], mesh.marks[rows, LEVEL])[1]
        signs = (slopes * normals).sum(axis=1) / (normals**2).sum(axis=1)
        weights[rows, 0, walls[rows]] -= signs * job.junction_forces[rows] / 2
    element, point = np.nonzero(weights.any(axis=2))
    columns = points[element, point].reshape(-1, dim), mesh.references[element]
    yield Summands(space.program, "walls", columns, weights[element, point], paths.owners[element])


def _quadrature(space: Space, paths: Paths) -> tuple[Floats, Floats, Floats]:
    """Each element's points and rates, and the weights that turn a change in q into length."""
    s, weights = gauss(paths.degree + _EXTRA_NODES)
    points, rates = paths.motion(np.arange(len(paths.spans)), s)
    speeds = space.speed(points.reshape(-1, space.dim), rates.reshape(-1, space.dim))
    speeds = speeds.reshape(-1, len(s))
    shares = np.divide(weights / 2, speeds, out=np.zeros_like(speeds), where=speeds > 0)
    return points, rates, shares
