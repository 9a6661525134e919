"""The shortest way over the hills, beside the line that is straight on the map.

The grid is the Jacksboro fault, from the US Geological Survey, as Matplotlib ships it. Saves
terrain_route.png.
"""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib import cbook
from matplotlib.colors import LightSource

import symmfd

SPACING = np.array([92.5, 74.5])

with np.load(cbook.get_sample_data("jacksboro_fault_dem.npz", asfileobj=False)) as file:
    heights = file["elevation"]
terrain = symmfd.load("terrain", heights=heights, spacing=SPACING)

start, end = np.array([[3000.0, 2000.0], [30000.0, 17000.0]])
t = np.linspace(0, 1, 5000)
ways = {
    "straight on the map": start + t[:, None] * (end - start),
    "shortest": terrain.geodesic(start, end, rtol=1e-4).path(t),
}

figure, (plan, profile) = plt.subplots(1, 2, figsize=(10, 4), layout="tight", width_ratios=[2, 3])
depth, width = (np.array(heights.shape) - 1) * SPACING / 1000
relief = LightSource().shade(heights, plt.get_cmap("terrain"), dy=92.5, dx=74.5, blend_mode="soft")
plan.imshow(relief, extent=(0, width, depth, 0))
print(f"On a flat map the ends are {np.linalg.norm(end - start):,.0f} m apart.")
for (name, way), colour in zip(ways.items(), ("black", "crimson"), strict=True):
    places = terrain.embed(way)
    walked = np.linalg.norm(np.diff(places, axis=0), axis=1).cumsum()
    climb = np.diff(places[:, 2]).clip(0).sum()
    print(label := f"{name}: {walked[-1]:,.0f} m, climbing {climb:,.0f} m")
    plan.plot(way[:, 1] / 1000, way[:, 0] / 1000, color=colour, linewidth=1.2)
    profile.plot(walked / 1000, places[1:, 2], color=colour, linewidth=1, label=label)
plan.set(xlabel="km", ylabel="km")
profile.set(xlabel="km walked", ylabel="height in m")
profile.legend(loc="lower right")
figure.savefig("terrain_route.png", dpi=80)
