"""Read labels from a column, a node attribute or a file. An unknown label is the empty string."""

import math
import os
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from symmfd._base.errors import InputError, suggestion, warn
from symmfd._io.names import listing, matching, names_an_identifier, short
from symmfd._io.tables.numerals import is_number, read_numeral
from symmfd._io.tables.reading import read_table
from symmfd._io.tables.table import Table

if TYPE_CHECKING:
    import networkx as nx

_LABEL_NAMES = ("label", "class", "category", "group", "value")
_TARGET_NAMES = ("target", "y")
_MISSING_AMONG_NUMBERS = frozenset({"NA", "N/A", "#N/A", "NULL", "NONE", "?"})


@dataclass(frozen=True)
class LabelFile:
    """The rows of a `node,label` file."""

    table: Table
    nodes: Sequence[str]
    labels: Sequence[str]

    def for_nodes(self, names: Sequence[str], of: str) -> list[str]:
        """Return the label of each of these nodes, which are those of the file `of`."""
        names = list(map(_composed, names))
        nodes = _respelled(self.nodes, set(names))
        by_node: dict[str, str] = {}
        for row, (node, label) in enumerate(zip(nodes, self.labels, strict=True)):
            if label and by_node.setdefault(node, label) != label:
                raise InputError(
                    f"{self.table.place(row)}: {short(node)!r} is labelled {short(label)!r} here "
                    f"and {short(by_node[node])!r} above. Keep one."
                )
        self._report_strangers(nodes, names, of)
        return tidy([by_node.get(name, "") for name in names], self.table.where)

    def _report_strangers(self, nodes: Sequence[str], names: Sequence[str], of: str) -> None:
        known = set(names)
        strangers = [row for row, node in enumerate(nodes) if node not in known]
        if len(strangers) == len(nodes):
            raise InputError(
                f"{self.table.where}: none of its nodes ({listing(nodes, 3)}) is in {of}, whose "
                f"nodes are {listing(names, 3)}. Write them alike, as rows of node,label."
            )
        if (
            not self.table.has_header
            and strangers[:1] == [0]
            and self.labels.count(self.labels[0]) == 1
        ):
            strangers.pop(0)  # Neither a node nor a label that others have: a header.
        if strangers:
            warn(
                f"{self.table.place(strangers[0])}: {short(nodes[strangers[0]])!r} is not in {of}. "
                f"Labels of {len(strangers)} such nodes were not used."
            )


def read_label_file(path: str, *, numbers: bool = False) -> LabelFile:
    names = (*_TARGET_NAMES * numbers, *_LABEL_NAMES)
    table = read_table(path, ["node", "id", "name", *names])
    columns = list(range(len(table.names)))
    if len(columns) > 2 and table.names[0] == "":
        columns.pop(0)
    label = next((at for name in names if (at := table.find(name)) is not None), None)
    others = [column for column in columns if column != label]
    identifiers = [column for column in others if names_an_identifier(table.names[column])]
    if label is None and len(columns) == 2:
        label = columns[0] if identifiers == columns[1:] else columns[1]
        others.remove(label)
    node = table.find("node")
    if node is None and (identifiers or len(others) == 1):
        node = next(column for column in identifiers + others if column != label)
    if node is None or label is None or node == label or not len(table):
        raise InputError(
            f"{path}: a file of labels needs rows under the columns node,label. It has "
            f"{len(table)} rows, and the columns {listing(table.names)}."
        )
    return LabelFile(table, table.text(node), column_text(table, label, numbers))


def column_text(table: Table, column: int, numbers: bool) -> Sequence[str]:
    """Return labels as written or, if they must be `numbers`, each spelled as Python reads it."""
    if not numbers:
        return table.text(column)
    values = table.numbers([column], blanks=True)[:, 0].tolist()
    if infinite := [row for row, value in enumerate(values) if math.isinf(value)]:
        raise InputError(f"{table.place(infinite[0])}: the target is infinite. Leave it blank.")
    return ["" if math.isnan(value) else repr(value + 0.0) for value in values]


def label_column(table: Table, source: str) -> int | None:
    """Return the column that `source` names, or None if it names a file."""
    column = table.lookup(source)
    if column is None and source in table.groups:
        raise InputError(f"{table.where}: {source!r} is a matrix. Give labels as one column.")
    if column is None and not os.path.exists(source):
        raise InputError(
            f"{table.where}: the labels {source!r} are neither a column nor a file. "
            f"{table.describe_missing(source)}"
        )
    return column


def key_column(table: Table, file: LabelFile) -> int:
    """Return the column of a table that holds the nodes of a file of labels."""
    nodes = set(file.nodes)
    found = {
        column: len(nodes.intersection(table.text(column)))
        for column, name in enumerate(table.names)
        if column == 0 or names_an_identifier(name) or not table.is_numeric(column)
    }
    column = max(found, key=lambda at: (found[at], names_an_identifier(table.names[at])))
    if 2 * found[column] < len(nodes) and not names_an_identifier(table.names[column]):
        raise InputError(
            f"{table.where}: no column holds the nodes of {file.table.where} "
            f"({listing(file.nodes, 3)}). Add a column called node, or put the labels in the table."
        )
    return column


def attribute_labels(
    graph: "nx.Graph", source: str, where: str, *, numbers: bool = False
) -> list[str] | None:
    """Return the nodes' attribute `source`, or None if it names a file."""
    nodes = [attributes for _, attributes in graph.nodes(data=True)]
    keys = list(dict.fromkeys(key for attributes in nodes for key in attributes))
    if found := matching(source, keys):
        values = (attributes.get(keys[found[0]]) for attributes in nodes)
        texts = ["" if x is None or x != x else str(x).strip() for x in values]
        table = Table(f"{where}: node", (source,), (texts,), np.arange(1, len(texts) + 1), True)
        return tidy(column_text(table, 0, numbers), where)
    if os.path.exists(source):
        return None
    raise InputError(
        f"{where}: the labels {source!r} are neither a node attribute nor a file."
        f"{suggestion(source, keys)} Its attributes: {listing(keys) or 'none'}."
    )


def tidy(labels: Sequence[str], where: str) -> list[str]:
    """Join spellings that look the same, and warn of those that differ only a little."""
    counts = Counter(label for label in labels if label)
    words = [label for label in counts if not is_number(label)]
    first: dict[str, str] = {}
    spelling = {label: first.setdefault(_composed(label), label) for label in counts}
    if not words:
        spelling |= {label: "" for label in counts if label.casefold() == "nan"}
    elif len(counts) > 2 and len(words) == 1 and words[0].upper() in _MISSING_AMONG_NUMBERS:
        warn(f"{where}: {words[0]!r} was read as a class. Leave a label blank if it is unknown.")
    alike: dict[object, str] = {}
    for label in filter(None, dict.fromkeys(spelling.values())):
        if (other := alike.setdefault(_gist(label), label)) != label:
            warn(
                f"{where}: {short(other)!r} and {short(label)!r} were read as two classes. "
                "If they are one, spell them alike."
            )
            break
    return [spelling.get(label, "") for label in labels]


def _gist(label: str) -> object:
    numeral = read_numeral(label)
    return numeral.value if numeral else unicodedata.normalize("NFKC", label).casefold().rstrip(".")


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _respelled(nodes: Sequence[str], known: set[str]) -> list[str]:
    """Read the node 12.0 as 12, as a data frame with a missing value writes it."""
    composed = map(_composed, nodes)
    return [
        node[:-2] if node not in known and node.endswith(".0") and node[:-2] in known else node
        for node in composed
    ]
