"""Past a limit the refusal is quick and clear, in a process whose memory and time are capped."""

import gzip
import io
import struct
import subprocess
import sys
import zipfile
import zlib

import numpy as np
import openpyxl
import pytest
import scipy.io
import scipy.sparse

from symmfd._io.files import MAX_FILE_BYTES
from symmfd._io.tables.table import MAX_CELLS, MAX_COLUMNS, MAX_ROWS
from symmfd._io.tables.workbooks import MAX_UNPACKED_BYTES

MIB = 2**20
CAPPED_READER = """
import resource, sys
import openpyxl, scipy.io, scipy.sparse
from symmfd import InputError
from symmfd._io.tables.reading import read_table
in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 700 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for path in sys.argv[1:]:
    try:
        print("read", len(read_table(path)))
    except InputError as error:
        print(error, "(out of memory)" * isinstance(error.__cause__, MemoryError))
"""


def long_file(path):
    with path.open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)


def gzip_bomb(path):
    path.write_bytes(gzip.compress(b"0,0\n" * MIB) * 1024)


def many_rows(path):
    path.write_bytes(b"1\n" * (MAX_ROWS + 1))


def many_columns(path):
    path.write_bytes(b"1," * MAX_COLUMNS + b"1\n")


def many_cells(path):
    path.write_bytes((b"1," * 1000 + b"1\n") * (MAX_CELLS // 1000 + 1))


def ragged_rows(path):
    path.write_bytes(b"1,1\n" * 5000 + b"1," * 40_000 + b"1\n")


def endless_line(path):
    path.write_bytes(b"1 " * 10 * MIB)


def endless_quote(path):
    path.write_bytes(b'u,v\n"' + b"x\n" * MIB)


def workbook_with(path, part, chunks):
    plain = io.BytesIO()
    openpyxl.Workbook().save(plain)
    source = zipfile.ZipFile(plain)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as target:
        for name in source.namelist():
            with target.open(name, "w") as member:
                member.writelines(chunks if name == part else [source.read(name)])


def sheet(path, rows, prolog=b""):
    start = b'<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main">'
    xml = [prolog, start, b"<sheetData>", rows, b"</sheetData></worksheet>"]
    workbook_with(path, "xl/worksheets/sheet1.xml", xml)


def workbook_bomb(path):
    workbook_with(path, "xl/worksheets/sheet1.xml", [b" " * MIB] * (MAX_UNPACKED_BYTES // MIB + 1))


def styles_bomb(path):
    workbook_with(path, "xl/styles.xml", [b"<a/>" * MIB] * 5)


def distant_row(path):
    sheet(path, b'<row r="999999999"><c r="A999999999"><v>1</v></c></row>')


def nested_entities(path):
    levels = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    prolog = f'<!DOCTYPE worksheet [<!ENTITY e0 "ha">{levels}]>'.encode()
    sheet(path, b'<row><c t="inlineStr"><is><t>&e10;</t></is></c></row>', prolog)


def npy_that_overstates(path):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)


def matlab_bomb(path):
    scipy.io.savemat(path, {}, appendmat=False)
    packer = zlib.compressobj(1)
    packed = b"".join(packer.compress(bytes(MIB)) for _ in range(MAX_FILE_BYTES // MIB + 1))
    packed += packer.flush()
    path.write_bytes(path.read_bytes() + struct.pack("II", 15, len(packed)) + packed)


def matlab_sparse_giant(path):
    scipy.io.savemat(path, {"X": scipy.sparse.csc_array((10**6, 10**4))}, appendmat=False)


REFUSALS = {
    long_file: "limit of 256 MiB",
    gzip_bomb: "limit of 256 MiB",
    many_rows: "limit of 5,000,000 rows",
    many_columns: "limit of 50,000 columns",
    many_cells: "limit of 20,000,000 cells",
    ragged_rows: "limit of 20,000,000 cells",
    endless_line: "a line is over the limit",
    endless_quote: "Is a closing quote missing?",
    workbook_bomb: "limit of 128 MiB",
    styles_bomb: "limit of 16 MiB",
    distant_row: "limit of 1,048,576 rows",
    nested_entities: "cannot be read as an Excel workbook",
    npy_that_overstates: "damaged or cut short",
    matlab_bomb: "limit of 256 MiB",
    matlab_sparse_giant: "limit of 20,000,000 cells",
}


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
@pytest.mark.slow
def test_files_past_a_limit_are_refused_under_a_cap(tmp_path):
    paths = [tmp_path / write.__name__ for write in REFUSALS]
    for write, path in zip(REFUSALS, paths, strict=True):
        write(path)
    done = subprocess.run(
        [sys.executable, "-c", CAPPED_READER, *paths], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    for line, path, expected in zip(
        done.stdout.splitlines(), paths, REFUSALS.values(), strict=True
    ):
        assert line.startswith(str(path))
        assert expected in line
        assert "out of memory" not in line
