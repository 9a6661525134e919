"""Read a list of edges: two names on each row, and perhaps a weight or a length.

The reader of tables tells titles, header and data apart by which cells are numbers. Names of nodes
may be anything, so here a row shows itself to be an edge by naming nodes that other rows name.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from unicodedata import normalize

from symmfd._base.errors import InputError, warn
from symmfd._base.words import names_a_length
from symmfd._io.graphs.edge_columns import Row, attributes_of, headed, unheaded
from symmfd._io.graphs.formats import named_ends
from symmfd._io.graphs.listing import MAX_EDGES, Edge, Listing
from symmfd._io.names import names_a_total, short
from symmfd._io.tables.delimited import SEPARATORS, SPACES, declared_separator, split_rows
from symmfd._io.tables.numerals import is_number
from symmfd._io.tables.table import SAMPLED_ROWS, Table, cell_at, check_count

_MARKED = re.compile(r"%|#(?!N/A$|[A-Z/0]+[!?]$)")  # "#N/A" and "#REF!" come from spreadsheets.
_COMMENT = re.compile(r"^[ \t]*(?:(?:[#%]+(?:[ \t].*)?)|%%.*|//.*|```.*)$", re.MULTILINE)
# networkx.write_edgelist ends each line with a Python dictionary.
_DICTIONARY = re.compile(r"([ \t,;|])\{((?:'[^{}\n]*)?)\}$", re.MULTILINE)
_NUMBER_IN_DICTIONARY = re.compile(r"'([^']+)': (?:np\.\w+\()?([^,)]+)")
_KONECT = re.compile(r"%\s*(sym|asym|bip)\b")
_MOST_ROWS_ABOVE_THE_EDGES = 20
_MOST_UNNAMED_COLUMNS = 4  # Two ends, a weight and a time.
_ROWS_THAT_SHOW_A_HABIT = 5


@dataclass(frozen=True)
class _Columns:
    source: int
    target: int
    attributes: dict[str, int]


def parse_edge_list(text: str, where: str) -> Listing:
    """Parse a list of edges. A row with one name is a node, perhaps with no edges."""
    check_count(where, text.count("\n"), MAX_EDGES, "rows")
    konect, third = _KONECT.match(text), _length_name(text)
    text = _DICTIONARY.sub(lambda match: _entry(match, third or "weight"), _COMMENT.sub("", text))
    declared, text = declared_separator(text)
    separator = declared or _separator(text, where)
    rows = _without_comments(list(_filled(text, separator, where)))
    columns, rows = _layout(_without_empty_columns(rows), where, third)
    if konect and konect[1] == "bip":  # Each side numbers its nodes from 1.
        rows = [(n, (f"left {c[0]}", f"right {c[1]}", *c[2:])) for n, c in rows if len(c) > 1]
    listing = _listing(columns, rows, where, decimal_comma=separator == ";")
    if not konect:
        return listing
    edges = (edge._replace(mutual=konect[1] != "asym") for edge in listing.edges)
    return replace(listing, edges=edges, directed=konect[1] == "asym")


def list_table(table: Table) -> Listing:
    """Make a listing of a table that was not text: a workbook, Parquet or an array."""
    cells = zip(*map(table.text, range(len(table.names))), strict=True)
    rows = list(zip(table.lines.tolist(), cells, strict=True))
    if table.has_header and len(table.names) > 1 + (not table.names[0]):
        ends = named_ends(table.names) or ((0, 1) if table.names[0] else (1, 2))
        columns, rows = _under_header(table.names, ends, rows, table.where)
    else:
        columns, rows = _layout(_without_empty_columns(rows), table.where, None)
    return _listing(columns, rows, table.where, decimal_comma=False)


def _listing(columns: _Columns, rows: list[Row], where: str, *, decimal_comma: bool) -> Listing:
    names: dict[str, None] = {}
    spellings: dict[str, str] = {}
    linking, ends = [], []
    for line, cells in rows:
        # An accent may be one character or two, which look the same.
        source, target = (
            name if name.isascii() else spellings.setdefault(normalize("NFC", name), name)
            for name in (cell_at(cells, columns.source), cell_at(cells, columns.target))
        )
        is_last = line == rows[-1][0]
        if is_last and not target and source not in names and names_a_total(source):
            warn(f"{where}:{line}: this row sums up the others, and was left out.")
            break
        if not source or (not target and cell_at(cells, columns.attributes.get("weight"))):
            raise InputError(f"{where}:{line}: one end of this edge is blank. Name both ends.")
        names[source] = None
        if target:
            names[target] = None
            linking.append((line, cells))
            ends.append((source, target))
    if names and not linking:
        raise InputError(
            f"{where}: no row names two nodes. Set the ends of each edge apart with a comma, "
            "a semicolon, a tab or a space."
        )
    _warn_of_misspellings(names, where)
    further = attributes_of(linking, columns.attributes, where, decimal_comma)
    edges = (Edge(a, b, attributes) for (a, b), attributes in zip(ends, further, strict=True))
    return Listing({name: {} for name in names}, edges, directed=False)


def _length_name(text: str) -> str | None:
    """Find a length named in a header that is a comment, or in NetworkX's first dictionary."""
    opening = "\n".join(text.split("\n", _MOST_ROWS_ABOVE_THE_EDGES)[:-1])
    for comment in _COMMENT.findall(opening):
        words = re.split(r"[\s,;|]+", comment.strip("#% \t"))
        if len(words) == 3 and named_ends(words) == (0, 1) and names_a_length(words[2]):
            return words[2]
    dictionary = _DICTIONARY.search(opening)
    keys = dict(_NUMBER_IN_DICTIONARY.findall(dictionary[2] if dictionary else ""))
    return None if "weight" in keys else next(filter(names_a_length, keys), None)


