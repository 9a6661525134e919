"""Make a table of shortest distances for a manifold file, or check one, without symmfd.

SymPy derives the geodesic equation. Each pair gets many starts: every nearby periodic image, each
by the chord and by random bends. Each start is relaxed as a polyline by L-BFGS-B, and the shortest
few are finished by SciPy's `solve_bvp`. See README.md.
"""

import argparse
import itertools
import sys
from pathlib import Path

import numpy as np
import sympy as sp
import yaml
from scipy.integrate import solve_bvp
from scipy.optimize import minimize

KEYS = "name description coordinates parameters definitions embedding ambient_metric metric domain"
KEYS = {*KEYS.split(), "periodic", "sample", "ambient_coordinates", "inverse", "distance"}
SEGMENTS = 64
# A polyline that is longer than the best by more than this share is not finished.
WITHIN = 0.02
AGREEMENT = 1e-8


class Surface:
    """Reads scalar coordinates and formulas. SymPy evaluates the text: give it only your own."""

    def __init__(self, path):
        keys = yaml.safe_load(Path(path).read_text(encoding="utf-8"))
        if unread := sorted(keys.keys() - KEYS):
            sys.exit(f"{path}: this program cannot handle {', '.join(unread)}.")
        self.names = keys["coordinates"]
        x = sp.symbols(self.names, real=True)
        v = sp.Matrix([sp.Dummy(real=True) for _ in x])
        scope = {"inf": sp.oo, **dict(zip(self.names, x, strict=True))}

        def read(text):
            if isinstance(text, list):
                return [read(entry) for entry in text]
            return sp.sympify(str(text), locals=scope)

        def matrix(given, size):
            given = [1] * (size - 1) + [-1] if given == "minkowski" else given
            entries = read(given if isinstance(given, list) else [given] * size)
            return sp.Matrix(entries) if isinstance(entries[0], list) else sp.diag(*entries)

        def numbers(key, default):
            given = keys.get(key, {})
            return np.array([read(given.get(name, default)) for name in self.names], dtype=float)

        for name, text in (keys.get("parameters", {}) | keys.get("definitions", {})).items():
            scope[name] = read(text)
        if "embedding" in keys:
            jacobian = sp.Matrix(read(keys["embedding"])).jacobian(x)
            g = jacobian.T * matrix(keys.get("ambient_metric", 1), jacobian.rows) * jacobian
        else:
            g = matrix(keys["metric"], len(x))
        q = (v.T * g * v)[0]
        pull = sp.Matrix([q]).jacobian(x).T
        self._density = vectorised([*x, *v], [q, *pull, *(2 * g * v)])
        self._equation = vectorised([*x, *v], [q, *(pull / 2 - (g * v).jacobian(x) * v), *g])
        self.periods, self.bounds = numbers("periodic", 0), numbers("domain", ["-inf", "inf"])
        box = numbers("sample", ["nan", "nan"])
        usual = np.where(self.periods[:, None] > 0, np.outer(self.periods, [0, 1]), [-2, 2])
        self.box = np.where(np.isnan(box), usual, box).clip(*self.bounds.T[:, :, None])

    def distance(self, a, b, starts, rng):
        """The shortest geodesic found; NaN unless it is about as short as the best polyline."""
        relaxed = sorted(map(self._relaxed, self._starts(a, b, starts, rng)), key=lambda r: r[0])
        least, last, lengths = relaxed[0][0], -np.inf, [np.inf]
        for length, points in relaxed:
            if last * (1 + 1e-5) < length < least * (1 + WITHIN):
                lengths.append(self._finished(points))
                last = length
        return min(lengths) if min(lengths) < least * (1 + WITHIN) else np.nan

    def _starts(self, a, b, count, rng):
        t = np.linspace(0, 1, SEGMENTS + 1)[:, None]
        waves = np.sin(np.pi * t * [1, 2, 3]) / [1, 2, 3]
        nearest = b - self.periods * np.rint((b - a) / np.where(self.periods, self.periods, 1))
        for turns in itertools.product(*([-p, 0, p] if p else [0] for p in self.periods)):
            step = nearest + turns - a
            for index in range(count if not any(turns) else max(1, count // 4)):
                bend = rng.normal(size=(3, len(a))) * np.linalg.norm(step) * 0.5 * index / count
                points = a + t * step + waves @ bend
                inner = np.minimum(self.box[:, 0], points[[0, -1]].min(axis=0))
                outer = np.maximum(self.box[:, 1], points[[0, -1]].max(axis=0))
                yield points.clip(
                    *np.where(np.isfinite(self.bounds.T), [inner, outer], self.bounds.T)
                )

    def _relaxed(self, start):
        dim = start.shape[1]
        # In these variables the energy of a flat space is a sum of squares, so L-BFGS is quick.
        modes = np.arange(1, SEGMENTS)
        basis = np.sin(np.pi * np.outer(np.arange(SEGMENTS + 1), modes) / SEGMENTS) / modes

        def measured(weights):
            points = start + basis @ weights.reshape(-1, dim)
            values = self._density(*((points[1:] + points[:-1]) / 2).T, *np.diff(points, axis=0).T)
            return points, values[0], values[1 : 1 + dim].T / 2, values[1 + dim :].T

        def energy(weights):
            points, q, in_x, in_v = measured(weights)
            if not ((q >= 0).all() and self._contains(points)):
                return 1e3, np.zeros(len(weights))
            slope = basis[1:].T @ (in_x + in_v) + basis[:-1].T @ (in_x - in_v)
            return np.log(q.sum()), slope.ravel() / q.sum()

        with np.errstate(all="ignore"):
            found = minimize(energy, np.zeros(dim * len(modes)), jac=True, method="L-BFGS-B")
            points, q, _, _ = measured(found.x)
            return np.nan_to_num(np.sqrt(q).sum(), nan=np.inf), points

    def _finished(self, points):
        dim, t = points.shape[1], np.linspace(0, 1, len(points))

        def rates(_, y):
            values = self._equation(*y)
            g = values[1 + dim :].T.reshape(-1, dim, dim)
            return np.vstack([y[dim:], np.linalg.solve(g, values[1 : 1 + dim].T[..., None]).T[0]])

        def ends(first, last):
            return np.concatenate([first[:dim] - points[0], last[:dim] - points[-1]])

        guess = np.vstack([points.T, np.gradient(points, t, axis=0).T])
        with np.errstate(all="ignore"):
            try:
                found = solve_bvp(rates, ends, t, guess, tol=1e-7, max_nodes=20_000)
            except np.linalg.LinAlgError:
                return np.inf
        if not (found.success and self._contains(found.y[:dim].T)):
            return np.inf
        # The length of the curve itself, whose error is of second order in the curve's.
        nodes, weights = np.polynomial.legendre.leggauss(5)
        widths = np.diff(found.x)[:, None] / 2
        times = (found.x[:-1, None] + widths * (1 + nodes)).ravel()
        speeds = np.sqrt(self._density(*found.sol(times)[:dim], *found.sol(times, 1)[:dim])[0])
        return speeds @ (widths * weights).ravel()

    def _contains(self, points):
        return ((points >= self.bounds[:, 0] - 1e-12) & (points <= self.bounds[:, 1] + 1e-12)).all()


def vectorised(symbols, formulas):
    function = sp.lambdify(symbols, formulas, ["scipy", "numpy"], cse=True)
    return lambda *columns: np.array(np.broadcast_arrays(*function(*columns)), dtype=float)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifold", type=Path)
    parser.add_argument("--check", action="store_true", help="compare with the .csv beside it")
    parser.add_argument("--pairs", type=int, default=200)
    parser.add_argument("--starts", type=int, default=24)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    surface, rng = Surface(options.manifold), np.random.default_rng(options.seed)
    dim = len(surface.names)
    if options.check:
        table = np.loadtxt(options.manifold.with_suffix(".csv"), delimiter=",", skiprows=1)
        ends = table[: options.pairs, :-1].reshape(-1, 2, dim)
    else:
        ends = rng.uniform(*surface.box.T, (options.pairs, 2, dim)).round(6)
    lengths = np.array([surface.distance(a, b, options.starts, rng) for a, b in ends])
    solved = np.isfinite(lengths)
    print(f"{solved.sum()} of {len(ends)} pairs solved", file=sys.stderr)
    if options.check:
        gaps = np.abs(lengths / table[: options.pairs, -1] - 1)[solved]
        print(f"{(gaps > AGREEMENT).sum()} differ; the largest gap is {gaps.max(initial=0):.1e}")
        return int(not solved.any() or (gaps > AGREEMENT).any())
    print(",".join([*(f"{end}_{name}" for end in "ab" for name in surface.names), "distance"]))
    for pair, length in zip(ends[solved], lengths[solved], strict=True):
        print(",".join([*map(str, pair.ravel()), f"{length:.13g}"]))
    return 0


if __name__ == "__main__":
    sys.exit(main())
