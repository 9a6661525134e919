"""Train a small decoder so that distances along its surface match given ones. Needs PyTorch.

Twelve places keep their latitude and longitude as latent points, and the decoder learns to bend
the map until its geodesics are as long as the great circles. A flat map of any scale cannot.
"""

import numpy as np
import torch

import symmfd
import symmfd.torch

STEPS, HIDDEN = 100, 12

rng = np.random.default_rng(0)
places = rng.uniform([0.0, -1.0], [1.3, 1.0], (12, 2))
first, second = np.triu_indices(len(places), 1)
a, b = torch.tensor(places[first]), torch.tensor(places[second])
wanted = torch.tensor(symmfd.load("sphere").distance(places[first], places[second]))

weights = {
    "W1": rng.normal(size=(HIDDEN, 2)) / 2,
    "c1": rng.normal(size=HIDDEN),
    "W2": rng.normal(size=(3, HIDDEN)) / 3,
}
decoder = symmfd.Manifold({"z": 2}, "W2 @ tanh(W1 @ z + c1)", parameters=weights)

tensors = {name: torch.tensor(value, requires_grad=True) for name, value in weights.items()}
optimizer = torch.optim.Adam(tensors.values(), lr=0.05, betas=(0.8, 0.9))
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
for step in range(STEPS + 1):
    lengths = symmfd.torch.distance(decoder, a, b, **tensors)
    loss = torch.mean((lengths / wanted - 1) ** 2)
    if step % 20 == 0:
        print(f"step {step:3}: lengths are off by {loss.detach().sqrt():.1%}")
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    schedule.step()

trained = decoder.with_parameters(**{name: x.detach().numpy() for name, x in tensors.items()})
print(f"curvature in the middle: {trained.curvature(places.mean(axis=0)) / 2:.2f}; a sphere's is 1")
