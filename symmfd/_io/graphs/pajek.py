"""Read a Pajek network.

NetworkX's reader merges nodes that share a label, reads nothing from `*Edgeslist` but each line's
first edge, and takes the heading of a second section of edges for an edge, hence this one.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from symmfd._base.errors import InputError, warn
from symmfd._io.graphs.listing import MAX_NODES, Edge, Listing, finite_number, labels_or_ids
from symmfd._io.names import short
from symmfd._io.tables.numerals import is_number
from symmfd._io.tables.table import check_count

_WORD = re.compile(r'"([^"]*)"|(\S+)')
_RELATION = re.compile(r"\d+:")
_OF_EDGES = ("*edges", "*arcs", "*edgeslist", "*arcslist", "*matrix")
_OTHER_OBJECTS = ("*partition", "*vector", "*permutation", "*cluster", "*hierarchy")
_COUNT = re.compile("[0-9]{1,18}")


@dataclass
class _Section:
    place: str
    heading: list[str]
    rows: list[tuple[str, list[str]]] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return self.heading[0].lower()


def parse_pajek(text: str, where: str) -> Listing:
    """Parse Pajek.

    Nodes are named by their labels if those are distinct, and else by their numbers.
    """
    vertices, *rest = _sections(text, where)
    sizes = [int(word) for word in vertices.heading[1:3] if _COUNT.fullmatch(word)]
    if vertices.kind != "*vertices" or not sizes:
        raise InputError(f"{vertices.place}: a Pajek network starts with '*Vertices N'. Add it.")
    check_count(where, sizes[0], MAX_NODES, "nodes")
    labels: dict[str, str | None] = dict.fromkeys(map(str, range(1, sizes[0] + 1)))
    for place, (number, *words) in vertices.rows:
        labels[_vertex(number, labels, place)] = words[0] if words else None
    names = labels_or_ids(labels)
    nodes = {
        names[number]: {"id": number} | ({"label": label} if label else {})
        for number, label in labels.items()
    }
    edges = []
    for section in rest:
        for place, a, b, weight in _links(section, sizes):
            source, target = (names[_vertex(end, labels, place)] for end in (a, b))
            attributes = {"weight": finite_number(weight, place, "weight")} if weight else {}
            is_mutual = section.kind.startswith("*edges") or (
                section.kind == "*matrix" and sizes[1:]
            )
            edges.append(Edge(source, target, attributes, bool(is_mutual)))
    return Listing(nodes, edges, directed=not all(edge.mutual for edge in edges))


def _sections(text: str, where: str) -> list[_Section]:
    """Return the vertices and the edges. A project file has other objects before or after them."""
    sections: list[_Section] = []
    in_network = True
    for number, line in enumerate(text.split("\n"), start=1):
        words = [quoted or bare for quoted, bare in _WORD.findall(line)]
        if not words or words[0].startswith(("%", "#")):
            continue
        place, first = f"{where}:{number}", words[0].lower()
        if sections and not in_network and first == "*network":
            warn(f"{place}: a second network starts here. The first was read.")
            break
        if sections and in_network and first in ("*network", "*vertices"):
            raise InputError(f"{place}: a second network starts here. Save each on its own.")
        if first == "*network" or first in _OTHER_OBJECTS:
            in_network = first == "*network"
        elif in_network and (first in _OF_EDGES or first == "*vertices"):
            sections.append(_Section(place, words))
        elif in_network and sections:
            sections[-1].rows.append((place, words))
    return sections or [_Section(where, [""])]


def _links(section: _Section, sizes: list[int]) -> Iterator[tuple[str, str, str, str | None]]:
    """Yield the place, the numbers of the two ends, and the weight."""
    if section.kind == "*matrix":
        rows, skipped = (sizes[1], sizes[1]) if sizes[1:] else (sizes[0], 0)
        cells = [(place, word) for place, words in section.rows for word in words]
        width = sizes[0] - skipped
        if len(cells) != rows * width:
            raise InputError(f"{section.place}: the matrix needs {rows} rows of {width} entries.")
        for at, (place, word) in enumerate(cells):
            if finite_number(word, place, "weight"):
                yield place, str(at // width + 1), str(at % width + skipped + 1), word
        return
    for place, words in section.rows:
        source, *rest = words[1:] if words[1:] and _RELATION.fullmatch(words[0]) else words
        if section.kind.endswith("list"):
            yield from ((place, source, target.lstrip("-"), None) for target in rest)
        elif not rest:
            raise InputError(f"{place}: this edge has one end. Give the numbers of both.")
        else:  # Words after the ends say how to draw the edge.
            yield place, source, rest[0], rest[1] if rest[1:] and is_number(rest[1]) else None


def _vertex(word: str, labels: dict[str, str | None], place: str) -> str:
    if (number := word.lstrip("0")) not in labels:
        raise InputError(
            f"{place}: {short(word)!r} is not the number of a vertex, from 1 to {len(labels)}. "
            "Correct it, or the count after *Vertices."
        )
    return number
