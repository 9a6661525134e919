"""Interpolate and cluster in the latent space of a convolutional VAE. Needs PyTorch.

It is trained here on the digits of E. Alpaydin and C. Kaynak, as scikit-learn ships them. The
decoder gives a mean and a spread for each pixel, and is the manifold. Saves vae_geodesics.png.
"""

import matplotlib.pyplot as plt
import numpy as np
import torch
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score
from torch import nn

import symmfd
import symmfd.torch

STEPS, FRAMES, PAIRS, CLUSTERED = 2500, 10, 40, 300

torch.manual_seed(0)
digits = load_digits()
images = torch.tensor(digits.images[:, None] / 16).float()
encoder = nn.Sequential(
    *(nn.Conv2d(1, 16, 3, 2, 1), nn.SiLU(), nn.Flatten()),
    *(nn.Linear(256, 64), nn.SiLU(), nn.Linear(64, 4)),
)
decoder = nn.Sequential(
    *(nn.Linear(2, 64), nn.SiLU(), nn.Linear(64, 256), nn.SiLU(), nn.Unflatten(1, (16, 4, 4))),
    *(nn.ConvTranspose2d(16, 2, 4, 2, 1), nn.Sigmoid()),
)
adam = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], 3e-3)
for _ in range(STEPS):
    batch = images[torch.randint(len(images), (128,))]
    centre, width = encoder(batch).chunk(2, dim=1)
    posterior = torch.distributions.Normal(centre, width.exp())
    mean, spread = decoder(posterior.rsample()).chunk(2, dim=1)
    fit = torch.distributions.Normal(mean, spread + 0.1).log_prob(batch).sum()
    adam.zero_grad()
    (
        torch.distributions.kl_divergence(posterior, torch.distributions.Normal(0, 1)).sum() - fit
    ).backward()
    adam.step()

codes = encoder(images)[:, :2].detach().numpy()
space = symmfd.torch.pullback(decoder.eval(), codes)

few, truth = codes[:CLUSTERED], digits.target[:CLUSTERED]
for name, manifold in ("flat", None), ("geodesic", space):
    labels = symmfd.KMeans(manifold, 10, random_state=0).fit_predict(few)
    print(f"k-means, {name}: adjusted Rand index {adjusted_rand_score(truth, labels):.2f}")

a, b = codes[np.random.default_rng(0).choice(len(codes), (2, PAIRS), replace=False)]
t = np.linspace(0, 1, 20 * (FRAMES - 1) + 1)
ways = {
    "straight line": a[:, None] + t[:, None] * (b - a)[:, None],
    "geodesic": space.geodesic(a, b).path(t),
}
changes = {}
for name, paths in ways.items():
    steps = np.linalg.norm(np.diff(space.embed(paths), axis=1), axis=2)
    frames, changes[name] = steps.reshape(PAIRS, FRAMES - 1, -1).sum(axis=2), steps.sum(axis=1)
    unevenness = np.median(frames.max(axis=1) / frames.min(axis=1))
    print(
        f"{name}: mean change {changes[name].mean():.2f}, largest step over least {unevenness:.2f}"
    )

shown = np.argmax(changes["straight line"] - changes["geodesic"])
layout = [["map", name] for name in ways]
figure, axes = plt.subplot_mosaic(layout, figsize=(10, 3.4), width_ratios=[1, 2], layout="tight")
axes["map"].scatter(*codes.T, c=digits.target, cmap="tab10", s=3)
axes["map"].set(title="latent codes, by digit", aspect="equal")
for (name, paths), style in zip(ways.items(), ("k--", "k-"), strict=True):
    axes["map"].plot(*paths[shown].T, style)
    pictures = space.embed(paths[shown, ::20])[:, :64].reshape(FRAMES, 8, 8)
    axes[name].imshow(np.hstack(pictures), cmap="gray_r", vmin=0, vmax=1)
    axes[name].set(title=f"{name}: changes by {changes[name][shown]:.1f}", xticks=[], yticks=[])
figure.savefig("vae_geodesics.png", dpi=90)
