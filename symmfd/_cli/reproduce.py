"""The `reproduce` command."""

import sys
from collections import defaultdict
from pathlib import Path
from typing import Annotated

import typer

from symmfd._cli import options


def reproduce(
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="DIR", readable=False, help="The folder for the report."
        ),
    ] = Path("reproduction"),
    data: Annotated[
        Path | None,
        typer.Option("--data", metavar="DIR", help="The folder of public data files."),
    ] = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
    as_json: options.Json = False,
) -> None:
    """Compute the tables and figures of Aalto and Verma's paper.

    Writes report.md, its figures and results.json. Without --data it does what needs no files, and
    lists those that the rest needs.
    """
    from symmfd._cli.report import Report
    from symmfd._reproduce import report
    from symmfd._reproduce.section import Run

    missing = report.reproduce(data, output, Run(seed, jobs))["missing"]
    summary = {"report": str(output / report.REPORT), "results": str(output / report.RESULTS)}
    Report(None, as_json).summary({**summary, "missing": missing} if as_json else summary)
    if missing:
        _list_publishers(missing)


def _list_publishers(missing: list[str]) -> None:
    from symmfd._reproduce.sources import PUBLISHERS

    files = defaultdict(list)
    for name in missing:
        files[PUBLISHERS[name]].append(name)
    print("The rest needs these files, in the folder that --data names:", file=sys.stderr)
    for (makers, copy), names in files.items():
        print(f"  {', '.join(names)}\n    by {makers}; on GitHub in {copy}", file=sys.stderr)
