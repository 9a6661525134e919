"""Read GraphML and GEXF.

NetworkX decodes the typed attributes. Nodes and edges are listed here, because its own graphs drop
nested ones, refuse mixed directions, and forget from which end an edge was written.
"""

import warnings
from collections.abc import Callable, Iterator
from typing import Any
from xml.etree.ElementTree import Element, ParseError, fromstring

import networkx as nx
from networkx.readwrite.gexf import GEXFReader

from symmfd._base.errors import InputError
from symmfd._io.graphs.listing import Edge, Listing, labels_or_ids, with_weight

_ANY_NAMESPACE = "*"
# NetworkX does not validate: what a malformed file raises depends on where it is malformed.
_MALFORMED = (nx.NetworkXError, ValueError, KeyError, TypeError, AttributeError, RecursionError)


def parse_xml(data: bytes, where: str) -> Listing:
    """Parse GraphML or GEXF, with attributes' defaults.

    One directed edge makes the graph directed.
    """
    if b"<!ENTITY" in data.replace(b"\0", b""):
        raise InputError(
            f"{where}: declares XML entities, which can expand without limit. Remove them."
        )
    try:
        root = fromstring(data.lstrip())
    except (ParseError, ValueError, LookupError) as error:
        raise InputError(
            f"{where}: is not well-formed XML: {error}. Export it again, or save it in the "
            "encoding that its first line declares, UTF-8 if none."
        ) from None
    name, read = ("GEXF", _gexf) if root.tag.endswith("gexf") else ("GraphML", _graphml)
    graphs = root.findall("{*}graph")
    if len(graphs) != 1:
        raise InputError(f"{where}: has {len(graphs)} {name} <graph> elements. It needs one.")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # About untyped keys.
            return read(root, graphs[0], where)
    except InputError:
        raise
    except _MALFORMED as error:
        cause = " ".join(str(error).split())[:120].rstrip(".")
        raise InputError(f"{where}: is not valid {name}: {cause}. Export it again.") from None


def _graphml(root: Element, graph: Element, where: str) -> Listing:
    """List a GraphML graph. Nodes are named by their ids, and so is a key that has no name."""
    if graph.find(".//{*}hyperedge") is not None:
        raise InputError(f"{where}: has hyperedges. Export it with edges between two nodes only.")
    for key in root.iterfind("{*}key"):
        key.attrib.setdefault("attr.name", key.get("id", ""))
    for value in [*root.iterfind("{*}key/{*}default"), *graph.iterfind(".//{*}data")]:
        value.text = (value.text or "").strip() or None
    reader = nx.GraphMLReader()
    reader.NS_GRAPHML = _ANY_NAMESPACE
    keys, defaults = reader.find_graphml_keys(root)

    def attributes(element: Element, kind: str) -> dict[str, Any]:
        filled = {
            keys[key]["name"]: value
            for key, value in defaults.items()
            if keys[key]["for"] in (kind, "all", None) and value is not None
        }
        data = reader.decode_data_elements(keys, element)
        return filled | {name: value for name, value in data.items() if value != ""}

    def edges() -> Iterator[tuple[Element, dict[str, Any], bool]]:
        for part in root.iterfind(".//{*}graph"):
            default = "true" if part.get("edgedefault") == "directed" else "false"
            for edge in part.iterfind("{*}edge"):
                yield edge, attributes(edge, "edge"), edge.get("directed", default) in ("true", "1")

    nodes = {_given(n, "id"): attributes(n, "node") for n in graph.iterfind(".//{*}node")}
    return _listing(nodes, list(edges()), str, graph.get("edgedefault") == "directed", where)


def _gexf(root: Element, graph: Element, where: str) -> Listing:
    """List a GEXF graph. Nodes are named by their labels if those are distinct, and else by ids."""
    reader = GEXFReader()
    reader.NS_GEXF = _ANY_NAMESPACE
    keys: dict[str, dict[str, Any]] = {"node": {}, "edge": {}}
    defaults: dict[str, dict[str, Any]] = {"node": {}, "edge": {}}
    keys["edge"]["weight"] = {"title": "weight", "type": "double", "mode": None}  # Gephi omits it.
    for group in graph.iterfind("{*}attributes"):
        group.attrib.pop("mode", None)  # Of a value that changes with time, the last is kept.
        for key in group:
            key.attrib.setdefault("title", key.get("id", ""))
            if key.get("type") not in reader.python_type:
                key.set("type", "string")
        its_keys, its_defaults = reader.find_gexf_attributes(group)
        keys[group.attrib["class"]] |= its_keys
        defaults[group.attrib["class"]] |= its_defaults
    for value in graph.iterfind(".//{*}attvalue"):
        value.attrib.setdefault("for", value.get("id", ""))

    def attributes(element: Element, kind: str, *own: str) -> dict[str, Any]:
        written = {name: element.attrib[name] for name in own if name in element.attrib}
        return defaults[kind] | written | reader.decode_attr_elements(keys[kind], element)

    elements = {_given(node, "id"): node for node in graph.iterfind(".//{*}node")}
    names = labels_or_ids({id_: node.get("label") for id_, node in elements.items()})
    nodes = {names[id_]: attributes(node, "node", "id", "label") for id_, node in elements.items()}
    default = graph.get("defaultedgetype")
    edges = [
        (edge, attributes(edge, "edge", "weight", "label"), edge.get("type", default) == "directed")
        for edge in graph.iterfind(".//{*}edge")
    ]
    return _listing(nodes, edges, lambda id_: names.get(id_, id_), default == "directed", where)


def _listing(
    nodes: dict[str, dict[str, Any]],
    edges: list[tuple[Element, dict[str, Any], bool]],
    name_of: Callable[[str], str],
    directed: bool,
    where: str,
) -> Listing:
    """Build the listing. Each of `edges` has its attributes, and whether it is directed."""
    directed = directed or any(one_way for _, _, one_way in edges)
    listed = []
    for element, attributes, one_way in edges:
        a, b = (name_of(_given(element, end)) for end in ("source", "target"))
        weighted = with_weight(attributes, f"{where}: edge {a!r} to {b!r}")
        listed.append(Edge(a, b, weighted, mutual=directed and not one_way))
    return Listing(nodes, listed, directed)


def _given(element: Element, attribute: str) -> str:
    if attribute not in element.attrib:
        raise ValueError("a node has no id, or an edge no source or target")
    return element.attrib[attribute]
