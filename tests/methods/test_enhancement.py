"""Label enhancement. The expected values are those of PyLDL 0.1.2 on the same input."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

import cdlearn
from cdlearn import InputError, datasets
from cdlearn._utils.arrays import logical_labels
from cdlearn.benchmark.preflight import check_code
from cdlearn.experiment.compose import compose
from cdlearn.experiment.settings import Experiment
from cdlearn.methods.enhancement import GLLE, LabelPropagation, LogicalLabels, mean_distance_kernel
from cdlearn.training import views
from cdlearn.training.fitting import fit_one
from cdlearn.training.specification import MethodSpec

RNG = np.random.default_rng(0)
X = RNG.normal(size=(12, 3))
D = softmax(X @ RNG.normal(size=(3, 4)) * 0.5, axis=1)
ROWS = "0011 1001 0101 1000 1000 1000 0110 0001 0101 1000 1100 0011"
Y = np.array([list(map(float, row)) for row in ROWS.split()])


def test_the_logical_labels_are_pyldls():
    np.testing.assert_array_equal(logical_labels(D, "mass"), Y)


@given(st.lists(st.integers(0, 9), min_size=2, max_size=8).filter(any))
def test_the_fewest_labels_that_hold_half_the_mass_are_on(votes):
    votes = np.array(votes)
    on = votes[logical_labels(votes[None] / votes.sum(), "mass")[0]]
    assert 2 * (on.sum() - on.min()) < votes.sum() <= 2 * on.sum()


def test_label_propagation_gives_pyldls_values():
    expected = [[0.1911903, 0.17288016, 0.29675642, 0.33917312], [0.32171671, 0.17045107, 0.17433922, 0.33349299]]
    np.testing.assert_allclose(LabelPropagation().fit_transform(X, Y)[:2], expected, atol=1e-8)


def test_glle_has_pyldls_objective_and_reaches_its_optimum():
    method = GLLE(smoothness=0.3, max_iter=2000)
    value, _ = method._objective(X, Y, mean_distance_kernel(X))(np.arange(48) % 5 / 20)
    assert value == pytest.approx(19.098995, abs=1e-5)
    optimum = np.linalg.solve(np.eye(12) + 0.3 * method._laplacian(X, 5).toarray(), Y)
    np.testing.assert_allclose(method.fit_transform(X, Y), softmax(optimum, axis=1), atol=1e-4)


def test_dldl_recovers_within_the_labels_that_it_is_given():
    recovered = cdlearn.DLDL(binarise="mass").fit_transform(X, Y)
    np.testing.assert_array_equal(recovered > 0, Y)
    np.testing.assert_allclose(recovered.sum(axis=1), 1)
    assert np.abs(recovered - LogicalLabels().fit_transform(X, Y)).max() > 0.05


def test_distributions_are_refused_as_logical_labels():
    with pytest.raises(InputError, match="0 and 1"):
        GLLE().fit_transform(X, D)


@pytest.mark.parametrize(
    "settings",
    [
        {"_target_": "cdlearn.SABFGS", "ridge": {"tune": [10, 0.1]}},
        {"_target_": "cdlearn.DLDL", "ridge": {"tune": [10, 0.1]}},
    ],
)
def test_nothing_but_the_logical_labels_reaches_a_method_or_its_search(toy, settings):
    X, D = toy
    is_on = logical_labels(D, "mass")
    blurred = np.where(is_on, D, (D * ~is_on).sum(axis=1, keepdims=True) / (~is_on).sum(axis=1, keepdims=True))
    assert np.abs(blurred - D).max() > 0.05
    outcomes = []
    for degrees in (D, blurred):
        data = views.without_background(datasets.Dataset(X, degrees))
        view = views.logical_view(data, views.all_rows(data, 1, 0.2, None)[0], 0, 0)
        fit = fit_one(MethodSpec(settings), view, 0)
        outcomes.append((fit.trace.trials, fit.estimator.predict(X).tolist()))
    assert outcomes[0] == outcomes[1]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["experiment=ldl", "add_methods=[glle]"], "needs protocol.name=enhancement"),
        (["experiment=enhancement", "method.glle.smoothness={tune:[0.1,1]}"], "cannot be tuned"),
        (["experiment=enhancement", "method.glle.smoothness=-1"], "smoothness must be"),
        (["experiment=enhancement", "folds=5"], "folds has no effect"),
        (["experiment=enhancement", "+robustness={noise:[0.1]}"], "robustness has no effect"),
        (["experiment=enhancement", "protocol.treshold=0.3"], "has no setting 'treshold'"),
    ],
)
def test_bad_settings_are_refused_before_any_fit(overrides, message):
    with pytest.raises(InputError, match=message):
        experiment = Experiment.from_config(compose(overrides))
        check_code(experiment, experiment.methods, [("sjaffe", "glle")])
