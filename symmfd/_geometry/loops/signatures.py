"""What the loops on paths take and give."""

from typing import Annotated, NamedTuple

from symmfd._compile.routines import Routine
from symmfd._compile.signature import (
    Float64s,
    Given,
    Int64s,
    Made,
)


class Splitting(NamedTuple):
    given: Annotated[Float64s, Given("elements, terms, dim")]
    pieces: Annotated[Int64s, Given("elements")]
    most_pieces: int
    #: See `basis.restrictions`.
    restrictions: Annotated[Float64s, Given("most_pieces + 1, most_pieces, terms, terms")]
    elements: int
    terms: int
    dim: int
    all_pieces: int
    results: Annotated[Float64s, Made("all_pieces, terms, dim")]


class Fitting(NamedTuple):
    ends: Annotated[Float64s, Given("segments, 2, dim")]
    spans: Annotated[Float64s, Given("segments")]
    weights: Annotated[Float64s, Given("segments")]
    dim: int
    lines: int
    degree: int
    elements: int
    starts: Annotated[Int64s, Given("lines + 1")]
    element_starts: Annotated[Int64s, Given("lines + 1")]
    #: See `basis.fitting`.
    fit: Annotated[Float64s, Given("degree + 1, 2 * degree + 1")]
    coefficients: Annotated[Float64s, Made("elements, degree + 1, dim")]
    element_spans: Annotated[Float64s, Made("elements")]
    points: Annotated[Float64s, Made("2 * degree + 1, dim")]

    def constants(self) -> tuple[str, ...]:
        return ("dim", "degree") if self.dim == 2 else ()


SPLIT = Routine(Splitting, "splitting.split_elements")
FIT = Routine(Fitting, "fitting.fit_polylines")
