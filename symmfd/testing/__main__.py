"""Try the solver on spaces with known distances. Exits with 1 if a wrong answer is marked OK."""

from __future__ import annotations

import argparse
import re
import sys
import time
from collections import Counter
from collections.abc import Sequence

import numpy as np
import yaml

from symmfd._base.errors import SymmfdError
from symmfd._geodesics.solution import Status
from symmfd.testing._known import KnownSpace, known_space
from symmfd.testing._planted import PlantedSpace, planted_space


def _seeds(text: str) -> range:
    if not (match := re.fullmatch(r"(\d+)(?::(\d+))?", text)):
        raise argparse.ArgumentTypeError("give a whole number, or a range such as 0:40")
    return range(int(match[1]), int(match[2] or int(match[1]) + 1))


def _options(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m symmfd.testing", description=__doc__)
    add = parser.add_argument
    add("--seeds", nargs="+", type=_seeds, default=[range(300)], help="as in 7 40:80 (0:300)")
    add("--pairs", type=int, default=700, help="for each space (700)")
    add("--fewer", type=int, help="pairs for a space of four dimensions or more (as --pairs)")
    add("--planted", action="store_true", help="spaces with competing routes, to test the search")
    add("--only", default="", help="a regular expression that a space's description must hold")
    add("--rtol", type=float, default=1e-8)
    add("--jobs", type=int, default=-1, help="threads (every core)")
    add("--show", action="store_true", help="print each space's manifold file, and solve nothing")
    return parser.parse_args(arguments)


def _tried(space: KnownSpace | PlantedSpace, options: argparse.Namespace) -> Counter[str]:
    a, b = space.pairs(options.pairs)
    if a.shape[1] > 3:
        a, b = a[: options.fewer], b[: options.fewer]
    began = time.perf_counter()
    try:
        found = space.manifold.geodesic(a, b, rtol=options.rtol, n_jobs=options.jobs, errors="nan")
    except SymmfdError as error:
        print(f"{space.seed:>5}  refused: {space.description}: {error}", flush=True)
        return Counter(pairs=len(a), spaces=1)
    seconds, wrong = time.perf_counter() - began, np.flatnonzero(space.is_wrong(a, b, found))
    flagged = Counter(Status(status).name for status in found.status[~found.ok])
    ok = len(a) - flagged.total()
    note = "".join(f"; {count} {name}" for name, count in flagged.items())
    print(f"{space.seed:>5} {len(wrong):>6} {ok:>6} {seconds:>8.1f}  {space.description}{note}")
    if len(wrong):
        truth = space.distance(a, b)
        row = wrong[np.abs(found.length / truth - 1)[wrong].argmax()]
        given = f"{found.length[row]:.9g} ± {found.error[row]:.1g}"
        print(f"{'':>30}the worst is pair {row}: {given}, not {truth[row]:.9g}")
    sys.stdout.flush()
    kind = "lower" if a.shape[1] < 3 else "higher"
    return Counter(
        pairs=len(a), spaces=1, wrong=len(wrong), ok=ok, **{kind: len(a), f"{kind} ok": ok}
    )


def main(arguments: Sequence[str] | None = None) -> int:
    options, began = _options(arguments), time.perf_counter()
    drawn = (
        (planted_space if options.planted else known_space)(seed)
        for seeds in options.seeds
        for seed in seeds
    )
    spaces = (space for space in drawn if re.search(options.only, space.description))
    if options.show:
        print(yaml.safe_dump_all((space.keys for space in spaces), sort_keys=False), end="")
        return 0
    print(" seed  wrong     OK  seconds  space")
    total = sum((_tried(space, options) for space in spaces), Counter())
    print(
        f"{total['pairs']:,} pairs on {total['spaces']} spaces: {total['wrong']} wrong,"
        f" {total['ok'] / max(total['pairs'], 1):.2%} OK, in {time.perf_counter() - began:.0f} s"
    )
    for kind, name in ("lower", "one or two"), ("higher", "more"):
        if total[kind]:
            print(f"In {name} dimensions: {total[f'{kind} ok'] / total[kind]:.2%} OK")
    return int(total["wrong"] > 0)


if __name__ == "__main__":
    sys.exit(main())
