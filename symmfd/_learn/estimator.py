"""What every estimator shares: its arguments, the checks of its input, and one BLAS thread."""

import inspect
import math
import re
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import KW_ONLY, dataclass, field
from functools import cache
from typing import Any

import numpy as np
from sklearn import exceptions
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d, validate_data
from threadpoolctl import ThreadpoolController

from symmfd._base.arrays import Floats, Ints
from symmfd._base.errors import InputError, SymmfdError, SymmfdWarning
from symmfd._base.progress import showing_progress
from symmfd._base.threads import SharedContext
from symmfd._learn.distances import Distances
from symmfd._learn.seams import in_one_period
from symmfd._manifold.columns import column_names
from symmfd._manifold.loading import ManifoldLike, resolve
from symmfd._manifold.manifold import Manifold, internals
from symmfd._manifold.vectors import as_array

Seed = int | np.random.RandomState | np.random.Generator | None


class NotFittedError(InputError, exceptions.NotFittedError):
    """An estimator was used before `fit`."""


class InputTypeError(InputError, TypeError):
    """An argument is of the wrong type. Code written for scikit-learn catches a TypeError."""


class UnsettledWarning(SymmfdWarning, exceptions.ConvergenceWarning):
    """A fit was still improving when it reached `max_iter`."""


@contextmanager
def input_errors() -> Iterator[None]:
    """Turn scikit-learn's complaints about input into our own, on one line."""
    try:
        yield
    except SymmfdError:
        raise
    except (TypeError, ValueError) as error:
        without_data = re.sub(r":\narray=.*\]\.\n", ". ", str(error), flags=re.DOTALL)
        kind = InputTypeError if isinstance(error, TypeError) else InputError
        raise kind(" ".join(without_data.split())[:500]) from None


def generator(random_state: Seed) -> np.random.Generator:
    """Read `random_state` as scikit-learn does; a NumPy Generator is accepted too."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    with input_errors():
        return np.random.default_rng(check_random_state(random_state).randint(2**31 - 1, size=4))


def encode_classes(y: Any, n_points: int) -> tuple[np.ndarray, Ints]:
    """Return the sorted classes in `y`, and each point's position among them."""
    if y is None:
        raise InputError("fit requires y to be passed, but the target y is None: give labels.")
    with input_errors():
        y = column_or_1d(y, warn=True)
        if len(y) != n_points:
            raise InputError(f"X has {n_points} rows but y has {len(y)}: give one label a row.")
        if y.dtype.kind in "fO":
            _refuse_unknown_labels(y)
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
    return classes, codes.astype(np.int64)


def _refuse_unknown_labels(y: np.ndarray) -> None:
    for row, label in enumerate(y.tolist()):
        if label is None or (isinstance(label, float) and not math.isfinite(label)):
            raise InputError(f"y[{row}] is missing, NaN or infinite: fit on labelled rows only.")


def encode_targets(y: Any, n_points: int) -> Floats:
    """Return real targets, of shape (n,) or (n, outputs)."""
    if y is None:
        raise InputError("fit requires y to be passed, but the target y is None: give numbers.")
    targets = _finite_numbers(y, "y")
    if len(targets) != n_points:
        raise InputError(f"X has {n_points} rows but y has {len(targets)}: give one target a row.")
    return targets


def checked_weights(sample_weight: Any, n_points: int) -> Floats:
    """Return a weight for each point. None, or one number, weighs them alike."""
    if sample_weight is None:
        return np.ones(n_points)
    given = [sample_weight] * n_points if np.isscalar(sample_weight) else sample_weight
    weights = _finite_numbers(given, "sample_weight")
    if weights.shape != (n_points,):
        raise InputError(
            f"X has {n_points} rows but sample_weight has shape {weights.shape}: give one weight "
            "a row."
        )
    if len(rows := np.flatnonzero(weights < 0)):
        raise InputError(f"sample_weight[{rows[0]}] is negative: give weights of 0 or more.")
    if not weights.any():
        raise InputError("Every sample_weight is zero: give some point a weight above zero.")
    return weights


def _finite_numbers(values: Any, name: str) -> Floats:
    """Return the values as a new array of one or two axes, or refuse any that is not finite."""
    with input_errors():
        numbers = check_array(
            values,
            dtype=np.float64,
            ensure_2d=False,
            ensure_all_finite=False,
            copy=True,
            input_name=name,
        )
    unknown = ~np.isfinite(numbers)
    if np.ma.isMaskedArray(values):
        unknown |= np.ma.getmaskarray(values)
    if len(rows := np.nonzero(unknown)[0]):
        raise InputError(f"{name}[{rows[0]}] is missing, NaN or infinite: leave such rows out.")
    return numbers


_SHARED_ARGUMENTS = """\
ambient : bool
    X holds ambient points, such as unit vectors or shares.
rtol : float or None
    The relative error allowed in a distance that has no closed form. None is 1e-3, or 1e-6
    where a descent needs its gradient.
method : str
    As in `Manifold.distance`. "graph" measures along a neighbour graph on the manifold's
    waypoints or, if it has none, on the training points.
random_state : int, RandomState, Generator or None
n_jobs : int
    Threads; -1 is every core. The result does not depend on it.
verbose : bool
    Show a progress bar on long work."""


