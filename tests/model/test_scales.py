"""One label, scales below zero or for each label, missing ratings, joint intervals, and RatingRegressor."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.utils.estimator_checks import check_estimator

import cdlearn
from cdlearn import InputError, RatingRegressor, datasets
from cdlearn._utils.arrays import with_background
from cdlearn._utils.splitting import Split
from cdlearn.datasets.dataset import label_schema, read_dataset, write_dataset
from cdlearn.features.label_gaps import conditional_means
from cdlearn.training.fitting import hide_unchosen_anchors
from cdlearn.training.views import training_view, truth

QUICK = cdlearn.AnchoredCDL(n_steps=10)


def simulated(n_rows, seed=0):
    """Four ratings from 0 to 10, each with its own feature and a noise of 0.4."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    return X, (5 + 1.2 * X + rng.normal(0, 0.4, X.shape)).clip(0, 10)


@pytest.fixture
def norms(cli):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(size=(80, 2)), columns=["x", "y"])
    table["valence"] = (8 * table["x"] - 4 + rng.normal(0, 0.4, 80)).clip(-3, 3).round(1)
    table["concrete"] = (6 * table["y"] + rng.normal(0, 0.3, 80)).clip(1, 5).round(1)
    table.to_csv("norms.csv", index=False)
    pd.DataFrame({"x": [0, 0.5, 1], "y": [1, 0.5, 0]}).to_csv("new.csv", index=False)
    return table


@given(st.lists(st.tuples(st.integers(-50, 50), st.integers(1, 100)), min_size=1, max_size=5), st.integers(0, 999))
def test_ratings_come_back_on_their_own_scales(ends, seed):
    scales = [(low, low + span) for low, span in ends]
    low, high = np.transpose(scales)
    ratings = np.random.default_rng(seed).integers(low, high + 1, (6, len(scales)))
    data = datasets.from_ratings(np.zeros((6, 1)), ratings, scales)
    back = label_schema(data).in_units(with_background(data.D, data.background)[:, :-1])
    np.testing.assert_allclose(back, ratings, atol=1e-9)


def test_a_scale_below_zero_is_shifted(cli):
    pd.DataFrame({"size": [4, 9, 6], "a": [-2, 3, 0], "b": [1, 0, -3]}).to_csv("t.csv", index=False)
    facts = json.loads(cli("inspect", "t.csv", "--labels", "a,b", "--scale", -3, 3, "--json"))
    assert facts["mean_distribution"][0] == pytest.approx(np.mean([1 / 5, 6 / 9, 1]))
    assert facts["mean_background"] == pytest.approx(1 - 17 / 36)
    assert "all ratings" in cli("inspect", "t.csv", "--scale", -3, 3, "--kind", "counts", fails=True)


@pytest.mark.slow
@pytest.mark.parametrize("more", [["--scale", -3, 3], ["--scale-of", "valence", -3, 3]])
def test_each_label_stays_on_its_own_scale(cli, norms, more):
    flags = ["--labels", "valence,concrete", "--scale-of", "CONCRETE", 1, 5, *more]
    cli("fit", "norms.csv", *flags, "--folds", 2, "--out", "m.cdl", "--out-of-fold", "held.csv")
    np.testing.assert_allclose(pd.read_csv("held.csv")[["valence_true", "concrete_true"]], norms.iloc[:, 2:])
    cli("predict", "m.cdl", "new.csv", "--units", "ratings", "--interval", 0.9, "--out", "out.csv")
    found = pd.read_csv("out.csv")
    np.testing.assert_allclose(found[["valence", "concrete"]], [[-3, 5], [0, 3], [3, 1]], atol=0.6)
    assert found.filter(like="valence").stack().between(-3, 3).all()
    assert found.filter(like="concrete").stack().between(1, 5).all()
    assert "ratings from -3 to 3 (concrete 1 to 5)" in cli("inspect", "m.cdl")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--scale-of", "concrete", 1, 5], "'valence' has no scale"),
        (["--scale", -3, 3, "--scale-of", "concret", 1, 5], "no label. Did you mean 'concrete'"),
        (["--scale", -3, 3, "--scale-of", "concrete", 2, 5], "column 'concrete': 1.3 is off the scale 2 to 5"),
        (["--scale", -3, 3, "--scale-of", "concrete", 5, 1], "LOW < HIGH"),
        (["--scale", -3, 3, "--scale-of", "concrete", 1], "a label with its lowest and highest rating"),
    ],
)
def test_wrong_scales_are_named(cli, norms, flags, message):
    assert message in cli("inspect", "norms.csv", "--labels", "valence,concrete", *flags, fails=True)


@pytest.mark.slow
def test_one_label_alone(cli, norms):
    fit = ["fit", "norms.csv", "--labels", "valence", "--ignore", "concrete", "--out", "m.cdl"]
    assert "If this one holds ratings, give --scale" in cli(*fit[:3], "x", *fit[4:], fails=True)
    assert "One label alone needs AnchoredCDL" in cli(*fit, "--scale", -3, 3, "--method", "ldllc", fails=True)
    assert "It predicts valence better" in cli(*fit, "--scale", -3, 3, "--report", "r.html")
    cli("predict", "m.cdl", "new.csv", "--units", "ratings", "--interval", 0.9, "--out", "out.csv")
    np.testing.assert_allclose(pd.read_csv("out.csv")["valence"], [-3, 0, 3], atol=0.5)


