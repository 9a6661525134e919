"""Cluster two interleaved moons under a metric that is small where the data are dense.

Paths then run along the moons, and not across the gap between them. The data are generated. Saves
density_clusters.png.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score

import symmfd

points, moons = make_moons(120, noise=0.07, random_state=0)
by_density = symmfd.Manifold(
    coordinates={"x": 2},
    parameters={"data": points, "width": 0.1, "least": 0.1},
    definitions={"crowd": "sum(exp(-sum((data - x)^2, axis=1) / (2*width^2)))"},
    metric="1/(crowd + least)^2",
    sample={"x0": [-1.3, 2.3], "x1": [-0.8, 1.3]},
)

figure, axes = plt.subplots(1, 2, figsize=(10, 3.3), layout="tight", sharey=True)
ends = points[moons == 0][np.argsort(points[moons == 0, 0])[[0, -1]]]
spaces = {"flat": symmfd.load("euclidean"), "by density": by_density}
for ax, (name, manifold) in zip(axes, spaces.items(), strict=True):
    labels = symmfd.KMeans(manifold, 2, random_state=0).fit_predict(points)
    agreement = adjusted_rand_score(moons, labels)
    print(f"{name:<12}adjusted Rand index {agreement:.2f}")
    ax.scatter(*points.T, c=labels, cmap="coolwarm", s=14)
    ax.plot(*manifold.geodesic(*ends, rtol=1e-5).path(np.linspace(0, 1, 200)).T, "k")
    ax.set(title=f"k-means, {name}: adjusted Rand index {agreement:.2f}", aspect="equal")
figure.savefig("density_clusters.png", dpi=90)