@dataclass(eq=False, repr=False)
class ManifoldEstimator(BaseEstimator):
    """An estimator whose first argument is a manifold; fitting resolves it to `manifold_`.

    A subclass is a dataclass that adds its own arguments. In its docstring, the line "$shared"
    stands for those declared here.
    """

    manifold: ManifoldLike = None
    _: KW_ONLY
    ambient: bool = False
    rtol: float | None = None
    method: str = "auto"
    random_state: Seed = None
    n_jobs: int | None = -1
    verbose: bool = False

    manifold_: Manifold = field(init=False)
    n_features_in_: int = field(init=False)

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if cls.__doc__:
            cls.__doc__ = inspect.cleandoc(cls.__doc__).replace("$shared", _SHARED_ARGUMENTS)

    @property
    def _distances(self) -> Distances:
        return Distances(self.rtol, self.method, self.n_jobs)

    def _matrix(self, X: Any, *, reset: bool, stacks: bool = False) -> Floats:
        """Return X as a float64 matrix, perhaps with NaN. `reset` records its columns."""
        with input_errors():
            return validate_data(
                self,
                X,
                reset=reset,
                dtype=np.float64,
                order="C",
                ensure_all_finite=False,
                allow_nd=stacks,
            )

    def _training_points(self, X: Any) -> Floats:
        """Check the points given to `fit`, and resolve the manifold to their dimension."""
        if not isinstance(self.ambient, bool | np.bool_):
            raise InputError(f"ambient = {self.ambient!r}: give True or False.")
        rows = self._rows(X, reset=True)
        self.manifold_ = resolve(self.manifold, shape=rows.shape[1:], ambient=bool(self.ambient))
        self._distances.request(self.manifold_)  # Refuses a bad rtol, method or n_jobs.
        return self._base_points(rows)

    def _new_points(self, X: Any) -> Floats:
        """Check the points given to a fitted estimator."""
        self._require_fitted()
        if order := self._column_order(column_names(X)):
            fitted = list(getattr(self, "feature_names_in_", ()))
            if set(fitted) == set(column_names(X)):
                X = X[fitted]
            elif not fitted or self._column_order():
                return self._base_points(as_array(X, "X"), order)
        return self._base_points(self._rows(X, reset=False))

    def _rows(self, X: Any, *, reset: bool) -> Floats:
        if np.ma.is_masked(X):
            row = np.nonzero(np.ma.getmaskarray(X))[0][0]
            raise InputError(f"X[{row}] has a masked entry. Remove or fill in this point.")
        return self._matrix(X, reset=reset, stacks=True)

    def _base_points(self, rows: Floats, order: list[int] | None = None) -> Floats:
        """Columns named as the coordinates at `fit` are read by name, then and later."""
        if order := order or self._column_order():
            rows = rows.take(order, axis=1)
        inner = internals(self.manifold_)
        points = inner.located(rows, "X") if self.ambient else inner.table(rows, "X")
        if points.ndim != 2:
            raise InputError(f"X has shape {rows.shape}. Give one point a row.")
        return points

    def _as_given(self, points: Floats, axes: int) -> Floats:
        """Undo `_base_points`, for rows of X that had this many axes."""
        if axes > 1:
            return internals(self.manifold_).matrices(points)
        rows = self.manifold_.embed(points).reshape(len(points), -1) if self.ambient else points
        return rows.take(np.argsort(order), axis=1) if (order := self._column_order()) else rows

    def _coordinates(self) -> list[str]:
        """The names of what a row of X holds."""
        manifold = self.manifold_
        return list(manifold.ambient_coordinates if self.ambient else manifold.coordinates)

    def _column_order(self, columns: list[str] | None = None) -> list[int] | None:
        """The column of each coordinate, if these names, or else those at `fit`, settle it."""
        columns = list(getattr(self, "feature_names_in_", ())) if columns is None else columns
        return internals(self.manifold_).column_order(columns, bool(self.ambient), "X")

    def _in_one_period(self, points: Floats) -> Floats:
        """Wrap the training points, so that a fit does not depend on the period they came in."""
        return in_one_period(points, internals(self.manifold_).domain)

    def _progress_bars(self) -> AbstractContextManager[None]:
        """Show the bars of the work inside the block, if `verbose`."""
        return showing_progress() if self.verbose else nullcontext()

    def _warn_unsettled(self, max_iter: int) -> None:
        warnings.warn(
            f"{type(self).__name__} was still improving after max_iter = {max_iter} steps: "
            "raise max_iter.",
            UnsettledWarning,
            stacklevel=3,
        )

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")

    def __sklearn_is_fitted__(self) -> bool:
        # A fit that was refused leaves behind only what the checks themselves set.
        from_checks = {"manifold_", "n_features_in_", "feature_names_in_"}
        return any(name.endswith("_") and name not in from_checks for name in vars(self))


class PointTransformer(OneToOneFeatureMixin, TransformerMixin, ManifoldEstimator):
    """A transformer from points to points, whose columns come out in the coordinates' order."""

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the columns that `transform` gives."""
        self._require_fitted()
        with input_errors():
            names = super().get_feature_names_out(input_features)
        if self._column_order() or len(names) != len(self._coordinates()):
            return np.array(self._coordinates(), dtype=object)
        return names

    def _as_output(self, points: Floats) -> Floats:
        """Ambient points for ambient points, so that each step of a pipeline is set alike."""
        return self.manifold_.embed(points).reshape(len(points), -1) if self.ambient else points


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


#: Holds BLAS to one thread while any fit runs: its rounding depends on its thread count.
#: threadpoolctl has no hold on Apple's Accelerate, which keeps its own count.
single_threaded_blas = SharedContext(lambda: _thread_pools().limit(limits=1, user_api="blas"))
