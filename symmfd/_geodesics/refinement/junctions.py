"""Put breakpoints where a path will have kinks: on creases, at corners and at sharp tips.

An element ends on each crease. That junction slides along the crease, so Snell's law follows from
the minimum. At a corner two elements meet that each keep clear of one face, so their breakpoint
finds the corner.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from symmfd._base.arrays import Floats, Ints, Mask
from symmfd._geodesics.refinement.loops.signatures import LEVEL, SAMPLES, VALUE
from symmfd._geodesics.refinement.mesh import Mesh
from symmfd._geometry.features import crease_sides
from symmfd._geometry.measuring import resolved_pieces
from symmfd._geometry.paths import Paths, ranks
from symmfd._geometry.resolution import integrals
from symmfd._geometry.space import Space

_SAMPLES = np.linspace(0, 1, SAMPLES)
_BISECTIONS, _FALSE_POSITIONS, _MOST_CUTTINGS, _MOST_STEPS = 30, 5, 8, 64
# An element has left its face where that face's margin is below the true one by this share.
_MISFIT = 0.9
# A tip is sharp if the margin doubles within this share of the path from its closest approach.
_SHARP = 0.02
# An element is halved while the root of its energy exceeds its length by `_UNEVEN` of that length,
# and by `_SLIGHT` of the path's.
_UNEVEN, _SLIGHT = 0.005, 1e-5
_MOST_HALVINGS = 6


def walls_at(space: Space, points: Floats, references: Floats) -> tuple[Floats, Floats]:
    """Each wall's margin (..., walls) and its gradient (..., walls, dim)."""
    flat = (x.reshape(-1, space.dim) for x in np.broadcast_arrays(points, references))
    kernel = space.program.kernel("walls")
    found = kernel(*flat).reshape(
        *points.shape[:-1], kernel.outputs // (1 + space.dim), 1 + space.dim
    )
    return found[..., 0], found[..., 1:]


def with_junctions(space: Space, paths: Paths, rtol: float | None = None) -> Mesh:
    """The same curves, cut so that each element lies on one side of every crease and corner.

    Creases are looked for at samples or, with `rtol`, by interval bounds that miss none.
    """
    outline, mesh = space.program.outline, Mesh.marked(paths)
    if space.domain.constrained:
        mesh = _cut_at_tips(space, mesh)
    if outline.has_creases and rtol is None:
        mesh = mesh.cut(*_sampled_crossings(space, mesh.paths))
    elif outline.has_creases and rtol is not None:
        lengths = mesh.paths.total(integrals(space.speed, mesh.paths)[0])[mesh.paths.owners]
        mesh = mesh.cut(*_crossings(space, mesh.paths, 1e-2 * min(rtol, 1e-4) * lengths))
    mesh = mesh.recentred()
    for _ in range(_MOST_CUTTINGS * outline.has_corners):
        before, mesh = mesh, mesh.cut(*_changes_of_face(space, mesh)).recentred()
        if len(mesh.marks) == len(before.marks):
            break
    if outline.has_creases:
        _mark_creases(space, mesh)
    return evened(space, mesh)


def evened(space: Space, mesh: Mesh, halvings: int = _MOST_HALVINGS) -> Mesh:
    """Halve the elements whose speed varies. Newton's method would fold them to even it out."""
    for remaining in reversed(range(halvings + 1)):
        paths = mesh.paths
        lengths, energies = integrals(space.speed, paths)
        least = np.maximum(_UNEVEN * lengths, _SLIGHT * paths.total(lengths)[paths.owners])
        if not (uneven := np.sqrt(energies) - lengths > least).any() or not remaining:
            break
        mesh = mesh.split(1 + uneven)
    return replace(mesh, paths=paths.timed_by(np.nan_to_num(lengths, posinf=0)))


