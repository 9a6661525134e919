"""Random mixtures of the ways to save a table. SYMMFD_FUZZ multiplies the tries."""

import csv
import io
import random
import warnings

from symmfd import InputError, SymmfdWarning
from symmfd._io.tables.columns import ColumnChoice, match_columns
from symmfd._io.tables.reading import parse_table

TITLES = [
    "Survey",
    "Survey 2024",
    "Site 4, run 2",
    "a; b",
    "# note",
    "Exported by Ada L",
    "Rows: 5",
]
LABELS = [["a", "b"], ["NA", "north east"], ["Route 66", "x, y"], ["a", ""], ["007", "café"], None]
FORMATS = ["{:.0f}", "{:.1f}", "{:.3f}", "{:g}", "{:.6e}", "{!r}"]


def random_table(rng):
    """Return the text of a file and the points that it holds."""
    separator, mark = rng.choice([",.", ",.", ",,", ";.", ";,", "\t.", "\t,", " .", " ,"])
    form, size, labels = rng.choice(FORMATS), rng.choice([1, 10, 2000]), rng.choice(LABELS)
    count, first = rng.choice([1, 2, 3, 5, 12, 40]), rng.choice([None, None, 0, 1])
    cells = [[form.format(rng.uniform(-size, size)) for _ in "uv"] for _ in range(count)]
    rows = [[cell.replace(".", mark) for cell in row] for row in cells]
    header = rng.choice([["u", "v"], ["U ", "V"], ["first", "second"], None])
    if labels:
        # The first is never blank: between spaces, a column with no cells leaves no trace.
        rows = [[*row, rng.choice(labels) if n else labels[0]] for n, row in enumerate(rows)]
        header = header and [*header, "kind"]
    if first is not None:
        rows = [[str(number), *row] for number, row in enumerate(rows, first)]
        header = header and [rng.choice(["", "id"]), *header]
    file = io.StringIO()
    for title in rng.sample(TITLES, rng.choice([0, 0, 1, 2])):
        file.write(title + rng.choice(["\n", "\n\n"]))
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(file, delimiter=separator, quoting=quoting).writerows([header or [], *rows])
    return file.getvalue(), [[float(cell) for cell in row] for row in cells]


def test_a_table_is_read_right_or_with_a_message_and_mostly_right(sweep):
    tries = 1000 * sweep
    rng = random.Random(0)
    right = 0
    for _ in range(tries):
        text, points = random_table(rng)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error", SymmfdWarning)
                table = parse_table("t", text.encode(), ["u", "v"])
                read = table.numbers(match_columns(table, ["u", "v"], ColumnChoice()))
        except (InputError, SymmfdWarning):
            continue
        assert read.tolist() == points, text
        right += 1
    print(f"{tries} tried, {right} read, the rest got a message")
    assert right > 0.8 * tries
