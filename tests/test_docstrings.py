"""The examples in the package's docstrings run."""

import doctest
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import symmfd
import symmfd.plot

PACKAGE = Path(symmfd.__file__).parent
MODULES = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(PACKAGE.rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("name", MODULES)
def test_docstring_examples_run(name, tmp_path, monkeypatch):
    if name == "symmfd.torch":
        pytest.importorskip("torch", reason="PyTorch is large: see docs/install.md")
    monkeypatch.chdir(tmp_path)
    result = doctest.testmod(import_module(name), extraglobs={"symmfd": symmfd, "Path": Path})
    plt.close("all")
    assert result.attempted and not result.failed
