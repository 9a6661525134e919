"""From the search's coordinates, which may be sheared, to those that the kernels take."""

from symmfd._compile.marks import compiled
from symmfd._compile.signature import Float64s, Registers


@compiled
def into_own_chart(dim: int, chart: Float64s, given: Registers, result: Registers) -> None:
    for i in range(dim):
        total = chart[i] * given[0]
        for j in range(1, dim):
            total += chart[j * dim + i] * given[j]
        result[i] = total
