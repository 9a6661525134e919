"""Run the experiments, and write report.md, results.json and the figures."""

import json
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import symmfd
from symmfd._base.atomic import replacing
from symmfd._base.errors import InputError, SymmfdWarning
from symmfd._base.progress import progress
from symmfd._io.tables.writing import check_writable
from symmfd._reproduce import geometry, surfaces
from symmfd._reproduce.newsgroups import newsgroups
from symmfd._reproduce.section import Experiment, Run, Section, table
from symmfd._reproduce.sources import PUBLISHERS, Sources
from symmfd._reproduce.table1 import table_1
from symmfd._reproduce.theorem1 import theorem_1
from symmfd.plot._sheets import save

REPORT, RESULTS = "report.md", "results.json"

_DPI = 100
_MOST_WARNINGS = 5


def reproduce(data: Path | None, output: Path, run: Run) -> dict[str, Any]:
    """Do what the files in `data` allow, and return the results.

    Every file is read before the work starts, and nothing is written until it is all done.
    """
    sources = _open_sources(data)
    experiments = _experiments(run, sources)
    _prepare(output)
    with progress("Reproducing", sum(e.steps for e in experiments) + 1) as advance:
        sections = [_perform(experiment, lambda: advance(1)) for experiment in experiments]
        results = _results(sections, run, sources)
        for section in sections:
            for name, figure in section.figures.items():
                save(figure, output / f"{name}.png", _DPI)
    with replacing(output / RESULTS) as numbers, replacing(output / REPORT) as prose:
        numbers.write_text(json.dumps(results, indent=1, allow_nan=False) + "\n", encoding="utf-8")
        prose.write_text("\n\n".join(_paragraphs(sections, run, sources)) + "\n", encoding="utf-8")
    return results


def _open_sources(data: Path | None) -> Sources:
    sources = Sources(data)
    if data is not None and len(sources.missing) == len(PUBLISHERS):
        fault = "holds none of the data files" if data.is_dir() else "is not a folder"
        raise InputError(
            f"{data}: {fault}. Name the folder with {next(iter(PUBLISHERS))} and the rest, or "
            "leave out --data to have them listed."
        )
    return sources


def _prepare(output: Path) -> None:
    try:
        output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"{output}: cannot be made a folder: {error.strerror}. Name another."
        ) from None
    for name in (REPORT, RESULTS):
        check_writable(output / name)


def _experiments(run: Run, sources: Sources) -> list[Experiment]:
    planned = [
        geometry.figure_2(),
        geometry.figure_3(run),
        geometry.figure_4(run),
        surfaces.figure_5(run, sources),
        table_1(run, sources),
        newsgroups(run, sources),
        surfaces.other_surfaces(run, sources),
        theorem_1(run),
    ]
    return [experiment for experiment in planned if experiment is not None]


def _perform(experiment: Experiment, step: Callable[[], None]) -> Section:
    """A warning qualifies a section's figures, so it is printed with them, and raised again."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", SymmfdWarning)
        section = experiment.work(step)
    for warning in caught:
        warnings.warn(f"{section.title}: {warning.message}", warning.category, stacklevel=1)
    warned = list(
        dict.fromkeys(str(w.message) for w in caught if issubclass(w.category, SymmfdWarning))
    )
    notes = [f"Warning: {warning}" for warning in warned[:_MOST_WARNINGS]]
    if len(warned) > _MOST_WARNINGS:
        notes.append(f"There were {len(warned) - _MOST_WARNINGS} more warnings.")
    return replace(section, text=[*section.text, *notes])


def _results(sections: Sequence[Section], run: Run, sources: Sources) -> dict[str, Any]:
    return {
        "version": symmfd.__version__,
        "seed": run.seed,
        "missing": sources.missing,
        **{key: value for section in sections for key, value in section.results.items()},
        "claims": [asdict(claim) for section in sections for claim in section.claims],
    }


def _paragraphs(sections: Sequence[Section], run: Run, sources: Sources) -> Iterator[str]:
    yield '# Aalto and Verma\'s "Metric Learning on Manifolds", reproduced'
    yield (
        f"By symmfd {symmfd.__version__}, with seed {run.seed}. Every figure was computed in this "
        f"run, except those marked as the paper's. All are in [{RESULTS}]({RESULTS})."
    )
    yield "## What holds"
    yield (
        "A gain is the mean over the seeds, with its standard deviation. It counts when it is "
        "larger than that deviation, and than 0.01. A loss of that size is marked as reversed."
    )
    claims = (claim for section in sections for claim in section.claims)
    yield table(["Claim", "In this run"], ([claim.statement, claim.verdict] for claim in claims))
    for section in sections:
        yield f"## {section.title}"
        yield from section.text
        yield from (f"![{section.title}]({name}.png)" for name in section.figures)
    if sources.missing:
        yield "## Not run"
        yield "The rest needs these files, in the folder that `--data` names."
        rows = ([f"`{name}`", *PUBLISHERS[name]] for name in sources.missing)
        yield table(["File", "Published by", "A copy on GitHub"], rows)
