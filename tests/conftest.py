"""Settings and fixtures that all tests share."""

import gc
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import symmfd

ROOT = Path(__file__).resolve().parent.parent

# Kept between runs, so that only the first run of the suite compiles the solver.
os.environ.setdefault("SYMMFD_CACHE", str(ROOT / ".pytest_cache" / "symmfd"))
# The workers fill the cores between them, so more BLAS threads would only wait on each other.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

# SymPy, JAX and PyTorch leave millions of live objects, which each collection would walk again.
gc.set_threshold(100_000)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=20,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        for name, is_listed in ("slow_cases", True), ("slow_except", False):
            mark = item.get_closest_marker(name)
            if mark and (item.callspec.id in mark.args) == is_listed:
                item.add_marker(pytest.mark.slow)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return failed_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return failed_if_skipped_in_ci((yield))


def failed_if_skipped_in_ci(report):
    """CI has every extra and the public data, so a test that skips there has lost one of them."""
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI") == "true":
        report.outcome, report.longrepr = "failed", f"No test may skip in CI. {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets, which are not ours to ship. See docs/paper.md."""
    folder = Path(os.environ.get("SYMMFD_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the public data: set SYMMFD_DATA to its folder (see docs/paper.md)")
    return folder


@pytest.fixture(scope="session")
def reference():
    """A function from a table's name to its manifold, the two ends, and the true distances."""

    def table(name, **options):
        stem = ROOT / "tests" / "reference" / name
        manifold = symmfd.load(stem.with_suffix(".yaml"), **options)
        rows = np.loadtxt(stem.with_suffix(".csv"), delimiter=",", skiprows=1)
        return manifold, rows[:, : manifold.dim], rows[:, manifold.dim : -1], rows[:, -1]

    return table


@pytest.fixture
def array_api(monkeypatch):
    """Without this variable, scikit-learn skips its check of estimators under the array API."""
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")


@pytest.fixture
def python(tmp_path):
    """A function that starts a script in a new interpreter, with some variables set."""

    def start(script, **variables):
        return subprocess.Popen(
            [sys.executable, "-c", textwrap.dedent(script)],
            cwd=tmp_path,
            env=os.environ | {name: str(value) for name, value in variables.items()},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    return start


@pytest.fixture(scope="session")
def sweep():
    """How many times as many cases a sweep tries: 1, or SYMMFD_FUZZ in a long run."""
    return int(os.environ.get("SYMMFD_FUZZ", "1"))
