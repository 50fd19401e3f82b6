"""Each baseline against its own mathematics."""

from functools import partial
from itertools import count, islice, product

import numpy as np
import pytest
from gradients import numeric_gradient
from scipy import sparse
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import rel_entr, softmax

from cdlearn import AAKNN, DLDL, LDLF, LDLLC, LDLLCLR, LDLLDM, LDLLRR, SABFGS, SAIIS
from cdlearn.methods import _sparse
from cdlearn.methods._lightning import run_rounds
from cdlearn.methods.baselines import dldl, lclr, ldl_ldm, ldl_lrr, ldllc
from cdlearn.methods.baselines._softmax import SoftmaxProblem
from cdlearn.methods.baselines.ldlf import Forest
from cdlearn.methods.baselines.maximum_entropy import ScalingEquations
from cdlearn.methods.baselines.neighbours import nearest
from cdlearn.methods.iterative import one_search, remembering


def same_predictions(first, second, X, D, atol=2e-4):
    np.testing.assert_allclose(first.fit(X, D).predict(X), second.fit(X, D).predict(X), atol=atol)


OBJECTIVES = {
    "ridge": lambda p, rng: p.objective(0.3),
    "ldllc": lambda p, rng: LDLLC(correlation=2)._objective(p, ldllc.correlation_signs(rng.normal(size=(3, 5)))),
    "lclr": lambda p, rng: p.objective(0.3, lclr.constraint_term(rng.normal(size=(3, 60)), rng.normal(size=(3, 3)), 2)),
    "ldl_ldm": lambda p, rng: p.objective(0.3, ldl_ldm.manifold_term(p.D, rng.integers(3, size=60), 2, 3)[0]),
    "ldl_lrr": lambda p, rng: p.objective(0.3, ldl_lrr.ranking_term(p.D, 500)),
}


@pytest.mark.parametrize("name", OBJECTIVES)
def test_gradients(name, toy):
    rng = np.random.default_rng(1)
    objective, W = OBJECTIVES[name](SoftmaxProblem(*toy, intercept=True), rng), rng.normal(0, 0.3, (3, 5))
    np.testing.assert_allclose(objective(W)[1], numeric_gradient(lambda W: objective(W)[0], W), rtol=1e-5, atol=1e-6)


def test_ridge_matches_a_general_optimiser(toy):
    X, D = toy
    best = minimize(lambda w: rel_entr(D, softmax(X @ w.reshape(4, 3), axis=1)).sum() + 2 * w @ w, np.zeros(12))
    model = SABFGS(ridge=2, scaling="none", fit_intercept=False).fit(X, D)
    assert model.loss_curve_[-1] == pytest.approx(best.fun, rel=1e-7)
    np.testing.assert_allclose(model.coef_.T.ravel(), best.x, atol=1e-4)


def test_sa_bfgs_recovers_a_softmax_model_and_the_mean(toy):
    X, D = toy
    clean = softmax(X @ np.arange(12).reshape(4, 3) / 10, axis=1)
    np.testing.assert_allclose(SABFGS().fit(X, clean).predict(X), clean, atol=1e-4)
    np.testing.assert_allclose(SABFGS().fit(X, D).predict(X).mean(axis=0), D.mean(axis=0), atol=1e-5)


@pytest.mark.parametrize(
    "model",
    [
        LDLLC(correlation=0, ridge=2),
        LDLLDM(global_weight=0, local_weight=0, ridge=4),
        LDLLRR(ranking=0, ridge=4),
        LDLLCLR(ridge=2, sparsity=0, low_rank=0, correlation=0, scaling="standard"),
    ],
    ids=repr,
)
def test_without_its_own_term_each_is_ridge(model, toy):
    same_predictions(model, SABFGS(ridge=2), *toy)


@pytest.mark.parametrize(
    ("model", "change"),
    [
        *((LDLLC(), {name: 5}) for name in ("correlation", "ridge")),
        *((LDLLDM(random_state=0), {name: 50}) for name in ("global_weight", "local_weight")),
        (LDLLRR(), {"ranking": 100}),
        (LDLLCLR(), {"sparsity": 5}),
        (DLDL(binarise="mass"), {"smoothness": 10}),
    ],
    ids=repr,
)
def test_its_own_term_has_an_effect(model, change):
    rng = np.random.default_rng(0)
    X, D = rng.normal(size=(40, 6)), rng.dirichlet(np.ones(4), 40)
    before = model.fit(X, D).predict(X)
    assert np.abs(model.set_params(**change).fit(X, D).predict(X) - before).max() > 1e-3


