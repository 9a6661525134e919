"""Read a tree in Newick format, alone or in a NEXUS file.

The `newick` package recurses, and so fails on a ladder of a few hundred levels, hence this parser.
"""

import re
from collections import Counter
from dataclasses import dataclass

from symmfd._base.errors import InputError, warn
from symmfd._io.graphs.listing import MAX_NODES, Edge, Listing, finite_number
from symmfd._io.graphs.nexus import first_tree, unquoted, without_comments
from symmfd._io.names import short
from symmfd._io.tables.numerals import is_number
from symmfd._io.tables.table import check_count

_TOKEN = re.compile(r"\[[^\[\]]*\]|'(?:[^']|'')*'|[^\s(),:;\[\]'][^(),:;\[\]\n]*|\S")


@dataclass(slots=True)
class _Node:
    parent: int | None
    label: str = ""
    length: float | None = None
    is_tip: bool = True


def parse_newick(text: str, where: str) -> Listing:
    """Parse a tree.

    Tips and inner nodes are all nodes, and each branch's length is its `length`.
    """
    start, translations = 0, dict[str, str]()
    if text.lstrip()[:6].upper() == "#NEXUS":
        text = without_comments(text, where)
        start, translations = first_tree(text, where)
    check_count(where, text.count(",", start, text.find(";", start)), MAX_NODES, "nodes")
    nodes = _parse(text, start, where)
    for node in nodes:
        node.label = translations.get(node.label, node.label) if node.is_tip else node.label
    names = _names(nodes, where)
    if any(node.length is not None and node.length < 0 for node in nodes[1:]):
        warn(f"{where}: negative branch lengths, as neighbour joining may give, were read as 0.")
    edges = (
        Edge(names[n.parent], name, {} if n.length is None else {"length": max(n.length, 0.0)})
        for n, name in zip(nodes, names, strict=True)
        if n.parent is not None
    )
    attributes = ({"label": node.label} if node.label else {} for node in nodes)
    return Listing(dict(zip(names, attributes, strict=True)), edges, directed=False)


def _parse(text: str, start: int, where: str) -> list[_Node]:
    """Return the nodes of the first tree, each after its parent."""
    nodes, at, previous, line = [_Node(None)], 0, "(", 1 + text.count("\n", 0, start)
    for match in _TOKEN.finditer(text, start):
        token, node = match[0].strip(), nodes[at]
        line, start = line + text.count("\n", start, match.start()), match.start()
        if token[0] == "[" and token[-1] == "]":
            continue
        is_word = token not in "(),:;[]'"
        if previous == ":" and is_word:
            node.length = finite_number(token, f"{where}:{line}", "branch length")
        elif is_word and previous in "(,)":
            node.label = unquoted(token)
        elif token == "(" and previous in "(,":
            check_count(where, len(nodes), MAX_NODES, "nodes")
            node.is_tip = False
            nodes.append(_Node(at))
            at = len(nodes) - 1
        elif token == "," and node.parent is not None:
            nodes.append(_Node(node.parent))
            at = len(nodes) - 1
        elif token == ")" and node.parent is not None:
            at = node.parent
        elif token == ";" and node.parent is None:
            if "(" in text[match.end() :]:
                warn(f"{where}: holds several trees. The first was read.")
            break
        elif token != ":" or node.length is not None:
            raise InputError(
                f"{where}:{line}: {short(token)!r} is out of place in a Newick tree. "
                "Check the brackets before it, and quote names that hold punctuation."
            )
        previous = "word" if is_word else token
    if at:
        raise InputError(f"{where}:{line}: a '(' is never closed. The file may be cut short.")
    return nodes


def _names(nodes: list[_Node], where: str) -> list[str]:
    """Name the nodes.

    An inner label that repeats is no name, nor is a number, which is a support.
    """
    tips = Counter(node.label for node in nodes if node.is_tip and node.label)
    for label, count in tips.most_common(1):
        if count > 1:
            raise InputError(f"{where}: {count} tips are called {short(label)!r}. Rename them.")
    uses = Counter(node.label for node in nodes)
    names = []
    for number, node in enumerate(nodes):
        is_support = all(map(is_number, node.label.split("/")))
        name = node.label if node.is_tip or (uses[node.label] == 1 and not is_support) else ""
        if not name:
            name = f"node{number}"
            while name in uses:
                name += "_"
        names.append(name)
    return names
