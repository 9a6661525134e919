"""The reproduction at a small fraction of its effort."""

import json
import re
import shutil
import warnings
from dataclasses import replace
from functools import partial

import networkx as nx
import numpy as np
import pytest
import scipy.io

import symmfd
from symmfd._cli.main import main
from symmfd._reproduce import report, section, surfaces
from symmfd._reproduce.clustering import Trial
from symmfd._reproduce.newsgroups import newsgroups
from symmfd._reproduce.section import Effort, Experiment, Run, Section, spread, verdict_on_gain
from symmfd._reproduce.sources import PUBLISHERS, Sources
from symmfd._reproduce.table1 import table_1
from symmfd._reproduce.theorem1 import theorem_1

LITTLE = Effort(
    table_seeds=2,
    clustering_seeds=1,
    documents_per_class=6,
    most_points=60,
    random_pairs=6,
    population_pairs=500,
)
RUN = Run(effort=LITTLE)


def results_of(experiment):
    steps = []
    done = experiment.work(lambda: steps.append(1))
    assert len(steps) == experiment.steps
    return done.results


@pytest.fixture(scope="module")
def cliques(tmp_path_factory):
    """A folder in which the only network is three cliques, of 6, 6 and 8 nodes."""
    folder = tmp_path_factory.mktemp("data")
    graph = nx.Graph(nx.random_partition_graph([6, 6, 8], 1, 0).edges)
    nx.set_node_attributes(graph, {node: min(node // 6, 2) for node in graph}, "value")
    graph.add_edges_from([(0, 6), (7, 12), (13, 1)])
    nx.write_gml(graph, folder / "polbooks.gml")
    return folder


@pytest.fixture(scope="module")
def written(cliques, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report") / "new" / "folder"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(section, "Run", partial(Run, effort=LITTLE))
        assert main(["reproduce", "--data", str(cliques), "-o", str(folder), "--jobs", "1"]) == 0
    return folder


@pytest.fixture(scope="module")
def results(written):
    return json.loads((written / "results.json").read_text(encoding="utf-8"))


@pytest.mark.slow
def test_table_1_is_computed_from_the_file_that_was_given(results):
    row = results["table1"]["polbooks"]
    assert list(row) == ["euclidean", "euclidean_lmnn", "hyperboloid", "hyperboloid_lmnn"]
    assert all(errors["mean"] < 0.1 and errors["std"] < 0.1 for errors in row.values())
    assert results["table1_guessing"] == {"polbooks": 0.6}
    assert results["table1_paper"]["polbooks"]["hyperboloid_lmnn"] == {"mean": 0.23, "std": 0.06}


@pytest.mark.slow
def test_algorithm_1_lies_between_the_shortest_path_and_the_straight_line(results):
    for lengths in results["figure3"].values():
        assert lengths["shortest"] <= lengths["algorithm_1"] < lengths["straight"]
        assert lengths["algorithm_1"] < 1.01 * lengths["shortest"]
    ratios = results["figure4"]["mean"]
    assert ratios[0] > ratios[1] > ratios[-1] >= 1


@pytest.mark.slow
def test_learning_parts_the_strips(results):
    scores = results["figure5"]["generated"]
    assert scores["manifold"]["ari"]["mean"] < 0.3
    assert scores["manifold_mmc"]["ari"]["mean"] > 0.95


@pytest.mark.slow
def test_the_gap_falls_at_the_rate_of_the_bound_and_below_it(results):
    found = results["theorem1"]
    assert (np.greater(found["bound"], found["worst_gap"])).all()
    assert found["rate"] == pytest.approx(-0.5, abs=0.05)


@pytest.mark.slow
def test_the_report_shows_each_figure_and_claim_and_names_what_is_missing(written, results):
    text = (written / "report.md").read_text(encoding="utf-8")
    assert set(re.findall(r"\((\w+\.png)\)", text)) == {path.name for path in written.glob("*.png")}
    assert all(
        f"| {claim['statement']} | {claim['verdict']} |" in text for claim in results["claims"]
    )
    assert results["missing"] == [name for name in PUBLISHERS if name != "polbooks.gml"]
    assert "| `adjnoun.gml` | M. Newman (2006) |" in text


@pytest.mark.slow
def test_a_seed_fixes_the_numbers_at_any_thread_count(cliques, results):
    run = replace(RUN, n_jobs=2)
    for experiment in (table_1(run, Sources(cliques)), surfaces.figure_5(run, Sources(None))):
        again = results_of(experiment)
        assert again == {key: results[key] for key in again}
    other = results_of(theorem_1(replace(RUN, seed=1)))["theorem1"]
    assert other["worst_gap"] != results["theorem1"]["worst_gap"]


def test_without_data_the_files_and_their_publishers_are_listed(tmp_path, monkeypatch, capsys):
    def doubtful(step):
        warnings.warn("a doubt", symmfd.SymmfdWarning, stacklevel=1)
        return Section("Part", [], {})

    monkeypatch.setattr(report, "_experiments", lambda run, sources: [Experiment(1, doubtful)])
    assert main(["reproduce", "-o", str(tmp_path)]) == 0
    err = capsys.readouterr().err
    assert all(name in err and makers in err for name, (makers, _) in PUBLISHERS.items())
    assert "warning: Part: a doubt" in err
    assert "Warning: a doubt" in (tmp_path / "report.md").read_text(encoding="utf-8")


def test_scored_rows_never_reach_the_learner(monkeypatch):
    seen = []
    fit = symmfd.MMC.fit
    monkeypatch.setattr(
        symmfd.MMC, "fit", lambda self, X, y: seen.extend(X[:, 0]) or fit(self, X, y)
    )
    trial = Trial(np.arange(20) % 2, seed=0, n_jobs=1)
    trial.both(
        "flat", symmfd.load("euclidean"), np.column_stack([np.arange(20.0), np.arange(20) % 2])
    )
    assert sorted([*seen, *np.flatnonzero(trial._scored)]) == list(range(20))


@pytest.mark.parametrize(
    ("gains", "verdict"),
    [
        ([0.1, 0.12, 0.11], "holds"),
        ([-0.1, -0.12, -0.11], "reversed"),
        ([0.3, -0.1, 0.1], "no clear gain"),
        ([0.001, 0.001, 0.001], "no clear gain"),
    ],
)
def test_a_gain_counts_only_when_it_exceeds_its_spread(gains, verdict):
    assert verdict_on_gain(spread(gains), spread([0, 0, 0])).startswith(verdict)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("other.txt", "", "holds none of the data files"),
        (
            "football.gml",
            "graph [ node [ id 0 ] node [ id 1 ] edge [ source 0 target 1 ] ]",
            "`value`",
        ),
        ("torus.mat", "not MATLAB", "torus.mat"),
        ("helicoid.mat", {"data": np.zeros((4, 3)), "base": np.zeros((5, 2))}, "base must hold 2"),
    ],
)
def test_a_wrong_file_is_refused_before_any_work(tmp_path, name, content, message):
    if isinstance(content, dict):
        scipy.io.savemat(tmp_path / name, content)
    else:
        (tmp_path / name).write_text(content)
    with pytest.raises(symmfd.InputError, match=message):
        report.reproduce(tmp_path, tmp_path / "out", RUN)
    assert not (tmp_path / "out").exists()


def test_an_output_that_is_a_file_is_refused_and_kept(tmp_path):
    (tmp_path / "out").write_text("mine")
    with pytest.raises(symmfd.InputError, match="cannot be made a folder"):
        report.reproduce(None, tmp_path / "out", RUN)
    assert (tmp_path / "out").read_text() == "mine"


@pytest.mark.slow
def test_on_football_the_hyperboloid_beats_flat_space(public_data, tmp_path):
    for name in ("football.gml", "authors/football.mat"):
        shutil.copy(public_data / name, tmp_path)
    found = results_of(table_1(replace(RUN, effort=Effort(table_seeds=1)), Sources(tmp_path)))
    for key in ("table1", "table1_authors"):
        errors = found[key]["football"]
        assert errors["hyperboloid"]["mean"] < errors["euclidean"]["mean"]
    assert found["table1"]["football"]["hyperboloid_lmnn"]["mean"] <= 0.25


def test_the_authors_newsgroups_are_far_easier_than_documents(public_data):
    found = results_of(newsgroups(RUN, Sources(public_data)))["newsgroups"]
    ari = {name: scores["euclidean"]["ari"]["mean"] for name, scores in found.items()}
    assert ari["authors"] > 0.5 > max(ari["documents"], ari["documents_10d"]) > 0


def test_the_authors_klein_points_lie_on_our_formula(public_data):
    ambient, base = Sources(public_data).matrices("authors/klein.mat", {"Bklein": 3, "Beuc": 2})
    assert np.allclose(symmfd.Manifold(**surfaces._AUTHORS_KLEIN).embed(base), ambient, atol=1e-12)


@pytest.mark.slow
def test_learning_parts_the_noisy_classes_on_the_roll_and_the_torus(public_data, tmp_path):
    for name in ("swiss.mat", "torus.mat"):
        shutil.copy(public_data / "authors" / name, tmp_path)
    run = replace(RUN, effort=Effort(clustering_seeds=1, most_points=200))
    found = results_of(surfaces.other_surfaces(run, Sources(tmp_path)))["surfaces"]
    assert list(found) == ["swiss_roll", "torus"]
    for scores in found.values():
        assert scores["manifold_mmc"]["ari"]["mean"] > scores["manifold"]["ari"]["mean"] + 0.2
