"""scikit-learn's estimator checks, and its conventions that those do not reach."""

import re
import warnings

import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import cdlearn
from cdlearn._utils.files import workflow_home
from cdlearn.methods import base
from cdlearn.methods.adapters.foreign import adapted

pytestmark = pytest.mark.filterwarnings("ignore::cdlearn.BackgroundWarning")

QUICK_SETTINGS = {
    "LDLLCLR": {"max_iter": 3},
    "LDLF": {"n_steps": 5, "depth": 3},
    "ExtraTreesLDL": {"n_estimators": 3},
    "CDLLD": {"epochs": 2},
    "GaussianProcessLDL": {"n_steps": 1},
    "StackedLDL": {"n_steps": 0, "n_estimators": 2},
    "AnchoredCDL": {"n_steps": 1},
    "Network": {"module": cdlearn.methods.mlp.MLP, "trainer": {"max_epochs": 1}},
}
PUBLIC = [getattr(home, name) for home in (cdlearn, cdlearn.methods.references) for name in home.__all__]
ESTIMATORS = [
    kind(**QUICK_SETTINGS.get(kind.__name__, {}))
    for kind in PUBLIC
    if isinstance(kind, type)
    and issubclass(kind, cdlearn.DistributionEstimator)
    and kind not in (cdlearn.DistributionEstimator, cdlearn.FineTuned)  # that takes texts, and the checks have none
]
ONE_TARGET = "It expects one predicted column for its one target, and a distribution has two labels or more."
EXEMPTIONS = {
    "check_fit_score_takes_y": "The second argument of fit is named D, as released. It can be passed as y too.",
    "check_regressors_train": ONE_TARGET,
    "check_estimator_sparse_array": ONE_TARGET,
    "check_estimator_sparse_matrix": ONE_TARGET,
}


def name_of(estimator):
    return type(estimator).__name__


@pytest.fixture
def any_targets(monkeypatch):
    """The checks pass arbitrary numbers as targets, which are refused. Make distributions of those that are finite."""
    check_distributions = base.check_distributions

    def as_distributions(y, n_rows, *fewest_labels):
        if y is None or np.iscomplexobj(np.asarray(y)) or not np.isfinite(np.asarray(y, dtype=float)).all():
            return check_distributions(y, n_rows)
        values = np.asarray(y, dtype=float).reshape(len(np.asarray(y)), -1)
        if values.shape[1] == 1:
            values = np.column_stack([values, -values])
        return check_distributions(softmax(values / (1 + values.std()), axis=1), n_rows)

    monkeypatch.setattr(base, "check_distributions", as_distributions)
    monkeypatch.setattr("cdlearn.methods.baselines.dldl.check_logical_labels", lambda y: as_distributions(y, len(y)))
    monkeypatch.setattr(base, "kl", lambda y, predicted: cdlearn.metrics.kl(as_distributions(y, len(y)), predicted))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=name_of)
def test_scikit_learns_checks(estimator, any_targets):
    results = check_estimator(estimator, on_fail=None)
    failed = {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"}
    assert {name: error for name, error in failed.items() if name not in EXEMPTIONS} == {}
    assert set(failed) == set(EXEMPTIONS)  # so that none outlives its reason
    assert sum(result["status"] == "passed" for result in results) > 35


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=name_of)
@pytest.mark.slow
def test_sparse_features_give_what_dense_ones_do(estimator, toy):
    """This stands in for the two checks on sparse input."""
    X, D = np.maximum(toy[0], 0), toy[1]
    seeded = clone(estimator).set_params(**({"random_state": 0} if "random_state" in estimator.get_params() else {}))
    expected = clone(seeded).fit(X, D).predict(X)
    np.testing.assert_array_equal(seeded.fit(sparse.csr_array(X), D).predict(sparse.csc_matrix(X)), expected)


def test_the_reference_lists_each_exemption():
    page = (workflow_home() / "docs/api.md").read_text(encoding="utf-8")
    assert set(re.findall(r"`(check_\w+)`", page)) - {"check_estimator"} == set(EXEMPTIONS)


@pytest.mark.parametrize("estimator", [*ESTIMATORS, cdlearn.FineTuned()], ids=name_of)
def test_our_estimators_declare_their_abilities(estimator):
    assert adapted(estimator) is estimator


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=name_of)
@pytest.mark.slow
def test_y_and_a_random_state(estimator, toy, tmp_path):
    def fitted():
        copy = clone(estimator)
        if "random_state" in copy.get_params():
            copy.set_params(random_state=np.random.RandomState(3))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return copy.fit(X=toy[0], y=toy[1])

    cdlearn.save_model(fitted(), tmp_path / "model")
    np.testing.assert_allclose(cdlearn.load_model(tmp_path / "model").predict(toy[0]), fitted().predict(toy[0]))


@pytest.mark.parametrize("name", ["SABFGS", "SAIIS", "LDLLC", "LDLLCLR", "LDLLDM", "LDLLRR", "DLDL"])
def test_stopping_short_warns_and_the_defaults_do_not(name, toy):
    X, D = toy[0], softmax(4 * np.log(toy[1]), axis=1)  # peaked, or DLDL would have nothing to learn
    estimator = getattr(cdlearn, name)(**({"correlation": 5.0} if name == "LDLLC" else {}))
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        assert clone(estimator).set_params(max_iter=1).fit(X, D).n_iter_ == 1
    with warnings.catch_warnings(action="error", category=ConvergenceWarning):
        assert 1 <= getattr(cdlearn, name)().fit(X, D).n_iter_ <= estimator.max_iter


@pytest.mark.parametrize("inner", [cdlearn.SABFGS(), make_pipeline(StandardScaler(), cdlearn.SABFGS())])
@pytest.mark.slow
def test_a_search_as_the_regressor(toy, inner):
    key = next(name for name in inner.get_params() if name.endswith("ridge"))
    search = GridSearchCV(inner, {key: [1e4, 0.1]}, cv=2)
    model = cdlearn.AnchoredCDL(regressor=search).fit(*toy, background=np.full(60, 0.3))
    assert model.regressor_.best_params_ == {key: 0.1}
    direct = cdlearn.AnchoredCDL(regressor=cdlearn.SABFGS(ridge=0.1)).fit(*toy, background=np.full(60, 0.3))
    np.testing.assert_allclose(model.predict_concentration(toy[0]), direct.predict_concentration(toy[0]), atol=1e-6)


def test_a_subclass_with_its_own_fit_is_asked_anew():
    class Renamed(cdlearn.CDLLD):
        pass

    class TakesGroups(cdlearn.CDLLD):
        def fit(self, X, D, groups=None):
            return super().fit(X, D)

    class Declares:
        abilities = cdlearn.Abilities(takes_backgrounds=True)

        def fit(self, X, D, **more):
            return self

    assert adapted(Renamed()).abilities == cdlearn.Abilities(gives_background=True, stacks=True)
    assert adapted(TakesGroups()).abilities == cdlearn.Abilities(gives_background=True, takes_groups=True)
    assert adapted(Declares()).abilities == Declares.abilities
