"""Choose k, the dimension, the dissimilarity and the learner from the labelled points alone.

Choosing is part of fitting. The error that is reported comes from repeating the whole choice
without each fold, and then predicting that fold (nested cross-validation). Of a graph only the
edges are used, so its embeddings can be shared by all the folds.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import networkx as nx
import numpy as np

from symmfd._base.arguments import one_of
from symmfd._base.arrays import Floats, Ints
from symmfd._base.errors import SymmfdWarning
from symmfd._base.progress import progress
from symmfd._learn.distances import DEFAULT, Distances
from symmfd._learn.embed.dissimilarity import KINDS, Edges, edges_of, measure
from symmfd._learn.embed.graphs import graph_targets
from symmfd._learn.embed.layout.budget import affordable_partners, has_quick_distances
from symmfd._learn.embed.layout.fitting import Effort, classical_layout, lay_out
from symmfd._learn.embed.layout.targets import N_NEAREST
from symmfd._learn.embed.lengths import default_kind
from symmfd._learn.embed.request import sized_manifold
from symmfd._learn.estimator import Seed, generator, single_threaded_blas
from symmfd._learn.folds import UNKNOWN, fold_numbers
from symmfd._learn.selection.candidates import NEIGHBOR_COUNTS, Selector, View
from symmfd._learn.selection.evaluation import (
    LEARNERS,
    Classification,
    check_voters,
    encode_labels,
)
from symmfd._learn.selection.setup import PLAIN, Setup
from symmfd._manifold.manifold import Manifold, internals

_FOLDS = 5
_MOST_SCORED_ROWS = 3000
# An embedding has few dimensions, so a learner gains little from more rows than this.
_MOST_NODES_TO_LEARN_FROM = 300

# The first is the default, which another must clearly beat.
_DISSIMILARITIES = (
    ("diffusion", True),
    ("diffusion", False),
    ("neighbourhood", True),
    ("hops", True),
    ("lengths", True),
)
_FEW_DIMENSIONS, _MANY_DIMENSIONS, _MANY_DIMENSIONS_BY_SOLVER = 4, 16, 8
_PAIRS, _LEAST_PARTNERS = 40_000, 32
_EFFORT = Effort(max_steps=75, tolerance=1e-3)


@dataclass(frozen=True)
class Recipe:
    """How a graph was embedded. `kind` and `lazy` are as in `graph_dissimilarity`.

    MDS that is not `relaxed` stops at its classical start. That keeps only the broadest patterns,
    which serves better where single edges are mostly noise.
    """

    kind: str
    lazy: bool
    relaxed: bool


@dataclass(frozen=True)
class Tuned:
    """The classification under the chosen settings. Its `error` accounts for the choosing."""

    classification: Classification
    manifold: Manifold
    """In the chosen dimension."""
    points: Floats
    """The base points that were classified, before any learned metric."""
    weights: str
    learn: str | None
    kind: str | None = None
    lazy: bool = True
    relaxed: bool = True


def tune_table(
    manifold: Manifold,
    X: Any,
    labels: Iterable[Any],
    *,
    n_neighbors: int | None = None,
    learn: str | None = None,
    may_learn: bool = True,
    setup: Setup = PLAIN,
    random_state: Seed = None,
    distances: Distances = DEFAULT,
) -> Tuned:
    """Classify base points. A setting that is given is kept, and the others are chosen."""
    points = internals(manifold).points(X, "X")
    classes, codes = _rarest_first(labels, len(points))
    learners = [None, *LEARNERS] if learn is None and may_learn else [learn]
    selector = _selector(
        codes, n_neighbors, learners, len(points), generator(random_state), distances, setup
    )
    view = selector.view(manifold, points, np.flatnonzero(codes != UNKNOWN))
    return _tune(selector, [view], classes, codes)[0]


def tune_graph(
    manifold: Manifold,
    graph: nx.Graph,
    labels: Iterable[Any],
    *,
    kind: str | None = None,
    n_components: int | None = None,
    n_neighbors: int | None = None,
    learn: str | None = None,
    setup: Setup = PLAIN,
    random_state: Seed = None,
    distances: Distances = DEFAULT,
) -> Tuned:
    """Classify the nodes of a graph; `labels` has an entry for each, in the graph's order.

    The dimension is chosen if the manifold has a `dim` parameter. A setting that is given is kept.
    """
    edges = edges_of(graph)
    classes, codes = _rarest_first(labels, edges.n_nodes)
    rng = generator(random_state)
    learners = [None, "lmnn"] if learn is None else [learn]
    selector = _selector(
        codes, n_neighbors, learners, _MOST_NODES_TO_LEARN_FROM, rng, distances, setup
    )
    usable = [each for each in KINDS if each != "lengths" or default_kind(graph) == each]
    kinds = usable if kind is None else [one_of("kind", kind, KINDS)]
    dissimilarities = [entry for entry in _DISSIMILARITIES if entry[0] in kinds]
    spaces = _spaces(manifold, n_components)
    labelled = np.flatnonzero(codes != UNKNOWN)
    embedding_rng = np.random.default_rng(selector.seed)
    views, recipes = [], []
    with single_threaded_blas, progress("Embedding", len(dissimilarities) * len(spaces)) as advance:
        for recipe, space, points in _embeddings(
            edges, dissimilarities, spaces, embedding_rng, distances.n_jobs
        ):
            views.append(selector.view(space, points, labelled))
            recipes.append(recipe)
            advance(1)
    tuned, chosen = _tune(selector, views, classes, codes)
    return replace(tuned, **asdict(recipes[chosen]))


def _rarest_first(labels: Iterable[Any], n_points: int) -> tuple[np.ndarray, Ints]:
    """Number the classes so that a tied vote goes to the rarer, which had fewer to send.

    The other way round, a held-out row would also break ties in favour of its own class.
    """
    classes, codes = encode_labels(labels, n_points)
    return classes[::-1], np.where(codes == UNKNOWN, UNKNOWN, len(classes) - 1 - codes)


def _spaces(manifold: Manifold, n_components: int | None) -> list[tuple[Manifold, bool]]:
    """Return the manifolds to embed in, each with whether to relax the embedding there."""
    own = sized_manifold(manifold, n_components)
    if n_components is not None or "dim" not in own.parameters:
        return [(own, True), (own, False)]
    most = _MANY_DIMENSIONS if has_quick_distances(own) else _MANY_DIMENSIONS_BY_SOLVER
    few, many = (sized_manifold(own, dim) for dim in (_FEW_DIMENSIONS, most))
    return [(many, True), (many, False), (few, False), (own, True)]


def _embeddings(
    edges: Edges,
    dissimilarities: Sequence[tuple[str, bool]],
    spaces: Sequence[tuple[Manifold, bool]],
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Iterator[tuple[Recipe, Manifold, Floats]]:
    n_partners = max(_LEAST_PARTNERS, _PAIRS // edges.n_nodes)
    if not has_quick_distances(spaces[0][0]):
        n_partners = affordable_partners(spaces[0][0], edges.n_nodes)
    effort = replace(_EFFORT, distances=Distances(n_jobs=n_jobs))
    for kind, lazy in dissimilarities:
        targets = graph_targets(edges, measure(edges, kind, lazy=lazy), n_partners, N_NEAREST, rng)
        for space, relaxed in spaces:
            if relaxed:
                points = lay_out(space, targets, effort, rng).points
            else:
                points = classical_layout(space, targets, rng)
            yield Recipe(kind, lazy, relaxed), space, points


def _selector(
    codes: Ints,
    n_neighbors: int | None,
    learners: Sequence[str | None],
    most_rows: int,
    rng: np.random.Generator,
    distances: Distances,
    setup: Setup,
) -> Selector:
    seed = int(rng.integers(2**31))
    labelled = np.flatnonzero(codes != UNKNOWN)
    for learn in filter(None, learners):
        one_of("learn", learn, LEARNERS)
    counts = NEIGHBOR_COUNTS if n_neighbors is None else [check_voters(n_neighbors, len(labelled))]
    scored = np.sort(rng.permutation(labelled)[:_MOST_SCORED_ROWS])
    # The choosing is itself a check on held-out rows.
    setup = replace(setup, keywords={**setup.keywords, "validate": False})
    return Selector(scored, counts, learners, most_rows, seed, distances, setup)


def _tune(
    selector: Selector, views: Sequence[View], classes: np.ndarray, codes: Ints
) -> tuple[Tuned, int]:
    """Return the result, and which of the views it uses."""
    n_labelled = int(np.count_nonzero(codes != UNKNOWN))
    folds = fold_numbers(codes, _FOLDS, selector.seed, selector.setup.groups)
    n_folds = int(folds.max()) + 1
    with progress("Tuning", n_folds + 1) as advance:
        choice = selector.choose(views, codes)
        view = views[choice.view]
        metric = selector.fit(choice, view, codes)
        predicted = selector.predict(choice, view, metric, codes, np.arange(len(codes)))
        advance(1)
        error = _nested_error(selector, views, codes, folds, advance) if n_folds > 1 else None
    k, weights = choice.voting.n_neighbors, choice.voting.weights
    result = Classification(classes[predicted], error, n_folds, k, n_labelled, len(classes), metric)
    learn = None if metric is None else choice.learn
    if learn not in selector.learners:
        warnings.warn(
            "No metric was learned: that needs labels of two classes, and two labels of one.",
            SymmfdWarning,
            stacklevel=1,
        )
    return Tuned(result, view.manifold, view.points, weights, learn), choice.view


def _nested_error(
    selector: Selector,
    views: Sequence[View],
    codes: Ints,
    folds: Ints,
    advance: Callable[[int], None],
) -> float:
    n_wrong = 0
    for fold in range(folds.max() + 1):
        seen = np.where(folds == fold, UNKNOWN, codes)
        held_out = selector.scored[folds[selector.scored] == fold]
        choice = selector.choose(views, seen)
        view = views[choice.view]
        with warnings.catch_warnings():
            # What they warn of shows in the error, and the final fit gives its own.
            warnings.simplefilter("ignore", SymmfdWarning)
            metric = selector.fit(choice, view, seen)
            predicted = selector.predict(choice, view, metric, seen, held_out)
        n_wrong += int(np.count_nonzero(predicted != codes[held_out]))
        advance(1)
    return float(n_wrong / len(selector.scored))
