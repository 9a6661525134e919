"""Find a definition by its built-in name or its path."""

import os
from functools import cache
from pathlib import Path

from symmfd._base.errors import DefinitionError, suggestion
from symmfd._definition.definition import Definition
from symmfd._definition.yaml_file import read_file

_PACKAGE = Path(__file__).resolve().parent.parent


@cache
def _files() -> dict[str, Path]:
    # A wheel carries the catalogue inside the package; a checkout keeps it alongside.
    shipped = _PACKAGE / "_builtin"
    folder = shipped if shipped.is_dir() else _PACKAGE.parent / "manifolds"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def builtins() -> dict[str, Definition]:
    return {name: _builtin(name) for name in _files()}


def find(name_or_path: str | os.PathLike[str]) -> Definition:
    if isinstance(name_or_path, str) and name_or_path in _files():
        return _builtin(name_or_path)
    if not isinstance(name_or_path, str | os.PathLike):
        raise DefinitionError(
            f"expected a manifold's name or path, not {type(name_or_path).__name__}."
        )
    label = os.fspath(name_or_path)
    if not os.path.exists(os.path.expanduser(label)):
        raise DefinitionError(
            f"unknown manifold {label!r}: it is neither a file nor built in."
            f"{suggestion(label, _files())} `symmfd list` shows the built-in names."
        )
    return _read(Path(label).expanduser(), label)


@cache
def _builtin(name: str) -> Definition:
    return _read(_files()[name], f"{name}.yaml", is_built_in=True)


def _read(path: Path, label: str, is_built_in: bool = False) -> Definition:
    keys, source = read_file(path, label, is_built_in)
    definition = Definition({**keys, "name": keys.get("name") or path.stem}, source)
    if int(keys.get("format") or 1) == 1:
        definition.require_format_1()
    return definition
