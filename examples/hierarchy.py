"""Embed a hierarchy in the hyperbolic plane and in flat space, and compare how well each holds it.

The leaves of a tree grow in number exponentially with its depth. So does the room in hyperbolic
space with the distance from a point, whereas in flat space it grows only as a power.
"""

import networkx as nx
import numpy as np

import symmfd

tree = nx.balanced_tree(r=3, h=4)  # 121 nodes; node 0 is the root, and 4 to 12 its grandchildren.
hops = symmfd.graph_dissimilarity(tree)

# Each leaf belongs to the family of one grandchild. One leaf of each family is labelled.
leaves = np.flatnonzero(hops[0] == 4)
families = hops[leaves, 4:13].argmin(axis=1)
labelled = np.zeros(len(leaves), dtype=bool)
labelled[np.unique(families, return_index=True)[1]] = True

print(f"{'space':<22}{'stress':>8}{'leaves put in the wrong family':>34}")
for name, manifold in [
    ("flat, 2 dimensions", symmfd.load("euclidean", dim=2)),
    ("flat, 10 dimensions", symmfd.load("euclidean", dim=10)),
    ("hyperbolic plane", symmfd.load("hyperboloid", dim=2)),
]:
    mds = symmfd.MDS(manifold, random_state=0).fit(hops)
    points = mds.embedding_[leaves]
    nearest = symmfd.KNeighborsClassifier(manifold, n_neighbors=1)
    nearest.fit(points[labelled], families[labelled])
    error = 1 - nearest.score(points[~labelled], families[~labelled])
    print(f"{name:<22}{mds.stress_:8.3f}{error:34.0%}")
