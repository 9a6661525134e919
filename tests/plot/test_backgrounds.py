import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.collections import QuadMesh

import symmfd
from symmfd import plot
from symmfd._definition.catalogue import builtins
from symmfd.plot._overview import Scene, overview


def colours(ax):
    """The middles of the coloured cells, and the curvature in each."""
    (mesh,) = (artist for artist in ax.collections if isinstance(artist, QuadMesh))
    corners = np.asarray(mesh.get_coordinates())
    return (corners[1:, 1:] + corners[:-1, :-1]) / 2, mesh.get_array()


def test_the_public_names_stay():
    names = ["base_space", "contours", "geodesics", "grid", "network", "points", "surface"]
    assert plot.__all__ == names


@pytest.mark.parametrize("name", builtins())
def test_every_built_in_has_labelled_axes_a_legend_and_something_on_them(name):
    manifold = symmfd.load(name)
    *surfaces, base = overview(Scene(manifold)).axes
    assert len(surfaces) == (len(manifold.ambient_coordinates) > manifold.dim)
    assert base.get_xlabel() == manifold.coordinates[0]
    assert base.get_ylabel() == (*manifold.coordinates, "length of a unit step")[1]
    assert base.get_legend() is not None
    for ax in (*surfaces, base):
        assert ax.get_title().startswith(name)
    for ax in surfaces:
        assert (ax.get_xlabel(), ax.get_ylabel()) == manifold.ambient_coordinates[:2]
    if manifold.dim > 1:
        assert colours(base)[1].count() > 100


def test_the_surface_is_the_embedding_and_fits_its_axes(solid):
    assert plot.surface(symmfd.load("torus", R=4), ax=solid) is solid
    points = solid.collections[0].facets.reshape(-1, 3)
    assert np.allclose(np.hypot(np.hypot(*points[:, :2].T) - 4, points[:, 2]), 1)
    assert np.allclose(np.ptp(points, axis=0), [10, 10, 2])
    lower, upper = np.reshape(solid.get_w_lims(), (3, 2)).T
    assert ((lower <= points) & (points <= upper)).all()


def test_the_colours_are_the_curvature_of_the_torus(flat):
    middles, values = colours(plot.base_space("torus", ax=flat))
    v = middles[..., 1]
    assert np.allclose(values, 2 * np.cos(v) / (3 + np.cos(v)))


def test_rounding_does_not_colour_a_flat_surface(flat):
    assert not colours(plot.base_space("swiss_roll", ax=flat))[1].any()


def test_each_ellipse_holds_the_steps_of_the_stated_length(flat, drawn):
    manifold = symmfd.load("gamma_family")
    ellipses = drawn(plot.base_space(manifold, ax=flat), "metric")
    outlines = np.array(ellipses.get_segments())[:, 1:]
    centres = outlines.mean(axis=1)
    steps = outlines - centres[:, None]
    squares = np.einsum("npi,nij,npj->np", steps, manifold.metric(centres), steps)
    assert len(centres) > 60
    assert np.allclose(np.sqrt(squares), float(ellipses.get_label().split()[-1]))


def test_what_a_constraint_cuts_out_is_not_coloured_and_is_named(flat, legend):
    holed = symmfd.Manifold(["x", "y"], metric=1, constraints=["x^2 + y^2 > 1"])
    middles, values = colours(plot.base_space(holed, ax=flat))
    assert (values.mask == (np.linalg.norm(middles, axis=-1) < 1)).all()
    assert "outside the domain" in legend(flat)


def test_a_small_closed_domain_is_shown_whole(flat):
    assert np.abs(plot.base_space("poincare_ball", ax=flat).axis()).min() > 1


def test_one_dimension_shows_the_length_of_a_unit_step(flat, drawn):
    line = symmfd.Manifold(["t"], ["t", "t^2"], name="parabola")
    t, height = drawn(plot.base_space(line, ax=flat), "parabola").get_segments()[0].T
    assert np.allclose(height, np.hypot(1, 2 * t))


