"""How much a layout may ask of a manifold. A solved distance costs a thousand closed forms."""

from dataclasses import dataclass, replace

from symmfd._learn.distances import Distances
from symmfd._manifold.internals import Cost
from symmfd._manifold.manifold import Manifold, internals
from symmfd._manifold.tracking import Tracker


@dataclass(frozen=True)
class Budget:
    coordinates: int
    """Pairs that are fitted, times the dimension."""
    least_partners: int
    """Pairs for each point however many there are, besides one for each dimension."""
    trial_points: int
    """The points on which starts are compared."""
    start_sites: int
    jump_sites: int
    radii: float
    """How far points may go from the centre, in half-widths of the manifold's sampling box."""
    rtol: float
    """The default."""
    exact: float
    """The stress that counts as none."""
    all_pairs: int = 0
    """Every pair is fitted while there are no more than this, whatever the dimension."""


# With a formula, rtol only decides when the solver takes over, as it would for points that all but
# coincide. Their length hardly counts in the stress.
_BY_FORMULA = Budget(1_000_000, 24, 48, 300, 256, radii=1e3, rtol=1e-3, exact=1e-10)
_BY_SOLVER = Budget(40_000, 8, 26, 200, 48, radii=4.0, rtol=1e-5, exact=1e-5)
_BUDGETS = {
    # An evaluation of the stress takes about a tenth of a second at this size, as at `coordinates`.
    Cost.MATRIX_PRODUCT: replace(_BY_FORMULA, all_pairs=8_000_000),
    Cost.FORMULA: _BY_FORMULA,
    Cost.SOLVER: _BY_SOLVER,
}


def has_quick_distances(manifold: Manifold) -> bool:
    return internals(manifold).cost < Cost.SOLVER


def budget_of(manifold: Manifold) -> Budget:
    return _BUDGETS[internals(manifold).cost]


def tracker_for(manifold: Manifold, distances: Distances) -> Tracker:
    rtol = budget_of(manifold).rtol if distances.rtol is None else distances.rtol
    return Tracker(replace(distances, rtol=rtol).descent_request(manifold))


def affordable_partners(manifold: Manifold, n_points: int) -> int:
    """Return how many pairs can be fitted for each point: n_points when all of them can."""
    budget = budget_of(manifold)
    n_pairs = budget.coordinates // manifold.dim
    if n_points**2 <= 2 * max(n_pairs, budget.all_pairs):
        return n_points
    return min(n_points, max(n_pairs // n_points, budget.least_partners + manifold.dim))
