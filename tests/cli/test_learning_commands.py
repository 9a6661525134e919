"""`embed`, `learn`, `cluster` and `classify`."""

from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import scipy.io
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score

import symmfd

BLOBS = (
    "id;X0;x1;label\n007;0;0,1;NA\n008;0,2;0;NA\n=A1;0,1;0,3;\n"
    "010;5;5,1;=B\n011;5,2;5;=B\n012;5,1;5,3;\n"
)


def save_table(name, header, *columns):
    rows = (",".join(map(str, row)) for row in zip(*columns, strict=True))
    Path(name).write_text("\n".join([header, *rows]) + "\n")


@pytest.fixture
def stripes(cli):
    """Two classes that lie closer together than each is long."""
    rng = np.random.default_rng(0)
    classes = np.arange(80) % 2
    points = np.column_stack([rng.normal(classes, 0.05), rng.uniform(-20, 20, 80)])
    save_table("t.csv", "x0,x1,label", *points.T, classes)
    return points, classes


@pytest.fixture
def communities(cli):
    graph = nx.planted_partition_graph(3, 14, 0.7, 0.02, seed=0)
    graph.graph.clear()
    nx.write_gml(graph, "g.gml")
    save_table("g.csv", "source,target", *zip(*graph.edges, strict=True))
    return {str(node): str(block) for node, block in graph.nodes(data="block")}


def test_the_helicoid_data_of_aalto_and_verma_is_clustered(cli, public_data):
    file = public_data / "authors" / "helicoid.mat"
    data = scipy.io.loadmat(file)
    save_table("h.csv", "u,v,label", *data["base"].T, data["labels"].ravel())
    line = "--learn mmc --json --backend numba"
    summary = cli(f"cluster helicoid h.csv --labels label {line}").json
    assert summary["ari"] >= 0.95
    assert (summary["points"], summary["scored"]) == (400, 200)
    assert cli(f"cluster helicoid '{file}' --labels labels {line}").json["ari"] == summary["ari"]


def test_cluster_adds_a_column_and_leaves_the_others_as_they_came(cli):
    done = cli("cluster euclidean t.csv --labels label", t_csv=BLOBS)
    rows = done.rows
    assert list(rows[0]) == ["id", "X0", "x1", "label", "cluster"]
    assert [row["id"] for row in rows] == ["007", "008", "'=A1", "010", "011", "012"]
    assert [row["label"] for row in rows] == ["NA", "NA", "", "'=B", "'=B", ""]
    assert float(rows[0]["x1"]) == 0.1
    assert adjusted_rand_score([0, 0, 0, 1, 1, 1], [row["cluster"] for row in rows]) == 1
    assert "ari" in done.err


def test_an_earlier_result_is_kept_and_is_no_coordinate(cli):
    cli("cluster euclidean t.csv -k 2 -o once.csv", t_csv="p,q\n0.5,0\n0,1\n7,7\n")
    assert cli("cluster euclidean once.csv -k 3 --json").json["columns"] == ["p", "q"]
    rows = cli("cluster euclidean once.csv -k 3").rows
    assert list(rows[0]) == ["p", "q", "cluster_before", "cluster"]


def test_a_row_of_totals_is_not_a_point(cli):
    done = cli("cluster euclidean t.csv -k 2", t_csv="name,p\na,1.5\nb,2\nc,9\nTotal,12.5\n")
    assert [row["name"] for row in done.rows] == ["a", "b", "c"]
    assert "warning: t.csv:5: this row sums up the others" in done.err