def test_iis_descends_to_the_bfgs_solution(toy):
    model = SAIIS(max_iter=1500, tol=1e-11)
    same_predictions(model, SABFGS(), *toy, atol=1e-3)
    assert (np.diff(model.loss_curve_) <= 1e-10).all()


@pytest.mark.parametrize("spread", [0.01, 3], ids=["series", "direct sums"])
def test_iis_steps_solve_their_equations(toy, spread):
    X, D = toy
    P = softmax(np.log(D) + np.random.default_rng(0).normal(0, spread, D.shape) + [spread, 0, 0], axis=1)
    equations, sizes = ScalingEquations(X, D.T), np.abs(X).sum(axis=1)
    for steps in (equations.solve(P.T), equations.solve(P.T)):  # the second uses a shorter series
        for j, k in np.ndindex(steps.shape):
            left = np.sum(P[:, j] * X[:, k] * np.exp(steps[j, k] * np.sign(X[:, k]) * sizes))
            assert left == pytest.approx(D[:, j] @ X[:, k], abs=1e-5)


def test_ldllc_pair_sum():
    W = np.array([[1.0, 2, 3], [2, 4, 6], [3, 2, 1]])
    assert ldllc.signed_distances(W, ldllc.correlation_signs(W))[0] == pytest.approx(14**0.5 - 8**0.5 - 30**0.5)


def test_lclr_steps(toy):
    np.testing.assert_allclose(lclr.shrink_rows(np.array([[3.0, 4], [0, 0]]), 1), [[2.4, 3.2], [0, 0]])
    np.testing.assert_allclose(lclr.shrink_singular_values(np.diag([3, 0.5]), 1)[0], np.diag([2, 0]))
    np.testing.assert_allclose(lclr.label_distances(toy[1].T), cdist(toy[1].T, toy[1].T, "sqeuclidean"), atol=1e-12)
    rng = np.random.default_rng(0)
    (P, D, E, U), (Z, V, Q), rho, weight = rng.normal(size=(4, 9, 3)), rng.normal(size=(3, 3, 3)), 2, 0.7

    def lagrangian(S):
        R = D - P @ S - E
        return (
            np.vdot(U, R)
            + np.vdot(V, S - Z)
            + rho / 2 * (np.vdot(R, R) + np.vdot(S - Z, S - Z))
            - weight / 2 * np.vdot(S, Q)
        )

    S = lclr.best_mixing(P.T, (D - E + U / rho).T, Z - V / rho + weight * Q / (2 * rho))
    np.testing.assert_allclose(numeric_gradient(lagrangian, S), 0, atol=1e-6)
    assert LDLLCLR().fit(*toy).residuals_.max() < 1e-3


def test_ldm_mixing(toy):
    Z = ldl_ldm.mixing_matrix(toy[1].T)
    np.testing.assert_allclose([np.diag(Z), Z.sum(axis=0)], [[0] * 3, [1] * 3])
    np.testing.assert_allclose(ldl_ldm.mixing_matrix(toy[1].T[:2]), [[0, 1], [1, 0]])
    between = np.vstack([toy[1].T[:2], [0.3, 0.7] @ toy[1].T[:2]])
    np.testing.assert_allclose(ldl_ldm.mixing_matrix(between)[:, 2], [0.3, 0.7, 0], atol=1e-3)
    term, _ = ldl_ldm.manifold_term(toy[1].T, np.arange(60) % 3, 1, 1)
    assert term(np.full((3, 60), 1 / 3))[0] == pytest.approx(0, abs=1e-12)


def test_lrr_is_the_papers_double_sum(toy):
    D, P = toy[1][:5], toy[1][5:10]
    total = 0
    for i, u, v in product(range(5), range(3), range(3)):
        z = 100 * (P[i, u] - P[i, v])
        total += (D[i, u] - D[i, v]) ** 2 * (np.logaddexp(0, z) - (np.sign(D[i, u] - D[i, v]) + 1) / 2 * z)
    assert ldl_lrr.ranking_term(D.T, 2)(P.T)[0] == pytest.approx(2 * total / (2 * 5 * 9))
    assert ldl_lrr.ranking_term(np.full((3, 5), 1 / 3), 2)(P.T)[0] == 0


