"""Damaged tables give a result or a one-line InputError. SYMMFD_FUZZ multiplies the tries."""

import gzip
import io
import random
import warnings
import zipfile
from contextlib import suppress

import numpy as np
import openpyxl
import pytest
import scipy.io
import scipy.sparse

from symmfd import InputError, SymmfdWarning
from symmfd._io.tables.columns import ColumnChoice, count_coordinates, match_columns
from symmfd._io.tables.labels import read_label_file
from symmfd._io.tables.matrices import is_square, read_matrix
from symmfd._io.tables.reading import read_table
from symmfd._io.tables.triangles import arrange_matrix

POINTS = np.array([[0.0, 1.5], [1.5, 0.0]])
PIECES = [
    *(bytes([byte]) for byte in b",;\t |\"'\n\r#%.-+e019\x00\xff"),
    *(text.encode() for text in ["nan", "1e999", "1,234", "−", "é", "٣", "²", "sep=", "# ", "NA"]),
]


def saved(write, *values, **named):
    file = io.BytesIO()
    write(file, *values, **named)
    return file.getvalue()


def workbook():
    book = openpyxl.Workbook()
    for row in [["u", "v", "label"], [0.5, 1, "a"], [2, 3.5, "b"]]:
        book.active.append(row)
    return saved(book.save)


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 4, 8])):
        at = rng.randrange(len(data) + 1)
        span = slice(at, at + rng.choice([0, 1, 1, 1, 4, 30]))
        byte = bytes([rng.randrange(256)])
        if rng.random() < 0.4:
            data[at : at + 1] = byte
        else:
            data[span] = rng.choice([b"", rng.choice(PIECES), rng.choice(PIECES), data[span] * 2])
    return bytes(data)


def mutated_inside_zip(data, rng):
    source, file = zipfile.ZipFile(io.BytesIO(data)), io.BytesIO()
    victim = rng.choice([*source.namelist(), *["xl/worksheets/sheet1.xml"] * 8])
    with zipfile.ZipFile(file, "w") as target:
        for name in source.namelist():
            part = source.read(name)
            target.writestr(name, mutated(part, rng) if name == victim else part)
    return file.getvalue()


VARIABLES = {
    "X": POINTS,
    "S": scipy.sparse.csc_array(POINTS),
    "label": np.array(["a", "b"], object),
    "notes": {"n": 2},
}
SAMPLES = {
    "commas": (b'Title\n\nid,u,v,label\n1,0.5,1,a\n2,2,3.5,"b,c"\n3,-1,1e3,\n', mutated, 400),
    "semicolons": ("u;v\n0,5;1.234,5\n2;3,5\n".encode("utf-16"), mutated, 200),
    "spaces": (b"# u v\n0.5 1\n2   3.5\n4\t5\n", mutated, 300),
    "matrix": (b",a,b,c\na,0,1,2\nb,1,0,\nc,2,,0\n", mutated, 300),
    "labels": (b"node,label\nx,a\ny,b\nz,\n", mutated, 300),
    "gzip": (gzip.compress(b"u,v\n0.5,1\n2,3.5\n", mtime=0), mutated, 100),
    "npy": (saved(np.save, POINTS), mutated, 200),
    "mat": (saved(scipy.io.savemat, VARIABLES), mutated, 200),
    "packed mat": (saved(scipy.io.savemat, VARIABLES, do_compression=True), mutated, 100),
    "mat 4": (
        saved(scipy.io.savemat, {"X": POINTS, "S": VARIABLES["S"]}, format="4"),
        mutated,
        100,
    ),
    "npz": (saved(np.savez, X=POINTS, label=["a", "b"]), mutated, 100),
    "triangle": (b"4\na\nb 3\nc 5 4\nd 4 5 3\n", mutated, 200),
    "headed triangle": (b",a,b,c\na,0,3,5\nb,,0,4\nc,,,0\n", mutated, 200),
    "market": (b"%%MatrixMarket matrix array real symmetric\n2 2\n0\n1.5\n0\n", mutated, 100),
    "xlsx": (workbook(), mutated, 20),
    "xlsx parts": (workbook(), mutated_inside_zip, 40),
}


def use_in_every_way(path):
    table = read_table(path, ["u", "v"])
    assert all(len(table.text(column)) == len(table) for column in range(len(table.names)))
    with suppress(InputError):
        count_coordinates(table, ColumnChoice(), ["x"])
        assert np.isfinite(table.numbers(match_columns(table, ["u", "v"], ColumnChoice()))).all()
    with suppress(InputError):
        table = read_table(path, (), arrange_matrix)
        is_square(table)
        matrix = read_matrix(table)
        assert matrix.values.shape == (len(matrix.nodes), len(matrix.nodes))
    with suppress(InputError):
        assert len(read_label_file(str(path)).for_nodes(["x", "y"], "graph")) == 2


@pytest.mark.parametrize("kind", SAMPLES)
@pytest.mark.slow
def test_a_damaged_table_is_read_or_refused_in_one_line(kind, tmp_path, sweep):
    sample, mutate, tries = SAMPLES[kind]
    rng, path = random.Random(kind), tmp_path / "table"
    refused = 0
    for _ in range(tries * sweep):
        path.write_bytes(mutate(sample, rng))
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", SymmfdWarning)
                use_in_every_way(path)
        except InputError as error:
            assert str(error).startswith(str(path))
            assert "\n" not in str(error)
            refused += 1
    print(f"{kind}: {tries * sweep} tried, {refused} refused")
    assert refused > 0
