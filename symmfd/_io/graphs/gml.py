"""Read GML.

NetworkX's reader refuses repeated edges and repeated labels, turns the identifier 007 into 7, and
reads `weight 1e-3` as 1 without a word. Published files have all of these, hence this parser.
"""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from symmfd._base.errors import InputError
from symmfd._io.graphs.listing import Edge, Listing, labels_or_ids, with_weight
from symmfd._io.names import short

MAX_NESTING = 32

_TOKEN = re.compile(r'#[^\n]*|"[^"]*"|[\[\]"]|[^\s\[\]"]+')
_KEY = re.compile(r"[^\W\d][\w.-]*")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_REAL = re.compile(r"[+-]?(?:[0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=e))(?:e[+-]?[0-9]+)?", re.IGNORECASE)
# With its semicolon only: `html.unescape` alone also rewrites the "&not" in "R&notes".
_ENTITY = re.compile(r"&#?[0-9A-Za-z]{1,32};")


@dataclass(frozen=True, slots=True)
class _Block:
    """What stands between two brackets: keys, each with a token or an inner block."""

    line: int
    entries: list[tuple[str, "str | _Block"]] = field(default_factory=list)

    def blocks(self, key: str) -> list["_Block"]:
        return [v for k, v in self.entries if isinstance(v, _Block) and k.lower() == key]

    def text(self, key: str) -> str | None:
        tokens = (v for k, v in self.entries if isinstance(v, str) and k.lower() == key)
        return next(map(_unquoted, tokens), None)

    def attributes(self, without: tuple[str, ...] = ()) -> dict[str, Any]:
        return {
            key: value.attributes() if isinstance(value, _Block) else _typed(value)
            for key, value in self.entries
            if key.lower() not in without
        }


def parse_gml(text: str, where: str) -> Listing:
    """Parse GML. Nodes are named by their labels if those are distinct, and else by their ids."""
    graphs = _parse(text, where).blocks("graph")
    if len(graphs) != 1:
        raise InputError(
            f"{where}: has {len(graphs)} 'graph [ ... ]' blocks. A GML file needs exactly one."
        )
    nodes = _nodes_by_id(graphs[0], where)
    names = labels_or_ids({id_: node.text("label") for id_, node in nodes.items()})
    return Listing(
        nodes={names[id_]: node.attributes() for id_, node in nodes.items()},
        edges=(_edge(block, names, where) for block in graphs[0].blocks("edge")),
        directed=(graphs[0].text("directed") or "0").lower() in ("1", "true"),
    )


def _nodes_by_id(graph: _Block, where: str) -> dict[str, _Block]:
    nodes: dict[str, _Block] = {}
    for node in graph.blocks("node"):
        id_ = node.text("id")
        if id_ is None:
            raise InputError(f"{where}:{node.line}: this node has no id. Give it one.")
        if id_ in nodes:
            raise InputError(
                f"{where}:{node.line}: the id {short(id_)!r} is also that of the node on line "
                f"{nodes[id_].line}. Give each node its own."
            )
        nodes[id_] = node
    return nodes


def _edge(block: _Block, names: dict[str, str], where: str) -> Edge:
    place = f"{where}:{block.line}"
    ends = []
    for key in ("source", "target"):
        id_ = block.text(key)
        if id_ is None:
            raise InputError(f"{place}: this edge has no {key}. Give it one.")
        if id_ not in names:
            raise InputError(
                f"{place}: this edge's {key} {short(id_)!r} is the id of no node. "
                "Add the node, or remove the edge."
            )
        ends.append(names[id_])
    return Edge(ends[0], ends[1], with_weight(block.attributes(("source", "target")), place))


def _parse(text: str, where: str) -> _Block:
    open_blocks = [_Block(1)]
    tokens = _tokens(text)
    for line, key in tokens:
        if key == "]" and len(open_blocks) > 1:
            open_blocks.pop()
            continue
        if not _KEY.fullmatch(key):
            raise InputError(
                f"{where}:{line}: found {short(key)!r} where GML needs a key. "
                "Check the quotes and brackets before it."
            )
        _, value = next(tokens, (line, "]"))
        if value in ("]", '"'):
            raise InputError(
                f"{where}:{line}: {short(key)!r} has no value, or its quote is not closed. "
                "Complete the line."
            )
        inner = _Block(line) if value == "[" else None
        open_blocks[-1].entries.append((key, inner or value))
        if inner:
            open_blocks.append(inner)
        if len(open_blocks) > MAX_NESTING:
            raise InputError(
                f"{where}:{line}: brackets nest deeper than the limit of {MAX_NESTING}. "
                "Check that each is closed."
            )
    if len(open_blocks) > 1:
        raise InputError(
            f"{where}:{open_blocks[-1].line}: this '[' is never closed. The file may be cut short."
        )
    return open_blocks[0]


def _tokens(text: str) -> Iterator[tuple[int, str]]:
    line, position = 1, 0
    for match in _TOKEN.finditer(text):
        line += text.count("\n", position, match.start())
        position = match.start()
        if text[position] != "#":
            yield line, match.group()


def _unquoted(token: str) -> str:
    if not token.startswith('"'):
        return token
    return _ENTITY.sub(lambda entity: html.unescape(entity.group()), token[1:-1])


def _typed(token: str) -> int | float | str:
    """Convert a token to a number if nothing is lost: 007 and a 20-digit identifier stay text."""
    if _INTEGER.fullmatch(token):
        return int(token)
    return float(token) if _REAL.fullmatch(token) else _unquoted(token)