@pytest.fixture
def forest():
    rng = np.random.default_rng(0)
    units = np.stack([rng.permutation(9)[:7] for _ in range(2)], axis=1)
    return Forest(rng.normal(size=(9, 4)), units, rng.dirichlet(np.ones(3), (2, 8)).transpose(0, 2, 1).copy())


def test_forest_gradient(forest, toy):
    X, D = toy

    def loss(weights):
        return Forest(weights, forest.units, forest.leaves).update_leaves(X, D.T, repeats=0)

    np.testing.assert_allclose(forest.gradient(X, D.T), numeric_gradient(loss, forest.weights), atol=1e-8)


def test_forest_leaves(forest, toy):
    X, D = toy
    np.testing.assert_allclose(forest.route(X).leaves.sum(axis=0), 1)
    assert (np.diff([forest.update_leaves(X, D.T, 1) for _ in range(10)]) < 0).all()
    np.testing.assert_allclose(forest.leaves.sum(axis=1), 1)
    forest.weights[:], forest.leaves[:] = 0, 1 / 3
    forest.update_leaves(X, D.T, 1)
    np.testing.assert_allclose(forest.leaves, np.broadcast_to(D.mean(axis=0)[:, None], (2, 3, 8)))
    assert (np.diff(LDLF(n_steps=300, random_state=0).fit(X, D).loss_curve_) < 0).all()


def test_dldl_stays_feasible_and_descends(toy):
    X, D = toy
    Y = dldl.logical_labels(D, "mass")
    problem = SoftmaxProblem(X, Y / Y.sum(axis=1, keepdims=True), intercept=True)
    losses = []
    for loss in islice(DLDL()._rounds(problem, problem.zeros()), 6):
        losses.append(loss)
        assert (problem.D.T[~Y] == 0).all()
        np.testing.assert_allclose(problem.D.sum(axis=0), 1)
    assert (np.diff(losses) <= 1e-9).all()
    assert losses[-1] < losses[0]


def test_dldl_recovers_the_constrained_minimum(toy):
    X, log_p = toy[0][:6], np.log(toy[1][:6].T)
    G = dldl.graph_laplacian(X, 3, 20.0)
    curvature = 2 * (0.3 * G + 0.1 * sparse.eye_array(6))
    F = dldl.recover_distributions(np.full((3, 6), 1 / 3), np.ones((3, 6), bool), log_p, curvature)
    gradient = np.log(F) - log_p + F @ curvature.toarray()
    np.testing.assert_allclose(np.ptp(gradient, axis=0), 0, atol=1e-3)  # stationary on each simplex


def test_dldl_extremes(toy):
    X, D = toy
    uninformed = DLDL().fit(X, (D + 1) / 4)
    assert uninformed.share_of_ones_ == 1
    np.testing.assert_allclose(uninformed.predict(X), 1 / 3)
    same_predictions(DLDL(ridge=1), SABFGS(ridge=1), X, np.eye(3)[D.argmax(axis=1)])
    assert dldl.logical_labels(np.array([[0.3, 0.25, 0.45]]), "mass").tolist() == [[True, False, True]]


def test_dldl_graph(toy):
    squared = cdist(toy[0], toy[0], "sqeuclidean")
    chosen = squared <= np.sort(squared, axis=1)[:, 4:5]
    links = np.exp(-squared / 8) * (chosen | chosen.T) * (1 - np.eye(60))
    np.testing.assert_allclose(dldl.graph_laplacian(toy[0], 5, 2.0).toarray(), np.diag(links.sum(axis=1)) - links)


def test_knn(toy):
    X, D = toy
    np.testing.assert_allclose(AAKNN(n_neighbors=999).fit(X, D).predict(X[:1])[0], D.mean(axis=0))
    np.testing.assert_allclose(AAKNN(n_neighbors=1).fit(X, D).predict(X), D)
    np.testing.assert_allclose(AAKNN(n_neighbors=2).fit(0 * X, D).predict(X[:1])[0], D[:2].mean(axis=0))


