"""Cluster two strips that wind round each other on a helicoid, without and with a learned metric.

The data, in strips.csv, is generated after Figure 5 of Aalto and Verma's "Metric Learning on
Manifolds". The metric is learned from half of the rows, and every score is on the other half.
"""

from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

import symmfd

table = np.loadtxt(Path(__file__).with_name("strips.csv"), delimiter=",", skiprows=1)
points, labels = table[:, :2], table[:, 2]
seen, unseen = slice(None, len(table) // 2), slice(len(table) // 2, None)

helicoid = symmfd.load("helicoid")
learned = symmfd.MMC(helicoid, random_state=0).fit(points[seen], labels[seen])

print(f"{'k-means on':<36}{'NMI':>6}{'ARI':>6}")
for name, manifold, data in [
    ("the points in space, flat", None, helicoid.embed(points)),
    ("the helicoid", helicoid, points),
    ("the helicoid, learned metric", helicoid, learned.transform(points)),
    ("the coordinates (u, v), flat", None, points),
]:
    clusters = symmfd.KMeans(manifold, n_clusters=2, random_state=0).fit_predict(data)
    nmi = normalized_mutual_info_score(labels[unseen], clusters[unseen])
    ari = adjusted_rand_score(labels[unseen], clusters[unseen])
    print(f"{name:<36}{nmi:6.2f}{round(ari, 2) + 0:6.2f}")  # Adding 0 turns -0 into 0.

print("\nLearned map of (u, v):")
print(np.array2string(learned.components_, precision=2, suppress_small=True))
