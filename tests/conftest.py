"""Settings and fixtures that all tests share."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).resolve().parent.parent

# Kept between runs, so that only the first run of the suite compiles the solver.
os.environ.setdefault("SYMMFD_CACHE", str(ROOT / ".pytest_cache" / "symmfd"))

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=20,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets, which are not ours to ship. See docs/paper.md."""
    folder = Path(os.environ.get("SYMMFD_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        reason = "needs the public data sets: set SYMMFD_DATA to their folder (see docs/paper.md)"
        if os.environ.get("CI") == "true":
            pytest.fail(reason)
        pytest.skip(reason)
    return folder
