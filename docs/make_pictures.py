"""Draw docs/images/hero.png and the gallery, and write docs/gallery.md.

Run it from anywhere: python docs/make_pictures.py [NAME ...]. Names limit what is drawn anew.
All the data is generated here.
"""

import io
import sys
from pathlib import Path

import networkx as nx
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import symmfd
from symmfd import plot
from symmfd._definition.catalogue import builtins
from symmfd._manifold.manifold import internals

DOCS = Path(__file__).resolve().parent
INTRODUCTION = """\
# Gallery

Every built-in manifold, with a shortest path and contours of the distance from its start. One that
is curved in a larger space is shown as a surface, and any other as its base space, where each
ellipse holds the steps of one length. See [plots](plots.md) to draw your own.
`python docs/make_pictures.py` writes this page and its pictures.
"""


def save(figure: Figure, name: str, dpi: int) -> None:
    """Drawn large and reduced, to smooth a surface's edge. A palette keeps the file small."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=2 * dpi, bbox_inches="tight")
    picture = (
        Image.open(buffer).convert("RGB").reduce(2).quantize(256, Image.Quantize.MAXCOVERAGE, 1)
    )
    picture.save(DOCS / "images" / f"{name}.png", optimize=True)


def hero() -> Figure:
    figure = Figure((13.5, 4.7), layout="constrained")
    left, middle = (figure.add_subplot(1, 3, place, projection="3d") for place in (1, 2))
    right = figure.add_subplot(1, 3, 3)

    hills = symmfd.Manifold(
        coordinates=["x", "y"],
        embedding=["x", "y", "sin(x) * cos(y)"],
        ambient_coordinates=["X", "Y", "Z"],
    )
    plot.surface(hills, ax=left, box={"x": (-4, 4), "y": (-4, 4)})
    ends = [[3.6, -2.6], [3.6, 1.2], [1.2, 3.6], [-2.4, 3.6]]
    plot.geodesics(hills, [-3.2, -3.4], ends, ax=left)
    left.view_init(elev=48, azim=-65)
    left.set_title("Shortest paths on z = sin(x) cos(y)")

    table = np.loadtxt(DOCS.parent / "examples" / "strips.csv", delimiter=",", skiprows=1)
    points, labels = table[:, :2], [f"class {label:.0f}" for label in table[:, 2]]
    plot.surface("helicoid", ax=middle, around=points, curvature=False)
    plot.points("helicoid", points, labels, ax=middle)
    middle.view_init(elev=18)
    middle.set_title("Two classes on a helicoid")

    sizes = [22] * 4
    graph = nx.random_partition_graph(sizes, 0.22, 0.012, seed=1)
    hops = symmfd.graph_dissimilarity(graph)
    nodes = symmfd.MDS("hyperboloid", random_state=0).fit_transform(hops)
    groups = [f"group {block}" for _, block in graph.nodes("block")]
    plot.network("hyperboloid", graph, nodes, groups, ax=right)
    right.set_title("A network in the hyperbolic plane")
    return figure


def portrait(manifold: symmfd.Manifold) -> Figure:
    figure = Figure((5.2, 4.9), layout="constrained")
    if is_curved_in_space(manifold):
        ax = plot.surface(manifold, ax=figure.add_subplot(projection="3d"))
    else:
        ax = plot.base_space(manifold, ax=figure.add_subplot())
    start, end = facing_pair(manifold)
    plot.contours(manifold, start, ax=ax, levels=7)
    plot.geodesics(manifold, start, end, ax=ax)
    return figure


def is_curved_in_space(manifold: symmfd.Manifold) -> bool:
    """A surface that lies in a plane, as shares do, shows better as its base space."""
    if len(manifold.ambient_coordinates) <= manifold.dim:
        return False
    images = manifold.embed(manifold.sample(50, random_state=0))
    return manifold.dim != 2 or np.linalg.matrix_rank(images - images[0], 1e-9) > 2


def facing_pair(manifold: symmfd.Manifold) -> np.ndarray:
    """Two points well apart. On a surface they are taken from the part nearest the viewer."""
    points = manifold.sample(200, random_state=0)
    lower, upper = internals(manifold).domain.box
    points = points[((lower <= points) & (points <= upper)).all(axis=1)]
    if len(manifold.ambient_coordinates) == 3:
        towards_the_eye = manifold.embed(points) @ [0.4, -0.75, 0.6]
        points = points[towards_the_eye > np.quantile(towards_the_eye, 0.7)]
    lengths = manifold.pairwise(points[:30], rtol=1e-4)
    pair = np.unravel_index(np.abs(lengths - 0.8 * lengths.max()).argmin(), lengths.shape)
    return points[list(pair)]


def main() -> None:
    (DOCS / "images").mkdir(exist_ok=True)
    wanted = sys.argv[1:] or ["hero", *builtins()]
    if "hero" in wanted:
        save(hero(), "hero", dpi=110)
    cells = []
    for name in builtins():
        manifold = symmfd.load(name)
        if name in wanted:
            save(portrait(manifold), name, dpi=80)
        link = f"[`{name}`](../manifolds/{name}.yaml)"
        cells.append(f"![{name}](images/{name}.png)<br>{link}: {manifold.description}")
    rows = (f"| {' | '.join(cells[at : at + 2])} |" for at in range(0, len(cells), 2))
    page = "\n".join([INTRODUCTION, "| | |", "|---|---|", *rows]) + "\n"
    (DOCS / "gallery.md").write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
