"""Cut the elements of paths into equal pieces."""

from symmfd._compile.marks import beyond, compiled
from symmfd._compile.signature import Float64s
from symmfd._geometry.loops.signatures import Splitting


@compiled
def split_elements(job: Splitting) -> None:
    piece, terms, dim = 0, job.terms, job.dim
    for element in range(job.elements):
        old = beyond(job.given, element * terms * dim)
        for rank in range(job.pieces[element]):
            matrix = beyond(
                job.restrictions, (job.pieces[element] * job.most_pieces + rank) * terms * terms
            )
            new, piece = beyond(job.results, piece * terms * dim), piece + 1
            restrict(terms, dim, matrix, old, new)


@compiled
def restrict(terms: int, dim: int, matrix: Float64s, old: Float64s, new: Float64s) -> None:
    for row in range(terms):
        for i in range(dim):
            total = 0.0
            for k in range(terms):
                total += matrix[row * terms + k] * old[k * dim + i]
            new[row * dim + i] = total
