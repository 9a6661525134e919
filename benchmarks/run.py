"""The main benchmarks in one run. It stops if a timed answer is wrong. See docs/benchmark.md."""

import argparse
import os

PARTS = ("distances", "calls", "scaling", "learning", "embedding")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="parts to run")
    parser.add_argument("--peers", metavar="PYTHON", help="interpreter of the peers' environment")
    parser.add_argument("--data", metavar="DIR", help="folder of the public networks")
    options = parser.parse_args()
    # Before NumPy is imported, so that every contestant has one thread.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

    import calls
    import distances
    import embedding
    import learning
    import scaling

    parts = {
        "distances": lambda: distances.main(options.peers),
        "calls": calls.main,
        "scaling": scaling.main,
        "learning": lambda: learning.main(["--peers", options.peers] if options.peers else []),
        "embedding": lambda: embedding.main(["--data", options.data] if options.data else []),
    }
    for name in options.only:
        parts[name]()


if __name__ == "__main__":
    main()
