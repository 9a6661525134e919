import io
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from matplotlib import rc_context

import symmfd
from symmfd import plot
from symmfd.plot._disk import hyperbolic_rate
from symmfd.plot._seams import cut_at_seams

TURN = 2 * np.pi


def length_of(lines):
    return sum(np.linalg.norm(np.diff(line, axis=0), axis=1).sum() for line in lines)


def test_points_are_grouped_by_label_and_brought_into_one_period(flat, drawn, legend):
    X = [[1, 1], [2 + TURN, 2], [3, 3 - TURN], [4, 4], [5, 5]]
    plot.points("torus", X, [10, 9, 10, None, np.nan], ax=flat)
    assert legend(flat) == ["9", "10", "no label"]
    assert np.allclose(drawn(flat, "10").get_offsets(), [[1, 1], [3, 3]])
    assert np.allclose(drawn(flat, "9").get_offsets(), [[2, 2]])


def test_many_classes_all_look_different_and_none_is_lost(flat, legend):
    plot.points("euclidean", np.arange(60).reshape(30, 2), range(30), ax=flat)
    looks = {
        (*artist.get_facecolor()[0], artist.get_paths()[0].vertices.tobytes())
        for artist in flat.collections
    }
    assert (len(looks), legend(flat)[-1]) == (25, "6 more classes")
    assert sum(len(artist.get_offsets()) for artist in flat.collections) == 30


def test_a_users_text_is_drawn_as_it_was_written(flat):
    manifold = symmfd.Manifold(["x_1", "y"], metric=1, name=r"$\cost$ & <tax>")
    labels = ["_hidden", r"$\nonsense$", "$5 to $10", "007", "NA", "a\x00b"]
    plot.points(manifold, np.arange(12).reshape(6, 2), labels, ax=flat)
    with rc_context({"svg.fonttype": "none"}):
        flat.figure.savefig(file := io.BytesIO(), format="svg")
    texts = set(ElementTree.fromstring(file.getvalue()).itertext())
    assert texts >= {*labels[:-1], "a\ufffdb", manifold.name, "x_1"}


def test_a_path_across_both_seams_is_cut_exactly_on_them(flat, drawn):
    plot.geodesics("flat_torus", [0.5, 1], [TURN - 1.5, TURN - 1], ax=flat)
    ends = [piece[[0, -1]] for piece in drawn(flat, "shortest path, length 2.828").get_segments()]
    expected = [
        [0.5, 1, 0, 0.5],
        [TURN, 0.5, TURN - 0.5, 0],
        [TURN - 0.5, TURN, TURN - 1.5, TURN - 1],
    ]
    assert np.allclose(np.reshape(ends, (-1, 4)), expected)


@given(arrays(float, (6, 2), elements=st.floats(-5, 5)))
def test_cutting_at_seams_keeps_the_length_and_stays_in_one_period(curve):
    pieces = cut_at_seams(curve, np.array([-1.0, 0]), np.array([2.0, 3]))
    assert length_of(pieces) == pytest.approx(length_of([curve]), abs=1e-9)
    assert (np.abs(np.concatenate(pieces) - [0, 1.5]) <= np.add([1, 1.5], 1e-8)).all()


def test_a_path_goes_round_a_hole_and_is_as_long_as_the_distance(flat, drawn):
    holed = symmfd.Manifold(["x", "y"], metric=1, constraints=["x^2 + y^2 > 1"])
    (path,) = drawn(plot.geodesics(holed, [-2, 0], [2, 0], ax=flat), "shortest").get_segments()
    assert np.linalg.norm(path, axis=1).min() > 1 - 1e-9
    assert length_of([path]) == pytest.approx(2 * np.sqrt(3) + np.pi / 3, rel=1e-3)


def test_what_lies_behind_a_surface_is_dimmed_from_whichever_side_it_is_seen(solid, drawn):
    plot.surface("sphere", ax=solid, curvature=False)
    plot.points("sphere", [[0, 0.1], [0, -0.1], [0, 3]], ax=solid)
    plot.geodesics("sphere", [0, -0.5], [0.2, 0.5], ax=solid)
    for azimuth, points_seen, paths_seen in [(0, 2, 1), (180, 1, 0), (0, 2, 1)]:
        solid.view_init(elev=0, azim=azimuth)
        solid.figure.draw_without_rendering()
        assert len(drawn(solid, "points").get_offsets()) == points_seen
        assert len(drawn(solid, "shortest").get_segments()) == paths_seen


@pytest.mark.parametrize(("name", "origin"), [("sphere", [0.4, 3]), ("helicoid", [1, 0.5])])
def test_contours_lie_at_whole_steps_of_distance(flat, drawn, name, origin):
    lines = drawn(plot.contours(name, origin, ax=flat, levels=4), "distance")
    step = float(lines.get_label().split()[-1])
    steps = symmfd.load(name).distance(origin, np.concatenate(lines.get_segments())[::7]) / step
    assert np.abs(steps - steps.round()).max() < 0.02
    assert len(set(steps.round())) >= 3


def test_contours_of_a_circle_are_marks_on_both_sides(flat, drawn):
    marks = drawn(plot.contours("circle", [0], ax=flat, levels=4), "distance, in steps of 0.8")
    expected = [0.8, 1.6, 2.4, TURN - 2.4, TURN - 1.6, TURN - 0.8]
    assert np.allclose(np.sort(marks.get_offsets()[:, 0]), expected)


