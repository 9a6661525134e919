import numpy as np
import pytest
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor

import symmfd

X = symmfd.load("sphere").sample(120, 0)
y = np.sin(X[:, 0]) + np.random.default_rng(0).normal(0, 0.05, len(X))
weeks = np.arange(len(X)) % 4


def table(targets, points=X, header="lat,lon"):
    rows = zip(points.tolist(), targets, weeks, strict=False)
    return f"{header},warmth,week\n" + "".join(f"{a},{b},{t},w{w}\n" for (a, b), t, w in rows)


def test_blank_targets_are_predicted_as_by_scikit_learn(cli):
    targets = [*y[:100], *[""] * 20]
    rows = cli("regress sphere t.csv --labels warmth -k 3", t_csv=table(targets)).rows
    expected = KNeighborsRegressor(3, metric="haversine").fit(X[:100], y[:100]).predict(X)
    np.testing.assert_allclose([float(row["predicted"]) for row in rows], expected)


def test_the_scores_are_of_groups_that_were_held_out(cli):
    summary = cli("regress sphere t.csv --target warmth --groups week --json", t_csv=table(y)).json
    model = KNeighborsRegressor(metric="haversine")
    misses = cross_val_predict(model, X, y, groups=weeks, cv=LeaveOneGroupOut()) - y
    expected = np.sqrt(np.mean(misses**2)), np.abs(misses).mean(), 1 - np.mean(misses**2) / y.var()
    assert [summary[key] for key in ("error", "mae", "r2")] == pytest.approx(expected)
    assert summary["folds"] == 4


@pytest.mark.slow
def test_learning_finds_the_coordinate_that_matters(cli):
    line, data = "regress euclidean t.csv --labels warmth --json", table(y, X * [1, 30], "x0,x1")
    plain, learned = (cli(line + more, t_csv=data).json for more in ("", " --learn nca"))
    assert learned["error"] < plain["error"] / 2


def test_tuning_averages_many_neighbours_of_noise_and_claims_no_skill(cli):
    noise = np.random.default_rng(1).normal(size=len(X))
    summary = cli("regress sphere t.csv --labels warmth --tune --json", t_csv=table(noise)).json
    assert summary["neighbors"] > 5 and summary["r2"] < 0.05


def test_one_target_is_predicted_everywhere_with_no_score(cli):
    summary = cli("regress sphere t.csv --labels warmth --json", t_csv=table([2, "", ""])).json
    assert (summary["neighbors"], summary["error"]) == (1, None)


@pytest.mark.parametrize(
    ("more", "targets", "message"),
    [
        ("", [1, "warm", 3], "t.csv:3"),
        ("-k 3", [1, "", 3], "only 2"),
        ("--learn lmnn", [1, 2, 3], "--learn nca"),
        ("--learn nca", [1, 1, 1], "not all equal"),
    ],
)
def test_what_cannot_be_regressed_is_refused(cli, more, targets, message):
    done = cli(f"regress sphere t.csv --labels warmth {more}", t_csv=table(targets))
    assert message in done.refusal
