"""Paths along boundaries and creases, in units of the baseline's time for a pair on the helicoid.

python benchmarks/hard_pairs.py
"""

from pathlib import Path

import numpy as np
from baseline import Baseline
from timing import best_of, duration, print_table

import symmfd

REFERENCE = Path(__file__).resolve().parents[1] / "tests" / "reference"
RTOL = 1e-6
EARTH = 6371.0
#: The depth of each layer's floor in km, and the speed above it in km/s. The last has no floor.
DEPTHS = 20, 35, 210, 410, 660, 1000, 1500, 2000, 2500, 2890
SPEEDS = 5.8, 6.5, 8.04, 8.6, 9.7, 11, 11.9, 12.5, 13.1, 13.6, 9

Case = tuple[symmfd.Manifold, np.ndarray, np.ndarray, np.ndarray]


def table(name: str) -> Case:
    manifold = symmfd.load(REFERENCE / f"{name}.yaml")
    rows = np.loadtxt(REFERENCE / f"{name}.csv", delimiter=",", skiprows=1)
    return manifold, rows[:, : manifold.dim], rows[:, manifold.dim : -1], rows[:, -1]


def unit() -> float:
    helicoid, a, b, _ = table("helicoid")
    formulas = helicoid.symbolic
    values = {symbol: helicoid.parameters[symbol.name] for symbol in formulas.parameters}
    peer = Baseline(formulas.metric.subs(values), formulas.coordinates)
    return best_of(3, lambda: list(map(peer.distance, a[:100], b[:100])))[0] / 100


def first_arrival(angle: float) -> float:
    """By ray theory: straight in each shell, with one ray parameter p = r sin(i) / v throughout."""
    radii, speeds, times = EARTH - np.array([0, *DEPTHS]), np.array(SPEEDS[:-1]), []
    for deepest in range(len(speeds)):
        top, floor, v = radii[: deepest + 1], radii[1 : deepest + 2], speeds[: deepest + 1]
        # The ray turns in the deepest shell, or at the lowest p grazes its floor and creeps along.
        p = np.linspace(floor[-1] / v[-1], min([top[-1] / v[-1], *(floor / v)[:-1]]), 200_001)
        near = p[:, None] * v
        legs = [np.sqrt(np.maximum(r**2 - near**2, 0)) for r in (top, floor)]
        turns = 2 * (np.arctan2(legs[0], near) - np.arctan2(legs[1], near)).sum(axis=1)
        arrivals = 2 * ((legs[0] - legs[1]) / v).sum(axis=1) + p * (angle - turns)
        times += [*arrivals[np.flatnonzero(np.diff(np.sign(turns - angle)))]]
        times += [arrivals[0]] * int(turns[0] < angle)
    return min(times)


def layered_earth() -> Case:
    cases = "".join(f"({v}, r > {EARTH - z}), " for v, z in zip(SPEEDS, DEPTHS, strict=False))
    earth = symmfd.Manifold(
        ["r", "t"],
        metric=["1/v^2", "r^2/v^2"],
        definitions={"v": f"Piecewise({cases}({SPEEDS[-1]}, True))"},
        domain={"r": [3000, EARTH], "t": [0, 2]},
    )
    angles = np.linspace(0.02, 1.9, 40)
    a, b = (np.c_[np.full(40, EARTH), t] for t in (0 * angles, angles))
    return earth, a, b, np.array([first_arrival(angle) for angle in angles])


def six_joints() -> Case:
    """The Puma 560 of the table, with its wrist. It is checked by the way back."""
    links = [
        (0.6718, 0, 1),
        (0, 0.4318, 0),
        (0.15005, 0.0203, -1),
        (0.4318, 0, 1),
        (0, 0, -1),
        (0, 0, 0),
    ]
    masses = 0, 17.4, 4.8, 0.82, 0.34, 0.09
    centres = [
        (0, 0, 0),
        (-0.3638, 0.006, 0.2275),
        (-0.0203, -0.0141, 0.07),
        (0, 0.019, 0),
        (0, 0, 0),
        (0, 0, 0.032),
    ]
    moments = [
        (0, 0.35, 0),
        (0.13, 0.524, 0.539),
        (0.066, 0.086, 0.0125),
        (1.8e-3, 1.3e-3, 1.8e-3),
        (3e-4, 4e-4, 3e-4),
        (1.5e-4, 1.5e-4, 4e-5),
    ]
    motors = 0.784, 2.3248, 0.5769, 0.1908, 0.1707, 0.1941
    frames, energies = {}, []
    for k, (offset, reach, twist) in enumerate(links):
        c, s, level = f"cos(q{k})", f"sin(q{k})", 1 - abs(twist)
        step = (
            f"[[{c}, {-level}*{s}, {twist}*{s}, {reach}*{c}],"
            f" [{s}, {level}*{c}, {-twist}*{c}, {reach}*{s}],"
            f" [0, {twist}, {level}, {offset}], [0, 0, 0, 1]]"
        )
        frames[f"T{k}"] = f"T{k - 1} @ {step}" if k else step
        energies += [
            f"{masses[k]}*sum(d(T{k}[:3, :] @ {[*centres[k], 1]})^2)",
            f"{motors[k]}*d(q{k})^2",
        ]
        for axis, moment in enumerate(moments[k]):
            energies.append(f"({sum(moments[k]) / 2 - moment:.6g})*sum(d(T{k}[:3, {axis}])^2)")
    limits = np.radians([160, 110, 135, 266, 100, 266])
    arm = symmfd.Manifold(
        [f"q{k}" for k in range(6)],
        definitions=frames,
        line_element=" + ".join(energies),
        domain={f"q{k}": [-limit, limit] for k, limit in enumerate(limits)},
        constraints=[
            f"sum((T2[:3, :] @ [0, 0, {z}, 1] - [0.45, 0.1, 0.95])^2) > 0.04"
            for z in (0, 0.144, 0.288, 0.4318)
        ],
    )
    wrists = np.random.default_rng(0).uniform(-1.5, 1.5, (2, 30, 3))
    a, b = np.concatenate([table("applied/puma3_obstacle")[1:3], wrists], axis=2)
    return arm, a, b, arm.distance(b, a, rtol=RTOL)


def timed(name: str, case: Case, one_unit: float) -> list[str]:
    manifold, a, b, truth = case
    seconds, found = best_of(3, lambda: manifold.geodesic(a, b, rtol=RTOL, n_jobs=1))
    worst = np.abs(found.length / truth - 1).max()
    assert found.ok.all() and worst < 2 * RTOL, (name, worst)
    return [name, duration(seconds / len(a)), f"{seconds / len(a) / one_unit:.2g}", f"{worst:.0e}"]


def main() -> None:
    one_unit = unit()
    cases = {
        "Round a hole": table("plane_with_hole"),
        "Flat layers of crust": table("applied/crust_layers"),
        "A layered Earth, with ten curved creases": layered_earth(),
        "An arm of three joints round an obstacle": table("applied/puma3_obstacle"),
        "The same with six joints": six_joints(),
    }
    rows = [timed(name, case, one_unit) for name, case in cases.items()]
    print_table(
        f"A unit is {duration(one_unit)}", ["Paths", "A pair", "Units", "Worst error"], rows
    )


if __name__ == "__main__":
    main()
