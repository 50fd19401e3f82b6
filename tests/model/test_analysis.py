"""Means, differences and regressions from rated and predicted values."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import cdlearn
from cdlearn import InputError

PAIR = {"valence": "guess"}
FORMULA = "rt ~ valence + length"


def words(seed=0, n_items=600, n_rated=100, n_groups=None):
    """The true slope is 0.7. The guesses shrink, and their errors follow the length."""
    rng = np.random.default_rng(seed)
    length, valence, noise, error = rng.normal(size=(4, n_items))
    table = pd.DataFrame({"word": [f"w{n}" for n in range(n_items)], "length": length})
    if n_groups:
        table["group"] = np.arange(n_items) * n_groups // n_items
        valence = valence + rng.normal(size=n_groups)[table["group"]]
    table["kind"] = rng.choice(["noun", "verb"], n_items)
    valence = valence + 0.5 * (table["kind"] == "verb")
    table["rt"] = 0.7 * valence + 0.3 * length + 0.6 * noise
    table["guess"] = 1 + 0.6 * valence + 0.3 * length + 0.3 * error
    return table.assign(valence=valence.where(table.index < n_rated))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "term", "true", "design"),
    [
        ("valence ~ 1", "Intercept", 0.25, {}),
        ("valence ~ kind", "kind[T.verb]", 0.5, {}),
        (FORMULA, "length", 0.3, {}),
        ("valence ~ 1", "Intercept", 0.25, {"n_groups": 100, "n_rated": 180}),
    ],
)
def test_intervals_hold_and_are_narrower(formula, term, true, design, monkeypatch):
    monkeypatch.setattr("cdlearn.model.analysis._RESAMPLES", 200)
    found = pd.DataFrame(cdlearn.analyse(words(seed, **design), formula, PAIR).loc[term] for seed in range(150))
    assert 0.91 < ((found["low"] < true) & (true < found["high"])).mean() < 0.99
    assert ((found["naive_low"] < true) & (true < found["naive_high"])).mean() < 0.5
    ratios = (found["high"] - found["low"]) / (found["rated_high"] - found["rated_low"])
    assert ratios.max() <= 1 and ratios.mean() < 0.85


def test_the_mean_has_its_closed_form():
    table = words()
    rated, others = table[:100], table[100:]
    weight = rated["valence"].cov(rated["guess"]) / (rated["guess"].var() + others["guess"].var() * 100 / 500)
    expected = rated["valence"].mean() + weight * (others["guess"].mean() - rated["guess"].mean())
    mean = cdlearn.analyse(table, "valence ~ 1", PAIR).loc["Intercept"]
    assert mean["estimate"] == pytest.approx(expected, abs=0.01)
    student = stats.ttest_1samp(rated["valence"], 0).confidence_interval()
    assert (mean["rated_low"], mean["rated_high"]) == pytest.approx(student, abs=0.015)
    assert mean["naive_estimate"] == pytest.approx(table["valence"].fillna(table["guess"]).mean())


def test_with_all_rated_or_a_constant_guess_it_is_least_squares():
    for table in (words(n_items=100), words().assign(guess=3.0)):
        line = stats.linregress(table["valence"][:100], table["rt"][:100])
        found = cdlearn.analyse(table, "rt ~ valence", PAIR)
        np.testing.assert_allclose(found["estimate"], [line.intercept, line.slope])


@settings(max_examples=8)
@given(st.floats(1e-4, 1e6), st.floats(-1e6, 1e6))
def test_a_columns_unit_changes_only_its_slope(factor, offset):
    table = words(n_items=200)
    plain, other = (
        cdlearn.analyse(one, FORMULA, PAIR) for one in (table, table.assign(length=factor * (table["length"] + offset)))
    )
    np.testing.assert_allclose(other.loc["valence"], plain.loc["valence"], rtol=1e-5)
    np.testing.assert_allclose(other.loc["length"] * factor, plain.loc["length"], rtol=1e-4)


def test_formulas_transform_ratings_and_predictions_alike():
    table = words().rename(columns={"length": "word length"})
    found = cdlearn.analyse(table, "np.exp(rt) ~ center(valence) + I(valence**2) + `word length` * kind", PAIR)
    assert len(found) == 6 and np.isfinite(found).all().all()


def rated_where(table, marks):
    return table.assign(valence=table["valence"].where(marks))


FULL = words(n_rated=600)


@pytest.mark.parametrize(
    ("table", "formula", "message"),
    [
        (words(n_rated=20), FORMULA, "20 items are rated.* needs 30"),
        (words(n_groups=30), FORMULA, "come from 5 groups"),
        (rated_where(FULL, FULL["guess"] > 1.8), "valence ~ 1", "unlike the rest: they are higher in valence"),
        (rated_where(FULL, FULL["length"].abs() > 1.4), FORMULA, "unlike the rest: they vary more in length"),
        (rated_where(FULL, FULL["kind"] == "noun"), "valence ~ kind", "The kind 'verb' has 0 rated items"),
        (words().assign(rare=lambda t: t.index % 25 == 0), "valence ~ rare", "rests on 4 rated items"),
        (words().assign(guess=lambda t: t["valence"].fillna(t["guess"])), FORMULA, "'guess' repeats 'valence'"),
        (words().assign(guess=lambda t: t["guess"].where(t.index > 5)), FORMULA, "'guess' is empty"),
        (words(), "rt ~ valence + I(2 * valence)", "follows from the others"),
        (words(), "rt ~ valence + lenght", "length"),
        (words(), "rt ~ length", "which the formula does not use"),
        (words(), "rt ~ valence +* length", "Cannot use the formula"),
        (words(), "valence", "needs a response"),
        (words(), "kind ~ valence", "one column of numbers"),
        (words(), "np.log(rt) ~ valence", "not finite"),
        (words(), "valence ~ word", "600 different texts"),
    ],
)
def test_what_would_not_hold_is_refused(table, formula, message):
    with pytest.raises(InputError, match=message):
        cdlearn.analyse(table, formula, PAIR)


def test_a_column_called_group_may_be_a_term():
    found = cdlearn.analyse(words().rename(columns={"kind": "group"}), "valence ~ group", PAIR)
    assert list(found.index) == ["Intercept", "group[T.verb]"]


def test_the_command_joins_files_as_people_save_them(cli):
    table = words()
    table[["word", "valence", "guess"]].to_csv("norms.csv", index=False)
    times = table[["length", "word", "rt"]][:-3].sample(frac=1, random_state=0)
    times.rename(columns=str.upper).to_csv("times.csv", index=False, sep=";", decimal=",")
    ask = ["analyse", "norms.csv", "times.csv", "--formula", FORMULA]
    said = cli(*ask, "--predicted", "valence=guess", "--out", "slopes.csv")
    assert "Left out 3 items" in said and "100 of 597 items are rated" in said and "Naive" in said
    expected = cdlearn.analyse(table[:-3], FORMULA, PAIR)
    pd.testing.assert_frame_equal(pd.read_csv("slopes.csv", index_col="term"), expected)
    assert "--predicted" in cli(*ask, fails=True)
    assert "two columns" in cli(*ask, "--predicted", "valence", fails=True)
    assert "also an input" in cli(*ask, "--out", "times.csv", fails=True) and Path("times.csv").exists()
