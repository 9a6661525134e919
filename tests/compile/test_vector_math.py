"""The inverse circular functions and powers, against the C library, edge cases included."""

import numpy as np
import pytest

from symmfd._compile.kernel import NativeKernel

EDGES = [0.0, -0.0, 1, -1, 0.25, 0.75, 2, -3, 1 - 1e-16, 5e-324, 1e-305, 1e308, np.inf, -np.inf]
CALLS = {
    "asin(x)": lambda x, y: np.arcsin(x),
    "acos(x)": lambda x, y: np.arccos(x),
    "atan(x)": lambda x, y: np.arctan(x),
    "atan2(x, y)": np.arctan2,
    "atan2(2.0, y)": lambda x, y: np.arctan2(2, y),
    "power(x, y)": np.power,
    "power(x, 2.5)": lambda x, y: x**2.5,
}


@pytest.mark.parametrize("padding", [0, 20_000], ids=["written out", "called"])
def test_they_are_right_to_a_few_units_in_the_last_place(padding):
    rng = np.random.default_rng(0)
    wide = rng.choice([-1, 1], (4000, 2)) * 10 ** rng.uniform([-300, -9], [300, 2], (4000, 2))
    edges = np.stack(np.meshgrid(*[[*EDGES, np.nan]] * 2), -1).reshape(-1, 2)
    given = np.vstack([rng.uniform(-1, 1, (4000, 2)), rng.normal(0, 6, (4000, 2)), wide, edges])
    source = (
        f"INPUTS, PARAMETERS, OUTPUTS = 2, 0, {len(CALLS)}\n"
        f"def kernel(inputs, parameters):\n    x, y = inputs\n    return [{', '.join(CALLS)}]"
    )
    found = NativeKernel(source + "\n" * padding, np.zeros(0))(given)
    for values, (call, function) in zip(found.T, CALLS.items(), strict=True):
        with np.errstate(all="ignore"):
            expected = function(*given.T)
        rtol = 2.5e-15 if call == "power(x, y)" else 7e-16
        np.testing.assert_allclose(values, expected, rtol=rtol, atol=1e-320, err_msg=call)
