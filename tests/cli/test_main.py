"""What holds for every command: its flags, its start-up, and how it ends."""

import os
import signal
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pytest
import typer

import symmfd
from symmfd._cli import options
from symmfd._cli.main import app
from symmfd._cli.outcome import run

COMMAND = [sys.executable, "-m", "symmfd"]
MANIFOLD = "--set --backend"
WORK = f"{MANIFOLD} --output -o --seed --jobs -j --json"
DATA = f"{WORK} --labels --learn --columns --ambient --as --dissimilarity"
# As released.
FLAGS = {
    "list": "--json",
    "show": f"{MANIFOLD} --latex --code",
    "check": f"{MANIFOLD} --json",
    "distance": f"{WORK} --from --to --pairwise --method --rtol --errors --n-points --n-samples "
    "--model --scheduler --columns --ambient",
    "embed": f"{WORK} --dissimilarity --as",
    "learn": DATA,
    "cluster": f"{DATA} --model --clusters -k",
    "classify": f"{DATA} --model --neighbors -k --tune",
    "plot": f"{WORK} --labels --model --from --to --along --columns --ambient --as --dissimilarity",
    "reproduce": "--data --output -o --seed --jobs -j --json",
}


@pytest.mark.parametrize("name", typer.main.get_command(app).commands)
def test_commands_keep_their_flags_and_the_manual_has_them(name):
    parameters = typer.main.get_command(app).commands[name].params
    flags = {flag for parameter in parameters for flag in parameter.opts if flag[0] == "-"}
    assert flags >= set(FLAGS.get(name, "").split())
    pages = ["commands.md", *{"plot": ["plots.md"], "reproduce": ["paper.md"]}.get(name, [])]
    manual = "".join((Path(__file__).parents[2] / "docs" / p).read_text("utf-8") for p in pages)
    assert [flag for flag in flags if f"`{flag}" not in manual] == []


def test_the_choices_on_offer_are_those_of_the_library():
    from symmfd._learn.embed.dissimilarity import KINDS
    from symmfd._learn.selection.evaluation import LEARNERS

    assert set(map(str, options.Dissimilarity)) == set(KINDS)
    assert set(map(str, options.Learner)) == set(LEARNERS)


def test_help_and_version(cli):
    assert all(name in cli("").out for name in FLAGS)
    assert (cli("cluster -h").status, cli("--version").out) == (0, f"symmfd {symmfd.__version__}\n")


def imported_by(*arguments):
    script = "import sys; from symmfd._cli.main import main; assert not main(); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True
    )
    return set(done.stdout.splitlines()[-1].split())


def test_help_imports_no_numerical_library():
    assert not imported_by("--help") & {"numpy", "yaml", "scipy", "sympy", "sklearn"}


@pytest.mark.slow
def test_a_cached_distance_imports_neither_sympy_nor_scikit_learn(cli):
    assert cli("distance helicoid p.csv", p_csv="a_u,a_v,b_u,b_v\n0,0,1,2\n").status == 0
    for arguments in (["--from", "0,0", "--to", "1,2"], ["p.csv"]):
        modules = imported_by("distance", "helicoid", *arguments)
        assert not modules & {"sympy", "sklearn", "networkx", "matplotlib", "openpyxl"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("lst", "No such command 'lst'"),
        ("show", "Missing argument"),
        ("show torus --nope", "See 'symmfd show --help'"),
        ("show toros", "Did you mean 'torus'"),
        ("show torus --set R", "write NAME=VALUE"),
        ("show torus --set Q=1", "unknown parameter 'Q'"),
        ("show torus --set backend=numpy", "not a parameter"),
        ("cluster torus t.csv -k 2 --jobs 0", "give a number of threads"),
        ("cluster torus t.csv -k 2", "t.csv: no such file"),
        ("cluster torus t.csv -k 2 -o nowhere/out.csv", "nowhere does not exist"),
        ("cluster torus t.csv -k 2 -o out.npy", "written as .csv"),
    ],
)
def test_bad_usage_is_one_line_and_status_2(cli, line, message):
    assert message in cli(line).refusal


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (symmfd.SolverError("no\npath \x1b[31m"), "error: no path [31m\n"),
        (MemoryError(), "out of memory"),
        (OSError(28, "No space left on device", "out.csv"), "out.csv: No space left on device."),
        (KeyError("x"), "a fault in symmfd (KeyError: 'x')"),
        (KeyboardInterrupt(), "interrupted"),
    ],
)
def test_any_other_failure_is_one_line_and_status_1(capsys, error, message):
    def fail():
        warnings.warn("doubt", symmfd.SymmfdWarning, stacklevel=1)
        raise error

    assert run(fail) == 1
    err = capsys.readouterr().err
    assert message in err
    assert err.count("\n") == 1


def test_a_warning_is_one_line_however_often_it_is_raised(capsys):
    assert run(lambda: [warnings.warn("a\nb", symmfd.SymmfdWarning, 1) for _ in range(3)]) == 0
    assert capsys.readouterr().err == "warning: a b\n"


@pytest.fixture
def long_matrix(tmp_path):
    """A command whose output takes seconds to write."""
    np.save(tmp_path / "points.npy", np.random.default_rng(0).normal(size=(3000, 2)))
    return [*COMMAND, "distance", "euclidean", tmp_path / "points.npy", "--pairwise"]


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_the_old_output_and_no_draft(tmp_path, long_matrix, stop):
    output = tmp_path / "D.csv"
    output.write_text("old")
    with subprocess.Popen(
        [*long_matrix, "-o", output],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not list(tmp_path.glob(".D.*")):
            time.sleep(0.01)
        process.send_signal(stop)
        err = process.communicate()[1]
    assert (process.returncode, err.splitlines()[-1]) == (1, "error: interrupted.")
    assert "Traceback" not in err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["D.csv", "points.npy"]
    assert output.read_text() == "old"


def test_a_reader_that_stops_early_ends_the_command_quietly(long_matrix):
    with subprocess.Popen(long_matrix, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.read(6) == b"point0"
        process.stdout.close()
        err = process.stderr.read()
    assert process.returncode == 1
    assert b"rror" not in err


def test_a_table_may_come_from_standard_input_in_an_ascii_locale():
    done = subprocess.run(
        [*COMMAND, "distance", "euclidean", "-", "--pairwise"],
        input="name,x0\nzoë,0\n和,3\n".encode(),
        capture_output=True,
        env={**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"},
        check=True,
    )
    assert done.stdout.decode() == "zoë,和\n0.0,3.0\n3.0,0.0\n"
