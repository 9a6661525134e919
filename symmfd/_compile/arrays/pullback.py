"""Sum a kernel of `_emit.pullbacks` over groups of rows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from symmfd._base.arrays import Floats, Ints
from symmfd._base.threads import blocks
from symmfd._compile.kernel import Kernel
from symmfd._definition.array_values import entry_names, rows_at_once
from symmfd._definition.definition import Definition

_NUMBERS_AT_ONCE = 1 << 22


def summed_by_group(
    kernel: Kernel, definition: Definition, columns: Sequence[Floats], weights: Floats, starts: Ints
) -> dict[str, Floats]:
    """Each parameter's gradient, summed over each group of rows.

    The kernel takes a fixed number of rows at once, so a group is padded with rows of weight 0.
    """
    size, table = rows_at_once(definition.arrays), np.hstack([*columns, weights])
    counts = -(-np.diff(starts) // size)
    groups = np.repeat(np.arange(len(counts)), counts)
    firsts = starts[groups] + size * (np.arange(len(groups)) - (np.cumsum(counts) - counts)[groups])
    sums = np.zeros((len(counts), kernel.outputs))
    for part in blocks(len(groups), max(1, _NUMBERS_AT_ONCE // (kernel.inputs + kernel.outputs))):
        rows, ends = firsts[part, None] + np.arange(size), starts[groups[part] + 1, None]
        packs = table[np.minimum(rows, ends - 1)]
        packs[rows >= ends, table.shape[1] - weights.shape[1] :] = 0
        found = kernel(packs.transpose(0, 2, 1).reshape(len(packs), -1))
        owners, places = np.unique(groups[part], return_index=True)
        sums[owners] += np.add.reduceat(found, places)

    sizes = dict.fromkeys(definition.scalars, 1) | {n: x.size for n, x in definition.arrays.items()}
    offsets = dict(zip(sizes, np.cumsum([0, *sizes.values()]), strict=False))
    gradients = {}
    for name, value in definition.real_parameters.items():
        start = offsets[name if name in offsets else entry_names(name, value.shape)[0]]
        gradients[name] = sums[:, start : start + np.size(value)].reshape(
            len(sums), *np.shape(value)
        )
    return gradients
