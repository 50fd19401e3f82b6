"""LDL-DPA, δ-LDL, LDL-DVS, the stack, and the metrics that recent papers add."""

import numpy as np
import pytest
from gradients import numeric_gradient
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import cdlearn
from cdlearn import metrics
from cdlearn.methods.baselines._softmax import SoftmaxProblem, softmax
from cdlearn.methods.baselines.ldl_dpa import percentile_term
from cdlearn.methods.baselines.networks import NetworkShape, delta_loss, divisiveness_loss, network_objective
from cdlearn.methods.stack import log_linear_weights

SCORES = np.array([[0.3, -0.2, 0.5, 0], [1, -1, 0.2, 0.4], [-0.6, 0.1, 0.1, 0.9]])
TRUTH = np.array([[0.1, 0.2, 0.3, 0.4], [0.5, 0.25, 0.25, 0], [0.05, 0.6, 0.15, 0.2]])
POLARITY = np.array([1, 0.5, 0, 0]), np.array([0, 0.5, 1, 1])
LOSSES = {"delta": delta_loss(TRUTH.T), "dvs": divisiveness_loss(TRUTH.T, *POLARITY, weight=2, sharpness=10)}
# PyLDL 0.1.2's `_loss` at these scores, with its gradient by PyTorch, in 32 bits.
PYLDL = {
    "dpa": (
        -0.073957,
        [
            [0.231894, -0.019637, 0.01947, -0.231727],
            [-0.101864, -0.1837, -0.030509, 0.316074],
            [0.079856, -0.419068, 0.083874, 0.255338],
        ],
    ),
    "delta": (
        0.141138,
        [
            [0.003881, -0.000647, 0.00091, -0.004144],
            [-0.00066, -0.003937, -0.000831, 0.005428],
            [0.001172, -0.008249, 0.001312, 0.005764],
        ],
    ),
    "dvs": (
        0.831685,
        [
            [0.071486, -0.029673, 0.015369, -0.057182],
            [0.007438, -0.068087, -0.018703, 0.079352],
            [0.006462, -0.13955, 0.026016, 0.107071],
        ],
    ),
}


@pytest.mark.parametrize("name", PYLDL)
def test_objective_and_gradient_are_those_of_pyldl(name):
    if name == "dpa":  # with X the identity, W holds the scores
        term = percentile_term(TRUTH.T, ranking=0.5, variance=2)
        value, gradient = SoftmaxProblem(np.eye(3), TRUTH, 0).objective(0, term)(SCORES.T.copy())
    else:
        value, gradient = LOSSES[name](softmax(SCORES.T))
    assert value == pytest.approx(PYLDL[name][0], abs=3e-6)
    np.testing.assert_allclose(gradient.T, PYLDL[name][1], atol=2e-6)


@pytest.mark.parametrize("name", LOSSES)
def test_the_networks_gradient_by_finite_differences(name):
    rng = np.random.default_rng(0)
    shape = NetworkShape(n_features=2, n_units=5, n_labels=4)
    objective = network_objective(rng.normal(size=(3, 2)), shape, LOSSES[name], penalty=0.01)
    weights = rng.normal(size=shape.zeros().shape)
    np.testing.assert_allclose(objective(weights)[1], numeric_gradient(lambda w: objective(w)[0], weights), atol=1e-7)


def test_the_loss_curve_of_delta_ldl_ends_at_the_objective_of_its_predictions(toy):
    X, D = toy
    model = cdlearn.DeltaLDL(ridge=0, random_state=0).fit(X, D)
    row_kl = special.rel_entr(D, model.predict(X)).sum(axis=1)
    deltas = np.linspace(0, metrics.kl(D, np.full_like(D, 1 / 3)), 1001)
    integral = special.expit(row_kl[:, None] - deltas).mean() * deltas[-1]
    assert model.loss_curve_[-1] == pytest.approx(integral, rel=1e-4)
    assert model.loss_curve_[-1] < model.loss_curve_[0]


def test_polarity_changes_ldl_dvs_and_must_fit_the_labels(toy):
    def predictions(**settings):
        return cdlearn.LDLDVS(random_state=0, **settings).fit(*toy).predict(toy[0])

    polarity = {"positive": [1, 0, 0], "negative": [0, 1, 1]}
    np.testing.assert_array_equal(predictions(**polarity, divisiveness=0), predictions())
    assert np.abs(predictions(**polarity, divisiveness=1) - predictions()).max() > 0.01
    for wrong in ({"positive": [1, 0, 0]}, {"positive": [1, 0], "negative": [0, 1]}):
        with pytest.raises(cdlearn.InputError, match="each of the 3 labels"):
            predictions(**wrong)


def test_the_stack_recovers_the_weights_that_made_the_truth():
    evidence = np.random.default_rng(0).normal(size=(4, 5000, 3))
    mean = np.array([0.5, 0.3, 0.2])
    D = special.softmax(np.tensordot([0.9, 0, 0.3, 0.1], evidence, 1) + np.log(mean), axis=1)
    np.testing.assert_allclose(log_linear_weights(evidence, D, mean), [0.9, 0, 0.3, 0.1], atol=0.01)


@pytest.mark.slow
def test_the_stack_does_not_trust_members_that_only_remember_a_rows_group():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 4)
    X = rng.normal(size=(40, 3))[groups] + rng.normal(0, 0.01, (160, 3))
    D = rng.dirichlet([2, 2, 2], 40)[groups]
    new_X, new_D = rng.normal(size=(500, 3)), rng.dirichlet([2, 2, 2], 500)
    by_rows, by_groups = (cdlearn.StackedLDL(random_state=0).fit(X, D, given) for given in (None, groups))
    assert metrics.kl(new_D, by_groups.predict(new_X)) < 0.95 * metrics.kl(new_D, by_rows.predict(new_X))


def test_the_metrics_are_those_of_pyldl():
    P = special.softmax(SCORES, axis=1)
    ours = [metric(TRUTH, P) for metric in (metrics.mu, metrics.spearman, metrics.kendall)]
    assert ours == pytest.approx([0.13713527521412694, 0.316227766016838, 0.24343224778007386])


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(2, 9), st.integers(0, 1000))
def test_rank_correlations_are_scipys_with_ties_and_zero_for_constant_rows(n_labels, seed):
    counts = np.random.default_rng(seed).integers(1, 4, (2, 6, n_labels))
    D, P = counts / counts.sum(axis=2, keepdims=True)
    for ours, theirs in ((metrics.spearman, stats.spearmanr), (metrics.kendall, stats.kendalltau)):
        expected = [theirs(d, p).statistic if np.ptp(d) and np.ptp(p) else 0 for d, p in zip(D, P, strict=True)]
        assert ours(D, P) == pytest.approx(np.mean(expected))
    assert 0 <= metrics.mu(D, P) <= 1


def test_mu_at_its_ends():
    assert metrics.mu(TRUTH, TRUTH) == 1
    assert metrics.mu([[0.9, 0.1]], [[0.1, 0.9]]) == 0
    assert metrics.mu([[0.5, 0.5]], [[0.5, 0.5]]) == 0
