import re
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from matplotlib import image, rc_context
from matplotlib.figure import Figure

import symmfd

STRIPS = Path(__file__).parents[2] / "examples" / "strips.csv"


@pytest.fixture
def picture(cli):
    """Run a command, and return the texts in its picture."""

    def run(line, **files):
        with rc_context({"svg.fonttype": "none"}):
            outcome = cli(f"plot {line} -o p.svg", **files)
        assert outcome.status == 0, outcome.err
        return re.findall(r">([^<>]+)</text>", Path("p.svg").read_text(encoding="utf-8"))

    return run


def test_a_png_has_both_panels_and_a_clear_margin(cli):
    assert cli("plot torus -o p.PNG --json").json["output"] == "p.PNG"
    ink = (image.imread("p.PNG")[..., :3] < 1).any(axis=2)
    assert all(half.mean() > 0.1 for half in np.array_split(ink, 2, axis=1))
    assert not ink[[0, -1]].any() and not ink[:, [0, -1]].any()


def test_a_pdf_is_the_same_file_each_time(cli):
    assert cli("plot circle -o a.pdf").status == cli("plot circle -o b.pdf").status == 0
    assert Path("a.pdf").read_bytes() == Path("b.pdf").read_bytes()
    assert Path("a.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.slow
def test_paths_and_contours_start_from_a_point(picture):
    texts = picture("euclidean --from 0,0,0 --to 3,0,4 --to 0,1,0 --along x2,x0")
    assert {"shortest path, length 5", "shortest path, length 1", "x2"} <= set(texts)
    assert "measured from here" in picture("half_plane --from 0,1")


def test_labels_come_out_as_they_went_in(picture):
    table = "x,y,kind\n0,1,_a\n1,2,$b$\n2,1,007\n1,1,\n"
    texts = picture("half_plane t.csv --labels kind", t_csv=table)
    assert {"_a", "$b$", "007", "no label"} <= set(texts)


@pytest.mark.slow
def test_a_model_adds_a_row_with_the_learned_grid(picture):
    table = np.loadtxt(STRIPS, delimiter=",", skiprows=1)[:20]
    symmfd.save_model(symmfd.MMC("helicoid").fit(table[:, :2], table[:, 2]), "m.json")
    texts = picture(f"helicoid {STRIPS} --labels label --model m.json")
    for text in ("helicoid, before L", "helicoid, after L", "grid before L", "grid after L"):
        assert texts.count(text) == 2
    assert picture("helicoid --model m.json").count("grid after L") == 2


def test_a_graph_on_hyperbolic_space_is_drawn_in_the_disk(picture):
    nx.write_gml(nx.karate_club_graph(), "club.gml")
    texts = picture("hyperboloid club.gml --labels club")
    assert {"Poincaré disk, x", "edges", "Mr. Hi", "Officer"} <= set(texts)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("torus", "Missing option"),
        ("torus -o p.csv", ".png, .svg or .pdf"),
        ("torus -o nowhere/p.png", "does not exist"),
        ("torus -o p.png --to 1,1", "add --from"),
        ("torus -o p.png --labels x", "describe DATA"),
        ("torus -o p.png --along u,w", "unknown coordinate 'w'"),
        ("sphere -o p.png --from 3,0", "--from"),
    ],
)
def test_bad_usage_is_refused_and_writes_nothing(cli, line, message):
    assert message in cli(f"plot {line}").refusal
    assert not list(Path().iterdir())


def test_a_failed_write_keeps_the_old_picture(cli, monkeypatch):
    def fail(figure, path, **options):
        Path(path).write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Figure, "savefig", fail)
    assert cli("plot circle -o p.svg", p_svg="old").status == 1
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("p.svg", "old")]
