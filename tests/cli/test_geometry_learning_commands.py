"""The options that learn parameters, hold out groups, and choose a loss or a product."""

from pathlib import Path

import networkx as nx
import numpy as np
import pytest

import symmfd


def table(header, *columns):
    return "\n".join([header, *(",".join(map(str, row)) for row in zip(*columns, strict=True))])


def test_a_written_products_weights_are_learned_saved_and_used(cli):
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, (150, 2))
    rows = table("theta,theta_2,label", *angles.T, np.cos(4 * angles[:, 1]) > 0)
    line = "'circle * circle' t.csv --labels label --json"
    how = "--learn nca --learn-parameters weights --no-linear"
    learned = cli(f"learn {line} {how} -o m.json", t_csv=rows).json
    first, second = learned["parameters"]["weights"]
    assert second > 3 * first
    plain = cli(f"classify {line}").json["error"]
    saved = cli(f"classify {line} --model m.json").json["error"]
    assert saved < plain / 2
    assert cli(f"classify {line} --set weights=[{first},{second}]").json["error"] == saved
    other = "classify 'circle * circle(radius=2)' t.csv --labels label --model m.json"
    assert "was learned on" in cli(other).refusal


def test_groups_are_held_out_whole_and_what_fails_on_them_is_dropped(cli):
    rng, weeks = np.random.default_rng(0), np.arange(20).repeat(6)
    points = rng.normal(size=(20, 2))[weeks] + rng.normal(0, 1e-3, (120, 2))
    rows = table("x0,x1,week,label", *points.T, weeks, weeks % 2)
    line = "classify euclidean t.csv --labels label --json"
    assert cli(f"{line} --columns x0,x1 -k 3", t_csv=rows).json["error"] == 0
    for more in ("", "--tune --learn mmc"):
        assert cli(f"{line} --groups week {more}").json["error"] > 0.25
    learn = "learn euclidean t.csv --labels label --groups week --learn lmnn -o m.json --json"
    assert cli(learn).json["components"] == [[1, 0], [0, 1]]
    summary = cli(f"{learn} --no-validate --components 1").json
    assert (summary["kept"], np.shape(summary["components"])) == (1, (1, 2))
    assert "add --learn" in cli(f"{line} --groups week --no-validate").refusal


@pytest.mark.slow
def test_auto_reports_a_space_that_can_be_named_again(cli):
    graph = nx.cycle_graph(12)
    nx.write_gml(graph, "g.gml")
    summary = cli("embed auto g.gml --set dim=1 --loss distortion -o p.csv --json").json
    assert (summary["manifold"], summary["map"]) == ("hypersphere(dim=1)", 1)
    assert summary["distortion"] < 1e-3
    space = symmfd.product(summary["manifold"], **summary["parameters"])
    points = np.loadtxt("p.csv", delimiter=",", skiprows=1)[:, 1:]
    hops = symmfd.graph_dissimilarity(graph)
    np.testing.assert_allclose(space.pairwise(points) / summary["scale"], hops, atol=0.02)


def test_a_matrix_is_embedded_with_weights(cli):
    spoiled = np.array([[0, 3, 9, 4], [3, 0, 4, 5], [9, 4, 0, 3], [4, 5, 3, 0]])
    for name, matrix in ("d.csv", spoiled), ("w.csv", (spoiled % 9 > 0).astype(int)):
        Path(name).write_text(table(",a,b,c,d", "abcd", *matrix))
    assert cli("embed euclidean d.csv --json").json["stress"] > 0.05
    summary = cli("embed euclidean d.csv --weights w.csv --json").json
    assert summary["distortion"] == pytest.approx(0, abs=1e-3)
