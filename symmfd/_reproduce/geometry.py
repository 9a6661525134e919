"""Figures 2 to 4: a linear map on a surface, and the paths of Algorithm 1."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from symmfd import plot
from symmfd._base.arrays import Floats
from symmfd._manifold.loading import resolve
from symmfd._reproduce.section import Claim, Experiment, Run, Section, table
from symmfd.plot._sheets import sheet
from symmfd.plot._style import COLOURS, INK

# The paper does not give its maps or its end points.
_MAPS: dict[str, tuple[list[list[float]], dict[str, tuple[float, float]]]] = {
    "hyperboloid": ([[0.9, 0.3], [0.0, 0.5]], {"x0": (-2, 2), "x1": (-2, 2)}),
    "swiss_roll": ([[0.8, 0.1], [0.3, 0.6]], {"t": (4, 11), "h": (0, 12)}),
    "klein_bottle": ([[0.7, 0.1], [0.0, 0.6]], {"u": (0, 3), "v": (0, 2 * np.pi)}),
}
_ENDS = {
    "helicoid": ([1.8, -2.0], [1.8, 2.2]),
    "hyperboloid": ([-2.5, -2.0], [2.5, -2.0]),
    "sinusoid": ([-4.0, -2.5], [4.0, -3.5]),
}
_POINTS_ON_A_PATH = 12
_POINT_COUNTS = (0, 1, 2, 3, 5, 8, 12, 20)
_CLOSE_ENOUGH = 1.01


def figure_2() -> Experiment:
    def work(step: Callable[[], None]) -> Section:
        figure, axes = sheet([True] * len(_MAPS))
        for ax, (name, (matrix, box)) in zip(axes, _MAPS.items(), strict=True):
            plot.grid(name, matrix, ax=plot.surface(name, ax=ax, box=box, curvature=False))
            step()
        text = "L moves the grid within each surface, and leaves the surface as it was."
        maps = {name: {"L": matrix} for name, (matrix, _) in _MAPS.items()}
        return Section("Figure 2: L on a surface", [text], {"figure2": maps}, {"figure2": figure})

    return Experiment(len(_MAPS), work)


def _as_printed(n_points: int, seed: int) -> dict[str, Any]:
    """Algorithm 1 from the straight line, with no help from the global search."""
    return {"method": "sampling", "start": "chord", "n_points": n_points, "random_state": seed}


def figure_3(run: Run) -> Experiment:
    ways = {
        "shortest": ("shortest path", {"rtol": 1e-8}),
        "algorithm_1": ("Algorithm 1", _as_printed(_POINTS_ON_A_PATH, run.seed)),
        "straight": ("straight in the base space", _as_printed(0, run.seed)),
    }

    def work(step: Callable[[], None]) -> Section:
        figure, axes = sheet([True] * len(_ENDS) + [False] * len(_ENDS), len(_ENDS))
        lengths: dict[str, dict[str, float]] = {name: {} for name in _ENDS}
        for column, (name, (a, b)) in enumerate(_ENDS.items()):
            above = plot.surface(name, ax=axes[column], curvature=False)
            below = plot.base_space(name, ax=axes[column + len(_ENDS)], ellipses=False)
            for way, (label, options) in ways.items():
                lengths[name][way] = resolve(name).distance(a, b, **options)
                for ax in (above, below):
                    plot.geodesics(name, a, b, ax=ax, label=label, **options)
            step()
        text = [
            f"Lengths of the paths. Algorithm 1 has {_POINTS_ON_A_PATH} intermediate points and "
            "starts from the straight line, so it finds a path near that line.",
            table(
                ["Surface", *(label for label, _ in ways.values())],
                ([name, *(f"{x:.4f}" for x in row.values())] for name, row in lengths.items()),
            ),
        ]
        return Section("Figure 3: paths", text, {"figure3": lengths}, {"figure3": figure})

    return Experiment(len(_ENDS), work)


def figure_4(run: Run) -> Experiment:
    def work(step: Callable[[], None]) -> Section:
        space, count = resolve("hyperboloid"), run.effort.random_pairs
        a, b = space.sample(2 * count, run.seed).reshape(2, count, -1)
        true = space.distance(a, b, method="closed_form")
        ratios = []
        for n_points in _POINT_COUNTS:
            options = _as_printed(n_points, run.seed)
            ratios.append(space.distance(a, b, n_jobs=run.n_jobs, **options) / true)
            step()
        means, stds = np.mean(ratios, axis=1).tolist(), np.std(ratios, axis=1).tolist()
        solver = float(np.abs(space.distance(a, b, method="spectral") / true - 1).max())
        text = [
            f"Algorithm 1's length over the closed form's, for {count} random pairs on the "
            f"hyperboloid. The spectral solver's largest relative error on them is {solver:.0e}.",
            table(["Points", *map(str, _POINT_COUNTS)], [["Mean", *(f"{x:.4f}" for x in means)]]),
        ]
        if (best := int(np.argmin(means))) < len(means) - 1:
            text.append(
                f"It is best with {_POINT_COUNTS[best]} points. With more, its random moves gain "
                "so little that it stops before the path has settled."
            )
        results = {"n_points": _POINT_COUNTS, "mean": means, "std": stds, "solver_error": solver}
        figures = {"figure4": _ratio_figure(np.array(ratios))}
        title = "Figure 4: the accuracy of Algorithm 1"
        return Section(title, text, {"figure4": results}, figures, [_few_points_serve(means)])

    return Experiment(len(_POINT_COUNTS), work)


def _few_points_serve(means: list[float]) -> Claim:
    enough = [n for n, mean in zip(_POINT_COUNTS, means, strict=True) if mean <= _CLOSE_ENOUGH]
    verdict = f"does not hold (the mean ratio is still {means[-1]:.3f})"
    if enough:
        verdict = f"holds (within 1% on average from n = {enough[0]})"
    return Claim("Algorithm 1 nears the true distance with few points", verdict)


def _ratio_figure(ratios: Floats) -> Figure:
    figure, (ax,) = sheet([False])
    ax.plot(_POINT_COUNTS, ratios.mean(axis=1), "o-", color=COLOURS[0], label="Algorithm 1, mean")
    band = np.quantile(ratios, [0.1, 0.9], axis=1)
    ax.fill_between(_POINT_COUNTS, *band, color=COLOURS[0], alpha=0.2, label="80% of the pairs")
    ax.axhline(1, color=INK, linestyle="--", linewidth=1, label="exact")
    ax.set(xlabel="intermediate points", ylabel="length / true distance", xticks=_POINT_COUNTS)
    ax.set_title("hyperboloid", fontsize="medium")
    ax.legend(frameon=False)
    return figure
