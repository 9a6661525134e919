"""A graph as a file lists it, and the NetworkX graph that the listing means."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import networkx as nx

from symmfd._base.arguments import as_number
from symmfd._base.errors import InputError
from symmfd._base.words import LEAST_WEIGHT, WEIGHT_NAMES, names_a_length
from symmfd._io.names import short
from symmfd._io.tables.table import check_count

MAX_NODES = 2_000_000
MAX_EDGES = 5_000_000

_is_length = lru_cache(maxsize=256)(names_a_length)


class Edge(NamedTuple):
    """One listed edge. A `mutual` one stands for both directions, as in a symmetric matrix."""

    source: str
    target: str
    attributes: Mapping[str, Any]
    mutual: bool = False


@dataclass(frozen=True)
class Listing:
    """Nodes with their attributes, then edges, repeats included. An edge may bring in a node."""

    nodes: Mapping[str, Mapping[str, Any]]
    edges: Iterable[Edge]
    directed: bool


def assemble(listing: Listing, where: str) -> nx.Graph:
    """Build a Graph or DiGraph in which each repeated edge appears once, at its least length.

    The weights of repeats add up. An undirected edge that is listed from both ends has the larger
    of its two totals, so that a file that lists every edge twice equals one that does not.
    """
    graph = nx.DiGraph() if listing.directed else nx.Graph()
    graph.add_nodes_from((name, dict(attributes)) for name, attributes in listing.nodes.items())
    totals: dict[tuple[str, str], dict[str, Any]] = {}
    for ends, attributes in _arcs(listing, where):
        totals[ends] = _merged(totals.get(ends), attributes, add=True)
    for ends, attributes in totals.items():
        merged = _merged(graph.get_edge_data(*ends), attributes, add=False)
        graph.add_edge(*ends)
        graph.edges[ends].update(merged)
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
            return {**attributes, "weight": finite_number(value, place, "weight")}
    return dict(attributes)


def finite_number(value: Any, place: str, what: str) -> float:
    number = as_number(value)
    if not math.isfinite(number):
        raise InputError(
            f"{place}: the {what} {short(str(value))!r} is not a finite number. "
            "Correct it, or remove the edge."
        )
    return number


def labels_or_ids(labels: Mapping[str, str | None]) -> dict[str, str]:
    """Map each node's id to its name: its label if each has its own, and otherwise the id."""
    by_label = len({label for label in labels.values() if label and label.strip()}) == len(labels)
    return {id_: str(label) if by_label else id_ for id_, label in labels.items()}


def _arcs(listing: Listing, where: str) -> Iterator[tuple[tuple[str, str], Mapping[str, Any]]]:
    """The directed edges. A mutual edge is also reversed, unless the file lists its reverse."""
    mutual = []
    for count, edge in enumerate(listing.edges, start=1):
        check_count(where, count, MAX_EDGES, "edges")
        yield (edge.source, edge.target), edge.attributes
        if edge.mutual and listing.directed:
            mutual.append(edge)
    listed = {(edge.source, edge.target) for edge in mutual}
    for edge in mutual:
        if (edge.target, edge.source) not in listed:
            yield (edge.target, edge.source), edge.attributes


def _merged(
    earlier: Mapping[str, Any] | None, later: Mapping[str, Any], *, add: bool
) -> dict[str, Any]:
    if earlier is None:
        return dict(later)
    merged = {**earlier, **later}
    for name in filter(_is_length, earlier.keys() & later.keys()):
        merged[name] = min(earlier[name], later[name], key=as_number)
    weighted = [edge for edge in (earlier, later) if "weight" in edge]
    if weighted:
        weights = [edge["weight"] for edge in weighted]
        merged["weight"] = sum(weights, 2.0 - len(weights)) if add else max(weights, key=abs)
        least = min(edge.get(LEAST_WEIGHT, edge["weight"]) for edge in weighted)
        if least != merged["weight"]:
            merged[LEAST_WEIGHT] = least
    return merged
