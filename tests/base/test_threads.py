import builtins
import io
import os
import threading

import joblib
import pytest

import symmfd
from symmfd._base.threads import in_threads, thread_count


@pytest.fixture(autouse=True)
def eight_cores(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 8)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    monkeypatch.delenv("LOKY_MAX_CPU_COUNT", raising=False)
    quota, exists, open_file = ["max 100000"], os.path.exists, builtins.open
    file = "/sys/fs/cgroup/cpu.max"
    monkeypatch.setattr(os.path, "exists", lambda path: path == file or exists(path))
    monkeypatch.setattr(
        builtins,
        "open",
        lambda path, *a, **k: io.StringIO(quota[0]) if path == file else open_file(path, *a, **k),
    )
    return quota


def test_n_jobs_counts_as_in_scikit_learn():
    assert [thread_count(n_jobs) for n_jobs in (None, 3, -1, -2, -20)] == [1, 3, 8, 7, 1]
    with pytest.raises(symmfd.InputError, match="n_jobs = 0"):
        thread_count(0)


def test_every_core_is_no_more_than_the_environment_allows(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "3")
    assert thread_count(-1) == 3


def test_every_core_is_no_more_than_a_containers_quota(eight_cores):
    eight_cores[0] = "150000 100000"
    assert thread_count(-1) == 2


@pytest.mark.parametrize("options", [{}, {"backend": "threading"}, {"prefer": "threads"}])
def test_joblibs_configuration_stands_for_the_default_and_for_none(options):
    with joblib.parallel_config(n_jobs=3, **options):
        assert [thread_count(n_jobs) for n_jobs in (-1, None, 5)] == [3, 3, 5]
    with joblib.parallel_config(n_jobs=-2, **options):
        assert thread_count(-1) == thread_count(None) == 7


def test_one_configured_job_starts_no_thread():
    with joblib.parallel_config(n_jobs=1):
        used = set(in_threads(lambda _: threading.current_thread(), range(9), -1))
    assert used == {threading.current_thread()}