def test_ambient_points_are_located_and_those_far_off_announced(cli):
    ambient = symmfd.load("sphere").embed([[0, 0], [0.1, 0], [0, 3], [0.1, 3]])
    np.save("t.npy", ambient)
    done = cli("cluster sphere t.npy --ambient -k 2")
    assert adjusted_rand_score([0, 0, 1, 1], [row["cluster"] for row in done.rows]) == 1
    assert "warning" not in done.err
    assert "far from sphere" in cli("cluster sphere t.npy --ambient -k 2 --set radius=9").err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("cluster euclidean t.csv", "Give the number of clusters"),
        ("cluster euclidean t.csv -k 2 --learn mmc", "add --labels"),
        ("cluster euclidean t.csv -k 7", "6"),
        ("cluster euclidean t.csv --labels lable", "Did you mean 'label'"),
        ("cluster euclidean t.csv -k 2 -o t.csv", "is also an input"),
        ("cluster euclidean t.csv -k 2 --dissimilarity hops", "is for graphs"),
        ("cluster euclidean t.csv -k 2 --columns x0,y", "has no column 'y'"),
        ("cluster euclidean t.csv -k 2 --model t.csv", "is not a symmfd model"),
        ("cluster normal_family t.csv -k 2 --columns x0,x1", "t.csv:3: sigma = 0"),
        ("classify euclidean t.csv --labels label --tune --model m", "do not go together"),
        ("embed euclidean t.csv", "a matrix of dissimilarities is square"),
        ("learn euclidean t.csv --labels label", "Missing option"),
    ],
)
def test_bad_input_is_refused_and_the_data_is_untouched(cli, line, message):
    assert message in cli(line, t_csv=BLOBS).refusal
    assert Path("t.csv").read_text() == BLOBS


def test_a_saved_metric_serves_distance_cluster_and_classify(cli, stripes):
    assert cli("cluster euclidean t.csv --labels label --json").json["ari"] < 0.2
    learned = cli("learn euclidean t.csv --labels label --learn mmc -o m.json --json").json
    matrix = symmfd.load_model("m.json").components_
    assert learned["components"] == matrix.tolist()
    length = cli("distance euclidean --from 0,0 --to 1,2 --model m.json").number
    assert length == pytest.approx(np.linalg.norm(matrix @ [1, 2]))
    assert cli("cluster euclidean t.csv --labels label --model m.json --json").json["ari"] == 1
    assert cli("classify euclidean t.csv --labels label --model m.json --json").json["error"] == 0
    assert (
        "was learned on euclidean" in cli("cluster hyperboloid t.csv -k 2 --model m.json").refusal
    )


@pytest.mark.parametrize(
    ("name", "ends", "length"),
    [("spd", "0,0,0 --to 1,0.5,0.2", 1.87206339902), ("terrain", "1,1 --to 2,3", 2.61921718199)],
)
def test_a_metric_of_format_2_serves_a_built_in_that_was_rewritten_since(cli, name, ends, length):
    model = Path(__file__).parents[1] / "io" / "models" / "format_2" / f"metric_on_{name}.json"
    found = cli(f"distance {name} --from {ends} --model '{model}'").number
    assert found == pytest.approx(length, rel=1e-8)


