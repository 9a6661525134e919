"""How learners are set up in an evaluation, and which rows are held out together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from symmfd._base.arrays import Ints, Mask
from symmfd._base.errors import InputError


@dataclass(frozen=True)
class Setup:
    """Further keywords for a learner, and each point's group."""

    keywords: Mapping[str, Any] = field(default_factory=dict)
    groups: Ints | None = None

    def groups_of(self, rows: Mask | Ints) -> Ints | None:
        """For a fit on these rows: None if they are all of one group."""
        if self.groups is None or len(np.unique(self.groups[rows])) < 2:
            return None
        return self.groups[rows]


PLAIN = Setup()


def group_numbers(names: Sequence[str] | None, labels: Sequence[str] | None) -> Ints | None:
    """Number the groups. Only a row with no label may be in none."""
    if names is None:
        return None
    labelled = [row for row in range(len(names)) if labels is not None and labels[row]]
    if (row := next((row for row in labelled if not names[row]), None)) is not None:
        raise InputError(f"--groups: row {row + 1} has a label but no group. Give it one.")
    if len({names[row] for row in labelled}) < 2:
        raise InputError("--groups: the labelled rows must lie in two groups or more.")
    return np.unique(names, return_inverse=True)[1].astype(np.int64)
