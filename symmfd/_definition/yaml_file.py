"""Read a manifold file into lists, mappings and text, with the line of each value."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from symmfd._base.errors import DefinitionError
from symmfd._base.text import decode
from symmfd._definition import limits
from symmfd._definition.source import Place, Source

# Inside a formula these mean maths, but in a [...] list YAML would take them as its own. They are
# swapped for private-use characters while YAML reads.
_SYNTAX = ",[]:"
_STAND_INS = "\ue000\ue001\ue002\ue003"
_HIDE, _REVEAL = str.maketrans(_SYNTAX, _STAND_INS), str.maketrans(_STAND_INS, _SYNTAX)
_SUBSCRIPT = re.compile(r"(?<=[\w)])(?:\[[^\[\]\n]*\])+")
_MARKS = re.compile(r"(?:^|(?<=\s))#.*|[(),]|^(?=[^\s#)])", re.MULTILINE)


def read_file(path: Path, label: str, is_built_in: bool = False) -> tuple[dict[str, Any], Source]:
    try:
        with path.open("rb") as file:
            data = file.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise DefinitionError(f"{label}: cannot be read: {error.strerror}.") from None
    if len(data) > limits.FILE_BYTES:
        raise DefinitionError(
            f"{label}: larger than the limit of {limits.FILE_BYTES >> 20} MiB for a manifold file."
            " Is it a data file?"
        )
    keys, source = read_text(data.decode() if is_built_in else decode(data, label), label)
    return keys, replace(source, folder=path.parent)


def read_text(text: str, label: str) -> tuple[dict[str, Any], Source]:
    lines: dict[Place, int] = {}
    source = Source(label, lines)
    try:
        root = _compose(_hide_maths(text.expandtabs(2).replace("\xa0", " ")), label)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or getattr(error, "reason", "unreadable")
        raise DefinitionError(
            f"{label}{f':{mark.line + 1}' if mark else ''}: not valid YAML: {problem}."
            " Check the indentation and the brackets, or put the formula in quotes."
        ) from None
    if not isinstance(root, yaml.MappingNode):
        raise source.error((), "expected keys such as `coordinates:` and `embedding:`.")

    def convert(node: yaml.Node, place: Place) -> Any:
        lines.setdefault(place, node.start_mark.line + 1)
        if len(lines) > limits.VALUES or len(place) > limits.NESTING:
            raise source.error(place[:1], "its aliases expand past the limit. Write them out.")
        if isinstance(node, yaml.ScalarNode):
            return node.value.translate(_REVEAL)
        if isinstance(node, yaml.SequenceNode):
            return [convert(item, (*place, index)) for index, item in enumerate(node.value)]
        mapping = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise source.error(place, "a key must be a plain name.")
            name = key.value.translate(_REVEAL)
            lines[(*place, name)] = key.start_mark.line + 1
            if name in mapping:
                raise source.error((*place, name), "this key is given twice. Keep one.")
            mapping[name] = convert(value, (*place, name))
        return mapping

    return convert(root, ()), source


def _compose(text: str, label: str) -> yaml.Node | None:
    """The file's nodes. Scalars stay text, so `1e-3` and `on` mean what they say."""
    depth = 0
    for count, event in enumerate(yaml.parse(text, yaml.BaseLoader)):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > limits.NESTING or count > limits.VALUES:
            line = getattr(event.start_mark, "line", 0) + 1
            raise DefinitionError(
                f"{label}:{line}: past the limit of {limits.NESTING} levels of nesting and"
                f" {limits.VALUES:,} values. Simplify the file."
            )
    root: yaml.Node | None = yaml.compose(text, yaml.BaseLoader)
    return root


def _hide_maths(text: str) -> str:
    """Hide subscripts, and the commas between matching parentheses within one top-level key."""
    characters = list(_SUBSCRIPT.sub(lambda match: match[0].translate(_HIDE), text))
    open_calls: list[list[int]] = []
    for mark in _MARKS.finditer("".join(characters)):
        if mark[0] == "":
            open_calls.clear()
        elif mark[0] == "(":
            open_calls.append([])
        elif mark[0] == "," and open_calls:
            open_calls[-1].append(mark.start())
        elif mark[0] == ")" and open_calls:
            for position in open_calls.pop():
                characters[position] = _STAND_INS[0]
    return "".join(characters)
