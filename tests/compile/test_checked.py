"""The checked modes give the answers of the machine code, and stop at an index out of range."""

from typing import Annotated, NamedTuple

import numpy as np
import pytest

import symmfd
from symmfd._compile.kernel import NativeKernel
from symmfd._compile.lanes import by_lane, run_kernel, spread
from symmfd._compile.marks import beyond, compiled
from symmfd._compile.routines import Routine
from symmfd._compile.signature import Float64s, Given, Int64s, Made, Registers, bind

SOURCE = "INPUTS, PARAMETERS, OUTPUTS = 1, 0, 2\ndef kernel(i, p):\n x, = i\n return [x, x * x]"


class Probe(NamedTuple):
    given: Annotated[Float64s, Given("count")]
    kernel: int
    parameters: Annotated[Float64s, Given("none")]
    action: int
    index: int
    work: Annotated[Registers, Made("5")]
    found: Annotated[Float64s, Made("1")]


class Gather(NamedTuple):
    order: Annotated[Int64s, Given("listed", below="rows", least=-1)]
    table: Annotated[Float64s, Given("rows")]


@compiled
def probe(job: Probe) -> None:
    first = second = spread(3.0)
    first += 1.0
    job.work[0], job.work[1] = first, second
    if job.action == 0:
        job.found[0] = (beyond(job.given, 2) if job.index else job.given)[job.index]
    elif job.action == 1:
        job.found[0] = by_lane(beyond(job.work, 1))[job.index]
    elif job.action == 2:
        job.given[job.index] = 1.0
    else:
        run_kernel(job.kernel, job.index, job.work, job.given, beyond(job.work, 2))
        job.found[0] = by_lane(job.work)[3 * 8]


class Local(Routine):
    def function(self):
        return probe


PROBE = Local(Probe, "local.probe")


@pytest.fixture(params=["1", "native"])
def run(request, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("SYMMFD_CHECKED", request.param)
    # The cache's key covers the package's loops only.
    monkeypatch.setenv("SYMMFD_CACHE", str(tmp_path_factory.getbasetemp() / "checked"))
    fixed = {"given": np.arange(4.0), "kernel": NativeKernel(SOURCE, np.empty(0))}
    return lambda action, index: PROBE(**fixed, action=action, index=index).found[0]


def test_indices_in_range_are_followed_and_working_memory_starts_as_nan(run):
    assert [run(0, -2), run(0, 1), run(1, -8), run(1, 0), run(3, 1)] == [0, 3, 4, 3, 16]
    assert np.isnan(run(1, 31))


@pytest.mark.parametrize(
    ("action", "index", "complaint"),
    [
        (0, 2, "index 4 is outside `given`, of length 4"),
        (0, -3, "index -1 is outside `given`"),
        (1, 32, "index 40 is outside `work`, of length 40"),
        (2, 0, "`given` is written to"),
        (3, 2, "index 5 is outside `work`, of length 5"),
    ],
)
def test_an_index_out_of_range_is_an_error_that_names_the_array(run, action, index, complaint):
    with pytest.raises(IndexError, match=complaint):
        run(action, index)


@pytest.mark.parametrize("index", [-2, 3, 10**6])
def test_an_argument_that_holds_an_index_out_of_range_is_refused(index):
    bind(Gather, {"order": np.array([-1, 2]), "table": np.zeros(3)})
    with pytest.raises(IndexError, match=f"Gather.order holds {index}, outside .* -1 to 2"):
        bind(Gather, {"order": np.array([0, index]), "table": np.zeros(3)})


def test_the_solver_gives_the_same_length_as_plain_python(monkeypatch):
    ends = [0.3, 0.2], [1.0, 0.9]
    expected = symmfd.load("helicoid").distance(*ends, rtol=1e-6)
    monkeypatch.setenv("SYMMFD_CHECKED", "1")
    assert symmfd.load("helicoid").distance(*ends, rtol=1e-6) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("mode", ["1", "native"])
@pytest.mark.slow
def test_no_loop_of_the_solver_leaves_its_arrays(python, mode):
    """Search, walls, junctions, the integrator, the graph and the fields, each on a small case."""
    script = """
        import os, numpy as np, symmfd
        from symmfd._geodesics.fields.table import Table
        from symmfd._geodesics.solution import Pairs

        XY, quick = ["x", "y"], {"rtol": 1e-3, "start": "chord"}
        flat = symmfd.Manifold(XY, metric=1)
        hole = symmfd.Manifold(XY, metric=1, constraints=["x^2 + y^2 > 1"])
        layers = symmfd.Manifold(XY, metric="Piecewise((1, y > 0), (4, True))")
        line = np.linspace([0, 0], [1, 1], 6)
        table = Table(flat._space, np.array([[-1.0, -1], [2, 2]]), np.array([8, 8]), 0.01)
        found = [
            hole.distance([-2, 0.9], [2, 0.9], **quick) / 4.005,
            layers.distance([0, -1], [0.1, 1], **quick) / 3.003,
            flat.pairwise(line, method="graph")[0, -1] / 2**0.5,
            table.measured(Pairs(line, np.array([0]), np.array([5])))[0][0] / 2**0.5,
            table.measured(Pairs(np.r_[line, -line], np.arange(8), np.full(8, 11)))[0][0] / 2**0.5,
            symmfd.load("torus").exp([0, 0], [1, 0])[0],
        ]
        if os.environ["SYMMFD_CHECKED"] == "native":
            found.append(symmfd.load("torus").distance([0, 0], [0, 3], rtol=1e-6) / 3)
        print(np.allclose(found, 1, atol=2e-3) or found)
    """
    assert python(script, SYMMFD_CHECKED=mode).communicate()[0] == "True\n"
