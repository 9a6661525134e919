"""What the three runs of Dijkstra's method take and give.

A graph is in SciPy's compressed rows. Its vertices from `nodes` on are queries: a path may start
or end at one, but never passes through.
"""

from typing import Annotated, NamedTuple

from symmfd._compile.routines import Routine
from symmfd._compile.signature import Float64s, Given, Int32s, Int64s, Made


class ToTargets(NamedTuple):
    """From each source until all its targets are reached."""

    is_wanted: Annotated[Int32s, Given("vertices", written=True)]
    starts: Annotated[Int64s, Given("vertices + 1")]
    neighbours: Annotated[Int32s, Given("edges")]
    weights: Annotated[Float64s, Given("edges")]
    nodes: int
    sources: Annotated[Int64s, Given("runs", below="vertices")]
    #: Source k has the targets from `firsts[k]` up to `firsts[k + 1]`.
    firsts: Annotated[Int64s, Given("runs + 1")]
    targets: Annotated[Int64s, Given("pairs", below="vertices")]
    vertices: int
    runs: int

    lengths: Annotated[Float64s, Made("pairs")]
    #: On the paths from the last source, the vertex before each.
    parents: Annotated[Int32s, Made("vertices")]
    reached: Annotated[Float64s, Made("vertices")]
    settled: Annotated[Int32s, Made("vertices")]
    keys: Annotated[Float64s, Made("vertices")]
    items: Annotated[Int32s, Made("vertices")]
    places: Annotated[Int32s, Made("vertices")]


class Within(NamedTuple):
    """From each source up to a radius. It stops early when the next source might find no room."""

    is_wanted: Annotated[Int32s, Given("vertices")]
    starts: Annotated[Int64s, Given("vertices + 1")]
    neighbours: Annotated[Int32s, Given("edges")]
    weights: Annotated[Float64s, Given("edges")]
    nodes: int
    sources: Annotated[Int64s, Given("runs", below="vertices")]
    radius: float
    #: For how many settled vertices, wanted or not.
    room: int
    vertices: int
    runs: int

    #: How many wanted vertices each source found, or -1 if it was not run; which, and how far.
    sizes: Annotated[Int64s, Made("runs")]
    found: Annotated[Int32s, Made("room + vertices")]
    lengths: Annotated[Float64s, Made("room + vertices")]
    parents: Annotated[Int32s, Made("vertices")]
    settled: Annotated[Int32s, Made("vertices")]
    keys: Annotated[Float64s, Made("vertices")]
    items: Annotated[Int32s, Made("vertices")]
    places: Annotated[Int32s, Made("vertices")]


class Nearest(NamedTuple):
    """Enter each source in the list of every vertex that it is among the `k` nearest to."""

    #: For each vertex, in order of length and then of label.
    lengths: Annotated[Float64s, Given("vertices, k", written=True)]
    nearest: Annotated[Int32s, Given("vertices, k", written=True)]
    starts: Annotated[Int64s, Given("vertices + 1")]
    neighbours: Annotated[Int32s, Given("edges")]
    weights: Annotated[Float64s, Given("edges")]
    nodes: int
    sources: Annotated[Int64s, Given("runs", below="vertices")]
    labels: Annotated[Int64s, Given("runs")]
    vertices: int
    runs: int
    k: int

    parents: Annotated[Int32s, Made("vertices")]
    settled: Annotated[Int32s, Made("vertices")]
    keys: Annotated[Float64s, Made("vertices")]
    items: Annotated[Int32s, Made("vertices")]
    places: Annotated[Int32s, Made("vertices")]


TO_TARGETS = Routine(ToTargets, "dijkstra.to_targets")
WITHIN = Routine(Within, "dijkstra.within")
NEAREST = Routine(Nearest, "dijkstra.nearest")
