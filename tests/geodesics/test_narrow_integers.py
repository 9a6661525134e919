"""On Windows, NumPy 1 makes 32-bit integers unless told otherwise. That is staged here."""

import sys

import numpy as np
import pytest

import symmfd

MAKERS = "arange", "array", "asarray", "full", "zeros", "ones", "empty", "indices"


def narrowed(make):
    def made(*given, **named):
        result = make(*given, **named)
        values = [*given, *named.values()]
        is_ours = sys._getframe(1).f_globals["__name__"].startswith("symmfd")
        is_told = any(value is np.int64 or isinstance(value, np.ndarray) for value in values)
        is_default = is_ours and not is_told and getattr(result, "dtype", None) == np.int64
        return result.astype(np.int32) if is_default else result

    return made


@pytest.mark.parametrize(
    "keys",
    [
        {"embedding": ["x", "y", "sin(x) + sin(y)"]},
        {"metric": "2 + sin(x)*cos(y)", "periodic": {"x": "2*pi", "y": "2*pi"}},
        {"metric": 1, "constraints": ["x^2 + y^2 > 1"]},
        {"metric": "Piecewise((1, y < 1), (1/4, True))"},
        {"metric": "1 + 9*exp(-(x/0.01)^2)"},
    ],
)
def test_the_search_and_the_solver_give_the_same_with_32_bit_defaults(keys, monkeypatch):
    a, b = np.array([[[-2, 0.3], [-1, -2]], [[2, 0], [1.5, 2]]])
    expected = symmfd.Manifold(["x", "y"], **keys).distance(a, b)
    for name in MAKERS:
        monkeypatch.setattr(np, name, narrowed(getattr(np, name)))
    manifold = symmfd.Manifold(["x", "y"], **keys)
    assert manifold.distance(a, b) == pytest.approx(expected, rel=1e-12)
    assert manifold.distance(a[0], b[0]) == pytest.approx(expected[0], rel=1e-12)
