"""The checked arguments of an embedding, and the choice of the method that fits them."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from symmfd._base.arguments import one_of, whole_number
from symmfd._base.arrays import Floats, Ints
from symmfd._base.errors import InputError, SymmfdWarning
from symmfd._learn.embed.layout.budget import affordable_partners, has_quick_distances
from symmfd._learn.embed.layout.fitting import Effort, Layout, lay_out
from symmfd._learn.embed.layout.reweighting import reweighted
from symmfd._learn.embed.layout.shaping import lay_out_and_shape
from symmfd._learn.embed.layout.starts import MOST_DIMENSIONS_FOR_SITES, lengths_between
from symmfd._learn.embed.layout.targets import TargetPairs, Targets
from symmfd._learn.embed.stochastic.descent import LOSSES
from symmfd._learn.embed.stochastic.fitting import on_best_product, on_given_manifold
from symmfd._learn.embed.stochastic.known import Known, known_from
from symmfd._learn.embed.stochastic.pair_loss import pair_loss
from symmfd._learn.parameters import parameter_names
from symmfd._manifold.loading import ManifoldLike, has_free_dimension, resolve, with_dimension
from symmfd._manifold.manifold import Manifold
from symmfd._manifold.product import with_weights

#: In place of a manifold: choose a product of model spaces.
AUTO = "auto"

_DEFAULT_DIMENSION = 2
_MOST_DIMENSIONS_TO_CHOOSE = 128
# A descent draws from whole rows. Its list of pairs is for a start, and for small inputs.
_PARTNERS_OF_A_DESCENT = 200


@dataclass(frozen=True)
class Request:
    #: Flat space of the right dimension, if a product is to be chosen.
    manifold: Manifold
    is_auto: bool
    loss: str
    names: list[str]
    effort: Effort

    @classmethod
    def of(
        cls,
        manifold: ManifoldLike,
        n_components: int | None,
        loss: str,
        learn_parameters: Any,
        effort: Effort,
    ) -> Request:
        one_of("loss", loss, LOSSES)
        if not (isinstance(manifold, str) and manifold == AUTO):
            sized = with_weights(manifold, sized_manifold(manifold, n_components), learn_parameters)
            effort.distances.descent_request(sized)  # Refuses a bad rtol, method or n_jobs.
            return cls(sized, False, loss, parameter_names(sized, learn_parameters), effort)
        if n_components is not None:
            whole_number("n_components", n_components, 1, _MOST_DIMENSIONS_TO_CHOOSE)
        if set(np.ravel(learn_parameters if learn_parameters is not None else [])) - {"weights"}:
            raise InputError(
                "'auto' has only weights, and learns them: leave learn_parameters out."
            )
        return cls(sized_manifold(None, n_components), True, loss, [], effort)

    @property
    def is_stochastic(self) -> bool:
        return self.is_auto or self.loss != "stress"

    def partners(self, n_points: int) -> int:
        """How many pairs to list for each point."""
        count = affordable_partners(self.manifold, n_points)
        return min(count, _PARTNERS_OF_A_DESCENT) if self.is_stochastic else count

    def layout(
        self,
        targets: Targets,
        near: Callable[[], TargetPairs],
        rng: np.random.Generator,
        matrix: Floats | None = None,
        weights: Floats | None = None,
    ) -> Layout:
        """Embed the targets, by whichever engine suits the loss and the size.

        `near` gives the pairs to rank. Without a `matrix`, only the targets' rows are known.
        """
        if not (self.is_stochastic and targets.pairs.values.any()):
            return self._by_stress(targets, rng)
        manifold, effort = self.manifold, self.effort
        ranked = near() if self.loss == "ranking" else targets.pairs[:0]
        known = known_from(targets, matrix, weights, ranked, manifold.dim)
        # On all the pairs, second-order steps go deeper than sampled ones, as a tree needs.
        is_small = self.loss == "distortion" and len(targets.pairs) >= known.n_pairs
        names = ["weights"] if self.is_auto else self.names
        found: list[Layout] = []
        if self.is_auto:
            found.append(on_best_product(known, self.loss, effort, rng))
        else:
            # Only the stress's search finds the way round a hole or a circle.
            is_quick = has_quick_distances(manifold)
            needs_start = manifold.dim <= MOST_DIMENSIONS_FOR_SITES or not is_quick
            if needs_start or is_small:
                found.append(self._by_stress(targets, rng))
                if self.loss == "distortion":
                    found = [reweighted(found[0], targets, names, effort, rng)]
                    if needs_start and (is_small or not is_quick):
                        return found[0]
            start = found[0] if needs_start else None
            descended = on_given_manifold(manifold, known, start, self.loss, names, effort, rng)
            found = [*found, descended] if self.loss == "distortion" else [descended]
        if is_small:
            found.append(reweighted(found[-1], targets, names, effort, rng))
        return found[0] if len(found) == 1 else min(found, key=partial(self._distortion, known))

    def _distortion(self, known: Known, layout: Layout) -> float:
        def lengths(sources: Ints) -> Floats:
            found = lengths_between(
                layout.manifold, layout.points[sources], layout.points, self.effort.distances.n_jobs
            )
            return found / (layout.scale * known.unit)

        return pair_loss(known, lengths, is_relative=True)

    def _by_stress(self, targets: Targets, rng: np.random.Generator) -> Layout:
        effort = self.effort
        if self.names and targets.pairs.values.any():
            layout = lay_out_and_shape(self.manifold, targets, self.names, effort, rng)
        else:
            layout = lay_out(self.manifold, targets, effort, rng)
        if layout.n_unsolved:
            warnings.warn(
                f"No path was found between {layout.n_unsolved} pairs of the embedded points, so "
                "they were not fitted. Check that the manifold's domain is in one piece.",
                SymmfdWarning,
                stacklevel=4,
            )
        return layout


def sized_manifold(manifold: ManifoldLike, n_components: int | None) -> Manifold:
    """Return the manifold with `n_components` coordinates, if its dimension is free."""
    dim = None if n_components is None else whole_number("n_components", n_components)
    if not isinstance(manifold, Manifold) and has_free_dimension(manifold):
        return resolve(manifold, dim=dim or _DEFAULT_DIMENSION)
    resolved = resolve(manifold)
    if dim is None or dim == resolved.dim:
        return resolved
    if "dim" not in resolved.parameters:
        raise InputError(
            f"{dim} dimensions were asked for, but {resolved.name} always has {resolved.dim}: "
            "leave the dimension out."
        )
    return with_dimension(resolved, dim)
