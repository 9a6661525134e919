"""The `distance` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from symmfd._base.errors import InputError
from symmfd._cli import options
from symmfd._cli.options import Backend, Method, Start, Unsolved


def distance(
    manifold: options.ManifoldName,
    file: Annotated[
        str | None,
        Argument(
            metavar="FILE",
            help="Pairs, in columns a_<coordinate> and b_<coordinate>; or points, with --pairwise.",
        ),
    ] = None,
    start: Annotated[
        str | None, Option("--from", metavar="POINT", help="A point, such as -1,pi/2.")
    ] = None,
    end: Annotated[str | None, Option("--to", metavar="POINT", help="The other point.")] = None,
    pairwise: Annotated[
        bool, Option("--pairwise", help="The matrix between all the points in FILE.")
    ] = False,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            readable=False,
            help="Write here: .csv, .tsv, .xlsx, .parquet, .arrow, or .npy for a matrix.",
        ),
    ] = None,
    method: options.MethodOption = Method.auto,
    rtol: options.Rtol = None,
    first_path: Annotated[
        Start, Option("--start", help="chord skips the search for the shortest geodesic.")
    ] = Start.search,
    time_limit: Annotated[
        float | None,
        Option("--time-limit", metavar="SECONDS", help="Stop then, with the best paths so far."),
    ] = None,
    errors: Annotated[
        Unsolved, Option("--errors", help="Stop at a pair that cannot be solved, or write nan.")
    ] = Unsolved.stop,
    n_points: Annotated[
        int | None,
        Option("--n-points", metavar="N", min=0, help="For sampling: points along a path."),
    ] = None,
    n_samples: Annotated[
        int | None,
        Option("--n-samples", metavar="N", min=1, help="For sampling: draws for each point."),
    ] = None,
    model: options.ModelPath = None,
    scheduler: Annotated[
        str | None,
        Option("--scheduler", metavar="ADDRESS", help="Measure FILE on this Dask cluster."),
    ] = None,
    columns: options.Columns = None,
    ambient: options.Ambient = False,
    settings: options.Settings = None,
    backend: options.BackendOption = Backend.auto,
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
    as_json: options.Json = False,
) -> None:
    """Measure shortest distances: one, a file of pairs, or a matrix."""
    from symmfd._cli.measuring import Ruler, measure_all, measure_one, measure_pairs
    from symmfd._cli.report import open_report
    from symmfd._cli.scheduler import on_cluster
    from symmfd._cli.spaces import open_space, with_model

    _check_mode(file, start, end, pairwise, scheduler)
    sampling = {"n_points": n_points, "n_samples": n_samples}
    sampling = {name: value for name, value in sampling.items() if value is not None}
    if sampling and method != Method.sampling:
        raise InputError("--n-points and --n-samples are for --method sampling: add it.")
    report = open_report(output, as_json, [manifold, file, model], npy=pairwise)
    space, metric = with_model(open_space(manifold, settings, backend, ambient=ambient), model)
    keywords = {"method": str(method), "rtol": rtol, "errors": str(errors), **sampling}
    if first_path == Start.chord:
        keywords["start"] = "chord"
    keywords["time_limit"] = time_limit
    ruler = Ruler(space, metric, {**keywords, "random_state": seed, "n_jobs": jobs})
    if file is None:
        options.refuse_together({"--from": start, "--columns": columns})
        measure_one(ruler, start or "", end or "", report)
    else:
        measure = measure_all if pairwise else measure_pairs
        with on_cluster(scheduler):
            measure(ruler, file, options.column_names(columns), report)


def _check_mode(
    file: str | None, start: str | None, end: str | None, pairwise: bool, scheduler: str | None
) -> None:
    options.refuse_together({"FILE": file, "--from" if start else "--to": start or end})
    if file is None and pairwise:
        raise InputError("--pairwise needs a FILE of points.")
    if file is None and (start is None or end is None):
        raise InputError("Give two points, as in --from 0,0 --to 1,2, or a FILE of pairs.")
    if scheduler is not None and file is None:
        raise InputError("--scheduler shares out many distances: give a FILE of pairs or points.")
