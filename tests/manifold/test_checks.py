import pytest

import symmfd
from symmfd._definition.catalogue import builtins

RING = {"embedding": ["(3 + cos(y))*cos(x)", "(3 + cos(y))*sin(x)", "sin(y)"]}
FLAT = {"embedding": ["x", "y"], "ambient_coordinates": ["X", "Y"]}


@pytest.mark.parametrize("name", builtins())
@pytest.mark.slow_except("helicoid", "hyperboloid", "normal_family", "sphere", "torus")
def test_every_built_in_passes(name):
    assert [finding for finding in symmfd.load(name).check() if not finding.passed] == []


@pytest.mark.parametrize("dim", [1, 3, 7])
@pytest.mark.parametrize("name", ["hypersphere", "simplex"])
@pytest.mark.slow
def test_normal_coordinates_pass_in_other_dimensions(name, dim):
    assert [each for each in symmfd.load(name, dim=dim).check() if not each.passed] == []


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


SPHERE = {
    "definitions": {"x": "cos(lat)*cos(lon)", "y": "cos(lat)*sin(lon)", "z": "sin(lat)"},
    "domain": {"lat": ["-pi/2", "pi/2"]},
    "periodic": {"lon": "2*pi"},
}
VERONESE = ["x^2/sqrt(2)", "y^2/sqrt(2)", "z^2/sqrt(2)", "x*y", "x*z", "y*z"]
MOBIUS = ["(2 + v*cos(u/2))*cos(u)", "(2 + v*cos(u/2))*sin(u)", "v*sin(u/2)"]


def test_an_embedding_that_covers_its_image_twice_is_found():
    for twice in (
        symmfd.Manifold(["lat", "lon"], VERONESE, **SPHERE),
        symmfd.Manifold(["u", "v"], ["cos(u)", "sin(u)", "v"], domain={"u": [0, 7]}),
    ):
        (failed,) = [finding for finding in twice.check() if not finding.passed]
        assert "covers its image twice" in failed.detail


@pytest.mark.parametrize(
    ("distance", "passes"), [("2*asin(abs(sin((a_t - b_t)/2)))", True), ("abs(a_t - b_t)", False)]
)
def test_copies_of_a_point_are_one_if_the_declared_distance_says_so(distance, passes):
    circle = symmfd.Manifold(["t"], ["cos(t)", "sin(t)"], distance=distance, sample={"t": [-2, 4]})
    assert {finding.name: finding.passed for finding in circle.check()}["one-to-one"] == passes


def test_a_false_period_is_refused_on_first_use():
    band = symmfd.Manifold(["u", "v"], MOBIUS, periodic={"u": "2*pi"}, domain={"v": [-1, 1]})
    for use in band.distance, band.log, band.exp:
        with pytest.raises(symmfd.DefinitionError, match=r"periodic\.u: .*`gluings`"):
            use([0.1, 0.5], [6.2, 0.5])


def test_a_rounded_period_gets_a_warning():
    circle = symmfd.Manifold(["t"], ["cos(t)", "sin(t)"], periodic={"t": 6.2832})
    with pytest.warns(symmfd.SymmfdWarning, match="does not repeat after 6.2832"):
        assert circle.distance([0], [1]) == pytest.approx(1)
