import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal

from cdlearn import InputError, datasets, suggest_anchors
from cdlearn._utils.splitting import holdout
from cdlearn.methods.anchored import imputation, suggestion
from cdlearn.methods.anchored.imputation import Imputer
from cdlearn.training.fitting import hide_unchosen_anchors
from cdlearn.training.views import training_view


def kinds(seed=0, n_kinds=8, n_rows=240):
    """Items of a few kinds, each with its own features, ratings and level."""
    rng = np.random.default_rng(seed)
    kind = np.arange(n_rows) % n_kinds
    X = 3 * rng.normal(size=(n_kinds, 12))[kind] + rng.normal(0, 0.3, (n_rows, 12))
    ratings = (rng.uniform(1, 3, (n_kinds, 4)) * rng.uniform(0.5, 3, (n_kinds, 1)))[kind]
    return datasets.from_ratings(X, ratings * rng.uniform(0.97, 1.03, (n_rows, 4)), (0, 10)), kind


def only(background, rows):
    return np.where(np.isin(np.arange(len(background)), rows), background, np.nan)


def test_suggestions_cover_the_kinds_that_have_no_anchor():
    data, kind = kinds()
    assert set(kind[suggest_anchors(data.X, data.D, 8, data.scale)]) == set(range(8))
    more = suggest_anchors(data.X, data.D, 3, data.scale, background=only(data.background, range(5)))
    assert set(kind[more]) == {5, 6, 7}


def test_chosen_anchors_impute_better_than_random_ones():
    errors = []
    for seed in range(5):
        data, _ = kinds(seed)
        impute = Imputer(data.X, data.D, data.blank, data.scale, None)
        anchors = suggest_anchors(data.X, data.D, 10, data.scale), np.random.default_rng(seed).permutation(240)[:10]
        errors.append([np.abs(impute(only(data.background, rows)) - data.background).mean() for rows in anchors])
    chosen, drawn = np.mean(errors, axis=0)
    assert chosen < 0.8 * drawn


@given(st.integers(1, 40), st.integers(0, 20), st.integers(0, 5))
def test_any_count_gives_that_many_new_rows(count, n_held, n_blank):
    data, _ = kinds(n_rows=60 + n_blank)
    known = np.r_[np.ones(n_blank), only(data.background[n_blank:], range(n_held))]
    rows = suggest_anchors(data.X, data.D, count, background=known)
    assert (len(set(rows)), np.isnan(known[rows]).all()) == (count, True)
    np.testing.assert_array_equal(suggest_anchors(data.X, data.D, count, background=known**2), rows)


@pytest.mark.parametrize("seed", range(5))
def test_the_last_bits_which_differ_between_processors_choose_no_row(seed):
    rng = np.random.default_rng(seed)
    data = datasets.from_ratings(rng.integers(2, size=(200, 2)), rng.integers(1, 4, (200, 3)), (0, 3))
    elsewhere = data.D * (1 + rng.normal(0, 1e-15, data.D.shape))
    chosen = [suggest_anchors(data.X, D, 30, data.scale) for D in (data.D, elsewhere)]
    np.testing.assert_array_equal(*chosen)


def test_the_drawn_part_gives_every_row_the_same_chance():
    clues, rng = np.random.default_rng(0).lognormal(size=(30, 3)), np.random.default_rng(1)
    draws = [suggestion._draw_evenly(clues, np.arange(30), 5, rng) for _ in range(1500)]
    np.testing.assert_allclose(np.bincount(np.ravel(draws)) / 1500, 5 / 30, atol=0.035)


def test_an_experiment_chooses_without_test_rows_or_backgrounds():
    data, _ = kinds()
    split = holdout(240, seed=0)

    def anchors():
        return np.isfinite(training_view(hide_unchosen_anchors(data, split, 10), split, 0, 10).background)

    first = anchors()
    expected = suggest_anchors(data.X[split.train], data.D[split.train], 10, data.scale)
    assert set(np.flatnonzero(first)) == set(expected)
    data.X[split.test], data.D[split.test], data.background[:] = 0, 0.25, 0.5
    np.testing.assert_array_equal(anchors(), first)


def test_the_imputers_evidence_is_the_gaussian_one():
    """Against the definition: contrasts of the anchors, and a numerical integral over the unknown size."""
    rng = np.random.default_rng(0)
    A, Y, variances = rng.normal(size=(9, 3)), rng.normal(size=(9, 2)), np.array([1, 0.1, 0.5])
    contrasts = np.linalg.svd(np.ones((9, 1)))[0][:, 1:].T
    B, Z = contrasts @ A, contrasts @ Y
    covariances = [(B * variances) @ B.T + noise * np.eye(8) for noise in imputation._NOISE_VARIANCES[:, 0]]
    sizes = np.geomspace(1e-3, 1e4, 120)
    evidence = np.array(
        [logsumexp([multivariate_normal(cov=s * K).logpdf(Z.T) for s in sizes], 0) for K in covariances]
    )
    each = np.array([variances[:, None] * (B.T @ np.linalg.solve(K, Z)) for K in covariances])

    both = np.hstack([A, Y])
    small = np.linalg.qr(both - both.mean(axis=0), mode="r")
    weights, found = imputation._bayesian_ridge(small[:, :3], small[:, 3:], variances, 9)
    np.testing.assert_allclose(weights, np.einsum("ny,ncy->cy", softmax(evidence, axis=0), each), atol=1e-5)
    np.testing.assert_allclose(np.diff(found), np.diff(logsumexp(evidence, axis=0)), atol=1e-5)


def test_the_command(cli):
    data, kind = kinds()
    ratings = data.D * (1 - data.background[:, None]) * 40 + 1
    labels = np.where(np.arange(240)[:, None] < 5, ratings, ratings / ratings.sum(axis=1, keepdims=True))
    table = pd.DataFrame(data.X).add_prefix("x").join(pd.DataFrame(labels, columns=list("abcd")))
    table.to_csv("items.csv", index=False)
    suggest = ["suggest", "items.csv", "--labels", "a:d", "--scale", 1, 11, "--out", "rate.csv", "--count"]
    assert "beside the 5 rated already" in cli(*suggest, 3)
    assert set(kind[pd.read_csv("rate.csv")["row"] - 2]) == {5, 6, 7}
    table.rename(index="item {}".format).to_csv("items.csv", index_label="name")
    cli(*suggest, 3)
    assert set(kind[pd.read_csv("rate.csv")["name"].str[5:].astype(int)]) == {5, 6, 7}
    assert "there are 235 without absolute ratings" in cli(*suggest, 236, fails=True)
    pd.read_csv("rate.csv").assign(my_rating=3).to_csv("rate.csv", index=False)
    assert "is not the suggestions of an earlier run" in cli(*suggest, 3, fails=True)
    with pytest.raises(InputError, match="count must be a whole number"):
        suggest_anchors(data.X, data.D, 0)