@pytest.mark.parametrize(
    "change",
    [
        {"metric": "[1, 1.001]"},
        {"domain": "{x: [-9, 9]}"},
        {"periodic": "{y: 7}"},
        {"constraints": "[x + y < 9]"},
        {"gluings": "[[x + 7, -y]]"},
        {"parameters": "{unused: 2}"},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_saved_metric_is_refused_on_another_geometry_but_not_on_other_words(cli, change):
    def distance(**keys):
        keys = {"format": 2, "coordinates": "[x, y]", "parameters": "{unused: 1}"} | keys
        text = "".join(f"{key}: {value}\n" for key, value in ({"metric": 1} | keys).items())
        return cli("distance s.yaml --from 0,0 --to 1,2 --model m.json", s_yaml=text)

    plane = symmfd.Manifold(["x", "y"], metric=1, parameters={"unused": 1})
    model = symmfd.MMC(plane).fit([[0, 0], [0, 3], [1, 0], [1, 3]], [0, 0, 1, 1])
    symmfd.save_model(model, "m.json")
    length = np.linalg.norm(model.components_ @ [1, 2])
    assert distance(metric="[[1, 0], [0, 2/2]]").number == pytest.approx(length)
    assert "was learned on" in distance(**change).refusal


def test_the_seed_fixes_the_output_at_any_number_of_threads(cli, stripes):
    line = "cluster euclidean t.csv -k 5 --labels label --learn mmc --seed 3 --jobs "
    assert cli(line + "1").rows == cli(line + "2").rows


def test_classify_predicts_every_row_labelled_or_not(cli):
    rows = cli("classify euclidean t.csv --labels label", t_csv=BLOBS).rows
    assert [row["predicted"] for row in rows] == ["NA"] * 3 + ["'=B"] * 3


@pytest.mark.parametrize("flags", ["", "--learn lmnn", "--tune"])
@pytest.mark.slow_cases("--tune", "--learn lmnn")
def test_withheld_labels_in_a_table_reach_neither_predictions_nor_error(cli, stripes, flags):
    points, classes = stripes
    save_table("train.csv", "node,label", range(50), classes[:50])
    results = []
    for withheld in (classes[50:], 1 - classes[50:]):
        save_table("t.csv", "node,p,q,label", range(80), *points.T, [*classes[:50], *withheld])
        summary = cli(f"classify euclidean t.csv --labels train.csv {flags} -o o.csv --json").json
        results.append((summary, np.loadtxt("o.csv", delimiter=",", skiprows=1)[:, -1].tolist()))
    assert results[0] == results[1]
    assert results[0][0]["labelled"] == 50


@pytest.mark.parametrize("flags", ["", "--tune"])
@pytest.mark.slow_cases("--tune")
def test_withheld_labels_in_a_graph_reach_neither_predictions_nor_error(cli, communities, flags):
    given = {node: block for node, block in communities.items() if int(node) % 3}
    save_table("train.csv", "node,label", given, given.values())
    line = f"classify hyperboloid g.gml --labels train.csv {flags}"
    first = cli(line)
    assert [row["node"] for row in first.rows] == list(communities)
    assert np.mean([row["predicted"] != communities[row["node"]] for row in first.rows]) < 0.1
    Path("g.gml").write_text(Path("g.gml").read_text().replace("block 1", "block 2"))
    second = cli(line)
    assert second.out == first.out
    errors = [[x for x in done.err.splitlines() if x[:6] == "error "] for done in (first, second)]
    assert errors[0] == errors[1] != []


def test_a_graph_is_clustered_and_scored_by_an_attribute(cli, communities):
    assert cli("cluster hyperboloid g.gml --labels block --json").json["ari"] > 0.9
    assert list(cli("cluster hyperboloid g.csv -k 3").rows[0]) == ["node", "cluster"]


def test_an_embedding_is_a_table_that_the_other_commands_read(cli, communities):
    assert cli("embed hyperboloid g.csv --set dim=3 -o e.csv --json").json["dim"] == 3
    assert Path("e.csv").read_text().startswith("node,x0,x1,x2\n")
    save_table("labels.csv", "node,label", communities, communities.values())
    assert cli("classify hyperboloid e.csv --labels labels.csv --json").json["error"] < 0.1


@pytest.mark.parametrize("name", ["D.csv", "D.npy"])
def test_a_matrix_of_distances_embeds_back_to_its_points(cli, name):
    text = "name,x0,x1\na,0,0\nb,3,0\nc,0,4\nd,3,4\ne,1,1\n"
    cli(f"distance euclidean t.csv --pairwise -o {name}", t_csv=text)
    scale = cli(f"embed euclidean {name} --json").json["scale"]
    rows = cli(f"embed euclidean {name}").rows
    assert [row["node"] for row in rows] == list("abcde" if name == "D.csv" else "01234")
    points = np.array([[float(row["x0"]), float(row["x1"])] for row in rows])
    lengths = np.linalg.norm(points[1:4] - points[0], axis=1)
    np.testing.assert_allclose(lengths / scale, [3, 4, 5], rtol=1e-4)


def test_the_density_tells_two_moons_apart(cli):
    X, y = make_moons(300, noise=0.05, random_state=0)
    save_table("t.csv", "x0,x1,label", *X.T, y)
    line = "cluster euclidean t.csv --labels label --json"
    assert cli(line).json["ari"] < 0.5 < 0.95 < cli(f"{line} --learn density").json["ari"]
    other = "cluster hyperboloid t.csv -k 2 --learn density"
    assert "starts from flat space" in cli(other).refusal


def test_a_list_of_edges_too_ragged_for_a_table_is_embedded(cli):
    found = cli("embed euclidean g.txt", g_txt='a b\nb c 2\nc d\nf\ne a 3\n"q r" a\n')
    assert [row["node"] for row in found.rows] == ["a", "b", "c", "d", "f", "e", "q r"]
