"""The generalisation gap as measured, beside the bound of Theorem 1.

The distribution is uniform on a fixed population of pairs, so the true loss is known exactly, and
the class of maps is finite, so the theorem's supremum is too.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from symmfd._base.arrays import Floats
from symmfd._learn.metric.bound import generalization_bound
from symmfd._learn.synthetic import helicoid_strips
from symmfd._manifold.loading import resolve
from symmfd._reproduce.section import Claim, Experiment, Run, Section, table
from symmfd.plot._sheets import sheet
from symmfd.plot._style import COLOURS, MARKERS

_SIZES = (16, 64, 256, 1024, 4096)
_DRAWS = 400
_DELTA = 0.05
_MAPS = [
    np.array([[stretch, shear], [0, 1 / stretch]])
    for stretch in (0.5, 0.7, 1, 1.4, 2)
    for shear in (-0.5, 0, 0.5)
]
_CURVES = {
    "bound": "Theorem 1's bound",
    "worst_gap": "Gap of the worst L, 95th percentile",
    "learned_gap": "Gap of the learned L, mean size",
}
_RATE, _RATE_SLACK = -0.5, 0.1


def theorem_1(run: Run) -> Experiment:
    def work(step: Callable[[], None]) -> Section:
        rng = np.random.default_rng(run.seed)
        points, labels = helicoid_strips(2 * run.effort.population_pairs, rng)
        squares = []
        for matrix in _MAPS:
            a, b = (points @ matrix.T).reshape(2, -1, 2)
            squares.append(resolve("helicoid").distance(a, b, rtol=1e-4, n_jobs=run.n_jobs) ** 2)
            step()
        cap = float(np.median(squares))
        near = np.minimum(np.array(squares) / cap, 1)
        losses = np.where(np.equal(*labels.reshape(2, -1)), near, 1 - near)
        worst, learned = zip(*(_gaps(losses, size // 2, rng) for size in _SIZES), strict=True)
        bounds = [_bound(points, 1 / cap, size) for size in _SIZES]
        curves = {"bound": bounds, "worst_gap": list(worst), "learned_gap": list(learned)}
        rate = float(np.polyfit(np.log(_SIZES), np.log(worst), 1)[0])
        rows = ([_CURVES[name], *(f"{x:.3g}" for x in curve)] for name, curve in curves.items())
        text = [_method(cap), table(["Points", *map(str, _SIZES)], rows)]
        results = {"theorem1": {"n_samples": _SIZES, **curves, "rate": rate}}
        figures = {"theorem1": _figure(curves)}
        return Section("Theorem 1", text, results, figures, _claims(bounds, worst, rate))

    return Experiment(len(_MAPS), work)


def _gaps(losses: Floats, n_pairs: int, rng: np.random.Generator) -> tuple[float, float]:
    """From the losses (maps, population): the worst map's gap, and that of the best on a sample."""
    draws = rng.integers(losses.shape[1], size=(_DRAWS, n_pairs))
    empirical = np.array([loss[draws].mean(axis=1) for loss in losses])
    gaps = losses.mean(axis=1, keepdims=True) - empirical
    learned = gaps[empirical.argmin(axis=0), np.arange(_DRAWS)]
    return float(np.quantile(gaps.max(axis=0), 1 - _DELTA)), float(np.abs(learned).mean())


def _bound(points: Floats, lipschitz: float, size: int) -> float:
    """C_F and C_L are each the largest over the class, which need not be at the same map."""
    each = [
        generalization_bound(
            "helicoid", points, matrix, delta=_DELTA, lipschitz=lipschitz, n_samples=size
        )
        for matrix in _MAPS
    ]
    widest = max(each, key=lambda bound: bound.c_f)
    return widest.value * max(bound.c_l for bound in each) / widest.c_l


def _method(cap: float) -> str:
    return (
        f"On the generated helicoid strips, over {len(_MAPS)} maps of determinant 1. A pair of one "
        f"class loses min(ρ²/{cap:.3g}, 1), and a pair of two classes 1 less that. The gap is the "
        f"true loss less the sample's, over {_DRAWS} samples of each size. The learned L is the "
        f"one with the least loss on the sample. The bound is for δ = {_DELTA}."
    )


def _claims(bounds: Sequence[float], gaps: Sequence[float], rate: float) -> list[Claim]:
    slack = min(np.divide(bounds, gaps))
    bounded = "holds" if slack >= 1 else "does not hold"
    vacuous = ", and above 1, the most that the gap can be" if min(bounds) > 1 else ""
    at_that_rate = "holds" if abs(rate - _RATE) <= _RATE_SLACK else "does not hold"
    return [
        Claim(
            "Theorem 1 bounds the gap",
            f"{bounded} (the bound is at least {slack:,.0f} times the gap{vacuous})",
        ),
        Claim("The gap falls as 1/√m", f"{at_that_rate} (the fitted exponent is {rate:.2f})"),
    ]


def _figure(curves: Mapping[str, Sequence[float]]) -> Figure:
    figure, (ax,) = sheet([False])
    for (name, curve), colour, marker in zip(curves.items(), COLOURS, MARKERS, strict=False):
        ax.loglog(_SIZES, curve, color=colour, marker=marker, label=_CURVES[name])
    ax.set(xlabel="points in the sample", ylabel="true loss less the sample's")
    ax.set_title("helicoid", fontsize="medium")
    ax.legend(frameon=False, loc="center left")
    return figure