def test_a_gap_is_filled_by_the_regression_on_the_other_labels():
    values = np.random.default_rng(0).multivariate_normal([1, 2], [[1, 1.6], [1.6, 4]], 2000)
    values[values[:, 0] > 1.5, 1] = np.nan  # so the observed mean is too low
    is_gap = np.isnan(values[:, 1])
    filled = conditional_means(values)
    assert np.abs(filled[is_gap, 1] - (2 + 1.6 * (values[is_gap, 0] - 1))).mean() < 0.15
    np.testing.assert_array_equal(filled[~is_gap], values[~is_gap])


def with_gaps(X, ratings):
    gappy = np.where(np.random.default_rng(1).uniform(size=ratings.shape) < 0.3, np.nan, ratings)
    return pd.DataFrame(np.hstack([X, gappy]), columns=list("wxyzabcd"))


def test_rows_with_some_ratings_are_kept_and_test_rows_fill_no_gap(tmp_path):
    table = with_gaps(*simulated(60))
    table.loc[7, "a":"d"] = np.nan
    options = {"labels": "a:d", "scale": (0, 10), "missing": "impute"}
    data = datasets.read(table, **options)
    assert list(data.row_numbers) == list(table.dropna(subset=list("abcd"), how="all").index)
    assert list(np.isnan(truth(data)[:, 0])) == list(table.loc[data.row_numbers].isna().any(axis=1))
    write_dataset(data, tmp_path / "d.npz")
    table.loc[40:, "a":"d"] /= 2
    split = Split(np.arange(30), np.arange(30, len(data.X)))
    first, second = (
        training_view(one, split, 0, "all")
        for one in (read_dataset(tmp_path / "d.npz"), datasets.read(table, **options))
    )
    np.testing.assert_allclose(first.D, second.D)


def test_hidden_backgrounds_stay_hidden_beside_gaps():
    data = datasets.read(with_gaps(*simulated(60)), labels="a:d", scale=(0, 10), missing="impute")
    split = Split(np.arange(40), np.arange(40, len(data.X)))
    view = training_view(hide_unchosen_anchors(data, split, 10), split, 0, 10)
    assert np.isfinite(view.background).sum() == 10
    np.testing.assert_allclose(view.D, training_view(data, split, 0, "all").D)


def test_gaps_in_shares_are_not_filled_and_parts_stay_within_the_whole():
    table = pd.DataFrame({"x": [1.5, 2, 7, 4], "a": [0.5, 0.2, 0.99, 0.6], "b": [0.5, 0.8, None, 0.4]})
    assert len(datasets.read(table, labels="a,b", scale=(1, 5), missing="impute").X) == 3
    parts = datasets.read(table.assign(b=[0.1, 0.1, None, 0.1]), labels="a,b", whole=1, missing="impute")
    np.testing.assert_allclose(with_background(parts.D, parts.background)[2], [0.99, 0.01, 0], atol=1e-6)


@pytest.mark.slow
def test_gaps_cost_little_and_only_observed_cells_are_scored():
    (X, ratings), (new, true) = simulated(400), simulated(2000, seed=1)
    table = with_gaps(X, ratings)
    model = cdlearn.fit(datasets.read(table, labels="a:d", scale=(0, 10), missing="impute"), QUICK, folds=2)
    scores, held_out = model.validation.scores, model.validation.predictions.set_index("row")
    assert list(scores["n"][:4]) == list(table.loc[:, "a":].count())
    np.testing.assert_allclose(held_out["a_true"], table.loc[held_out.index, "a"])
    assert scores.at[0, "mae"] == pytest.approx((held_out["a"] - held_out["a_true"]).abs().mean())
    found = model.predict_with_notes(new, "ratings", 0.9).table
    complete = RatingRegressor((0, 10), n_steps=10).fit(X, ratings)
    assert np.std(found[list("abcd")].to_numpy() - true) < 1.05 * np.std(
        complete.model_.estimator.predict_ratings(new) - true
    )
    low, high = (found[[f"{name}_{end}" for name in "abcd"]].to_numpy() for end in ("low", "high"))
    assert 0.86 < np.mean((low <= true) & (true <= high)) < 0.95


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*far outside")
def test_joint_intervals_hold_all_labels_at_once():
    regressor = RatingRegressor((0, 10), n_steps=10).fit(*simulated(500))
    new, true = simulated(3000, seed=1)
    shares = []
    for joint in (False, True):
        low, high = regressor.predict_interval(new, joint=joint)
        shares.append(((low <= true) & (true <= high)).all(axis=1).mean())
    assert shares == pytest.approx([0.9**4, 0.9], abs=0.045)
    table = regressor.model_.predict(new, "ratings", 0.9, joint=True)
    np.testing.assert_allclose(table["label1_low"], low[:, 0], atol=1e-4)
    with pytest.raises(InputError, match='needs units="ratings"'):
        regressor.model_.predict(new, "shares", interval=0.9, joint=True)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_the_regressor_passes_all_of_scikit_learns_checks():
    results = check_estimator(RatingRegressor(n_steps=2), on_fail=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.slow
def test_the_regressor_in_scikit_learns_tools(norms):
    X, y = norms[["x", "y"]], norms[["valence", "concrete"]]
    regressor = RatingRegressor([(-3, 3), (1, 5)], n_steps=5)
    assert np.abs(cross_val_predict(regressor, X, y, cv=3) - y.to_numpy()).mean() < 0.35
    search = GridSearchCV(RatingRegressor((-3, 3)), {"n_steps": [0, 5]}, cv=2).fit(X, y["valence"])
    assert search.best_score_ > 0.9
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))
    with pytest.raises(InputError, match="off the scale 1 to 5"):
        RatingRegressor((1, 5)).fit(X, y)
