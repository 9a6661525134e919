"""Cut the elements of paths into equal pieces."""

from symmfd._compile.numba_support import Doubles, Longs, beyond, compiled


@compiled
def split_elements(
    dim: int,
    terms: int,
    most_pieces: int,
    restrictions: Doubles,
    elements: int,
    pieces: Longs,
    given: Doubles,
    results: Doubles,
) -> None:
    """`restrictions` is the table of that name in `basis.py`."""
    piece = 0
    for element in range(elements):
        old = beyond(given, element * terms * dim)
        for rank in range(pieces[element]):
            matrix = beyond(restrictions, (pieces[element] * most_pieces + rank) * terms * terms)
            new, piece = beyond(results, piece * terms * dim), piece + 1
            for row in range(terms):
                for i in range(dim):
                    total = 0.0
                    for k in range(terms):
                        total += matrix[row * terms + k] * old[k * dim + i]
                    new[row * dim + i] = total