@pytest.mark.parametrize("k", [1, 7, 300])
def test_neighbours_equal_a_stable_sort(k):
    points = np.random.default_rng(0).integers(3, size=(300, 5)).astype(float)
    squared = cdist(points, points, "sqeuclidean")
    indices, distances = nearest(points, points, k)
    np.testing.assert_array_equal(indices, np.argsort(squared, axis=1, kind="stable")[:, :k])
    np.testing.assert_array_equal(distances, np.sort(squared, axis=1)[:, :k])


@pytest.mark.parametrize(("size", "offset"), [(1, 0), (1, 30), (1, 300), (1e-22, 0), (1e22, 0)])
def test_neighbours_that_32_bits_cannot_tell_apart(size, offset):
    rng = np.random.default_rng(0)
    points = size * (offset + np.repeat(rng.normal(size=(300, 20)), 8, axis=0) + rng.normal(0, 1e-7, (2400, 20)))
    queries = size * (offset + rng.normal(size=(300, 20)))
    squared = cdist(queries, points, "sqeuclidean")
    rounding = 20 * np.finfo(float).eps * (points**2).sum(axis=1).max()
    found = np.take_along_axis(squared, nearest(queries, points, 3)[0], axis=1)
    np.testing.assert_allclose(found, np.sort(squared, axis=1)[:, :3], rtol=0, atol=rounding)


def test_only_mostly_constant_features_are_compacted(words):
    rng = np.random.default_rng(0)
    for X in (words, words - words.mean(axis=0), np.c_[words, np.ones(60)]):
        matrix, left, right = _sparse.compact(X), rng.normal(size=(3, 60)), rng.normal(size=(3, X.shape[1]))
        assert matrix.departures.nnz < X.size / 20
        np.testing.assert_allclose(left @ matrix, left @ X, atol=1e-12)
        np.testing.assert_allclose(right @ matrix.T, right @ X.T, atol=1e-12)
    words[1::2] = rng.normal(size=(30, 200))  # rows that the sample misses
    assert _sparse.compact(words) is words


@pytest.mark.parametrize("scaling", ["none", "standard"])
@pytest.mark.parametrize("model", [SAIIS(), SABFGS(ridge=1), LDLLCLR(ridge=1)], ids=repr)
def test_sparse_products_change_no_prediction(model, scaling, words, toy, monkeypatch):
    compacted = model.set_params(scaling=scaling).fit(words, toy[1]).predict(words)
    monkeypatch.setattr(_sparse, "_MOST_DENSITY", -1)
    np.testing.assert_allclose(compacted, model.fit(words, toy[1]).predict(words), atol=1e-6)


@pytest.mark.parametrize("n_rounds", [1, 50, 51, 120])
def test_lightning_runs_exactly_the_rounds_asked_for(n_rounds):
    endless = count()
    assert list(run_rounds(endless, n_rounds)) == list(range(n_rounds))
    assert next(endless) == n_rounds
    assert len(run_rounds(iter(range(n_rounds)), 1000)) == n_rounds
    with pytest.raises(FloatingPointError, match=f"in round {n_rounds + 1}"):
        run_rounds(iter([1.0] * n_rounds + [np.nan]), 1000)


# LDL-LDM's manifold terms vanish at the uniform distribution, so they pull that way too.
@pytest.mark.parametrize("kind", [SABFGS, LDLLC, LDLLCLR, partial(LDLLDM, global_weight=0, local_weight=0), LDLLRR])
def test_a_strong_penalty_leaves_the_mean_when_the_intercept_is_freed(kind):
    rng = np.random.default_rng(0)
    X, D = rng.normal(size=(300, 4)), rng.dirichlet([12, 3, 1], 300)
    freed, held = (kind(ridge=1e5, intercept_scaling=scale).fit(X, D).predict(X) for scale in (1e4, 1))
    assert np.abs(freed - D.mean(axis=0)).max() < 0.01
    assert np.abs(held - 1 / 3).max() < 0.01


def test_an_answer_is_remembered_only_within_a_search_and_for_the_same_question():
    asked, X = [], np.ones(3)
    total = remembering(lambda array, factor: asked.append(factor) or factor * array.sum())
    with one_search():
        assert [total(X, 1), total(X.copy(), 1), total(X, 2)] == [3, 3, 6]
        X[0] = 2
        assert total(X, 2) == 8
    assert (total(X, 2), asked) == (8, [1, 2, 2, 2])
