"""Embed a hierarchy in the hyperbolic plane and in flat space, and compare how well each holds it.

The leaves of a tree grow in number exponentially with its depth. So does the room in hyperbolic
space with the distance from a point, whereas in flat space it grows only as a power.
"""

import networkx as nx
import numpy as np

import symmfd

tree = nx.balanced_tree(r=3, h=4)  # 121 nodes; node 0 is the root.
hops = symmfd.graph_dissimilarity(tree)

# Can the tree be read back? The node nearest to a leaf should be its parent.
leaves = np.flatnonzero(hops[0] == 4)
parents = hops[leaves].argsort(axis=1)[:, 1]

print(f"{'space':<22}{'stress':>8}{'leaves nearest to their parent':>34}")
for name, manifold in [
    ("flat, 2 dimensions", symmfd.load("euclidean", dim=2)),
    ("flat, 10 dimensions", symmfd.load("euclidean", dim=10)),
    ("hyperbolic plane", symmfd.load("hyperboloid", dim=2)),
]:
    mds = symmfd.MDS(manifold, random_state=0).fit(hops)
    _, nearest = manifold.nearest(mds.embedding_, mds.embedding_[leaves], 2)
    found = np.mean(nearest[:, 1] == parents)  # The first is the leaf itself.
    print(f"{name:<22}{mds.stress_:8.3f}{found:34.0%}")