def test_the_grid_after_is_l_of_the_grid_before(flat, drawn):
    L = np.array([[2, 0.5], [0, 0.5]])
    plot.grid("helicoid", L, ax=flat, lines=4)
    before, after = (np.array(drawn(flat, f"grid {s}").get_segments()) for s in ("before", "after"))
    assert len(before) == 8
    assert np.allclose(after, before @ L.T)
    assert flat.get_xlim()[1] >= after[..., 0].max()


def test_the_grid_leaves_out_what_l_takes_out_of_the_domain(flat, drawn):
    plot.grid("half_plane", [[1, 0], [1, 1]], ax=flat)
    assert np.concatenate(drawn(flat, "grid after").get_segments())[:, 1].min() >= 0


def test_a_learned_grid_is_where_the_model_puts_points_across_a_seam(flat, drawn):
    X = (
        np.random.default_rng(0).normal(0, [0.6, 0.1], (40, 2))
        + [0, 1] * (np.arange(40) % 2)[:, None]
    )
    model = symmfd.MMC("cylinder", random_state=0).fit(X, np.arange(40) % 2)
    plot.grid("cylinder", model, ax=flat, lines=3)
    after = np.concatenate(drawn(flat, "grid after").get_segments())
    moved = model.transform([[0.3, 2], [TURN - 0.3, 2]])
    moved[:, 0] %= TURN
    assert np.linalg.norm(after - moved[:, None], axis=2).min(axis=1).max() < 0.05


def disk_distance(a, b):
    shrink = (1 - np.sum(a**2, axis=-1)) * (1 - np.sum(b**2, axis=-1))
    return 2 * np.arcsinh(np.linalg.norm(a - b, axis=-1) / np.sqrt(shrink))


@pytest.mark.parametrize(("name", "rate"), [("hyperboloid", 1), ("normal_family", 0.5**0.5)])
def test_the_disk_keeps_distances_and_its_edges_are_geodesics(flat, drawn, name, rate):
    manifold, graph = symmfd.load(name), nx.cycle_graph(7)
    X = manifold.sample(7, random_state=0)
    nodes = np.asarray(drawn(plot.network(manifold, graph, X, ax=flat), "points").get_offsets())
    assert "Poincaré" in flat.get_xlabel()
    assert np.allclose(disk_distance(nodes[:, None], nodes), rate * manifold.pairwise(X))
    edges = np.array(drawn(flat, "edges").get_segments())
    assert np.allclose(edges[:, [0, -1]], nodes[sorted(map(sorted, graph.edges))])
    along = disk_distance(edges[:, 1:], edges[:, :-1]).sum(axis=1)
    assert np.allclose(along, disk_distance(edges[:, 0], edges[:, -1]))


def test_a_projection_into_the_disk_is_stated_and_lengthens_nothing(flat, drawn):
    X = np.random.default_rng(0).normal(0, 3, (12, 4))
    nodes = drawn(
        plot.network("hyperboloid", nx.path_graph(12), X, ax=flat), "points"
    ).get_offsets()
    shown = disk_distance(np.asarray(nodes)[:, None], np.asarray(nodes))
    assert "4 dimensions, projected" in flat.get_title()
    assert (shown <= symmfd.load("hyperboloid", dim=4).pairwise(X) + 1e-9).all() and shown.any()


@pytest.mark.parametrize("name", ["euclidean", "sphere", "saddle", "spd2", "gamma_family"])
def test_no_other_geometry_is_taken_for_hyperbolic_space(name):
    assert hyperbolic_rate(symmfd.load(name)) is None


def test_elsewhere_a_network_is_drawn_in_the_base_space(flat, drawn):
    graph = nx.MultiDiGraph([("a", "b"), ("b", "a"), ("a", "a")])
    plot.network("flat_torus", graph, [[0.5, 1], [TURN - 0.5, 1]], ax=flat)
    assert length_of(drawn(flat, "edges").get_segments()) == pytest.approx(1)


@pytest.mark.parametrize("name", ["hyperboloid", "torus"])
def test_a_network_may_be_one_node(flat, legend, name):
    assert legend(plot.network(name, nx.empty_graph(1), [[1, 2]], ax=flat)) == ["points"]


@pytest.mark.parametrize(
    ("draw", "arguments", "message"),
    [
        (plot.points, ([[0, 0]], ["a", "b"]), "1 points but 2 labels"),
        (plot.points, ([[5, 0]],), "outside the domain"),
        (plot.contours, ([[0, 0], [1, 1]],), "give one"),
        (plot.grid, (np.eye(3),), "2 by 2"),
        (plot.grid, (symmfd.MMC(),), "fitted"),
        (plot.network, (nx.path_graph(3), [[0, 0]]), "3 nodes"),
    ],
)
def test_bad_input_is_refused_before_anything_is_drawn(flat, draw, arguments, message):
    with pytest.raises(symmfd.InputError, match=message):
        draw("sphere", *arguments, ax=flat)
    assert not flat.collections


def test_a_path_across_a_gluing_comes_in_flipped_on_the_other_side():
    keys = {"metric": 1, "gluings": [["u + 3", "-v"]], "sample": {"u": [0, 3]}}
    ax = plot.geodesics(symmfd.Manifold(["u", "v"], **keys), [2.5, 1], [6.5, -1])
    first, second = ax.collections[0].get_segments()
    assert np.allclose(first[[0, -1]], [[2.5, 1], [3, 1]], atol=1e-3)
    assert np.allclose(second[[0, -1]], [[0, -1], [0.5, -1]], atol=1e-3)
