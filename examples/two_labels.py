"""Tell the digits apart from two labels a class, under a metric learned from their density.

The digits are those of E. Alpaydin and C. Kaynak, as scikit-learn ships them. Saves two_labels.png.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE

import symmfd

DRAWS = 20

digits = load_digits()
X, y = PCA(16, random_state=0).fit_transform(digits.data), digits.target
space = symmfd.DensityMetric().fit(X).manifold_
voters = {
    "flat": symmfd.KNeighborsClassifier(n_neighbors=1),
    "by density": symmfd.KNeighborsClassifier(space, n_neighbors=1, method="graph"),
}

orders = (np.random.default_rng(seed).permutation(len(y)) for seed in range(DRAWS))
draws = [np.concatenate([order[y[order] == c][:2] for c in range(10)]) for order in orders]
layout = TSNE(random_state=0).fit_transform(X)
figure, axes = plt.subplots(1, 2, figsize=(10, 4.4), layout="tight")
for ax, (name, voter) in zip(axes, voters.items(), strict=True):
    guesses = np.array([voter.fit(X[known], y[known]).predict(X) for known in draws])
    print(f"{name:<12}{np.mean(guesses == y):.1%} right, over {DRAWS} draws of the labels")
    is_wrong = guesses[0] != y
    ax.scatter(*layout[~is_wrong].T, c=y[~is_wrong], cmap="tab10", s=5, alpha=0.5)
    ax.scatter(*layout[is_wrong].T, c="k", marker="x", s=12, linewidths=0.7, label="wrong")
    ax.scatter(*layout[draws[0]].T, c="w", edgecolors="k", marker="*", s=150, label="labelled")
    ax.set(title=f"1-NN, {name}: {is_wrong.sum()} wrong in the first draw", xticks=[], yticks=[])
axes[0].legend()
figure.savefig("two_labels.png", dpi=90)
