"""What every estimator shares: its manifold, the checks at its edge, and repeatable arithmetic."""

import math
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from typing import Any

import numpy as np
from sklearn import exceptions
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d, validate_data
from threadpoolctl import ThreadpoolController

from symmfd._base.arrays import Floats, Ints
from symmfd._base.errors import InputError, SymmfdError, SymmfdWarning
from symmfd._base.progress import showing_progress
from symmfd._learn.seams import snapped
from symmfd._manifold.loading import ManifoldLike, resolve
from symmfd._manifold.manifold import Manifold, internals

# Of distances. Far below the noise in any data, and quicker than the manifold's own default.
RTOL = 1e-6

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


class ManifoldEstimator(BaseEstimator):
    """An estimator whose first argument is a manifold; fitting resolves it to `manifold_`."""

    manifold: ManifoldLike
    verbose: bool
    manifold_: Manifold
    n_features_in_: int

    def _matrix(self, X: Any, *, reset: bool) -> Floats:
        """Return X as a float64 matrix, perhaps with NaN. `reset` records its columns."""
        with input_errors():
            return validate_data(
                self, X, reset=reset, dtype=np.float64, order="C", ensure_all_finite=False
            )

    def _training_points(self, X: Any) -> Floats:
        """Check the points given to `fit`, and resolve the manifold to their dimension."""
        self.manifold_ = resolve(self.manifold, dim=self._matrix(X, reset=True).shape[1])
        return self._on_manifold(X, reset=True)

    def _new_points(self, X: Any) -> Floats:
        """Check the points given to a fitted estimator."""
        self._require_fitted()
        return self._on_manifold(X, reset=False)

    def _on_manifold(self, X: Any, *, reset: bool) -> Floats:
        """A data frame whose columns are the coordinates is read by name, as a Manifold does."""
        names, columns = list(self.manifold_.coordinates), list(getattr(X, "columns", ()))
        if len(columns) == len(names) and set(columns) == set(names):
            X = X[names]
        return internals(self.manifold_).points(self._matrix(X, reset=reset), "X")

    def _in_one_period(self, points: Floats) -> Floats:
        """Return training points that no longer show which period they were given in."""
        domain = internals(self.manifold_).domain
        rounded = snapped(points, domain.periods)
        return np.where(domain.contains(rounded)[:, None], rounded, domain.wrap(points))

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


class _SingleThreadedBlas:
    """Holds BLAS to one thread while any fit runs: its rounding depends on its thread count."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._fits = 0
        self._limit = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if self._fits == 0:
                self._limit.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
            self._fits += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._fits -= 1
            if self._fits == 0:
                self._limit.close()


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


single_threaded_blas = _SingleThreadedBlas()
