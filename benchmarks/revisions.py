"""This checkout beside another commit, in one run: `python benchmarks/revisions.py 53b5ce3`.

Each is a process of its own. They take turns at the same pairs, on one thread, at rtol = 1e-6.
The first distance is a whole `symmfd distance` command, with an empty cache and every core.
"""

import argparse
import io
import json
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MATRIX_POINTS = 200
#: Built-in manifolds, and heights over the plane.
FIRST = {"helicoid": None, "torus": None, "a crease": "abs(x - 0.5) + y^2/10"}


def serve() -> None:
    """Answer each line of input, a surface and a call, with the processor time for each pair."""
    import numpy as np
    from distances import OPTIONS, PAIRS, checked, problems

    known = problems()
    print(json.dumps(list(known)), flush=True)
    for line in sys.stdin:
        name, call = json.loads(line)
        manifold, a, b, truth = known[name]
        more = np.random.default_rng(1).uniform(a.min(axis=0), a.max(axis=0), (2, PAIRS, 2))
        half, started = MATRIX_POINTS // 2, time.process_time()
        if call == "distance":
            lengths = manifold.distance(*np.concatenate([[a, b], more], axis=1), **OPTIONS)
            count, found = len(lengths), lengths[: len(a)]
        else:
            matrix = manifold.pairwise(np.concatenate([a[:half], b[:half]]), **OPTIONS)
            count, found = half * (2 * half - 1), np.diag(matrix, half)
        seconds = time.process_time() - started
        checked(found, truth[: len(found)])
        print(seconds / count, flush=True)


def start(package: Path, cache: Path) -> subprocess.Popen[str]:
    variables = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    return subprocess.Popen(
        [sys.executable, __file__, "--serve"],
        env=environment(package, cache) | variables,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def environment(package: Path, cache: Path | str) -> dict[str, str]:
    return os.environ | {"PYTHONPATH": str(package), "SYMMFD_CACHE": str(cache)}


def ask(server: subprocess.Popen[str], question: object = None) -> object:
    if question is not None:
        print(json.dumps(question), file=server.stdin, flush=True)
    if not (answer := server.stdout.readline()):
        raise SystemExit(f"one of the two revisions stopped, at {question or 'its start'}")
    return json.loads(answer)


def first_distance(package: Path, name: str) -> tuple[float, float, float]:
    """The wall time, the processor time with that of any child, and the answer."""
    with tempfile.TemporaryDirectory() as cache:
        if FIRST[name]:
            file = Path(cache, "surface.yaml")
            file.write_text(f"coordinates: [x, y]\nembedding: [x, y, {FIRST[name]}]\n")
            name = str(file)
        command = [sys.executable, "-m", "symmfd", "distance", name, "--from", "0,0", "--to", "1,2"]
        wall, processor = time.perf_counter(), sum(os.times()[2:4])
        answer = subprocess.check_output(command, cwd=cache, env=environment(package, cache))
        return time.perf_counter() - wall, sum(os.times()[2:4]) - processor, float(answer)


def compare_first(commit: str, other: Path, rounds: int) -> None:
    import numpy as np
    from timing import duration, print_table

    rows = []
    for name in FIRST:
        print(f"first distance: {name}", file=sys.stderr)
        turns = [
            [first_distance(package, name) for package in (other, ROOT)] for _ in range(rounds)
        ]
        before, after = np.median(turns, axis=0)
        rows.append([name])
        for k in 0, 1:
            rows[-1] += [duration(before[k]), duration(after[k]), f"{after[k] / before[k]:.2f}"]
        rows[-1].append(f"{abs(after[2] / before[2] - 1):.0e}")
    header = ["Then", "Now", "Ratio", "Processor, then", "Now", "Ratio", "Answers differ by"]
    print_table(f"The first distance, beside commit {commit}", ["Surface", *header], rows)


def compare_batches(commit: str, other: Path, rounds: int) -> None:
    import numpy as np
    from timing import duration, print_table

    print("batches: compiling", file=sys.stderr)
    with start(other, other / "theirs") as theirs, start(ROOT, other / "ours") as ours:
        names, rows = [ask(theirs), ask(ours)][1], []
        for name in names:
            print(f"batches: {name}", file=sys.stderr)
            rows.append([name])
            for call in "distance", "pairwise":
                turns = [[ask(s, [name, call]) for s in (theirs, ours)] for _ in range(rounds + 1)]
                # The first turn only warms up.
                before, after = np.array(turns[1:]).T
                rows[-1] += [duration(np.median(after)), f"{np.median(before / after):.2f}×"]
    header = ["Surface", "Unrelated pairs", "Speed", "`pairwise`", "Speed"]
    print_table(f"Batches, beside commit {commit}", header, rows)


def compare(commit: str, rounds: int, first_rounds: int) -> None:
    archive = subprocess.check_output(["git", "archive", "--format=zip", commit], cwd=ROOT)
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(io.BytesIO(archive)) as files:
        files.extractall(folder)
        if first_rounds:
            compare_first(commit, Path(folder), first_rounds)
        if rounds:
            compare_batches(commit, Path(folder), rounds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit", nargs="?", default="HEAD")
    parser.add_argument("--rounds", type=int, default=7, help="of the batches; 0 skips them")
    parser.add_argument("--first-rounds", type=int, default=3, help="of the first distance")
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    serve() if options.serve else compare(options.commit, options.rounds, options.first_rounds)
