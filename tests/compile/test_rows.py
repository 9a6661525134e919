"""A kernel gives the same from rows in any layout as it does through NumPy."""

import numpy as np
import pytest

from symmfd._compile.kernel import Kernel, NativeKernel
from symmfd._compile.rows import by_rows

SOURCE = """INPUTS, PARAMETERS, OUTPUTS = 3, 1, 2
def kernel(inputs, parameters):
    x, y, z = inputs
    return [x - parameters[0] * y, z + x]
"""


@pytest.mark.parametrize("count", [0, 1, 7, 8, 9, 1234])
@pytest.mark.parametrize("kind", [Kernel, NativeKernel])
def test_strides_broadcasts_and_ragged_ends(kind, count):
    kernel, table = kind(SOURCE, np.array([2.0])), np.arange(5.0 * count).reshape(5, count) ** 2
    pair, single = table.T[::-1, 1::2], np.array([[0.5]])
    expected = np.column_stack([pair[:, 0] - 2 * pair[:, 1], pair[:, 0] + 0.5])
    assert np.array_equal(by_rows(kernel, pair, single), expected)


def test_columns_of_the_wrong_kind_are_refused():
    for columns in np.ones((4, 2)), np.ones((4, 3), np.float32):
        with pytest.raises(TypeError, match="3 columns of float64"):
            by_rows(NativeKernel(SOURCE, np.array([2.0])), columns)
