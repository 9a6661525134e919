"""The public `Manifold`. Each method checks its input, and hands the work to another module."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import lru_cache, partial, wraps
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from symmfd._base.arguments import one_of, real_number, whole_number
from symmfd._base.arrays import Floats, Ints
from symmfd._base.errors import InputError
from symmfd._base.locks import cached_property
from symmfd._definition.definition import Definition
from symmfd._geodesics.dispatch import Geometry
from symmfd._geodesics.solution import Solution
from symmfd._geometry.curvature import scalar_curvature
from symmfd._manifold import plan, tangents
from symmfd._manifold.ambient import ambient_names, are_matrices, are_met, require_embedding
from symmfd._manifold.checks import Finding, run_checks
from symmfd._manifold.columns import listed
from symmfd._manifold.conversion import conversion_errors, warn_of_conversion, with_conversion
from symmfd._manifold.geodesic import Geodesic, record, shaped
from symmfd._manifold.internals import Internals, internals_for
from symmfd._manifold.measure import Measure
from symmfd._manifold.nearest import Index
from symmfd._manifold.pairwise import distance_matrix
from symmfd._manifold.points import are_inside, as_ends, as_points, as_table
from symmfd._manifold.request import Request, generator_from, warn_of
from symmfd._manifold.sizing import sized_for
from symmfd._manifold.typesetting import typeset
from symmfd._manifold.vectors import as_array, as_vectors, flattened, paired

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

    from symmfd._derive.symbolic import Symbolic
    from symmfd._emit.numpy_geometry import Lambdified

_MOST_SAMPLES = 100_000_000

_Method = TypeVar("_Method", bound=Callable[..., Any])


def _sized_by_points(method: _Method) -> _Method:
    """A manifold of matrices whose size was left open hands the call to one of the points' size."""
    names = list(inspect.signature(method).parameters)[1:]

    @wraps(method)
    def call(self: Manifold, *given: Any, **named: Any) -> Any:
        if self._has_open_size:
            points = dict(zip(names, given, strict=False)) | named
            definition = sized_for(self._definition, points)
            self = self if definition is self._definition else shared(definition, self.backend)
        return method(self, *given, **named)

    return cast(_Method, call)


