"""Read GraphML, through NetworkX."""

import re
import warnings
from xml.etree.ElementTree import ParseError

import networkx as nx

from symmfd._base.errors import InputError
from symmfd._io.graphs.listing import Edge, Listing, with_weight

_ROOT_WITHOUT_NAMESPACE = re.compile(r"<graphml(?![^<>]*\sxmlns\s*=)")
_ROOT = '<graphml xmlns="http://graphml.graphdrawing.org/xmlns"'

# NetworkX does not validate: what a malformed file raises depends on where it is malformed.
_MALFORMED = (nx.NetworkXError, ValueError, KeyError, TypeError, AttributeError, RecursionError)


def parse_graphml(text: str, where: str) -> Listing:
    """Nodes are named by their ids. The defaults of attributes are filled in."""
    graph = _parsed(text, where)
    node_default, edge_default = graph.graph["node_default"], graph.graph["edge_default"]
    edges = (
        Edge(a, b, with_weight({**edge_default, **data}, f"{where}: edge {a!r} to {b!r}"))
        for a, b, data in graph.edges(data=True)
    )
    nodes = {name: {**node_default, **data} for name, data in graph.nodes(data=True)}
    return Listing(nodes, edges, graph.is_directed())


def _parsed(text: str, where: str) -> nx.MultiGraph:
    if "<!ENTITY" in text:
        raise InputError(
            f"{where}: declares XML entities, which can expand without limit. Remove them."
        )
    reader = nx.GraphMLReader(node_type=_identifier, force_multigraph=True)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # About ports and untyped keys.
            graphs = list(reader(string=_ROOT_WITHOUT_NAMESPACE.sub(_ROOT, text.lstrip(), count=1)))
    except ParseError as error:
        raise InputError(f"{where}: is not well-formed XML: {error}. Export it again.") from None
    except _MALFORMED as error:
        cause = " ".join(str(error).split())[:120].rstrip(".")
        raise InputError(f"{where}: is not valid GraphML: {cause}. Export it again.") from None
    if len(graphs) != 1:
        raise InputError(
            f"{where}: has {len(graphs)} GraphML <graph> elements. It needs exactly one."
        )
    return graphs[0]


def _identifier(text: str | None) -> str:
    if text is None:
        raise ValueError("a node has no id, or an edge no source or target")
    return text
