"""The table of norms, and what the number of raters changes."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cdlearn
from cdlearn import InputError, datasets

QUICK = cdlearn.AnchoredCDL(n_steps=10)
OPTIONS = {"labels": ["joy", "calm"], "id": "item", "rater": "rater", "scale": (-20, 20), "use": ["x", "y"]}
FLAGS = ["--labels", "joy,calm", "--id", "item", "--rater", "rater", "--scale", -20, 20]


def study(sizes, seed=0):
    """Features leave a standard deviation of 0.5 unexplained, and raters differ by 2."""
    rng = np.random.default_rng(seed)
    items = pd.DataFrame(rng.normal(size=(len(sizes), 2)), columns=["x", "y"])
    items[["joy", "calm"]] = 1.5 * items.to_numpy() + rng.normal(0, 0.5, (len(sizes), 2))
    items.insert(0, "item", [f"i{n}" for n in items.index])
    answers = items.loc[items.index.repeat(np.maximum(sizes, 1))].reset_index(drop=True)
    answers[["joy", "calm"]] += rng.normal(0, 2, (len(answers), 2))
    answers.loc[answers["item"].isin(items["item"][np.equal(sizes, 0)]), ["joy", "calm"]] = np.nan
    return answers.assign(rater=rng.permutation(len(answers))), items


def rmse(found, true):
    return np.sqrt(np.mean((found[["joy", "calm"]].to_numpy() - true[["joy", "calm"]].to_numpy()) ** 2))


def held(found, true):
    return np.mean([true[name].between(found[f"{name}_low"], found[f"{name}_high"]) for name in ("joy", "calm")])


def test_the_table_needs_no_features(cli):
    answers, true = study([1, 2, 3, 12] * 60)
    answers.loc[2, "calm"] = np.nan
    answers.drop(columns=["x", "y"]).to_csv("answers.csv", index=False)
    cli("fit", "answers.csv", *FLAGS, "--item-ratings", "norms.csv")
    norms = pd.read_csv("norms.csv")
    assert list(norms)[:7] == ["item", "joy", "joy_low", "joy_high", "joy_n", "joy_sd", "joy_source"]
    expected = answers.groupby("item", sort=False)["calm"].agg(["mean", "count", "std"])
    np.testing.assert_allclose(norms[["calm", "calm_n", "calm_sd"]], expected, atol=1e-4)
    assert set(norms["joy_source"]) == {"rated"} and 0.87 < held(norms, true) < 0.97


@pytest.mark.slow
def test_unrated_items_are_estimated_and_analysed_with_no_script_between(cli):
    answers, true = study([4, 0, 0, 0] * 100)
    answers.to_csv("answers.csv", index=False)
    true[["item", "x"]].to_csv("other.csv", index=False)
    assert "missing" in cli("fit", "answers.csv", *FLAGS, "--use", "x,y", "--out", "m.cdl", fails=True)
    fit = ["fit", "answers.csv", *FLAGS, "--use", "x,y", "--item-ratings", "norms.csv"]
    assert "300 items with no rating will be estimated" in cli(*fit)
    norms = pd.read_csv("norms.csv")
    assert list(norms["item"]) == list(true["item"]) and list(norms["joy_n"][:2]) == [4, 0]
    assert list(norms["joy_source"][:2]) == ["rated", "estimated"] and rmse(norms[1::4], true[1::4]) < 0.7
    assert norms.drop(columns=["joy_sd", "calm_sd"]).notna().all().all()
    analyse = ["analyse", "norms.csv", "other.csv", "--formula", "joy ~ x", "--out"]
    assert "100 of 400 items are rated" in cli(*analyse, "plain.csv")
    slope = pd.read_csv("plain.csv").iloc[1]
    assert slope["low"] < 1.5 < slope["high"]
    cli(*fit, "--combine")
    cli(*analyse, "combined.csv")
    assert Path("combined.csv").read_text() == Path("plain.csv").read_text()


@pytest.mark.slow
def test_an_unrated_item_is_predicted_without_its_own_group():
    answers, _ = study([3, 0] * 60)
    number = answers["item"].str[1:].astype(int)
    answers = answers.assign(family=number // 6, x=number // 6, y=0.0, joy=answers["joy"] + 6 * (number // 6 % 2))
    data = datasets.read(answers, group="family", keep_unrated=True, **OPTIONS)
    norms = cdlearn.fit(data, QUICK).item_ratings()
    assert (norms.groupby("group")["joy_predicted"].std() < 1e-3).all()


@pytest.mark.slow
def test_combining_beats_both_and_its_intervals_hold():
    answers, true = study([1, 1, 1, 4] * 100)
    model = cdlearn.fit(datasets.read(answers, **OPTIONS), QUICK)
    plain, combined = model.item_ratings(), model.item_ratings(combine=True)
    predicted = plain[["joy_predicted", "calm_predicted"]].set_axis(["joy", "calm"], axis=1)
    assert rmse(combined, true) < rmse(predicted, true) < rmse(plain, true) and 0.8 < held(combined, true) < 0.98
    assert combined["joy_mean"].equals(plain["joy"]) and set(combined["joy_source"]) == {"combined"}


@pytest.mark.slow
def test_intervals_hold_for_the_size_of_panel_that_is_named(tmp_path):
    shares = []
    for seed in range(4):
        answers, _ = study([2, 2, 30] * 70, seed)
        data = datasets.read(answers, **OPTIONS)
        cdlearn.fit(data, QUICK, folds=0).save(tmp_path / "m.cdl")
        model = cdlearn.Model.load(tmp_path / "m.cdl")
        for size, asked in ((2, None), (30, 30)):
            new, true = study([size] * 400, 100 + seed)
            found = model.predict_with_notes(true, interval=0.9, raters=asked)
            assert any(f"mean of {size} raters" in note for note in found.notes)
            shares.append(held(found.table, new.groupby("item", sort=False)[["joy", "calm"]].mean().reset_index()))
    np.testing.assert_allclose(np.reshape(shares, (-1, 2)).mean(axis=0), 0.9, atol=0.04)
    blind = cdlearn.fit(datasets.read(true, labels="joy,calm", scale=(-20, 20), use="x,y"), QUICK, folds=0)
    with pytest.raises(InputError, match="does not know how far raters differ"):
        blind.predict(true, interval=0.9, raters=5)
    with pytest.raises(InputError, match="each rater's ratings"):
        blind.item_ratings(combine=True)


@pytest.mark.slow
def test_an_item_with_many_raters_weighs_more():
    answers, items = study([1, 30] * 60)
    is_large = answers.groupby("item")["item"].transform("size") > 1
    answers["joy"] += np.where(is_large, 1, -1)
    model = cdlearn.fit(datasets.read(answers, **OPTIONS), folds=0)
    # Equal weights would give 0.
    assert (model.predict(items)["joy"] - items["joy"]).mean() > 0.4


@pytest.mark.slow
def test_intervals_hold_for_intense_items_with_few_anchors():
    shares = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(700, 6))
        ratings = (8 * np.exp(X + rng.normal(0, 0.5, X.shape))).clip(0.1, 100)
        data = datasets.from_ratings(X, ratings, (0, 100))
        anchors = np.where(np.arange(200) < 20, data.background[:200], np.nan)
        model = cdlearn.AnchoredCDL(scale=(0, 100), random_state=0).fit(X[:200], data.D[:200], anchors)
        with warnings.catch_warnings(action="ignore"):  # of rows far out
            predicted, (low, high) = model.predict_ratings(X[200:]), model.predict_rating_interval(X[200:])
            joint_low, joint_high = model.predict_rating_interval(X[200:], joint=True)
        assert (joint_low <= low).all() and (high <= joint_high).all()
        is_held = (low <= ratings[200:]) & (ratings[200:] <= high)
        shares.append(pd.Series(is_held.ravel()).groupby(pd.qcut(predicted.ravel(), 3, labels=False)).mean())
    np.testing.assert_allclose(np.mean(shares, axis=0), 0.905, atol=0.055)


@pytest.mark.slow
def test_a_missing_rating_is_marked_as_estimated():
    answers, true = study([3] * 120)
    answers.loc[answers["item"].isin(true["item"][:10]), "joy"] = np.nan
    model = cdlearn.fit(datasets.read(answers, missing="impute", **OPTIONS), QUICK)
    norms = model.item_ratings()[:10]
    assert set(norms["joy_source"]) == {"estimated"} and set(norms["calm_source"]) == {"rated"}
    assert (norms["joy_n"] == 0).all() and (norms["joy_low"] < norms["joy"]).all()
