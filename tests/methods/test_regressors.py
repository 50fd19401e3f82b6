"""The Gaussian process, extra trees, PyLDL's methods, and AnchoredCDL around any of them."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import softmax
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.gaussian_process.kernels import RBF, DotProduct, Matern
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import cdlearn
from cdlearn import AAKNN, LDLF, AnchoredCDL, ExtraTreesLDL, GaussianProcessLDL, InputError, metrics
from cdlearn.methods import references
from cdlearn.methods.gp.gaussian_process import Bends
from cdlearn.methods.gp.kernel_ridge import covariance
from cdlearn.methods.mlp import MLP
from cdlearn.methods.pyldl import PyLDL
from cdlearn.training.specification import MethodSpec
from cdlearn.training.tuning import tune
from cdlearn.training.views import TrainingView


@pytest.mark.parametrize(("power", "rough"), [(1, Matern(1 / 0.7, nu=0.5)), (2, RBF(1.4**-0.5))])
def test_the_kernel_is_scikit_learns(power, rough, toy):
    theirs = 0.5 * RBF(0.6**-0.5) + 0.2 * rough + 0.1 * DotProduct(0)
    A, B = toy[0][:40], toy[0][40:]
    np.testing.assert_allclose(covariance(A, B, np.array([0.5, 0.3, 0.2, 0.7, 0.1, 9, power])), theirs(A, B))


@given(st.integers(0, 1000), st.integers(3, 300), st.integers(0, 3))
def test_bending_keeps_the_order_of_values(seed, n_rows, decimals):
    X = np.random.default_rng(seed).lognormal(0, 2, (n_rows, 1)).round(decimals)
    grid = np.linspace(-1, X.max() + 1, 500)[:, None]
    assert np.diff((grid + Bends.to_normal(X).at(grid))[:, 0]).min() > -1e-9


def test_a_long_tail_is_bent_away():
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(700, 3))
    X, D = np.exp(3 * Z), softmax(Z, axis=1)
    assert stats.pearsonr((X + Bends.to_normal(X).at(X))[:, 0], Z[:, 0])[0] > 0.95
    model = GaussianProcessLDL(random_state=0).fit(X[:500], D[:500])
    assert -model.score(X[500:], D[500:]) < 0.05 * metrics.kl(D[500:], np.full((200, 3), 1 / 3))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_pure_noise_gives_about_the_mean(seed):
    rng = np.random.default_rng(seed)
    X, D = rng.normal(size=(1300, [1, 60][seed % 2])).round(seed), rng.dirichlet([1, 2, 4], 1300)
    model = GaussianProcessLDL(random_state=0).fit(X[:300], D[:300])
    assert -model.score(X[300:], D[300:]) < 1.04 * metrics.kl(D[300:], np.tile(D[:300].mean(axis=0), (1000, 1)))


@pytest.mark.parametrize("is_sparse", [False, True])
def test_the_stored_trees_predict_as_scikit_learns(is_sparse, toy, words, monkeypatch):
    grown, fit = [], ExtraTreesRegressor.fit
    monkeypatch.setattr(ExtraTreesRegressor, "fit", lambda self, X, y: grown.append(fit(self, X, y)))
    X, D = words if is_sparse else toy[0], toy[1]
    model = ExtraTreesLDL(smoothing=1e-12, random_state=0).fit(X[:45], D[:45])
    np.testing.assert_allclose(model.predict(X), grown[0].predict(X / model.sizes_), atol=1e-9)


def test_trees_give_no_zero_and_ignore_the_features_units(toy):
    D = np.eye(3)[(toy[0][:, 0] > 0).astype(int)]
    predict = [ExtraTreesLDL(random_state=0).fit(X, D).predict(X) for X in (toy[0], toy[0] * 2.0**-30)]
    assert predict[0].min() > 1e-5
    np.testing.assert_array_equal(*predict)


def test_the_default_regressor_is_the_gaussian_process(toy):
    (X, D), mu = toy, np.linspace(0.1, 0.6, 60)
    alone = GaussianProcessLDL(n_steps=30, random_state=0).fit(X, np.c_[D * (1 - mu[:, None]), mu]).predict(X)
    for regressor in (None, GaussianProcessLDL(n_steps=30)):
        model = AnchoredCDL(regressor=regressor, random_state=0).fit(X, D, mu)
        np.testing.assert_allclose(model.predict_concentration(X), alone, atol=1e-9)
        assert model.predict_interval(X).shape == (60, 2)


def test_a_regressor_learns_the_imputed_backgrounds(toy):
    X, D = toy
    nearest = AAKNN(n_neighbors=1)
    model = AnchoredCDL(regressor=nearest).fit(X, D, np.r_[np.full(25, 0.3), np.full(35, np.nan)])
    np.testing.assert_allclose(model.predict_concentration(X), np.c_[0.7 * D, np.full(60, 0.3)], atol=1e-6)
    assert not hasattr(nearest, "points_")
    with pytest.raises(InputError, match="regressor is AAKNN"):
        model.predict_interval(X)


@pytest.mark.parametrize(
    "regressor",
    [LDLF(n_steps=20), ExtraTreesLDL(), cdlearn.Network(MLP, trainer={"max_epochs": 2}), Ridge(), SVR()],
    ids=type,
)
def test_any_regressor_is_seeded_and_ours_are_saved(regressor, toy, tmp_path):
    first, second = (AnchoredCDL(regressor=regressor, prior=0.4, random_state=1).fit(*toy) for _ in range(2))
    P = first.predict_concentration(toy[0])
    np.testing.assert_array_equal(P, second.predict_concentration(toy[0]))
    assert P.min() >= 0
    np.testing.assert_allclose(P.sum(axis=1), 1)
    if type(regressor).__module__.startswith("sklearn"):
        with pytest.raises(InputError, match=f"{type(regressor).__name__} is neither"):
            cdlearn.save_model(first, tmp_path / "model")
    else:
        cdlearn.save_model(first, tmp_path / "model")
        np.testing.assert_array_equal(cdlearn.load_model(tmp_path / "model").predict_concentration(toy[0]), P)


def test_tuning_does_not_punish_a_learned_background():
    X = np.linspace(0, 1, 100)[:, None]
    view = TrainingView(X, np.full((100, 2), 0.5), 0.1 + 0.8 * X[:, 0], None, None)
    regressor = {"_target_": "cdlearn.AAKNN", "n_neighbors": {"tune": [80, 2]}}
    assert tune(MethodSpec({"_target_": "cdlearn.AnchoredCDL", "regressor": regressor}), view, 0) == {
        "regressor.n_neighbors": 2
    }


class Drawn:
    """Behaves as PyLDL's classes do: it seeds NumPy's global generator, and `fit` has arguments."""

    def __init__(self, width, random_state=None):
        self.width = width
        np.random.seed(random_state)  # noqa: NPY002

    def fit(self, X, D, *, epochs=1000):
        self.epochs, self.spread, self.row = epochs, X.std(axis=0), np.random.dirichlet(D[0])  # noqa: NPY002

    def predict(self, X):
        return np.tile(self.row, (len(X), 1))


def test_pyldl_gets_its_arguments_and_a_seed(toy, monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", "torch")
    monkeypatch.setitem(sys.modules, "pyldl.algorithms", SimpleNamespace(Drawn=Drawn, __all__=["Drawn"]))
    settings = {"_target_": "cdlearn.methods.pyldl.PyLDL", "algorithm": "Drawn", "arguments": {"width": 3}}
    spec = MethodSpec(settings | {"fit_arguments": {"epochs": {"tune": [5, 7]}}, "scaling": "standard"})
    first, again, other = (spec.build(seed).fit(*toy) for seed in (0, 0, 1))
    assert (first.model_.width, first.model_.epochs, list(first.model_.spread)) == (3, 5, pytest.approx([1] * 4))
    assert list(first.predict(toy[0])[0]) == list(again.predict(toy[0])[0]) != list(other.predict(toy[0])[0])
    with pytest.raises(InputError, match="Did you mean 'Drawn'"):
        MethodSpec(settings | {"algorithm": "Drawm"}).check()
    monkeypatch.setitem(sys.modules, "pyldl.algorithms", None)
    with pytest.raises(InputError, match="pip install python-ldl"):
        spec.check()


def test_real_pyldl_agrees_on_nearest_neighbours(toy):
    pytest.importorskip("pyldl")
    X, D = toy
    np.testing.assert_allclose(
        PyLDL("AA_KNN").fit(X[:40], D[:40]).predict(X[40:]), AAKNN().fit(X[:40], D[:40]).predict(X[40:])
    )


def test_ridge_with_more_features_than_rows_chooses_as_scikit_learn_does():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(260, 5)) @ rng.normal(size=(5, 90)) + rng.normal(size=(260, 90))
    share = 0.5 + 0.02 * X[:, 0] + rng.normal(0, 0.05, 260)
    D = np.c_[share, 1 - share]
    theirs = make_pipeline(StandardScaler(), RidgeCV(np.geomspace(0.1, 1e5, 13))).fit(X[:60], D[:60])
    np.testing.assert_allclose(
        references.Ridge().fit(X[:60], D[:60]).predict(X[60:]), theirs.predict(X[60:]), atol=1e-4
    )
