"""Find a definition by its built-in name or its path."""

import os
import re
from functools import cache
from itertools import accumulate, pairwise
from pathlib import Path

from symmfd._base.errors import DefinitionError, suggestion
from symmfd._definition.definition import Definition
from symmfd._definition.yaml_file import read_file

_PACKAGE = Path(__file__).resolve().parent.parent
_CALL = re.compile(r"(?s)([^(]*?)\s*\((.*)\)")
_MOST_PARTS = 64


@cache
def _files() -> dict[str, Path]:
    # A wheel carries the catalogue inside the package; a checkout keeps it alongside.
    shipped = _PACKAGE / "_builtin"
    folder = shipped if shipped.is_dir() else _PACKAGE.parent / "manifolds"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def builtins() -> dict[str, Definition]:
    return {name: _builtin(name) for name in _files()}


def factors_named(name: str | os.PathLike[str]) -> list[tuple[Definition, dict[str, str]]]:
    """The factors of "torus(R=4) * circle", each with the values that it was given."""
    if not isinstance(name, str) or os.path.exists(os.path.expanduser(name)):
        return [(find(name), {})]
    factors = []
    for text in _split(name, "*×"):
        stem, listed = call.groups() if (call := _CALL.fullmatch(text)) else (text, "")
        settings = [part.partition("=") for part in _split(listed, ",") if part]
        if not stem or not all(key and value for key, _, value in settings):
            raise DefinitionError(
                f"cannot read {name[:80]!r}. Write a product like 'hyperboloid(dim=5) * circle'."
            )
        values = {key.strip(): value.strip() for key, _, value in settings}
        factors.append((find(stem).with_values(values), values))
    return factors


def _split(text: str, signs: str) -> list[str]:
    """Split the text at each of these signs that stands outside all brackets."""
    depths = accumulate((character in "([") - (character in ")]") for character in text)
    cuts = [k for k, depth in enumerate(depths) if not depth and text[k] in signs]
    if len(cuts) >= _MOST_PARTS:
        raise DefinitionError(f"{text[:40]!r}... is past the limit of {_MOST_PARTS} parts.")
    return [text[start + 1 : end].strip() for start, end in pairwise([-1, *cuts, len(text)])]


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
