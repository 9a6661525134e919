"""The Hessian of the energy, summed over the folded rule that `products` describes."""

from symmfd._compile.lanes import Lanes, spread
from symmfd._compile.marks import beyond, compiled
from symmfd._geodesics.refinement.loops.banded import row_of
from symmfd._geodesics.refinement.loops.energy import second
from symmfd._geodesics.refinement.loops.group import Group, Rule


@compiled
def assemble(group: Group, rule: Rule, damping: Lanes) -> None:
    """Damping adds a multiple of the Hessian's always positive part, q_vv."""
    for element in range(group.elements):
        for i in range(group.dim):
            for j in range(i + 1):
                _fold(group, rule, element, i, j, 1.0 + damping)
                _project(group, (rule.nodes + 1) >> 1, element, i, j)


@compiled
def _fold(group: Group, rule: Rule, element: int, i: int, j: int, stiffening: Lanes) -> None:
    """What multiplies each product in coordinates i and j: for the even products, then the odd."""
    dim, nodes, rate = group.dim, rule.nodes, group.rates[element]
    half, records = (nodes + 1) >> 1, beyond(group.records, element * nodes * group.size)
    xx, vv = second(dim, i, j), second(dim, dim + i, dim + j)
    xv, vx = second(dim, i, dim + j), second(dim, dim + i, j)
    for node in range(half):
        near = beyond(records, node * group.size)
        far = beyond(records, (nodes - 1 - node) * group.size)
        even, odd = beyond(group.folded, 4 * node), beyond(group.folded, 4 * (half + node))
        here, there = rate * near[xx], rate * far[xx]
        even[0], odd[0] = here + there, here - there
        here, there = rate * stiffening * near[vv], rate * stiffening * far[vv]
        even[1], odd[1] = here + there, here - there
        # One slope in a product changes its parity.
        here, there = rate * (near[xv] + near[vx]), rate * (far[xv] + far[vx])
        even[2], odd[2] = here - there, here + there
        here, there = rate * (near[xv] - near[vx]), rate * (far[xv] - far[vx])
        even[3], odd[3] = here - there, here + there


@compiled
def _project(group: Group, half: int, element: int, i: int, j: int) -> None:
    """The start's basis function is the even function 0 less the odd 1; the end's is their sum."""
    degree, base = group.degree, element * group.stride
    for k in range(1, degree):
        for m in range(1, k + 1):
            symmetric, skew = _sums(group, half, k + 1, m + 1, i > j)
            _put(group, base, k, m, i, j, symmetric, skew)
        even, even_skew = _sums(group, half, k + 1, 0, i > j)
        odd, odd_skew = _sums(group, half, k + 1, 1, i > j)
        _put(group, base, k, 0, i, j, even - odd, even_skew - odd_skew)
        _put(group, base, degree, k, i, j, even + odd, -(even_skew + odd_skew))
    even, odd = _sums(group, half, 0, 0, i < j)[0], _sums(group, half, 1, 1, i < j)[0]
    mixed, skew = _sums(group, half, 1, 0, i > j)
    start = row_of(group.matrix, group.band, base + i)
    shared = start[base + j] if element > 0 else spread(0.0)
    start[base + j] = shared + (even + odd - 2.0 * mixed)
    _put(group, base, degree, 0, i, j, even - odd, 2.0 * skew)
    _put(group, base, degree, degree, i, j, even + odd + 2.0 * mixed, spread(0.0))


@compiled
def _sums(group: Group, half: int, a: int, b: int, has_skew: bool) -> tuple[Lanes, Lanes]:
    """The parts of an entry that keep their sign, and change it, when i and j are swapped."""
    products = beyond(group.products, (a * (group.degree + 1) + b) * half * 4)
    folded = beyond(group.folded, ((a + b) & 1) * half * 4)
    total, other, skew = products[0] * folded[0], products[1] * folded[1], spread(0.0)
    other += products[2] * folded[2]
    for node in range(1, half):
        total += products[4 * node] * folded[4 * node]
        other += products[4 * node + 1] * folded[4 * node + 1]
        total += products[4 * node + 2] * folded[4 * node + 2]
    if has_skew:
        for node in range(half):
            skew += products[4 * node + 3] * folded[4 * node + 3]
    return total + other, skew


@compiled
def _put(
    group: Group, base: int, k: int, m: int, i: int, j: int, symmetric: Lanes, skew: Lanes
) -> None:
    """The entries of basis functions k >= m in coordinates i >= j."""
    row, column = base + k * group.dim, base + m * group.dim
    if k > m and i > j:
        row_of(group.matrix, group.band, row + j)[column + i] = symmetric - skew
    row_of(group.matrix, group.band, row + i)[column + j] = symmetric + skew