def _entry(dictionary: re.Match[str], key: str) -> str:
    entries = dict(_NUMBER_IN_DICTIONARY.findall(dictionary[2]))
    return dictionary[1] + entries[key] if key in entries else ""


def _separator(text: str, where: str) -> str:
    """Find the separator.

    Names may hold spaces, so any other that splits most rows is preferred.
    """
    samples = {
        separator: [
            cells for _, cells in islice(_filled(text, separator, where, False), SAMPLED_ROWS)
        ]
        for separator in SEPARATORS
    }
    split = {key: sum(len(cells) > 1 for cells in rows) for key, rows in samples.items()}
    best = next(key for key in SEPARATORS if 2 * split[key] >= max(split.values()))
    spaced = samples[SPACES][len(samples[SPACES]) // 2 :]
    if best == "," and all(_commas_are_decimal(cells) for cells in spaced):
        return SPACES
    return SPACES if best == "\t" and _spaces_stand_for_tabs(samples["\t"]) else best


def _spaces_stand_for_tabs(rows: list[tuple[str, ...]]) -> bool:
    tabbed = {cell for cells in rows if len(cells) > 1 for cell in cells}
    if not all(cell and SPACES not in cell for cell in tabbed):
        return False
    spaced = (cells[0].split() for cells in rows if len(cells) == 1 and SPACES in cells[0])
    return any(tabbed.intersection(words[:2]) or all(map(is_number, words)) for words in spaced)


def _commas_are_decimal(cells: Sequence[str]) -> bool:
    return len(cells) == 3 and "," not in cells[0] + cells[1] and is_number(cells[2])


def _filled(text: str, separator: str, where: str, strict: bool = True) -> Iterator[Row]:
    """Yield the rows that hold something, without their trailing blanks and remarks."""
    for line, cells in split_rows(where, text, separator, strict=strict):
        end = cells.index("#") if separator == SPACES and "#" in cells else len(cells)
        while end and not cells[end - 1]:
            end -= 1
        if strict and any("\n" in cell for cell in cells[:2]):
            raise InputError(
                f"{where}:{line}: a quote is opened and runs into the next row. Close it."
            )
        if end:
            yield line, cells[:end]


def _without_comments(rows: list[Row]) -> list[Row]:
    """Read "#word" as a comment, unless the graph is one of hashtags or it is a header."""
    marked = [cells for _, cells in rows if _MARKED.match(cells[0])]
    is_target = any(_MARKED.match(cell_at(cells, 1)) for _, cells in rows)
    if not marked or is_target or 2 * len(marked) > len(rows):
        return rows
    return [row for row in rows if not _MARKED.match(row[1][0]) or named_ends(row[1])]


def _without_empty_columns(rows: list[Row]) -> list[Row]:
    filled = {column for _, cells in rows for column, cell in enumerate(cells) if cell}
    if len(filled) == max(filled, default=-1) + 1:
        return rows
    return [(line, tuple(c for at, c in enumerate(cells) if at in filled)) for line, cells in rows]


def _layout(rows: list[Row], where: str, third: str | None) -> tuple[_Columns, list[Row]]:
    """Return which columns hold what, and the rows below the titles and the header.

    `third` names the third column, if there is no header.
    """
    uses = Counter(name for _, cells in rows for name in set(cells[:2]))
    for top, (_, header) in enumerate(rows[:_MOST_ROWS_ABOVE_THE_EDGES]):
        ends = named_ends(header)
        copies = sum(cells == header for _, cells in rows) if ends else 0
        if ends and all(uses[header[end]] <= copies for end in ends):
            return _under_header(header, ends, rows[top + 1 :], where)
    top = _count_rows_above_edges(rows, uses)
    body = rows[top:]
    header = rows[top - 1][1] if top else ()
    if len(header) > 1 and all(len(cells) <= len(header) for _, cells in body):
        ends = (0, 1) if header[0] else (1, 2)  # An index has no name.
        if len(header) == max(len(cells) for _, cells in body):
            return _under_header(header, ends, body, where)
    _check_unnamed_columns(body, where)
    body = _without_title(body, uses, where)
    _warn_of_possible_header(body, uses, where)
    return _Columns(0, 1, {third: 2} if third else unheaded(body, where)), body


def _without_title(rows: list[Row], uses: Counter[str], where: str) -> list[Row]:
    """Drop a lone word on top as a title, unless the file lists other nodes with no edges."""
    if len(rows) < 2 or any(rows[0][1][1:]) or uses[rows[0][1][0]] > 1:
        return rows
    line, (word, *_) = rows[0]
    if len(rows[1][1]) == 1:
        return rows
    is_node = any(len(cells) == 1 for _, cells in rows[1:])
    warn(
        f"{where}:{line}: read {short(word)!r} as a {'node' if is_node else 'title'}. A title is "
        "plain with '# ' before it, and a node without edges if it follows them."
    )
    return rows if is_node else rows[1:]


def _under_header(
    header: Sequence[str], ends: tuple[int, int], rows: list[Row], where: str
) -> tuple[_Columns, list[Row]]:
    rows = [row for row in rows if row[1] != header]
    for line, cells in rows:
        if len(cells) > len(header):
            raise InputError(
                f"{where}:{line}: {len(cells)} cells under a header of {len(header)}. "
                "Name every column, and put a name in quotes if it holds the separator."
            )
    return _Columns(*ends, headed(header, ends)), rows


def _count_rows_above_edges(rows: list[Row], uses: Counter[str]) -> int:
    """Count the leading rows that name no known node, and are unlike the rows of edges."""
    usual = [cells for _, cells in rows[:SAMPLED_ROWS][min(len(rows), SAMPLED_ROWS) // 2 :]]
    widest = max(map(len, usual), default=0)
    numeric = [
        column
        for column in range(min(widest, _MOST_UNNAMED_COLUMNS))
        if all(is_number(cells[column]) for cells in usual if column < len(cells))
    ]

    has_spaces = any(SPACES in name for cells in usual for name in cells[:2])

    def is_above(cells: Sequence[str]) -> bool:
        if not cells[0]:
            return len(cells) > 2 and 0 in numeric  # The header of an indexed data frame.
        if any(uses[name] > 1 or is_number(name) for name in cells[:2]):
            return False
        if len(cells) == 1 and SPACES in cells[0] and not has_spaces:
            return True
        words = [column for column, cell in enumerate(cells) if not is_number(cell)]
        return words[-1] >= widest or any(column in numeric for column in words)

    most = min(_MOST_ROWS_ABOVE_THE_EDGES, len(rows) - len(usual))
    return next((top for top in range(most) if not is_above(rows[top][1])), most)


def _check_unnamed_columns(rows: list[Row], where: str) -> None:
    """Refuse unnamed cells that could be a matrix, more neighbours or parts of a name."""
    widths = {len(cells) for _, cells in rows if len(cells) > 1}
    most = _MOST_UNNAMED_COLUMNS if len(widths) == 1 else _MOST_UNNAMED_COLUMNS - 1
    for line, cells in rows:
        if len(cells) > most or not all(map(is_number, cells[2:])):
            raise InputError(
                f"{where}:{line}: {short(' '.join(cells))!r} is not two names and a weight. "
                "Put one edge on each row, quote names that hold the separator, and head any "
                "further columns as in 'source,target,weight,year'."
            )


def _warn_of_possible_header(rows: list[Row], uses: Counter[str], where: str) -> None:
    def is_apart(cells: Sequence[str]) -> bool:
        return len(cells) > 1 and uses[cells[0]] == uses[cells[1]] == 1

    if len(rows) <= _ROWS_THAT_SHOW_A_HABIT:
        return
    line, first = rows[0]
    if is_apart(first) and not any(map(is_number, first)):
        if any(is_apart(cells) for _, cells in rows[1:]):
            return
        warn(
            f"{where}:{line}: read {short(first[0])!r} and {short(first[1])!r} as an edge, though "
            "no other row names them. If they are a header, write 'source' and 'target'."
        )


def _warn_of_misspellings(names: Iterable[str], where: str) -> None:
    """Warn of names that differ only as "Bob" and "BOB" do, or 1 and 1.0. They stay two nodes."""
    spellings: dict[str, str] = {}
    for name in names:
        plain = normalize("NFKC", name).casefold().removesuffix(".0").rstrip(".")
        if (other := spellings.setdefault(plain, name)) != name:
            warn(
                f"{where}: read {short(other)!r} and {short(name)!r} as two nodes. If they are "
                "one, spell it one way."
            )
            return
