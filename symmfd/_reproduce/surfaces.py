"""Figure 5, and the authors' other surfaces: two classes that k-means cannot part unaided."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from symmfd import plot
from symmfd._base.arrays import Floats
from symmfd._learn.synthetic import helicoid_strips
from symmfd._manifold.loading import load, resolve
from symmfd._manifold.manifold import Manifold, internals
from symmfd._reproduce.clustering import Outcome, Scores, Trial, over_seeds, score_cells
from symmfd._reproduce.section import (
    Claim,
    Effort,
    Experiment,
    Run,
    Section,
    rounded,
    table,
    verdict_on_gain,
)
from symmfd._reproduce.sources import Sources
from symmfd.plot._canvas import canvas_for
from symmfd.plot._sheets import sheet

_WAYS = {
    "ambient": "Flat, in space",
    "ambient_mmc": "with MMC",
    "manifold": "On the surface",
    "manifold_mmc": "with MMC",
    "base": "Flat, in the base space",
    "base_mmc": "with MMC",
}
_METHOD = (
    "Each seed draws the points, and MMC learns from half of each class. Algorithm 2 clusters them "
    "all, and the other half is scored. Mean and standard deviation over {} seeds."
)
# The file does not give its formula. This one meets its points to rounding.
_AUTHORS_KLEIN: dict[str, Any] = {
    "name": "the authors' Klein bottle",
    "coordinates": ["u", "v"],
    "definitions": {
        "across": "sqrt(2) + cos(v)",
        "up": "sin(2*v)/2",
        "ring": "cos(u/2)*across + sin(u/2)*up",
    },
    "embedding": ["ring*cos(u)", "ring*sin(u)", "cos(u/2)*up - sin(u/2)*across"],
    "periodic": {"v": "2*pi"},
    "sample": {"u": [-3, 5], "v": ["-pi", "pi"]},
}


@dataclass(frozen=True)
class Cloud:
    """Labelled points in space, and the base points that stand for them."""

    title: str
    manifold: Manifold
    ambient: Floats
    base: Floats
    labels: np.ndarray
    #: Algorithm 2 needs every distance, which limits it where they are slow to solve.
    most_points: int = 1_000

    def drawn(self, seed: int, effort: Effort) -> "Cloud":
        order = np.random.default_rng(seed).permutation(len(self.base))
        kept = order[: min(self.most_points, effort.most_points)]
        labels = self.labels.ravel().astype(int)[kept]
        return replace(self, ambient=self.ambient[kept], base=self.base[kept], labels=labels)


def figure_5(run: Run, sources: Sources) -> Experiment:
    helicoid = resolve("helicoid")
    base, labels = helicoid_strips(random_state=run.seed)
    clouds = {
        "generated": Cloud("helicoid, generated", helicoid, helicoid.embed(base), base, labels)
    }
    if found := sources.matrices("authors/helicoid.mat", {"data": 3, "base": 2, "labels": 1}):
        clouds["authors"] = Cloud(
            "helicoid, the authors' points", helicoid, found[0], found[1], found[2]
        )
    note = "Where flat k-means in the base space scores as well, the chart has done the work."
    return _experiment("Figure 5: clustering on the helicoid", "figure5", clouds, note, run)


def other_surfaces(run: Run, sources: Sources) -> Experiment | None:
    clouds = {}
    if found := sources.matrices("authors/swiss.mat", {"swiss_data": 3, "swiss_labels": 1}):
        roll = resolve("swiss_roll")
        # Below t = 0 the spiral comes back through itself, and would claim some of the points.
        sheet_only: dict[str, Any] = {
            "domain": {"t": [0, "inf"]},
            "sample": {"t": [0, 7], "h": [0, 8]},
        }
        base = Manifold(**(internals(roll).definition.keys | sheet_only)).locate(found[0])
        clouds["swiss_roll"] = Cloud("swiss roll", roll, found[0], base, found[1])
    if found := sources.matrices("authors/torus.mat", {"torus_data": 3, "torus_labels": 1}):
        torus = load("torus", R=4, r=1)
        # Angles about zero: from 0 to 2π the strips would be cut in two, unfairly to flat k-means.
        base = internals(torus).domain.nearest_image(torus.locate(found[0]))
        clouds["torus"] = Cloud("torus", torus, found[0], base, found[1], 400)
    if found := sources.matrices("authors/klein.mat", {"Bklein": 3, "Beuc": 2, "labels": 1}):
        ambient, base, labels = found
        bottle = Manifold(**_AUTHORS_KLEIN)
        clouds["klein"] = Cloud("Klein bottle", bottle, ambient, base, labels, 200)
    note = (
        "Data by Aalto and Verma, for which the paper gives no scores. The swiss roll and the "
        "torus start from noisy points in space, each taken to the nearest point of the surface. "
        "The Klein bottle's points have no noise, so their base coordinates are used as given."
    )
    title = "The authors' other surfaces"
    return _experiment(title, "surfaces", clouds, note, run) if clouds else None


def _experiment(
    title: str, key: str, clouds: Mapping[str, Cloud], note: str, run: Run
) -> Experiment:
    seeds = run.seeds(run.effort.clustering_seeds)

    def work(step: Callable[[], None]) -> Section:
        scores, first, rows = {}, [], []
        for name, cloud in clouds.items():
            draws, trials = [cloud.drawn(seed, run.effort) for seed in seeds], []
            for draw, seed in zip(draws, seeds, strict=True):
                trials.append(_all_ways(draw, Trial(draw.labels, seed, run.n_jobs)))
                step()
            scores[name] = over_seeds(trials)
            first.append((draws[0], trials[0]))
            size = f"{len(draws[0].base)} of {len(cloud.base)}"
            for score in ("ari", "nmi"):
                rows.append(
                    [cloud.title, size, score.upper(), *score_cells(scores[name], _WAYS, score)]
                )
        header = ["Data", "Points", "Score", *_WAYS.values()]
        text = [f"{_METHOD.format(len(seeds))} {note}", table(header, rows)]
        claims = [_claim(cloud, scores[name]) for name, cloud in clouds.items()]
        return Section(title, text, {key: scores}, {key: _figure(first)}, claims)

    return Experiment(len(clouds) * len(seeds), work)


def _all_ways(cloud: Cloud, trial: Trial) -> dict[str, Outcome]:
    return {
        **trial.both("ambient", resolve(None, dim=3), cloud.ambient),
        **trial.both("manifold", cloud.manifold, cloud.base),
        **trial.both("base", resolve(None, dim=2), cloud.base),
    }


def _claim(cloud: Cloud, scores: Scores) -> Claim:
    learned = scores["manifold_mmc"]["ari"]
    gain, over_flat = (
        verdict_on_gain(learned, scores[way]["ari"]) for way in ("manifold", "base_mmc")
    )
    verdict = f"{gain}. Over flat MMC in the base space: {over_flat}"
    return Claim(f"MMC on the surface raises the ARI of k-means: {cloud.title}", verdict)


def _figure(trials: Sequence[tuple[Cloud, Mapping[str, Outcome]]]) -> Figure:
    """For each cloud, from the first seed: its classes, its clusters, and its clusters after L."""
    figure, axes = sheet([True] * 3 * len(trials), 3)
    for row, (cloud, trial) in enumerate(trials):
        plain, learned = trial["manifold"], trial["manifold_mmc"]
        panels = [
            (cloud.title, cloud.base, "class", cloud.labels),
            (f"k-means: ARI {rounded(plain.ari)}", plain.points, "cluster", plain.clusters),
            (f"after L: ARI {rounded(learned.ari)}", learned.points, "cluster", learned.clusters),
        ]
        for ax, (heading, base, word, groups) in zip(axes[3 * row :], panels, strict=False):
            plot.surface(cloud.manifold, ax=ax, around=base, curvature=False)
            plot.points(cloud.manifold, base, [f"{word} {group}" for group in groups], ax=ax)
            canvas_for(cloud.manifold, ax, None).set_title(heading)
    return figure
