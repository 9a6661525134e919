"""Turn one digit into another along a decoder's geodesic, and along a straight line.

An autoencoder with two latent coordinates is trained on scikit-learn's digits (E. Alpaydin and
C. Kaynak). Its decoder is the manifold. Saves digits_decoder.png.
"""

import warnings

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

import symmfd

FRAMES, PAIRS = 10, 100

digits = load_digits()
images = digits.data / 16
network = MLPRegressor(
    hidden_layer_sizes=(64, 2, 32, 64),
    activation="tanh",
    learning_rate_init=3e-3,
    max_iter=300,
    tol=0,
    random_state=0,
)
with warnings.catch_warnings():
    warnings.simplefilter("ignore", ConvergenceWarning)
    network.fit(images, images)

W, c = network.coefs_, network.intercepts_
codes = np.tanh(np.tanh(images @ W[0] + c[0]) @ W[1] + c[1])
decoder = symmfd.Manifold(
    coordinates={"z": 2},
    parameters={"W2": W[2], "c2": c[2], "W3": W[3], "c3": c[3], "W4": W[4], "c4": c[4]},
    embedding="tanh(tanh(z @ W2 + c2) @ W3 + c3) @ W4 + c4",
    domain={"z": [-1, 1]},
)

a, b = codes[np.random.default_rng(0).choice(len(codes), (2, PAIRS), replace=False)]
t = np.linspace(0, 1, 20 * (FRAMES - 1) + 1)
ways = {
    "straight line": a[:, None] + t[:, None] * (b - a)[:, None],
    "geodesic": decoder.geodesic(a, b, rtol=1e-5).path(t),
}
print(f"Medians over {PAIRS} pairs of digits. The change is in pixel values.")
print(f"{'way':<15}{'whole change':>14}{'largest step over least':>26}")
changes = {}
for name, paths in ways.items():
    steps = np.linalg.norm(np.diff(decoder.embed(paths), axis=1), axis=2)
    between_frames, changes[name] = steps.reshape(PAIRS, FRAMES - 1, -1).sum(axis=2), steps.sum(1)
    unevenness = between_frames.max(axis=1) / between_frames.min(axis=1)
    print(f"{name:<15}{np.median(changes[name]):14.2f}{np.median(unevenness):26.2f}")

shown = np.argmax(changes["straight line"] - changes["geodesic"])
layout = [["map", name] for name in ways]
figure, axes = plt.subplot_mosaic(layout, figsize=(10, 3.4), width_ratios=[1, 2], layout="tight")
axes["map"].scatter(*codes.T, c=digits.target, cmap="tab10", s=3)
axes["map"].set(title="latent codes, by digit", aspect="equal")
for (name, paths), style in zip(ways.items(), ("k--", "k-"), strict=True):
    axes["map"].plot(*paths[shown].T, style)
    frames = decoder.embed(paths[shown, ::20]).reshape(FRAMES, 8, 8)
    axes[name].imshow(np.hstack(frames), cmap="gray_r", vmin=0, vmax=1)
    axes[name].set(title=f"{name}: changes by {changes[name][shown]:.1f}", xticks=[], yticks=[])
figure.savefig("digits_decoder.png", dpi=90)
