"""What Windows and a full disk do to a command, as far as that can be staged on any system."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

POINTS = "x0,x1\n" + "".join(f"{n / 7},{n % 5 / 3}\n" for n in range(120))
MATRIX = "distance euclidean p.csv --pairwise --backend numpy -o"
OUTPUTS = ["d.csv", "d.csv.gz", "d.xlsx", "d.parquet", "d.arrow", "d.npy"]


def is_in_use(path):
    """Open or mapped by this process."""
    target = os.path.realpath(path)
    opened = {os.path.realpath(f"/proc/self/fd/{fd}") for fd in os.listdir("/proc/self/fd")}
    return target in opened or f" {target}\n" in Path("/proc/self/maps").read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="asks Linux which files are open")
@pytest.mark.parametrize("name", OUTPUTS)
def test_no_file_is_renamed_or_removed_while_it_is_open(cli, monkeypatch, name):
    def as_on_windows(function):
        def checked(*paths, **options):
            if any(map(is_in_use, paths)):
                raise PermissionError(errno.EACCES, "The file is used by another process")
            return function(*paths, **options)

        return checked

    for function in ("replace", "rename", "unlink", "remove"):
        monkeypatch.setattr(os, function, as_on_windows(getattr(os, function)))
    for _ in ("a new file", "over the old one"):
        done = cli(f"{MATRIX} {name}", p_csv=POINTS[:100].rpartition("\n")[0])
        assert done.status == 0, done.err
    assert sorted(os.listdir()) == [name, "p.csv"]


def test_a_folder_that_refuses_files_is_asked_once(cli, monkeypatch):
    """On Windows `os.access` ignores a folder's rights, and `tempfile` then tries 2³¹ names."""
    tries = []

    def refuse(path, *_, **__):
        tries.append(path)
        assert len(tries) == 1
        raise PermissionError(errno.EACCES, "Access is denied")

    monkeypatch.setattr(os, "open", refuse)
    monkeypatch.setitem(sys.modules, "tempfile", None)
    assert "d.csv: cannot be written: Access is denied" in cli(f"{MATRIX} d.csv").refusal


@pytest.mark.skipif(os.name != "posix", reason="sets a POSIX limit")
@pytest.mark.slow
def test_an_output_past_the_size_limit_ends_in_one_line_and_leaves_nothing(tmp_path):
    script = f"""
import resource
from symmfd._cli.main import main
main("{MATRIX} /dev/null --json".split())  # Fills the cache, while it still can be written.
resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
print(*(main(["{'", "'.join(MATRIX.split())}", name]) for name in {OUTPUTS}))
"""
    (tmp_path / "p.csv").write_text(POINTS)
    done = subprocess.run(
        [sys.executable, "-B", "-c", script],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.stdout.splitlines()[-1].split() == ["1"] * len(OUTPUTS), done.stderr
    lines = [line.partition(": cannot be written: ")[0] for line in done.stderr.splitlines()]
    assert lines == [f"error: {name}" for name in OUTPUTS], done.stderr
    assert os.listdir(tmp_path) == ["p.csv"]