class Manifold:
    """A curved space, compiled from its formula.

    Takes the keys of a manifold file, as text, numbers or SymPy objects. `backend` is "auto",
    "numba" or "numpy". Points are base coordinates of shape (..., dim), broadcast as in NumPy.

    >>> bowl = Manifold(coordinates=["x", "y"], embedding=["x", "y", "x^2 + y^2"])
    >>> round(bowl.distance([0, 0], [1, 0]), 6)
    1.478943
    """

    _has_open_size = False

    def __init__(
        self, coordinates: Any = None, embedding: Any = None, *, backend: str = "auto", **keys: Any
    ) -> None:
        self._compile(
            Definition({"coordinates": coordinates, "embedding": embedding, **keys}), backend
        )

    @classmethod
    def _of(cls, definition: Definition, backend: str) -> Manifold:
        manifold = cls.__new__(cls)
        manifold._compile(definition, backend)
        return manifold

    def _compile(self, definition: Definition, backend: str) -> None:
        one_of("backend", backend, ("auto", "numba", "numpy"))
        self._adopt(definition, Geometry.of(definition, "numba" if backend == "auto" else backend))

    def _adopt(self, definition: Definition, geometry: Geometry) -> None:
        self._definition, self._geometry, self._program = definition, geometry, geometry.program
        self._space, self._domain = self._geometry.space, self._geometry.space.domain

    @property
    def name(self) -> str:
        """The definition's `name`, or else the stem of its file."""
        return self._definition.name

    @property
    def description(self) -> str:
        """The definition's `description`, or an empty string."""
        return self._definition.description

    @property
    def dim(self) -> int:
        """The number of base coordinates."""
        return self._definition.dim

    @property
    def coordinates(self) -> tuple[str, ...]:
        """The names of the base coordinates. A vector `x` gives x0, x1, ..."""
        return self._definition.coordinates

    @property
    def ambient_coordinates(self) -> tuple[str, ...]:
        """The ambient coordinates' names: as declared, or s0, s1, ... Empty with no embedding."""
        return ambient_names(self._space)

    @property
    def parameters(self) -> dict[str, Any]:
        """Each parameter's value, a number or a read-only array.

        >>> symmfd.load("torus", R=4).parameters
        {'R': 4, 'r': 1}
        """
        return dict(self._definition.given_parameters)

    @property
    def backend(self) -> str:
        """What runs the kernels: "numba" for machine code, or "numpy"."""
        return self._program.backend

    @cached_property
    def symbolic(self) -> Symbolic:
        """The derived formulas as SymPy objects, with parameters left as symbols.

        >>> symmfd.load("helicoid").symbolic.metric.shape
        (2, 2)
        """
        from symmfd._derive.formulas import formulas_of
        from symmfd._derive.symbolic import Symbolic

        return Symbolic(formulas_of(self._definition))

    @property
    def lambdified(self) -> Lambdified:
        """NumPy functions of points (..., dim), written by `sympy.lambdify`.

        They are `embedding`, `jacobian`, `metric`, `christoffel` and `acceleration`, which also
        takes velocities. Indices are ordered as in `symbolic`.

        >>> symmfd.load("sphere").lambdified.christoffel([0.5, 1]).shape
        (2, 2, 2)
        """
        return self._program.lambdified

    def with_parameters(self, /, **values: Any) -> Manifold:
        """The same manifold at other values. Only a new size or shape needs compiling.

        >>> symmfd.load("circle").with_parameters(radius=2).distance([0], [1])
        2.0
        """
        return Manifold._of(self._definition.with_values(values), self.backend)

    @_sized_by_points
    def contains(self, b: Any) -> Any:
        """Whether each point meets the bounds and the constraints.

        >>> symmfd.load("sphere").contains([[1, 0], [2, 0]])
        array([ True, False])
        """
        if are_matrices(self._space, b):
            return are_met(self._space, b)
        batch, (points,) = flattened(b=as_vectors(b, "b", self.coordinates))
        return shaped(are_inside(self._space, points), batch)

    @_sized_by_points
    def embed(self, b: Any) -> Floats:
        """The ambient points F(b), of shape (..., ambient dim).

        >>> symmfd.load("circle").embed([0])
        array([1., 0.])
        """
        require_embedding(self._space, "embed")
        return self._at_each(self._space.embed, b)

    @_sized_by_points
    def locate(self, s: Any) -> Floats:
        """The base points whose images are nearest to the ambient points `s`: (..., dim).

        >>> symmfd.load("circle").locate([0, 2]).round(4)
        array([1.5708])
        """
        return self._internals.located(s, "s", are_data=False)

    @_sized_by_points
    def jacobian(self, b: Any) -> Floats:
        """The derivative of F, of shape (..., ambient dim, dim).

        >>> symmfd.load("sphere").jacobian([0, 0]).shape
        (3, 2)
        """
        require_embedding(self._space, "jacobian")
        return self._at_each(self._space.jacobian, b)

    @_sized_by_points
    def metric(self, b: Any) -> Floats:
        """The metric g, of shape (..., dim, dim).

        >>> symmfd.load("circle", radius=3).metric([0])
        array([[9.]])
        """
        return self._at_each(self._space.metric, b)

    @_sized_by_points
    def curvature(self, b: Any) -> Any:
        """The scalar curvature: twice the Gaussian curvature on a surface.

        >>> round(float(symmfd.load("sphere").curvature([0, 0])), 6)
        2.0
        """
        return self._at_each(lambda points: scalar_curvature(self._space, points), b)[()]

    @_sized_by_points
    def distance(
        self,
        a: Any,
        b: Any,
        *,
        method: str = "auto",
        rtol: float | None = None,
        n_jobs: int | None = -1,
        errors: str = "raise",
        time_limit: float | None = None,
        **method_options: Any,
    ) -> Any:
        """The length of the shortest path from `a` to `b`: a float, or an array for a batch.

        Parameters
        ----------
        method : "auto", "closed_form", "spectral", "graph", "bvp" or "sampling".
        rtol : the relative error to reach. A length that misses it comes with a `SymmfdWarning`.
        n_jobs : the number of threads; -1 is every core. The result does not depend on it.
        errors : for a pair that cannot be solved, "raise" or "nan".
        time_limit : seconds for the whole call, compiling aside. A pair with no path by then fails.
        method_options : `start="chord"` skips the search for the shortest geodesic. `n_points`,
            `n_samples` and `random_state` for "sampling".

        Examples
        --------
        >>> symmfd.load("sphere").distance([0, 0], [[0, 1], [0.5, 0]]).round(6)
        array([1. , 0.5])
        """
        request = Request.of(method, self._rtol(rtol), n_jobs, errors, time_limit, method_options)
        given, (a, b) = (a, b), as_ends(self._space, a, b)
        if a.ndim == b.ndim == 1 and (length := request.single(self._geometry, a, b)) is not None:
            return length
        batch, solution, counts = self._solve(a, b, request, keep_curves=False, given=given)
        warn_of(counts)
        return shaped(solution.length, batch)

    @_sized_by_points
    def geodesic(
        self,
        a: Any,
        b: Any,
        *,
        method: str = "auto",
        rtol: float | None = None,
        n_jobs: int | None = -1,
        errors: str = "raise",
        time_limit: float | None = None,
        **method_options: Any,
    ) -> Geodesic:
        """The shortest path, with its error, status and gradient. Options as in `distance`.

        >>> symmfd.load("sphere").geodesic([0, 0], [0, 1]).path([0, 0.5, 1]).shape
        (3, 2)
        """
        request = Request.of(method, self._rtol(rtol), n_jobs, errors, time_limit, method_options)
        given, (a, b) = (a, b), as_ends(self._space, a, b)
        batch, solution, _ = self._solve(a, b, request, keep_curves=True, given=given)
        return record(solution, batch, self._space)

    @_sized_by_points
    def pairwise(
        self,
        X: Any,
        Y: Any = None,
        *,
        out: Any = None,
        method: str = "auto",
        rtol: float | None = None,
        n_jobs: int | None = -1,
        errors: str = "raise",
        time_limit: float | None = None,
        **method_options: Any,
    ) -> Floats:
        """The distances between the rows of `X` and those of `Y`, or of `X` itself: (n, m).

        `out` is an array or a memory map to fill, or the path of a .npy file. A file appears only
        once it is whole, and the same call resumes an interrupted one. Inside
        ``joblib.parallel_config(backend="dask")`` the work goes to the cluster.

        >>> symmfd.load("circle").pairwise([[0], [1]], [[3]]).round(6)
        array([[3.],
               [2.]])
        """
        request = Request.of(method, self._rtol(rtol), n_jobs, errors, time_limit, method_options)
        rows = as_table(self._space, X, "X")
        columns = None if Y is None else as_table(self._space, Y, "Y")
        matrix = distance_matrix(Measure(self._geometry, request), rows, columns, out)
        first = conversion_errors(self._space, X, rows)
        second = first if columns is None else conversion_errors(self._space, Y, columns)
        warn_of_conversion(matrix, first[:, None], second, request.rtol)
        return matrix

    @_sized_by_points
    def nearest(
        self,
        X: Any,
        queries: Any,
        k: int = 1,
        *,
        method: str = "auto",
        rtol: float | None = None,
        n_jobs: int | None = -1,
    ) -> tuple[Floats, Ints]:
        """Distances from each query to its `k` nearest rows of `X`, and their indices: (..., k).

        >>> symmfd.load("circle").nearest([[0], [3]], [[6]])[1]
        array([[0]])
        """
        points = as_table(self._space, X, "X")
        batch, (asked,) = flattened(queries=self._points(queries, "queries"))
        k = whole_number("k", k, 1, len(points))
        request = Request(method, self._rtol(rtol), n_jobs)
        found = self._index(points, asked, request).nearest(asked, k, request)
        first = conversion_errors(self._space, queries, asked)[:, None]
        warn_of_conversion(
            found[0], first, conversion_errors(self._space, X, points)[found[1]], request.rtol
        )
        return found[0].reshape(*batch, k), found[1].reshape(*batch, k)

    @_sized_by_points
    def within(
        self,
        X: Any,
        queries: Any,
        radius: float,
        *,
        method: str = "auto",
        rtol: float | None = None,
        n_jobs: int | None = -1,
    ) -> csr_matrix:
        """The distances up to `radius`, as a sparse matrix with a row for each query.

        Zeros are stored and each row is in order of distance, as scikit-learn's
        ``metric="precomputed"`` takes it. Memory grows with the number of entries.

        >>> symmfd.load("circle").within([[0], [3]], [[6]], radius=1).nnz
        1
        """
        points = as_table(self._space, X, "X")
        _, (asked,) = flattened(queries=self._points(queries, "queries"))
        if not (isinstance(radius, float) and radius == np.inf):
            radius = real_number("radius", radius)
        request = Request(method, self._rtol(rtol), n_jobs)
        found = self._index(points, asked, request).within(asked, radius, request)
        first, second = (
            conversion_errors(self._space, *own) for own in ((queries, asked), (X, points))
        )
        if first.any() or second.any():
            first = first.repeat(np.diff(found.indptr))
            warn_of_conversion(found.data, first, second[found.indices], request.rtol)
        return found

    @_sized_by_points
    def exp(self, b: Any, v: Any) -> Floats:
        """Where the geodesic that leaves `b` with velocity `v` is at time 1.

        >>> symmfd.load("sphere").exp([0, 1], [0.5, 0]).round(6)
        array([0.5, 1. ])
        """
        batch, given = flattened(b=self._points(b, "b"), v=as_vectors(v, "v", self.coordinates))
        return tangents.exponential(self._geometry, *given).reshape(*batch, self.dim)

    @_sized_by_points
    def log(self, a: Any, b: Any, *, n_jobs: int | None = -1) -> Floats:
        """The velocity at `a` of the shortest path that reaches `b` at time 1.

        >>> symmfd.load("circle").log([0], [6]).round(4)
        array([-0.2832])
        """
        a, b = as_ends(self._space, a, b)
        batch, (a, b) = flattened(a=a, b=b)
        return tangents.logarithm(self._geometry, a, b, n_jobs).reshape(*batch, self.dim)

    @_sized_by_points
    def transport(self, a: Any, b: Any, v: Any, *, n_jobs: int | None = -1) -> Floats:
        """The vector `v` at `a`, carried parallel to itself along the shortest path to `b`.

        >>> symmfd.load("circle").transport([0], [2], [0.5]).round(6)
        array([0.5])
        """
        (a, b), v = as_ends(self._space, a, b), as_vectors(v, "v", self.coordinates)
        batch, (a, b, v) = flattened(a=a, b=b, v=v)
        return tangents.transported(self._geometry, a, b, v, n_jobs).reshape(*batch, self.dim)

    @_sized_by_points
    def mean(self, X: Any, weights: Any = None, *, n_jobs: int | None = -1) -> Floats:
        """The Frechet mean: the point with the least weighted sum of squared distances to `X`.

        >>> symmfd.load("circle").mean([[1], [2]]).round(6)
        array([1.5])
        """
        points = as_table(self._space, X, "X")
        given = np.ones(len(points)) if weights is None else as_array(weights, "weights")
        weights = as_vectors(given.reshape(-1, 1), "weights", ["the weight"])[:, 0]
        if len(weights) != len(points) or (weights < 0).any() or not weights.any():
            raise InputError(
                f"a mean needs at least one point, and for its {len(points)} point(s) as many"
                " weights, none negative and not all zero."
            )
        return tangents.weighted_mean(self._geometry, points, weights, n_jobs)

    def sample(self, n: int, random_state: Any = None) -> Floats:
        """`n` points, uniform by area within the `sample` box or drawn by `sampler`: (n, dim).

        >>> symmfd.load("sphere").sample(5, random_state=0).shape
        (5, 2)
        """
        count = whole_number("n", n, 0, _MOST_SAMPLES // self.dim)
        return self._internals.sample(count, generator_from(random_state))

    def check(self) -> list[Finding]:
        """Test the definition. Each finding has a `name`, whether it `passed`, and a `detail`.

        >>> all(finding.passed for finding in symmfd.load("circle").check())
        True
        """
        return run_checks(self._geometry)

    def __mul__(self, other: Manifold) -> Manifold:
        """The product manifold, with this one's coordinates first."""
        if not isinstance(other, Manifold):
            return NotImplemented
        from symmfd._derive.product import product

        backend = "numpy" if "numpy" in (self.backend, other.backend) else "numba"
        return Manifold._of(product(self._definition, other._definition), backend)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Manifold) and self._definition == other._definition

    def __hash__(self) -> int:
        return hash(self._definition)

    def __getstate__(self) -> dict[str, Any]:
        is_open = {"has_open_size": True} if self._has_open_size else {}
        return {"backend": self.backend, **is_open, **self._definition.keys}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._has_open_size = state.pop("has_open_size", False)
        Manifold.__init__(self, **state)

    def __deepcopy__(self, memo: Any) -> Manifold:
        """Nothing about a manifold can change, so a copy may share its compiled code."""
        return self

    def __repr__(self) -> str:
        settings = "".join(f", {setting}" for setting in self._definition.settings())
        return f"<Manifold {self.name}({listed(self.coordinates)}){settings}>"

    def _repr_latex_(self) -> str | None:
        return typeset(self.name, self._definition.settings(), self.symbolic)

    def _at_each(self, function: Any, b: Any) -> Floats:
        batch, (points,) = flattened(b=self._points(b, "b"))
        values: Floats = function(points)
        return values.reshape(batch + values.shape[1:])

    def _solve(
        self, a: Floats, b: Floats, request: Request, keep_curves: bool, given: tuple[Any, Any]
    ) -> tuple[tuple[int, ...], Solution, Ints]:
        """`given` holds the user's own arrays, which a and b were read from."""
        batch, pairs = paired(a, b)
        measure = Measure(self._geometry, request)
        first, second = map(partial(conversion_errors, self._space), given, (a, b))
        solution = with_conversion(
            plan.solve(measure, pairs, keep_curves), first, second, request.rtol
        )
        return batch, solution, measure.checked(pairs, solution.status)

    def _rtol(self, rtol: float | None) -> float:
        return self._space.default_rtol if rtol is None else rtol

    def _index(self, points: Floats, queries: Floats, request: Request) -> Index:
        nodes = np.vstack([points, queries]) if request.method == "graph" else None
        return Index(self._geometry, points, nodes)

    def _points(self, values: Any, argument: str) -> Floats:
        return as_points(self._space, values, argument)

    @cached_property
    def _internals(self) -> Internals:
        return internals_for(self._geometry)


@lru_cache(maxsize=32)
def shared(definition: Definition, backend: str) -> Manifold:
    """One manifold for all the fits of a grid search, with its kernels and roadmaps."""
    return Manifold._of(definition, backend)


def internals(manifold: Manifold) -> Internals:
    """The only way past a manifold's public members, for the other stages of the package."""
    return manifold._internals
