"""What an experiment is given, and what it hands back for the report."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Effort:
    """How much of each experiment is done."""

    table_seeds: int = 10
    clustering_seeds: int = 3
    documents_per_class: int = 30
    most_points: int = 1_000
    random_pairs: int = 100
    population_pairs: int = 10_000


@dataclass(frozen=True)
class Run:
    seed: int = 0
    n_jobs: int | None = -1
    effort: Effort = Effort()

    def seeds(self, count: int) -> list[int]:
        """Unrelated to those of another `seed`, as seed + 1, seed + 2, ... would not be."""
        return [int(seed) for seed in np.random.SeedSequence(self.seed).generate_state(count)]


@dataclass(frozen=True)
class Claim:
    """A statement of the paper, and what this run makes of it."""

    statement: str
    verdict: str


@dataclass(frozen=True)
class Section:
    """`text` is paragraphs and tables in Markdown. `results` are entries of results.json."""

    title: str
    text: Sequence[str]
    results: Mapping[str, Any]
    figures: Mapping[str, Figure] = field(default_factory=dict)
    claims: Sequence[Claim] = ()


@dataclass(frozen=True)
class Experiment:
    """A section whose files are read already. `work` calls its argument `steps` times."""

    steps: int
    work: Callable[[Callable[[], None]], Section]


def spread(values: Iterable[float]) -> dict[str, Any]:
    """The record of one figure over the seeds."""
    each = [float(value) for value in values]
    std = float(np.std(each, ddof=1)) if len(each) > 1 else 0.0
    return {"mean": float(np.mean(each)), "std": std, "values": each}


def rounded(value: float) -> str:
    # Adding 0 turns -0 into 0.
    return f"{round(value, 2) + 0:.2f}"


def cell(record: Mapping[str, Any]) -> str:
    return f"{rounded(record['mean'])} ± {rounded(record['std'])}"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


_NEGLIGIBLE = 0.01


def verdict_on_gain(higher: Mapping[str, Any], lower: Mapping[str, Any]) -> str:
    """Judge that one figure is higher than another, seed by seed, against the spread of the gap."""
    gain = spread(np.subtract(higher["values"], lower["values"]))
    word = "holds" if gain["mean"] > 0 else "reversed"
    if abs(gain["mean"]) <= max(gain["std"], _NEGLIGIBLE):
        word = "no clear gain"
    return f"{word} ({round(gain['mean'], 3) + 0:+.3f} ± {gain['std']:.3f})"
