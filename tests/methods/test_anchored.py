import tracemalloc

import numpy as np
import pytest
import torch
from scipy.stats import multivariate_normal, spearmanr

from cdlearn import AnchoredCDL, BackgroundWarning, InputError, datasets
from cdlearn.methods.anchored.imputation import Imputer
from cdlearn.methods.gp import kernel_ridge
from cdlearn.methods.gp._kernel_training import NegativeLogLikelihood
from cdlearn.methods.gp.kernel_ridge import covariance, fit_exact, fit_on_basis


def rated(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    return datasets.from_ratings(
        X, np.clip(2.2 + 0.6 * X[:, :4] + 0.5 * X[:, 4:] + rng.normal(0, 0.2, (n_rows, 4)), 1, 5), (1, 5)
    )


def first(background, count):
    return np.where(np.arange(len(background)) < count, background, np.nan)


def test_anchors_settle_the_background():
    train, test = rated(200), rated(500, seed=1)
    errors = []
    for count in (0, 10, 200):
        model = AnchoredCDL(scale=(1, 5), random_state=0).fit(train.X, train.D, first(train.background, count))
        predicted = model.predict_concentration(test.X)[:, -1]
        errors.append(np.abs(predicted - test.background).mean())
        assert spearmanr(predicted, test.background).statistic > 0.3
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < 0.025  # the noise alone gives 0.016
    low, high = model.predict_interval(test.X).T
    assert 0.84 < np.mean((low <= test.background) & (test.background <= high)) < 0.96

    concentration, evidence = model.predict_concentration(test.X), model.predict_evidence(test.X)
    np.testing.assert_allclose(model.predict(test.X), concentration[:, :-1] / (1 - concentration[:, -1:]))
    np.testing.assert_allclose(concentration[:, -1], 4 / (evidence.sum(axis=1) + 4))


def test_with_nothing_known_the_level_is_a_stated_assumption(toy):
    with pytest.warns(BackgroundWarning, match="assumption"):
        model = AnchoredCDL(random_state=0).fit(*toy)
    np.testing.assert_allclose(model.predict_concentration(toy[0])[:, -1], 1 / 4, atol=0.02)


@pytest.mark.filterwarnings("error::cdlearn.BackgroundWarning")
@pytest.mark.parametrize(
    ("settings", "anchors", "source"), [({"prior": 0.7}, 0, "prior"), ({"prior": 0.2}, 1, "anchors")]
)
def test_a_prior_or_one_anchor_sets_the_level(toy, settings, anchors, source):
    model = AnchoredCDL(**settings, random_state=0).fit(*toy, background=first(np.full(60, 0.7), anchors))
    assert model.background_source_ == source
    np.testing.assert_allclose(model.predict_concentration(toy[0])[:, -1], 0.7, atol=0.02)
    with pytest.raises(InputError, match="needs at least 20 anchors"):
        model.predict_interval(toy[0])


@pytest.mark.parametrize("skew", [(0.4, 3), (3, 0.4)], ids=["crowded floor", "crowded ceiling"])
def test_the_scale_alone_finds_where_ratings_crowd(skew):
    data = datasets.from_ratings(np.zeros((400, 1)), 1 + 4 * np.random.default_rng(0).beta(*skew, (400, 6)), (1, 5))
    imputed = Imputer(data.X, data.D, data.blank, (1, 5), None)(np.full(400, np.nan))
    assert np.abs(imputed - data.background).mean() < 0.07
    implied = data.D * (1 - imputed[:, None]) * 30
    assert 1 - 1e-9 <= implied.min() <= implied.max() <= 5 + 1e-9


def test_impossible_input_is_refused(toy):
    with pytest.raises(InputError, match="cannot come from ratings between 1 and 5"):
        AnchoredCDL(scale=(1, 5)).fit(*toy)
    with pytest.raises(InputError, match="row 0 is 15"):
        AnchoredCDL().fit(*toy, background=np.full(60, 15))


@pytest.mark.parametrize(
    "groups", [None, np.arange(60) // 7, np.arange(60) % 25], ids=["rows", "groups", "small groups"]
)
def test_held_out_residuals_equal_refitting(toy, groups):
    X, Y = toy
    K = X @ X.T
    expected = np.empty_like(Y)
    labels = np.arange(60) if groups is None else groups
    for group in set(labels):
        out = labels == group
        weights = np.linalg.solve(X[~out].T @ X[~out] + 0.5 * np.eye(4), X[~out].T @ Y[~out])
        expected[out] = Y[out] - X[out] @ weights
    np.testing.assert_allclose(fit_exact(K, Y, 0.5, groups)[1], expected, atol=1e-4)
    np.testing.assert_allclose(fit_on_basis(X, Y, 0.5, groups)[1], expected, atol=1e-9)


def test_the_trained_kernel_is_the_one_that_predicts_and_its_gradient_is_right(toy):
    points, targets, shape = toy[0][:8], toy[1][:8], np.array([0.5, 0.2, 0.3, 0.7, 0.1, 0.2, 1.3])
    normal = multivariate_normal(cov=covariance(points, points, shape) + shape[5] * np.eye(8))
    expected = -normal.logpdf(targets.T).sum() - targets.size / 2 * np.log(2 * np.pi)
    inputs = torch.tensor(points, requires_grad=True), torch.tensor(shape, requires_grad=True), torch.tensor(targets)
    assert NegativeLogLikelihood.apply(*inputs).item() == pytest.approx(expected)
    assert torch.autograd.gradcheck(NegativeLogLikelihood.apply, inputs)


def test_large_data_is_divided_and_never_square(monkeypatch):
    monkeypatch.setattr(kernel_ridge, "_BLOCK_ROWS", 300)
    train, test = rated(3000), rated(300, seed=1)
    model = AnchoredCDL(n_steps=5, random_state=0).fit(test.X, test.D, test.background)  # loads the libraries
    tracemalloc.start()
    model.fit(train.X, train.D, train.background)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000**2 * 8 / 4
    assert np.abs(model.predict_concentration(test.X)[:, -1] - test.background).mean() < 0.025


def test_beyond_eight_blocks_a_prediction_costs_no_more(monkeypatch):
    monkeypatch.setattr(kernel_ridge, "_BLOCK_ROWS", 100)
    train, test = rated(5000), rated(300, seed=1)
    model, sizes = AnchoredCDL(n_steps=5, random_state=0).fit(train.X, train.D, train.background), []
    means = kernel_ridge.posterior_means
    monkeypatch.setattr(kernel_ridge, "posterior_means", lambda A, B, *more: sizes.append(len(B)) or means(A, B, *more))
    assert np.abs(model.predict_concentration(test.X)[:, -1] - test.background).mean() < 0.025
    assert max(sizes) == 5000 / 8
    process = model.regressor_._process
    np.testing.assert_array_equal(process.regions.locate(process.points), process.regions.of_points)


def coverage(make, anchors, repeats):
    """Of the background and of the ratings, on a thousand new rows a repeat."""
    shares = []
    for seed in range(repeats):
        data = make(seed)
        X, true = data.X[-1000:], data.background[-1000:]
        given = np.where(data.blank, 1, first(data.background, np.flatnonzero(~data.blank)[anchors]))[:-1000]
        model = AnchoredCDL(scale=data.scale, n_steps=10, random_state=0).fit(data.X[:-1000], data.D[:-1000], given)
        (low, high), (least, most) = model.predict_interval(X).T, model.predict_rating_interval(X)
        ratings = (data.D[-1000:] * (1 - true[:, None]) * 4 * data.scale[1]).round(9)
        shares.append([np.mean((low <= true) & (true <= high)), np.mean((least <= ratings) & (ratings <= most))])
    return np.mean(shares, axis=0)


def with_zero_rows(seed):
    data = rated(1200, seed)
    ratings = data.D * (1 - data.background[:, None]) * 20
    return datasets.from_ratings(data.X, ratings * (data.X[:, 4:] > -0.4), (0, 5))


@pytest.mark.filterwarnings("ignore:Features lie far")
@pytest.mark.parametrize("make", [lambda seed: rated(1120, seed), with_zero_rows], ids=["plain", "all-zero rows"])
@pytest.mark.slow
def test_twenty_anchors_give_intervals_that_hold(make):
    assert list(coverage(make, 20, repeats=30)) == pytest.approx([0.905, 0.905], abs=0.045)


def test_widths_follow_the_noise():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (600, 3))
    data = datasets.from_ratings(X, 5 + X[:, 1:] + rng.normal(size=(600, 2)) * (0.5 + 0.4 * X[:, :1]), (0, 10))
    model = AnchoredCDL(scale=(0, 10), random_state=0).fit(data.X, data.D, data.background)
    low, high = model.predict_rating_interval([[-0.7, 0, 0], [0.7, 0, 0]])
    np.testing.assert_allclose((high - low).mean(axis=1), 2 * 1.645 * np.array([0.22, 0.78]), rtol=0.35)


def test_too_few_groups_give_no_interval_and_far_rows_a_warning():
    data = rated(100)
    model = AnchoredCDL(scale=(1, 5), random_state=0).fit(data.X, data.D, data.background, groups=np.arange(100) % 10)
    model.predict_interval(data.X)
    crowded = AnchoredCDL(random_state=0).fit(data.X, data.D, first(data.background, 20), np.arange(100) // 4)
    with pytest.raises(InputError, match="9 groups; this model has 5, which allow a level of 83%"):
        crowded.predict_interval(data.X)
    crowded.predict_interval(data.X, level=0.83)
    with pytest.warns(UserWarning, match="far outside the training range in 2 rows"):
        ratings = model.predict_ratings([[-99, 0, 0, 0, 0], [0, 0, 0, 0, 0], [20, 0, 0, 0, 0]])
    assert 1 <= ratings.min() < ratings.max() <= 5
    np.testing.assert_allclose(ratings[1], 2.2, atol=0.2)


def test_backgrounds_that_the_scale_rules_out():
    data = rated(30)
    with pytest.raises(InputError, match=r"row 0 is 0\.99.*at most 0\.8"):
        AnchoredCDL(scale=(1, 5)).fit(data.X, data.D, first(np.full(30, 0.99), 3))
    with pytest.raises(InputError, match=r"prior is 0\.95.*at most 0\.8"):
        AnchoredCDL(scale=(1, 5), prior=0.95).fit(data.X, data.D)


@pytest.mark.parametrize(("offset", "spread"), [(0, 1e-15), (0.5, 1e-11), (0, 1e15)])
@pytest.mark.slow
def test_one_feature_of_odd_size_does_no_harm(offset, spread):
    data, extra = rated(600), offset + spread * np.random.default_rng(1).normal(size=(600, 1))
    plain, odd = (
        AnchoredCDL(random_state=0).fit(X[:200], data.D[:200], data.background[:200]).score(X[200:], data.D[200:])
        for X in (data.X, np.hstack([data.X, extra]))
    )
    assert odd == pytest.approx(plain, rel=0.1)
