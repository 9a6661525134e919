"""Rules about the package's own source that import-linter cannot state."""

import ast
import graphlib
import re
from pathlib import Path

import grimp

import symmfd

PACKAGE = Path(symmfd.__file__).parent


def test_no_modules_import_each_other_in_a_circle():
    # Imports inside functions and under TYPE_CHECKING count too.
    graph = grimp.build_graph("symmfd", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(imports) > 100
    graphlib.TopologicalSorter(imports).prepare()


def uses_of(private, source):
    """The lines that read one of these attributes from anything but `self`."""
    return [
        node.lineno
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Attribute)
        and node.attr in private
        and not (isinstance(node.value, ast.Name) and node.value.id == "self")
    ]


def test_only_its_own_stage_touches_a_manifolds_private_members():
    private = {name for name in dir(symmfd.load("torus")) if re.fullmatch(r"_[^_]\w*", name)}
    assert uses_of(private, "self.manifold_._domain.box; self._domain") == [1]
    found = {
        str(file.relative_to(PACKAGE)): lines
        for file in PACKAGE.rglob("*.py")
        if file.parent.name != "_manifold"
        and (lines := uses_of(private, file.read_text(encoding="utf-8")))
    }
    assert found == {}
