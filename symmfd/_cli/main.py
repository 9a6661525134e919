"""The `symmfd` command.

Modules of commands import the library inside their functions, so that `--help` imports none of it.
"""

import gc
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

import symmfd
from symmfd._cli import (
    classify,
    cluster,
    distance,
    embed,
    learn,
    manifolds,
    plot,
    regress,
    reproduce,
)
from symmfd._cli.outcome import run

_OBJECTS_BETWEEN_SWEEPS = 100_000

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command("list")(manifolds.list_builtins)
app.command()(manifolds.show)
app.command()(manifolds.check)
app.command()(distance.distance)
app.command()(embed.embed)
app.command()(learn.learn)
app.command()(cluster.cluster)
app.command()(classify.classify)
app.command()(regress.regress)
app.command()(plot.plot)
app.command()(reproduce.reproduce)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"symmfd {symmfd.__version__}")
        raise typer.Exit


@app.callback()
def _symmfd(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Write a curved space as a formula; get shortest paths and metric learning on it."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    words = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]

    def invoke() -> None:
        command = typer.main.get_command(app)
        with command.make_context("symmfd", words) as context:
            command.invoke(context)

    if arguments is not None:
        return run(invoke)
    # Imports create many objects and no garbage, so collect garbage seldom, and not at exit.
    gc.set_threshold(_OBJECTS_BETWEEN_SWEEPS)
    status = run(invoke)
    gc.freeze()
    return status
