"""exp, log and transport at the poles of charts, judged in the ambient space of a round sphere."""

from functools import cache

import numpy as np
import pytest

import symmfd
from symmfd import Manifold
from symmfd._geodesics.maps import formulas

PI = np.pi
PAIRS = {
    "from a pole": ([0, 0.4, 2], [1.2, 2.1, 5]),
    "from the other pole": ([PI, 1, 2], [1.2, 2.1, 5]),
    "to a pole": ([1.2, 2.1, 5], [0, 1, 1]),
    "through a pole": ([0.5, 1, 2], [0.8, PI - 1, 2 + PI]),
    "from a singular circle": ([1, PI, 2], [2, 0.7, 4]),
    "through a singular circle": ([1, 0.3, 2], [1.5, 0.6, 2 + PI]),
    "from beside a pole": ([PI - 1e-9, 1, 2], [2, 0.7, 4]),
}
WITH_NO_FORMULA = ["from a singular circle", "to a pole", "through a pole", "from beside a pole"]


def image(x):
    return np.r_[1, np.cumprod(np.sin(x))] * np.r_[np.cos(x), 1]


def ambient(x, v):
    """The vector that `v` means at `x`: components on null axes choose the point's name."""
    null = np.abs(np.r_[1, np.cumprod(np.sin(x[:-1]))]) < 1e-13
    return image(x + null * v + 1e-30j * ~null * v).imag * 1e30


@cache
def three_sphere():
    """By its metric alone, with a formula for the distance so that the test is of the maps."""
    ends = {
        e: [f"cos({e}_p)", f"sin({e}_p)*cos({e}_q)"]
        + [f"sin({e}_p)*sin({e}_q)*{f}({e}_r)" for f in ("cos", "sin")]
        for e in "ab"
    }
    apart, together = (
        " + ".join(f"({a} {sign} {b})^2" for a, b in zip(*ends.values(), strict=True))
        for sign in "-+"
    )
    return Manifold(
        ["p", "q", "r"],
        metric=[1, "sin(p)^2", "(sin(p)*sin(q))^2"],
        domain={"p": [0, "pi"], "q": [0, "pi"]},
        periodic={"r": "2*pi"},
        distance=f"2*atan2(sqrt({apart}), sqrt({together}))",
    )


@pytest.mark.parametrize(
    ("case", "way"),
    [*((case, "model") for case in PAIRS), *((case, "general") for case in WITH_NO_FORMULA)],
)
def test_the_maps_agree_with_great_circles_in_three_dimensions(case, way, monkeypatch):
    if way == "general":
        monkeypatch.setattr(formulas, "_recognised", {three_sphere()._geometry: None})
    sphere, (a, b), w = three_sphere(), np.array(PAIRS[case]), np.array([0.3, -0.3, 0.8])
    start, end, velocity = image(a), image(b), sphere.log(a, b)
    angle = np.arccos(start @ end)
    expected = angle * (end - np.cos(angle) * start) / np.sin(angle)
    assert ambient(a, velocity) == pytest.approx(expected, abs=1e-6)
    assert image(sphere.exp(a, velocity)) == pytest.approx(end, abs=1e-6)
    given = ambient(a, w)
    carried = given - (given @ end) / (1 + start @ end) * (start + end)
    assert ambient(b, sphere.transport(a, b, w)) == pytest.approx(carried, abs=1e-6)


@pytest.mark.parametrize("name", ["sphere", "ellipsoid"])
@pytest.mark.parametrize("pole", [PI / 2, -PI / 2])
def test_the_maps_agree_at_the_poles_of_a_surface(name, pole):
    surface, a, b = symmfd.load(name), [pole, 0], [0.3, 1]
    there, back = surface.log(a, b), surface.log(b, a)
    assert surface.exp(a, there) == pytest.approx(b, abs=1e-8)
    assert surface.transport(a, b, there) == pytest.approx(-back, abs=1e-6)
    assert surface.exp(a, surface.transport(b, a, -back)) == pytest.approx(b, abs=1e-6)


@pytest.mark.parametrize("gap", [1e-12, 1e-10])
def test_the_maps_agree_just_beside_a_pole(gap):
    surface, a, b = symmfd.load("ellipsoid"), [PI / 2 * (1 - gap), 0.3], [0.3, 1]
    there = surface.log(a, b)
    assert surface.exp(a, there) == pytest.approx(b, abs=1e-8)
    assert surface.transport(a, b, there) == pytest.approx(-surface.log(b, a), abs=1e-7)


def test_a_geodesic_does_not_depend_on_the_rest_of_its_batch():
    torus = symmfd.load("torus")
    assert (
        torus.exp([1, 2], [[0.3, 1], [9, -7]])[0].tolist() == torus.exp([1, 2], [0.3, 1]).tolist()
    )


def test_a_geodesic_is_refracted_and_reflected_by_snells_law():
    glass = Manifold(["x", "y"], metric="Piecewise((1, y < 1), (1/4, True))")
    # The sine of the angle to the normal doubles, and so does the speed in coordinates.
    assert glass.exp([0, 0], [0.56, 1.92]) == pytest.approx(
        np.array([7 / 24, 1]) + 4 * (1 - 1 / 1.92) * np.array([0.56, np.sqrt(1 - 0.56**2)])
    )
    assert glass.exp([0, 0], [3, 1.5]) == pytest.approx([3, 0.5])


def test_a_geodesic_on_a_folded_sheet_is_straight_once_unfolded():
    sheet = Manifold(["x", "y"], ["x", "y", "max(x, 0)"])
    assert sheet.exp([-1, 0], [3, 1]) == pytest.approx([2 / np.sqrt(2), 1])
