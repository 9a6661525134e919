"""This checkout beside another commit, in one run: `python benchmarks/revisions.py 53b5ce3`.

Each is a process of its own. They take turns at the same pairs, on one thread, at rtol = 1e-6.
"""

import argparse
import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MATRIX_POINTS = 200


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


def start(package: Path) -> subprocess.Popen[str]:
    variables = {"PYTHONPATH": str(package), "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    return subprocess.Popen(
        [sys.executable, __file__, "--serve"],
        env=os.environ | variables,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def ask(server: subprocess.Popen[str], question: object = None) -> object:
    if question is not None:
        print(json.dumps(question), file=server.stdin, flush=True)
    return json.loads(server.stdout.readline())


def compare(commit: str, rounds: int) -> None:
    import numpy as np
    from timing import duration, print_table

    archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder, filter="data")
        with start(Path(folder)) as theirs, start(ROOT) as ours:
            names, rows = [ask(theirs), ask(ours)][1], []
            for name in names:
                rows.append([name])
                for call in "distance", "pairwise":
                    turns = [[ask(s, [name, call]) for s in (theirs, ours)] for _ in range(rounds)]
                    before, after = np.array(turns[1:]).T
                    speed = np.median(before / after)
                    rows[-1] += [duration(np.median(after)), f"{speed:.2f}×"]
    header = ["Surface", "Unrelated pairs", "Speed", "`pairwise`", "Speed"]
    print_table(f"Beside commit {commit}", header, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit", nargs="?", default="HEAD")
    parser.add_argument("--rounds", type=int, default=8, help="the first only warms up")
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    serve() if options.serve else compare(options.commit, options.rounds)
