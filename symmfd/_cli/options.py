"""The arguments and options that several commands take."""

from enum import Enum
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from symmfd._base.errors import InputError


class _Choice(str, Enum):
    def __str__(self) -> str:
        return str(self.value)


class Backend(_Choice):
    auto = "auto"
    numba = "numba"
    numpy = "numpy"


class Learner(_Choice):
    mmc = "mmc"
    lmnn = "lmnn"
    nca = "nca"


class AnyLearner(_Choice):
    mmc = "mmc"
    lmnn = "lmnn"
    nca = "nca"
    density = "density"


class Dissimilarity(_Choice):
    hops = "hops"
    neighbourhood = "neighbourhood"
    diffusion = "diffusion"
    lengths = "lengths"


class Method(_Choice):
    auto = "auto"
    closed_form = "closed_form"
    spectral = "spectral"
    bvp = "bvp"
    sampling = "sampling"
    graph = "graph"


class Start(_Choice):
    search = "search"
    chord = "chord"


class Unsolved(_Choice):
    stop = "raise"
    nan = "nan"


class DataKind(_Choice):
    table = "table"
    graph = "graph"


class RelationKind(_Choice):
    graph = "graph"
    matrix = "matrix"


def word(choice: _Choice | None) -> str | None:
    return None if choice is None else str(choice)


def column_names(option: str | None) -> list[str]:
    return [name.strip() for name in option.split(",")] if option else []


def refuse_together(given: dict[str, object]) -> None:
    """Refuse more than one of these options, by name and value."""
    names = [name for name, value in given.items() if value not in (None, False)]
    if len(names) > 1:
        raise InputError(f"{names[0]} and {names[1]} do not go together: leave one out.")


def _not_zero(jobs: int) -> int:
    if jobs == 0:
        raise BadParameter("give a number of threads, or -1 for every core.")
    return jobs


ManifoldName = Annotated[
    str, Argument(metavar="MANIFOLD", help="A built-in name (see 'symmfd list') or a YAML file.")
]
DataPath = Annotated[str, Argument(metavar="DATA", help="A table of points, or a graph.")]

Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="A parameter of the manifold. May be repeated."),
]
BackendOption = Annotated[
    Backend, Option("--backend", help="numba compiles the formulas; numpy does not.")
]
Output = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        metavar="FILE",
        readable=False,
        help="Write the table here (.csv, .tsv, .xlsx, .parquet, .arrow), not to standard output.",
    ),
]
Json = Annotated[
    bool, Option("--json", help="Print only the summary, as JSON. A table then needs -o.")
]
Seed = Annotated[
    int, Option("--seed", metavar="N", min=0, max=2**32 - 1, help="Fixes all random choices.")
]
Jobs = Annotated[
    int, Option("--jobs", "-j", metavar="N", callback=_not_zero, help="Threads; -1 is every core.")
]
Columns = Annotated[
    str | None,
    Option(
        "--columns",
        metavar="A,B,...",
        help="The columns of the coordinates, in order: names, or numbers from 1.",
    ),
]
Ambient = Annotated[
    bool,
    Option(
        "--ambient", help="Points are in ambient coordinates; the nearest on the manifold serve."
    ),
]
As = Annotated[DataKind | None, Option("--as", help="What DATA holds, where that is in doubt.")]
DissimilarityOption = Annotated[
    Dissimilarity | None,
    Option(
        "--dissimilarity",
        help="How the nodes of a graph are compared: lengths if its edges have them, else hops.",
    ),
]
ModelPath = Annotated[
    str | None, Option("--model", metavar="FILE", help="Use a metric saved by 'symmfd learn'.")
]
Learn = Annotated[
    AnyLearner | None,
    Option("--learn", help="First learn a metric: from the labels, or the density of all rows."),
]
Rtol = Annotated[
    float | None, Option("--rtol", metavar="X", help="The relative error allowed in a distance.")
]
MethodOption = Annotated[
    Method, Option("--method", help="The solver; graph measures along a neighbour graph.")
]

_LABELS = "A column, a node attribute, or a file of node,label. A blank label is unknown."
Labels = Annotated[str, Option("--labels", metavar="SOURCE", help=_LABELS)]
OptionalLabels = Annotated[str | None, Option("--labels", metavar="SOURCE", help=_LABELS)]
