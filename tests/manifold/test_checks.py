import pytest

import symmfd
from symmfd._definition.catalogue import builtins

RING = {"embedding": ["(3 + cos(y))*cos(x)", "(3 + cos(y))*sin(x)", "sin(y)"]}
FLAT = {"embedding": ["x", "y"], "ambient_coordinates": ["X", "Y"]}


@pytest.mark.parametrize("name", builtins())
def test_every_built_in_passes(name):
    assert [finding for finding in symmfd.load(name).check() if not finding.passed] == []


@pytest.mark.parametrize(
    ("keys", "failing"),
    [
        (FLAT | {"distance": "1.001*hypot(a_x - b_x, a_y - b_y)"}, "distance"),
        (
            {"metric": 1, "periodic": {"x": 2}, "distance": "hypot(a_x - b_x, a_y - b_y)"},
            "distance",
        ),
        (RING | {"periodic": {"x": "pi", "y": "2*pi"}}, "period of x"),
        (RING | {"periodic": {"x": "2*pi", "y": 6.28}}, "period of y"),
        (FLAT | {"inverse": ["Y", "X"]}, "inverse"),
        ({"embedding": ["x + y", "2*x + 2*y", "0"]}, "positive metric"),
        ({"embedding": ["x^3", "y"]}, "positive metric"),
        ({"metric": "x^2 + y^2"}, "positive metric"),
        ({"metric": [1, "x"]}, "positive metric"),
    ],
)
def test_a_faulty_definition_fails_the_right_check(keys, failing):
    findings = symmfd.Manifold(["x", "y"], **keys).check()
    assert failing in [finding.name for finding in findings if not finding.passed]
