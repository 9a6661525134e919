"""A graph as a file lists it, and the NetworkX graph that the listing means."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import networkx as nx

from symmfd._base.errors import InputError
from symmfd._io.names import short
from symmfd._io.tables.table import check_count

MAX_NODES = 2_000_000
MAX_EDGES = 5_000_000

# In order of preference. Newman's GML files call an edge's weight its value.
WEIGHT_NAMES = ("weight", "weights", "value", "strength", "count", "w")


class Edge(NamedTuple):
    source: str
    target: str
    attributes: Mapping[str, Any]


@dataclass(frozen=True)
class Listing:
    """Nodes with their attributes, then edges, repeats included. An edge may bring in a node."""

    nodes: Mapping[str, Mapping[str, Any]]
    edges: Iterable[Edge]
    directed: bool


def assemble(listing: Listing, where: str) -> nx.Graph:
    """Build a Graph or DiGraph in which each repeated edge appears once.

    The weights of repeats add up. An undirected edge that is listed from both ends has the larger
    of its two totals, so that a file that lists every edge twice equals one that does not.
    """
    graph = nx.DiGraph() if listing.directed else nx.Graph()
    graph.add_nodes_from((name, dict(attributes)) for name, attributes in listing.nodes.items())
    for (source, target), attributes in _merged(listing.edges, where).items():
        earlier = graph.get_edge_data(source, target, {})
        if "weight" in earlier and "weight" in attributes:
            attributes["weight"] = max(earlier["weight"], attributes["weight"], key=abs)
        graph.add_edge(source, target)
        graph.edges[source, target].update(attributes)
    check_count(where, len(graph), MAX_NODES, "nodes")
    if len(graph) == 0:
        raise InputError(f"{where}: lists no nodes and no edges. Check that it is the right file.")
    return graph


def with_weight(attributes: Mapping[str, Any], place: str) -> dict[str, Any]:
    """Return an edge's attributes with its weight, under whichever name, as the float `weight`."""
    spelling = {name.casefold(): name for name in attributes}
    for name in WEIGHT_NAMES:
        if name not in spelling:
            continue
        value = attributes[spelling[name]]
        if name == "weight" or isinstance(value, int | float):
            return {**attributes, "weight": _finite_weight(value, place)}
    return dict(attributes)


def _finite_weight(value: Any, place: str) -> float:
    try:
        weight = float(value)
    except (TypeError, ValueError, OverflowError):
        weight = math.nan
    if not math.isfinite(weight):
        raise InputError(
            f"{place}: the weight {short(str(value))!r} is not a finite number. "
            "Correct it, or remove the edge."
        )
    return weight


def _merged(edges: Iterable[Edge], where: str) -> dict[tuple[str, str], dict[str, Any]]:
    merged: dict[tuple[str, str], dict[str, Any]] = {}
    for count, (source, target, attributes) in enumerate(edges, start=1):
        check_count(where, count, MAX_EDGES, "edges")
        earlier = merged.get((source, target))
        merged[source, target] = combined = {**(earlier or {}), **attributes}
        if earlier is not None and "weight" in combined:
            combined["weight"] = earlier.get("weight", 1.0) + attributes.get("weight", 1.0)
    return merged
