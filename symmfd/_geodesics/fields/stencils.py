"""Selling's decomposition, which keeps upwind differences causal under any anisotropy.

The scheme is Mirebeau's, "Riemannian fast-marching on Cartesian grids using Voronoi's first
reduction of quadratic forms" (2019).
"""

import math

from symmfd._compile.marks import beyond, compiled
from symmfd._compile.signature import Float64s
from symmfd._geodesics.fields.signatures import Stencils

_MOST_FLIPS = 100
# A term with less than this share of the weight is rounding.
_NEGLIGIBLE = 1e-6


@compiled
def build(job: Stencils) -> None:
    for node in range(job.nodes + 2):
        job.starts[node] = 0
    for node in range(job.nodes):
        rest = node
        for back in range(job.dim):
            axis = job.dim - 1 - back
            job.place[axis], rest = rest % job.shape[axis], rest // job.shape[axis]
        is_usable = _invert(job, node)
        _make_obtuse(job)
        term, trace = node * job.terms, job.dual[0] + job.dual[4]
        for i in range(1, job.dim + 1):
            for j in range(i):
                weight = -_product(job, i, j)
                is_kept = is_usable and weight > _NEGLIGIBLE * trace
                job.weights[term] = weight if is_kept else 0.0
                _link(job, term, i, j, is_kept)
                term += 1
    for node in range(job.nodes):
        job.starts[node + 2] += job.starts[node + 1]
    for node in range(job.nodes):
        for k in range(2 * node * job.terms, 2 * (node + 1) * job.terms):
            other = job.neighbours[2 * k]
            if other < job.nodes:
                job.dependents[job.starts[other + 1]] = node
                job.starts[other + 1] += 1


@compiled
def _invert(job: Stencils, node: int) -> bool:
    """Put the inverse metric in `dual`, as a 3 by 3 matrix. Returns whether there is one."""
    dim, dual = job.dim, job.dual
    for i in range(3):
        for j in range(3):
            dual[9 + 3 * i + j] = float(i == j)
            if i < dim and j < dim:
                dual[9 + 3 * i + j] = job.metrics[(node * dim + i) * dim + j]
    adjugate(beyond(dual, 9), dual)
    determinant = dual[0] * dual[9] + dual[1] * dual[10] + dual[2] * dual[11]
    for k in range(9):
        dual[k] /= determinant
    return 0.0 < determinant < math.inf and dual[9] > 0.0 and dual[8] > 0.0


@compiled
def adjugate(matrix: Float64s, found: Float64s) -> None:
    """Of a symmetric 3 by 3 matrix: its inverse times its determinant."""
    for i in range(3):
        below, last = 3 * ((i + 1) % 3), 3 * ((i + 2) % 3)
        for j in range(3):
            right, end = (j + 1) % 3, (j + 2) % 3
            found[3 * i + j] = matrix[below + right] * matrix[last + end]
            found[3 * i + j] -= matrix[below + end] * matrix[last + right]


@compiled
def _product(job: Stencils, first: int, second: int) -> float:
    total = 0.0
    for i in range(job.dim):
        for j in range(job.dim):
            total += (
                job.dual[3 * i + j] * job.superbase[3 * first + i] * job.superbase[3 * second + j]
            )
    return total


@compiled
def _make_obtuse(job: Stencils) -> None:
    """Flip the superbase, whose vectors sum to zero, until no two make an acute angle."""
    dim, base = job.dim, job.superbase
    for k in range(4):
        for i in range(3):
            base[3 * k + i] = -int(i < dim) if k == dim else int(i == k)
    base[11] += int(dim == 2)
    for _ in range(_MOST_FLIPS):
        is_obtuse = True
        for i in range(1, dim + 1):
            for j in range(i):
                if _product(job, i, j) > 0.0:
                    is_obtuse = False
                    for axis in range(dim):
                        for k in range(dim + 1):
                            if k != i and k != j:
                                base[3 * k + axis] += (4 - dim) * base[3 * i + axis]
                        base[3 * i + axis] = -base[3 * i + axis]
        if is_obtuse:
            return


@compiled
def _link(job: Stencils, term: int, i: int, j: int, is_kept: bool) -> None:
    """The step is the cross product of the two other vectors. On a surface one is upright."""
    base, first = job.superbase, 0
    while (first - i) * (first - j) == 0:
        first += 1
    second = 6 - i - j - first
    for axis in range(3):
        after, last = (axis + 1) % 3, (axis + 2) % 3
        base[12 + axis] = base[3 * first + after] * base[3 * second + last]
        base[12 + axis] -= base[3 * first + last] * base[3 * second + after]
    for axis in range(job.dim):
        job.steps[term * job.dim + axis] = base[12 + axis]
    for slot in range(4):
        other = _moved(job, (1 + (slot & 1)) * (1 - (slot & 2))) if is_kept else job.nodes
        job.neighbours[4 * term + slot] = other
        if other < job.nodes and slot & 1 == 0:
            job.starts[other + 2] += 1


@compiled
def _moved(job: Stencils, times: int) -> int:
    """The node so many steps from `place`."""
    found = 0
    for axis in range(job.dim):
        index, size = job.place[axis] + times * job.superbase[12 + axis], job.shape[axis]
        if not 0 <= index < size:
            if not job.is_periodic[axis]:
                return job.nodes
            index %= size
        found = found * size + index
    return found