def _crossings(space: Space, paths: Paths, tolerance: Floats) -> tuple[Ints, Floats]:
    """The elements and the places in them where a path crosses a crease."""
    everyone = np.arange(len(paths.spans))
    pieces = resolved_pieces(space, paths, everyone, tolerance, jumps=True)[0]
    curves = pieces.curves
    (first, at_first, is_floor), (last, at_last, _) = (
        crease_sides(space, curves.origins + curves.coefficients[:, end]) for end in (0, -1)
    )
    piece, crease = np.nonzero(np.abs(first - last) > 0)
    zero = (np.maximum(first, last) * is_floor)[piece, crease]
    share = (zero - at_first[piece, crease]) / (at_last - at_first)[piece, crease]
    s = pieces.start[piece] + pieces.width[piece] * np.nan_to_num(share).clip(0, 1)
    return pieces.elements[piece], s


def _sampled_crossings(space: Space, paths: Paths) -> tuple[Ints, Floats]:
    """As `_crossings`, by regula falsi between samples that lie on two sides."""
    points = paths.motion(np.arange(len(paths.spans)), _SAMPLES)[0]
    found = crease_sides(space, points.reshape(-1, space.dim))
    sides, tests, is_floor = found.reshape(3, *points.shape[:2], found.shape[2])
    element, k, crease = np.nonzero(np.abs(np.diff(sides, axis=1)) > 0)
    first, last = (element, k, crease), (element, k + 1, crease)
    # A floor may step several times between two samples.
    counts = np.abs(sides[first] - sides[last]).clip(max=_MOST_STEPS).astype(np.int64)
    zero = (np.maximum(sides[first], sides[last]) * is_floor[first]).repeat(counts) - ranks(counts)
    element, k, crease = (x.repeat(counts) for x in first)
    ends = np.array([[_SAMPLES[j], tests[element, j, crease] - zero] for j in (k, k + 1)])
    rows = np.arange(len(element))
    for remaining in reversed(range(_FALSE_POSITIONS)):
        (low, at_low), (high, at_high) = ends
        with np.errstate(all="ignore"):
            s = low + (high - low) * np.nan_to_num(at_low / (at_low - at_high)).clip(0, 1)
        if remaining and len(rows):
            tests = crease_sides(space, paths.motion(element, s[:, None])[0][:, 0])[1]
            value = tests[rows, crease] - zero
            ends[(value * at_low < 0).astype(int), :, rows] = np.c_[s, value]
    return element, s


def _mark_creases(space: Space, mesh: Mesh) -> None:
    """A breakpoint between elements on two sides of a crease becomes a junction on it."""
    sides, _, is_floor = crease_sides(space, mesh.references)
    rows = np.delete(np.arange(len(sides)), mesh.paths.starts[:-1])
    crosses = np.abs(sides[rows] - sides[rows - 1]) > 0
    rows, levels = rows[crosses.any(axis=1)], crosses[crosses.any(axis=1)].argmax(axis=1)
    higher = np.maximum(sides[rows, levels], sides[rows - 1, levels])
    mesh.marks[rows, LEVEL], mesh.normals[rows] = levels, 0
    mesh.marks[rows, VALUE] = higher * is_floor[rows, levels]


def _bisected(holds: Callable[[Floats], Mask], true_at: Floats, false_at: Floats) -> Floats:
    for _ in range(_BISECTIONS * (len(true_at) > 0)):
        is_true = holds(middle := (true_at + false_at) / 2)
        true_at, false_at = np.where(is_true, middle, true_at), np.where(is_true, false_at, middle)
    return false_at


