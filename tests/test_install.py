import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


def test_a_wheel_runs_from_another_folder_with_its_built_in_manifolds(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    assert (tmp_path / "site" / "symmfd" / "py.typed").exists()
    script = "import symmfd; print(symmfd.__file__, symmfd.load('torus').distance([0, 0], [0, 2]))"
    variables = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    printed = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=variables, text=True
    )
    file, length = printed.rsplit(maxsplit=1)
    assert Path(file).is_relative_to(tmp_path) and float(length) == pytest.approx(2)
