"""What MMC, LMNN and NCA share: the metric ρ(La, Lb), and the order in which it is learned."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np

from symmfd._base.arguments import real_number, whole_number
from symmfd._base.arrays import Floats, Ints
from symmfd._base.errors import InputError, SolverError, SymmfdWarning
from symmfd._base.progress import progress
from symmfd._learn.distances import Distances
from symmfd._learn.estimator import PointTransformer, generator, single_threaded_blas
from symmfd._learn.metric.descent import Descent
from symmfd._learn.metric.families import Family, LinearMaps, ParameterValues
from symmfd._learn.metric.learned import Learned, discriminants, unlearned
from symmfd._learn.metric.supervision import Supervision
from symmfd._learn.metric.validation import N_FOLDS, share_to_keep
from symmfd._learn.parameters import Parameters, parameter_names
from symmfd._learn.seams import (
    choose_seams,
    cut_open,
    in_one_copy,
    in_one_period,
    torn_axes,
    torn_by_gluings,
)
from symmfd._manifold.internals import Cost
from symmfd._manifold.loading import resolve
from symmfd._manifold.manifold import Manifold, internals
from symmfd._manifold.product import with_weights

Advance = Callable[[int], None]
#: What a learner finds out about the points before it descends, such as their neighbours.
Plan = TypeVar("Plan")


class LeftDomainWarning(SymmfdWarning):
    """L moved new points out of the domain, and they were put back."""


class SeamWarning(SymmfdWarning):
    """L parts neighbours across the seam of a circle that the data goes all round."""


@dataclass(eq=False, repr=False, kw_only=True)
class LinearMetric(PointTransformer, Generic[Plan]):
    """A learner whose result is a linear map of the base space, and values for parameters."""

    regularization: float = 1.0
    n_components: int | None = None
    learn_parameters: Any = None
    linear: bool = True
    validate: bool = False
    max_iter: int = 1000
    tol: float = 1e-4

    components_: Floats = field(init=False)
    seams_: Floats = field(init=False)
    kept_: float = field(init=False)
    n_iter_: int = field(init=False)

    #: Whether `validate` asks that classes be compact, and not only that neighbours agree.
    _is_for_clusters = False

    def transform(self, X: Any) -> Floats:
        """Return L·b for each base point b in X, shape (n, n_components).

        Distances between the results are those of `manifold_`, or Euclidean if L drops dimensions.
        A periodic coordinate is first brought into the period that starts at `seams_`. A point
        that L moves out of the domain is put back just inside, with a warning; this never
        happens to a training point.
        """
        target, moved = self._image(self._new_points(X))
        return self._as_output(moved) if target is self.manifold_ else moved

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the coordinates' names, or such as lmnn0 and lmnn1 if L drops dimensions."""
        names = super().get_feature_names_out(input_features)
        if (count := len(self.components_)) == self.manifold_.dim:
            return names
        return np.array([f"{type(self).__name__.lower()}{k}" for k in range(count)], dtype=object)

    def _learned_names(self) -> list[str]:
        return parameter_names(self.manifold_, self.learn_parameters)

    def _apply(self, points: Floats) -> Floats:
        """Transform points that are already checked, for a caller that stays on `manifold_`."""
        target, moved = self._image(points)
        if target is not self.manifold_:
            raise InputError(
                f"This model maps into {target.dim} dimensions, off {self.manifold_.name}: "
                "learn one without --components."
            )
        return moved

    def _image(self, points: Floats) -> tuple[Manifold, Floats]:
        """Transform points that are already checked, and say on which manifold they then lie."""
        learned = Learned(self.manifold_, self.components_, self.seams_)
        moved, outside = learned.moved(points)
        if len(outside):
            warnings.warn(
                f"The learned map moves {len(outside)} of {len(points)} points out of the domain "
                f"of {self.manifold_.name}, the first being X[{outside[0]}]; they were put back "
                "just inside. Learn from points that cover the same region.",
                LeftDomainWarning,
                stacklevel=4,
            )
        return learned.target, moved

    def _plan(
        self, manifold: Manifold, points: Floats, supervision: Supervision, distances: Distances
    ) -> tuple[Plan, Ints]:
        """Return the plan, and pairs of rows that should stay close."""
        raise NotImplementedError

    def _descend(
        self, family: Family, supervision: Supervision, plan: Plan, advance: Advance
    ) -> Descent:
        raise NotImplementedError

    def _fit(self, points: Floats, supervision: Supervision) -> None:
        self.manifold_ = manifold = with_weights(
            self.manifold, self.manifold_, self.learn_parameters
        )
        names, n_rows = self._checked_options(supervision)
        descents = (self.linear + bool(names) * (1 + self.linear)) * (1 + N_FOLDS * self.validate)
        bar = progress(type(self).__name__, descents * self.max_iter, verbose=self.verbose)
        with single_threaded_blas, bar as advance:
            learn, share = partial(self._learn, names, n_rows, advance), 1.0
            if self.validate:
                rng, is_for_clusters = generator(self.random_state), self._is_for_clusters
                share = share_to_keep(
                    learn, manifold, points, supervision, is_for_clusters, rng, self._distances
                )
            learned = learn(points, supervision).partly(share, points) if share else None
        if learned is None:
            learned, share = unlearned(manifold, points, n_rows), 0.0
        self.manifold_, self.components_ = learned.manifold, learned.matrix
        self.seams_, self.n_iter_, self.kept_ = learned.seams, learned.n_steps, share
        if not learned.settled:
            self._warn_unsettled(self.max_iter)
        if not learned.is_identity:
            _warn_of_tears(learned, points)

    def _checked_options(self, supervision: Supervision) -> tuple[list[str], int]:
        """Return the parameters to learn, and the number of rows that L will have."""
        manifold = self.manifold_
        whole_number("max_iter", self.max_iter)
        for name in ("regularization", "tol"):
            real_number(name, getattr(self, name))
        for name in ("linear", "validate"):
            if not isinstance(getattr(self, name), bool | np.bool_):
                raise InputError(f"{name} = {getattr(self, name)!r}: give True or False.")
        names = self._learned_names()
        if not (self.linear or names):
            raise InputError(
                "With linear=False there is nothing to learn: name some of the manifold's "
                "parameters in learn_parameters."
            )
        if self.validate and supervision.pairs is not None:
            raise InputError("validate=True scores held-out rows by their labels: give y.")
        if self.n_components is None:
            return names, manifold.dim
        n_rows = whole_number("n_components", self.n_components, 1, manifold.dim)
        if n_rows < manifold.dim and (names or not internals(manifold).is_scale_free):
            raise InputError(
                f"n_components = {n_rows} is for flat space, without learn_parameters: a map into "
                f"fewer dimensions would leave {manifold.name} behind. Leave n_components out."
            )
        return names, n_rows

    def _learn(
        self,
        names: list[str],
        n_rows: int,
        advance: Advance,
        points: Floats,
        supervision: Supervision,
    ) -> Learned:
        """Learn from chords alone if that is accurate before and after.

        Otherwise learn with a search.
        """
        distances = self._distances
        learn = partial(self._learn_in_turn, names, n_rows, advance, points, supervision)
        is_solved = distances.cost(self.manifold_) == Cost.SOLVER
        if is_solved and not distances.search_matters(self.manifold_, points):
            with suppress(SolverError):
                learned = learn(distances.unsearched())
                if not distances.search_matters(learned.target, learned.moved(points)[0]):
                    return learned
        return learn(distances)

    def _learn_in_turn(
        self,
        names: list[str],
        n_rows: int,
        advance: Advance,
        points: Floats,
        supervision: Supervision,
        distances: Distances,
    ) -> Learned:
        """Learn the parameters, then L, then the parameters again at the points that L gives."""
        learned = Learned(self.manifold_, np.eye(self.manifold_.dim), np.zeros(self.manifold_.dim))
        if names:
            parameters = Parameters(self.manifold_, names, points)
            learned = replace(learned, parameters=parameters, u=np.zeros(len(parameters)))
            learned = self._learn_values(learned, points, supervision, distances, advance)
        if self.linear:
            learned = self._learn_map(learned, n_rows, points, supervision, distances, advance)
            old, new = (internals(m).domain.periods for m in (self.manifold_, learned.manifold))
            if names and np.array_equal(old, new):  # The seams rest on the periods.
                learned = self._learn_values(
                    learned, learned.moved(points)[0], supervision, distances, advance
                )
        return learned

    def _learn_values(
        self,
        learned: Learned,
        points: Floats,
        supervision: Supervision,
        distances: Distances,
        advance: Advance,
    ) -> Learned:
        assert learned.parameters is not None and learned.u is not None
        family = ParameterValues(learned.parameters, points, learned.u[:, None], distances)
        plan = self._plan(learned.manifold, points, supervision, distances)[0]
        result = self._descend(family, supervision, plan, advance)
        manifold = family.at(result.matrix)[0]
        return _after(result, replace(learned, manifold=manifold, u=result.matrix[:, 0]))

    def _learn_map(
        self,
        learned: Learned,
        n_rows: int,
        points: Floats,
        supervision: Supervision,
        distances: Distances,
        advance: Advance,
    ) -> Learned:
        manifold, domain = learned.manifold, internals(learned.manifold).domain
        points = in_one_period(in_one_copy(manifold, points), domain)
        plan, close_pairs = self._plan(manifold, points, supervision, distances)
        seams = choose_seams(points, domain.periods, close_pairs)
        points, start = cut_open(points, domain.periods, seams), np.eye(manifold.dim)
        if n_rows < manifold.dim:
            manifold, start = resolve(None, dim=n_rows), discriminants(points, close_pairs, n_rows)
            plan = self._plan(manifold, points @ start.T, supervision, distances)[0]
        result = self._descend(
            LinearMaps(manifold, points, start, distances), supervision, plan, advance
        )
        return _after(result, replace(learned, matrix=result.matrix, seams=seams))


def _after(descent: Descent, learned: Learned) -> Learned:
    n_steps, settled = learned.n_steps + descent.n_steps, learned.settled and descent.settled
    return replace(learned, n_steps=n_steps, settled=settled)


def _warn_of_tears(learned: Learned, points: Floats) -> None:
    manifold = learned.manifold
    points = in_one_copy(manifold, points)
    axes = torn_axes(internals(manifold).space, points, learned.seams, learned.matrix)
    if axes := axes or torn_by_gluings(manifold, points, learned.moved(points)[0]):
        names = " and ".join(manifold.coordinates[axis] for axis in axes)
        warnings.warn(
            f"The data goes all round {names} on {manifold.name}, and the learned map tears it "
            "open: neighbours on either side of the seam end up apart. Weights tear nothing: build "
            "the space with symmfd.product, and pass learn_parameters=['weights'] and linear=False "
            "(--learn-parameters weights --no-linear).",
            SeamWarning,
            stacklevel=4,
        )
