"""scikit-learn's folds, for partly labelled points and for classes of any size."""

import warnings

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from symmfd._base.arrays import Ints
from symmfd._learn.estimator import Seed, generator

#: The class of a point with no label, and its fold.
UNKNOWN = -1


def fold_numbers(codes: Ints, n_folds: int, random_state: Seed, groups: Ints | None = None) -> Ints:
    """Return each point's fold. Classes are shared out evenly, and a group stays together.

    There are fewer folds if there are too few labelled points or groups, and just one if nothing
    can be held out.
    """
    known = np.flatnonzero(codes != UNKNOWN)
    folds = np.where(codes == UNKNOWN, UNKNOWN, 0)
    own_groups = None if groups is None else groups[known]
    n_folds = min(n_folds, len(known if own_groups is None else np.unique(own_groups)))
    if n_folds < 2:
        return folds
    sizes = np.bincount(codes[known])
    if np.count_nonzero(sizes) > 1 and sizes.max() > 1:
        n_folds = min(n_folds, int(sizes.max()))
        kind = StratifiedKFold if groups is None else StratifiedGroupKFold
    else:
        kind = KFold if groups is None else GroupKFold
    splitter = kind(n_folds, shuffle=True, random_state=generator(random_state).integers(2**31))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class|The number of unique classes")
        for fold, (_, held_out) in enumerate(splitter.split(known, codes[known], own_groups)):
            folds[known[held_out]] = fold
    return folds