def _changes_of_face(space: Space, mesh: Mesh) -> tuple[Ints, Floats]:
    """The places where an element passes from one face of an obstacle to another."""
    paths, count = mesh.paths, space.domain.boundaries

    def margins(elements: Ints, s: Floats) -> tuple[Floats, ...]:
        points = paths.motion(elements, s)[0]
        references = mesh.references[elements, None], points
        return tuple(walls_at(space, points, own)[0][..., :count] for own in references)

    # A thin wall fits between two samples, so the nearer moves to each closest approach.
    places = np.tile(_SAMPLES, (len(paths.spans), 1))
    elements, _, s = _closest_approaches(space, paths, mesh.references)
    places[elements, np.rint(s * (SAMPLES - 1)).astype(np.int64).clip(1, SAMPLES - 2)] = s
    own, true = margins(np.arange(len(paths.spans)), places)
    misfits = own < true - _MISFIT * np.abs(true) - 1e-6 * np.ptp(own, axis=1, keepdims=True)
    half = SAMPLES // 2
    outwards = np.stack([misfits[:, half::-1], misfits[:, half:]], axis=1)
    elements, side, wall = np.nonzero(outwards.any(axis=2))
    steps = outwards[elements, side, :, wall].argmax(axis=1)
    far = places[elements, half + (2 * side - 1) * steps]

    def fits(s: Floats) -> Mask:
        own, true = (x[np.arange(len(s)), 0, wall] for x in margins(elements, s[:, None]))
        return np.asarray(own >= true - 1e-12 * np.abs(true))

    return elements, _bisected(fits, np.full(len(far), 0.5), far)


def _closest_approaches(
    space: Space, paths: Paths, references: Floats | None = None
) -> tuple[Ints, Ints, Floats]:
    """The element, the boundary and the place of each least margin inside an element.

    With `references`, a margin is that of the element's own face.
    """

    def rates(elements: Ints, s: Floats) -> Floats:
        points, velocities = paths.motion(elements, s)
        slopes = walls_at(
            space, points, points if references is None else references[elements, None]
        )[1]
        return np.asarray(np.einsum("eswi,esi->esw", slopes, velocities))

    sampled = rates(np.arange(len(paths.spans)), _SAMPLES)[..., : space.domain.boundaries]
    elements, k, wall = np.nonzero((sampled[:, :-1] < 0) & (sampled[:, 1:] >= 0))
    rows = np.arange(len(elements))
    s = _bisected(lambda s: rates(elements, s[:, None])[rows, 0, wall] < 0, *_SAMPLES[[k, k + 1],])
    return elements, wall, s


def _cut_at_tips(space: Space, mesh: Mesh) -> Mesh:
    """Put a junction at each sharp closest approach to an obstacle.

    Otherwise a thin obstacle could pass between two contact points. The junction is constrained to
    the plane in which the closest approaches of all parallel paths lie.
    """
    paths, (elements, wall, s) = mesh.paths, _closest_approaches(space, mesh.paths)
    if not len(rows := np.arange(len(elements))):
        return mesh
    points, velocities = (x[:, 0] for x in paths.motion(elements, s[:, None]))
    margins, slopes = walls_at(space, points, points)
    hessians = space.program.kernel("wall_curvature")(
        points, points, np.eye(margins.shape[1])[wall]
    )
    normals = np.einsum("nij,nj->ni", hessians.reshape(-1, space.dim, space.dim), velocities)
    bends = (normals * velocities).sum(axis=1) / paths.spans[elements] ** 2
    is_sharp = 2 * np.abs(margins[rows, wall]) < _SHARP**2 * bends
    # Where the nearest face changes, the margin has a kink and no tip.
    rates = (slopes[rows, wall] * velocities).sum(axis=1) / paths.spans[elements]
    is_sharp &= np.abs(rates) < _SHARP**2 * bends
    cut = mesh.cut(elements[is_sharp], s[is_sharp])
    for row in np.flatnonzero(is_sharp):
        owner = paths.owners[elements[row]]
        inner, place = cut.paths.elements_of(owner[None])[1:], points[row] - paths.origins[owner]
        if len(inner):
            nearest = inner[np.abs(cut.paths.coefficients[inner, 0] - place).sum(axis=1).argmin()]
            cut.normals[nearest], cut.marks[nearest, VALUE] = normals[row], normals[row] @ place
    return cut
