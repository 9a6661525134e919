"""Read a graph from a file, and match its nodes to the names that another file gives them."""

import os
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

import networkx as nx
import numpy as np
from scipy.sparse import coo_array

from symmfd._base.errors import InputError
from symmfd._base.text import decode
from symmfd._io.files import read_bytes
from symmfd._io.graphs.edge_lists import list_table, parse_edge_list
from symmfd._io.graphs.formats import END_NAMES, UNREAD, graph_format, opening_of
from symmfd._io.graphs.gml import parse_gml
from symmfd._io.graphs.listing import (
    MAX_EDGES,
    MAX_NODES,
    Edge,
    Listing,
    assemble,
    finite_number,
)
from symmfd._io.graphs.newick import parse_newick
from symmfd._io.graphs.pajek import parse_pajek
from symmfd._io.graphs.xml_formats import parse_xml
from symmfd._io.tables.matrix_market import is_dense, parse_market
from symmfd._io.tables.reading import binary_table
from symmfd._io.tables.table import check_count

_OTHER_NAMES_OF_A_NODE = ("id", "label", "name")


def read_graph(path: str | os.PathLike[str], *, directed: bool | None = None) -> nx.Graph:
    """Read a file, gzipped or not, as a NetworkX Graph or DiGraph.

    It may be GML, GraphML, GEXF, Pajek, Matrix Market, a Newick tree or a list of edges. Nodes are
    strings, as they are written and in the order of the file. Nodes and edges keep their
    attributes. A repeated edge appears once, with the sum of its weights, if it has any, as
    `weight`, and the least of its lengths. Self-loops and nodes without edges are kept.

    `directed` overrules the file. A list of edges does not say, and is undirected by default.

    >>> _ = Path("tree.nwk").write_text("(a:1,b:2)root;")
    >>> sorted(symmfd.read_graph("tree.nwk"))
    ['a', 'b', 'root']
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
    table = binary_table(where, data, [name for ends in END_NAMES for name in ends])
    if table is not None:
        return list_table(table)
    if graph_format(where, opening_of(data)) == "XML":
        return parse_xml(data, where)
    text = decode(data, where)
    name = "Matrix Market" if is_dense(text) else graph_format(where, text)
    if name in UNREAD:
        raise InputError(f"{where}: is {name}. Export it as GML, GraphML or a list of edges.")
    return _PARSERS.get(name, parse_edge_list)(text, where)


def _parse_adjacency(text: str, where: str) -> Listing:
    """Parse a Matrix Market adjacency matrix. Nodes count from 1.

    Like a list of edges, a general matrix does not say whether it is directed.
    """
    market = parse_market(text, where, MAX_EDGES)
    matrix = market.entries
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(
            f"{where}: a Matrix Market graph must be square. Save its adjacency matrix."
        )
    if is_dense(text):
        matrix = coo_array(matrix if market.symmetry == "general" else np.tril(matrix))
    check_count(where, matrix.shape[0], MAX_NODES, "nodes")
    names = [str(number) for number in range(1, matrix.shape[0] + 1)]

    def edges() -> Iterator[Edge]:
        for a, b, value in zip(matrix.row, matrix.col, matrix.data.tolist(), strict=True):
            weight = {} if market.pattern else {"weight": finite_number(value, where, "weight")}
            yield Edge(names[a], names[b], weight, market.symmetry == "symmetric")
            if market.symmetry == "skew-symmetric":
                yield Edge(names[b], names[a], {"weight": -value})

    return Listing({name: {} for name in names}, edges(), directed=False)


_PARSERS: dict[str | None, Callable[[str, str], Listing]] = {
    "GML": parse_gml,
    "Pajek": parse_pajek,
    "Newick": parse_newick,
    "Matrix Market": _parse_adjacency,
}
