"""Tell the format of a graph from the opening of its file, or else from the file's name."""

import re
from collections.abc import Sequence

from symmfd._base.words import fold
from symmfd._io.files import suffix
from symmfd._io.tables.matrix_market import is_dense
from symmfd._io.tables.table import SAMPLED_ROWS

SNIFFED_CHARACTERS = 2**16
UNREAD = ("a Graphviz file", "JSON")

END_NAMES = (
    ("source", "target"),
    ("source", "destination"),
    ("from", "to"),
    ("src", "dst"),
    ("src", "dest"),
    ("src", "tgt"),
    ("origin", "destination"),
    ("origin", "dest"),
    ("sender", "receiver"),
    ("parent", "child"),
    ("citing", "cited"),
    ("head", "tail"),
    ("start", "end"),
    ("node1", "node2"),
    ("nodea", "nodeb"),
    ("vertex1", "vertex2"),
    ("id1", "id2"),
    ("item1", "item2"),
    ("var1", "var2"),
    ("inputid", "targetid"),
)

_NODE_SUFFIX = re.compile(r"(?<=.)(?:nodeid|node|id|name)$")
_OPENINGS = {
    "XML": r"\A\s*<(?:\?xml|!--|!DOCTYPE|graphml|gexf)",
    "Matrix Market": r"\A\s*%%?MatrixMarket\b(?!.*array)",
    "GML": r"^[ \t]*graph\s*\[",
    "Pajek": r"^[ \t]*\*vertices\b",
    "Newick": r"\A\s*#NEXUS",
    "a Graphviz file": r"^(?:strict )?(?:di)?graph\b[^\n{]{0,200}\{",
    "JSON": r'\A\s*(?:\{\s*"|\[\s*["{\[])',
}
_SUFFIXES = {
    "XML": ".graphml .gexf .xml",
    "GML": ".gml",
    "Newick": ".nwk .newick .tre .tree .treefile .nhx .nw",
    "a Graphviz file": ".dot .gv",
    "edges": ".edges .edgelist .el .cites .ncol .net .mtx",
}


def opening_of(data: bytes) -> str:
    """The ASCII characters at the start of a file, in which every format's keywords are written."""
    return (
        data[:SNIFFED_CHARACTERS].replace(b"\0", b"").decode("ascii", "ignore").replace("\r", "\n")
    )


def graph_format(where: str, text: str) -> str | None:
    """Return the format's name, or None if the text may be a table or a list of edges."""
    for name, pattern in _OPENINGS.items():
        if re.search(pattern, text[:SNIFFED_CHARACTERS], re.MULTILINE | re.IGNORECASE):
            return name
    if is_dense(text):
        return None
    if _opens_a_tree(text[:SNIFFED_CHARACTERS]):
        return "Newick"
    if re.match(r"%\s*(?:sym|asym|bip)\b", text):
        return "edges"
    named = next((name for name, ends in _SUFFIXES.items() if suffix(where) in ends.split()), None)
    return "edges" if named == "Newick" and "(" not in text else named


def _opens_a_tree(opening: str) -> bool:
    """Whether the text starts a Newick tree, and not a title or an edge in brackets."""
    line = re.sub(r"\[[^\[\]]*\]", "", opening).lstrip().partition("\n")[0].rstrip()
    is_whole = "," in line and line.count(";") == 1 and line.endswith(";")
    return line.startswith("(") and (is_whole or line.count("(") > line.count(")"))


def named_ends(cells: Sequence[str]) -> tuple[int, int] | None:
    """Return the positions of the two ends, if these cells are a header that names them."""
    folded = [fold(cell.lstrip("#%")) for cell in cells[:SAMPLED_ROWS]]
    for names in ([_NODE_SUFFIX.sub("", name) for name in folded], folded):
        for source, target in END_NAMES:
            if source in names and target in names:
                return names.index(source), names.index(target)
    return None
