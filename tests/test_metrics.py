import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import distance
from scipy.stats import entropy

from cdlearn import InputError, metrics
from cdlearn.metrics import score


@pytest.mark.parametrize(
    ("name", "value"),
    {
        "chebyshev": 0.25,
        "clark": 0.388730,
        "kl": 0.143841,
        "cosine": 0.894427,
        "canberra": 8 / 15,
        "intersection": 0.75,
    }.items(),
)
def test_worked_values(name, value):
    assert getattr(metrics, name)([0.5, 0.5], [0.25, 0.75]) == pytest.approx(value, abs=1e-6)


@given(st.integers(0, 10**6), st.integers(2, 12))
def test_agrees_with_scipy(seed, n_labels):
    d, p = np.random.default_rng(seed).dirichlet(np.ones(n_labels), 2)
    assert metrics.chebyshev(d, p) == pytest.approx(distance.chebyshev(d, p))
    assert metrics.canberra(d, p) == pytest.approx(distance.canberra(d, p))
    assert metrics.cosine(d, p) == pytest.approx(1 - distance.cosine(d, p))
    assert metrics.kl(d, p) == pytest.approx(entropy(d, p))
    assert metrics.intersection(d, p) == pytest.approx(1 - distance.cityblock(d, p) / 2)


@given(st.integers(0, 10**6))
def test_the_truth_scores_best_in_the_declared_direction(seed):
    truth, other = np.random.default_rng(seed).dirichlet(np.ones(4), (2, 9))
    perfect, worse = score(truth, truth), score(truth, other)
    for name in perfect:
        assert (perfect[name] > worse[name]) == metrics.METRICS[name].higher_is_better


def test_zeros_are_finite():
    assert metrics.clark([1, 0], [1, 0]) == 0
    assert metrics.kl([0.5, 0.5], [1, 0]) == pytest.approx(0.5 * np.log(0.25 / np.finfo(float).eps))


def test_a_constant_background_has_no_correlation():
    scores = score(np.array([[0.8, 0.2], [0.4, 0.6]]), np.full((2, 2), 0.5))
    assert (scores["background_spearman"], scores["background_mae"]) == (0, pytest.approx(0.2))


@pytest.mark.parametrize("prediction", [[[0.2, 0.3, 0.5]], [[np.nan, 1]], [[0.5, 0.5]] * 2])
def test_bad_input(prediction):
    with pytest.raises(InputError):
        metrics.kl([[0.5, 0.5]], prediction)


def spearman(first, second):
    return metrics.background_spearman(first[:, None], second[:, None])


def test_rounding_errors_order_nothing():
    true, errors = np.array([0.1, 0.2, 0.3, 0.4]), 1e-7 * np.arange(4)
    assert spearman(true, 1 / 7 + errors) == 0
    for sign in (1, -1):
        assert spearman(true, np.array([0.2, 0.2, 0.2, 0.3]) + sign * errors) == pytest.approx(0.6**0.5)
    assert spearman(true, 0.59 + 1000 * errors) == pytest.approx(1)


@pytest.mark.parametrize("metric", [metrics.kl, metrics.clark, metrics.canberra])
def test_percentages_are_not_clipped_into_agreement(metric):
    with pytest.raises(InputError, match="sums to 100"):
        metric([[10, 90]], [[90, 10]])
    assert metric([[0.1, 0.9]], [[-0.02, 1.02]]) > 0  # a regression's overshoot


def test_labels_are_paired_by_name():
    truth = pd.DataFrame([[0.1, 0.2, 0.7]], columns=list("abc"))
    assert metrics.chebyshev(truth, truth[list("cab")]) == metrics.chebyshev(truth, pd.DataFrame(truth.to_numpy())) == 0
    with pytest.raises(InputError, match="labels a, b, c, but the prediction has b, a, d"):
        metrics.kl(truth, truth.set_axis(list("bad"), axis=1))
