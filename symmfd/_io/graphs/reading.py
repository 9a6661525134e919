"""Read a graph from a file, and match its nodes to the names that another file gives them."""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import replace

import networkx as nx

from symmfd._base.errors import InputError
from symmfd._base.text import decode
from symmfd._io.files import read_bytes, suffix
from symmfd._io.graphs.edge_lists import END_NAMES, list_rows, parse_edge_list
from symmfd._io.graphs.gml import parse_gml
from symmfd._io.graphs.graphml import parse_graphml
from symmfd._io.graphs.listing import Listing, assemble
from symmfd._io.tables.reading import parse_table

_SNIFFED_CHARACTERS = 2**16
_GML = re.compile(r"^[ \t]*graph\s*\[", re.MULTILINE | re.IGNORECASE)
_XML = re.compile(r"\s*<(?:\?xml|!--|!DOCTYPE|graphml)")
_OTHER_FORMATS = {
    "a Pajek file": re.compile(r"^\*vertices\b", re.MULTILINE | re.IGNORECASE),
    "a Graphviz file": re.compile(r"^(?:strict )?(?:di)?graph\b[^\n{]{0,200}\{", re.MULTILINE),
    "a GEXF file": re.compile(r"<gexf\b"),
    "JSON": re.compile(r'\A\s*[{\[]\s*["{\[]'),
}
_OTHER_NAMES_OF_A_NODE = ("id", "label", "name")


def read_graph(path: str | os.PathLike[str], *, directed: bool | None = None) -> nx.Graph:
    """Read GML, GraphML or a list of edges, gzipped or not, as a NetworkX Graph or DiGraph.

    Nodes are strings, in the order of the file: a GML node's label (its id, if labels are missing
    or repeat), a GraphML node's id, a name in a list of edges as it is written. Nodes keep their
    attributes. A repeated edge appears once, with the sum of its weights, if it has any, as
    `weight`. Self-loops and nodes without edges are kept.

    `directed` overrules the file. A list of edges does not say, and is undirected by default.
    """
    where = os.fspath(path)
    listing = _listing(read_bytes(path), where)
    return assemble(listing if directed is None else replace(listing, directed=directed), where)


def node_names(graph: nx.Graph, mentioned: Collection[str]) -> list[str]:
    """Name the nodes, in order, in the way that matches most of the names in `mentioned`.

    A file of labels may know nodes as `read_graph` does, or by their attribute `id`, `label` or
    `name`. One way serves for all nodes, and a tie goes to the graph's own names.
    """
    wanted = set(mentioned)
    return max(_namings(graph), key=lambda names: len(wanted.intersection(names)))


def _namings(graph: nx.Graph) -> Iterator[list[str]]:
    yield [str(node).strip() for node in graph]
    folded = [
        {str(key).casefold(): value for key, value in attributes.items()}
        for _, attributes in graph.nodes(data=True)
    ]
    for key in _OTHER_NAMES_OF_A_NODE:
        names = [str(attributes[key]).strip() for attributes in folded if key in attributes]
        if len(set(names)) == len(graph):
            yield names


def _listing(data: bytes, where: str) -> Listing:
    if suffix(where) == ".xlsx":
        return _from_workbook(data, where)
    text = decode(data, where)
    opening = text[:_SNIFFED_CHARACTERS]
    if suffix(where) == ".gml" or _GML.search(opening):
        return parse_graphml(text, where) if _XML.match(opening) else parse_gml(text, where)
    for name, pattern in _OTHER_FORMATS.items():
        if pattern.search(opening):
            raise InputError(f"{where}: is {name}. Export it as GML, GraphML or a list of edges.")
    if suffix(where) == ".graphml" or _XML.match(opening):
        return parse_graphml(text, where)
    return parse_edge_list(text, where)


def _from_workbook(data: bytes, where: str) -> Listing:
    table = parse_table(where, data, [name for ends in END_NAMES for name in ends])
    cells = zip(*map(table.text, range(len(table.names))), strict=True)
    rows = list(zip(table.lines.tolist(), cells, strict=True))
    return list_rows([(0, table.names), *rows] if table.has_header else rows, where)
