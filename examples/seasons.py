"""Forecast a series that has two seasons, from a map of its states on a torus and on a plane.

The state at an hour is the week of readings that leads up to it. With a daily and a weekly cycle
the states lie on a torus, which MDS finds without being told either period. A plane has to fold
it, and so puts unlike states side by side. The series is generated.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial.distance import cdist

import symmfd

DAY, WEEK, AHEAD, NOISE = 24, 168, 6, 0.2

rng = np.random.default_rng(0)
hours = np.arange(12 * WEEK)
series = np.sin(2 * np.pi * hours / DAY) + np.sin(2 * np.pi * hours / WEEK)
series += NOISE * rng.standard_normal(len(hours))

states = sliding_window_view(series[:-AHEAD], WEEK)
outcomes = series[WEEK - 1 + AHEAD :]
past = np.arange(0, 8 * WEEK, 5)
future = np.arange(9 * WEEK, len(states), 5)

print(f"Forecasting {AHEAD} hours ahead; the noise alone gives an error of {NOISE}.")
print(f"{'space':<8}{'stress':>8}{'RMS error':>12}")
for name, manifold in [("plane", symmfd.load("euclidean")), ("torus", symmfd.load("flat_torus"))]:
    mds = symmfd.MDS(manifold, random_state=0).fit(cdist(states[past], states[past]))
    now = mds.transform(cdist(states[future], states[past]))
    _, alike = manifold.nearest(mds.embedding_, now, 5)
    forecasts = outcomes[past][alike].mean(axis=1)
    error = np.sqrt(np.mean((forecasts - outcomes[future]) ** 2))
    print(f"{name:<8}{mds.stress_:8.3f}{error:12.3f}")
