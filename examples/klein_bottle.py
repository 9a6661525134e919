"""Put Aalto and Verma's Klein bottle data on the closed surface, beside its section.

Usage: python examples/klein_bottle.py klein.mat [picture.png]
docs/paper.md says where the file comes from. Only its base coordinates and labels are used.
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from scipy.io import loadmat

import symmfd
from symmfd import plot

data = loadmat(sys.argv[1])
rows = np.random.default_rng(0).choice(len(data["Beuc"]), 200, replace=False)
points, labels = data["Beuc"][rows], data["labels"][rows, 0]
# The section holds u from 0 to 2 pi only, so the other points go to their copies there.
turns = np.floor(points[:, 0] / (2 * np.pi))
points = np.c_[points[:, 0] - 2 * np.pi * turns, points[:, 1] * (-1) ** turns]

figure = Figure((11, 5), layout="constrained")
print(f"{'space':<22}{'mean distance':>14}{'1-NN error':>12}")
for name, ax in zip(("klein_bottle", "closed_klein_bottle"), figure.subplots(1, 2), strict=True):
    space = symmfd.load(name)
    distances = space.distance(points[:100], points[100:], rtol=1e-4)
    nearest = space.nearest(points, points, 2, rtol=1e-4)[1][:, 1]
    error = np.mean(labels[nearest] != labels)
    print(f"{name:<22}{distances.mean():14.2f}{error:12.3f}")
    plot.base_space(space, ax=ax, ellipses=False)
    plot.points(space, points, labels, ax=ax)
    plot.geodesics(space, points[points[:, 0].argmin()], points[points[:, 0].argmax()], ax=ax)
if len(sys.argv) > 2:
    figure.savefig(sys.argv[2])