def test_more_dimensions_get_a_stated_projection(flat, solid, drawn):
    space, X = symmfd.load("hyperboloid", dim=3), [[1.0, 2, 0.5]]
    plot.base_space(space, ax=flat, along=["x2", "x0"], box={"x1": (1, 2)})
    assert "3 dimensions, projected onto (x2, x0) at x1 = 1.5" in flat.get_title()
    assert drawn(plot.points(space, X, ax=flat), "points").get_offsets().tolist() == [[0.5, 1]]
    assert "3 of 4 ambient coordinates" in plot.surface(space, ax=solid).get_title()
    assert solid.get_zlabel() == "s3"


def test_the_picture_makes_room_for_points_outside_the_sample_box(flat):
    X = np.random.default_rng(0).uniform([50, 0.001], [60, 0.01], (30, 2))
    middles, values = colours(plot.base_space("half_plane", ax=flat, around=X))
    assert (middles[0, 0] < X.min(axis=0)).all() and (X.max(axis=0) < middles[-1, -1]).all()
    assert np.allclose(values, -2) and not values.mask.any()


def test_a_small_cloud_across_a_seam_is_shown_close_up_and_in_one_piece(flat, drawn):
    X = np.random.default_rng(0).normal([-0.3, np.pi], 0.02, (20, 2))
    plot.points("sphere", np.arctan2(np.sin(X), np.cos(X)), ax=flat)
    assert np.ptp(drawn(flat, "points").get_offsets().data, axis=0) == pytest.approx(
        np.ptp(X, axis=0)
    )
    assert np.ptp(flat.get_ylim()) < 0.2


@pytest.mark.parametrize("curvature", [True, False])
@pytest.mark.parametrize("draw", [plot.surface, plot.base_space])
def test_axes_are_made_when_none_are_given_and_no_label_is_clipped(draw, curvature):
    ax = draw("torus", curvature=curvature)
    pyplot.close(figure := ax.figure)
    figure.draw_without_rendering()
    assert (ax.name == "3d") == (draw is plot.surface)
    for artist in (ax.title, ax.xaxis.label, getattr(ax, "zaxis", ax.yaxis).label):
        assert figure.bbox.count_contains(artist.get_window_extent().corners()) == 4


def test_where_there_is_no_metric_is_named_and_with_none_at_all_is_refused(flat, legend):
    with pytest.raises(symmfd.InputError, match="symmfd check"):
        plot.base_space(symmfd.Manifold(["x", "y"], metric=[1, -1]), ax=flat)
    middles, values = colours(plot.base_space(symmfd.Manifold(["x", "y"], metric="x"), ax=flat))
    assert (values.mask == (middles[..., 0] < 0)).all()
    assert "no positive metric" in legend(flat)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"along": ["u", "w"]}, "unknown coordinate 'w'"),
        ({"along": ["u", "u"]}, "2 different"),
        ({"box": {"u": (1, 0)}}, "the lower first"),
        ({"box": {"u": 3}}, "two finite numbers"),
        ({"around": [[0, np.nan]]}, "NaN"),
    ],
)
def test_a_bad_window_is_refused(flat, options, message):
    with pytest.raises(symmfd.InputError, match=message):
        plot.base_space("torus", ax=flat, **options)


def test_the_wrong_axes_are_refused_until_cleared(flat, solid):
    with pytest.raises(symmfd.InputError, match="projection='3d'"):
        plot.surface("torus", ax=flat)
    with pytest.raises(symmfd.InputError, match="no surface to draw"):
        plot.surface("half_plane", ax=solid)
    plot.base_space("torus", ax=flat)
    with pytest.raises(symmfd.InputError, match="draw on other axes"):
        plot.points("sphere", [[0, 0]], ax=flat)
    flat.clear()
    assert plot.points("sphere", [[0, 0]], ax=flat).get_xlabel() == "lat"
