import csv
import io
import json
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

import pytest

from symmfd._cli.main import main


@dataclass(frozen=True)
class Outcome:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.status == 0, self.err
        return list(csv.DictReader(io.StringIO(self.out)))

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def number(self):
        assert self.status == 0, self.err
        return float(self.out)

    @property
    def refusal(self):
        """The message of a command that was refused as it should be."""
        message = re.sub(r"(?m)^.*\d+% \S+\n", "", self.err)  # A slow machine shows progress.
        assert (self.status, self.out, message.count("\n")) == (2, "", 1), self.err
        return message


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run a command line in an empty folder. Keywords are files to write: t_csv is t.csv."""
    monkeypatch.chdir(tmp_path)

    def run(line, **files):
        for name, text in files.items():
            Path(".".join(name.rsplit("_", 1))).write_text(text, encoding="utf-8")
        status = main(shlex.split(line))
        return Outcome(status, *capsys.readouterr())

    return run
