"""What every method in conf/method that takes features must do."""

import logging
import random
import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import softmax
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cdlearn
from cdlearn._utils.files import workflow_home
from cdlearn.model.fitting import specify
from cdlearn.training.fitting import fit_one
from cdlearn.training.views import TrainingView

pytestmark = pytest.mark.filterwarnings(
    "ignore::cdlearn.BackgroundWarning", "ignore::sklearn.exceptions.ConvergenceWarning"
)
METHODS = {path.stem: specify(path.stem) for path in sorted((workflow_home() / "conf/method").glob("*.yaml"))}
# Some differ only in their anchors. Those of texts or pictures, and of label enhancement, have their own tests.
METHODS = {name: own for name, own in METHODS.items() if ".enhancement." not in own.settings["_target_"]}
IDS = list({repr(own.settings): name for name, own in METHODS.items() if own.settings.get("encoder") is None}.values())


@pytest.fixture(params=IDS)
def model(request):
    spec = METHODS[request.param].with_data()
    spec.check()
    return spec.build(0, {name: values[len(values) // 3 - 1] for name, values in spec.grid.items()})


def assert_distributions(P, shape):
    assert P.shape == shape
    assert P.min() >= 0
    np.testing.assert_allclose(P.sum(axis=1), 1, atol=1e-9)


@pytest.mark.slow
def test_repeatable_distributions_that_survive_saving(model, toy, tmp_path):
    X, D = pd.DataFrame(toy[0], columns=list("abcd")), pd.DataFrame(toy[1], columns=list("xyz"))
    P = model.fit(X, D).predict(X)
    assert_distributions(P, (60, 3))
    np.testing.assert_array_equal(clone(model).fit(*toy).predict(toy[0]), P)
    np.testing.assert_allclose(model.predict(X[7:8]), P[7:8], atol=1e-9)
    cdlearn.save_model(model, tmp_path / "model")
    loaded = cdlearn.load_model(tmp_path / "model")
    np.testing.assert_allclose(loaded.predict(X), P, atol=1e-12)
    assert (list(loaded.feature_names_in_), loaded.label_names_) == (list("abcd"), list("xyz"))
    assert loaded.get_params() | {"regressor": None} == model.get_params() | {"regressor": None}
    if hasattr(model, "predict_concentration"):
        assert_distributions(loaded.predict_concentration(X), (60, 4))
    if {"max_iter", "epochs", "n_steps"} & set((getattr(model, "regressor", None) or model).get_params()):
        curve = (model.process_ if isinstance(model, cdlearn.StackedLDL) else model).loss_curve_
        assert len(curve) > 0
        assert np.isfinite(curve).all()


@pytest.mark.slow
@pytest.mark.parametrize("name", IDS)
def test_it_beats_the_training_mean_on_easy_data(name):
    """Each item has one leading label, which its features give away. Only the references may ignore them."""
    rng = np.random.default_rng(0)
    X = 3 * np.eye(3)[rng.integers(3, size=300)] + rng.normal(0, 0.3, (300, 3))
    D = softmax(2 * X, axis=1)
    view = TrainingView(X[:200], D[:200], np.full(200, np.nan), None, None)
    model = fit_one(METHODS[name].with_data(), view, seed=0).estimator
    error = cdlearn.metrics.kl(D[200:], model.predict(X[200:]))
    share = error / cdlearn.metrics.kl(D[200:], np.tile(D[:200].mean(axis=0), (100, 1)))
    is_constant = type(model).__name__ in ("TrainMean", "Uniform", "Untrained")
    assert share > 0.9 if is_constant else share < 0.7


@pytest.mark.slow
def test_global_state_and_inputs_are_left_alone(model, toy):
    import pytorch_lightning  # noqa: F401  importing it sets up its own loggers

    def state():
        levels = [logging.getLogger(name).level for name in (None, "pytorch_lightning", "lightning_fabric")]
        generators = random.getstate(), repr(np.random.get_state()), torch.get_rng_state().tolist()  # noqa: NPY002
        return levels, list(logging.root.handlers), generators, [array.tobytes() for array in toy]

    if "random_state" in model.get_params():
        model.set_params(random_state=None)
    before = state()
    model.fit(*toy).predict(toy[0])
    assert state() == before


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.slow
def test_fitting_with_gradients_off(model, toy, mode):
    expected = clone(model).fit(*toy).predict(toy[0])
    with mode():
        np.testing.assert_array_equal(model.fit(*toy).predict(toy[0]), expected)
        assert (torch.is_grad_enabled(), torch.is_inference_mode_enabled()) == (False, mode is torch.inference_mode)


@pytest.mark.slow
def test_a_model_does_not_keep_the_callers_arrays(model, toy):
    X, D = (array.copy() for array in toy)
    if "scaling" in model.get_params():
        model.set_params(scaling="none")
    before = model.fit(X, D).predict(X)
    np.testing.assert_array_equal(X, toy[0])
    X[:], D[:] = 0, 0
    np.testing.assert_array_equal(model.predict(toy[0]), before)


DEGENERATE = {
    "constant feature": lambda X, D: (np.c_[X, np.full(60, 0.1), np.zeros(60)], D),
    "only constant features": lambda X, D: (np.ones_like(X), D),
    "many features, all zero": lambda X, D: (np.zeros((60, 120)), D),
    "zeros in D": lambda X, D: (X, np.c_[np.eye(3)[D.argmax(axis=1)], np.zeros(60)]),
    "two labels": lambda X, D: (X, np.c_[D[:, 0], 1 - D[:, 0]]),
    "fewer rows than features": lambda X, D: (np.cos(X[:4] @ np.arange(80).reshape(4, 20)), D[:4]),
    "one distribution": lambda X, D: (X, np.tile(D[0], (60, 1))),
    "one row": lambda X, D: (X[:1], D[:1]),
}


@pytest.mark.parametrize("case", DEGENERATE)
@pytest.mark.slow
def test_degenerate_data(model, toy, case):
    X, D = DEGENERATE[case](*toy)
    if "n_steps" in model.get_params():
        model.set_params(n_steps=10)
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        assert_distributions(model.fit(X, D).predict(X + 0.5), D.shape)


@pytest.mark.slow
def test_bad_input_is_named(model, toy):
    X, D = toy
    with pytest.raises(NotFittedError):
        model.predict(X)
    cases = {
        "NaN": (X * [np.nan, 1, 1, 1], D),
        "NaN or infinity at row 0": (X, D * [1, np.nan, 1]),
        "negative": (X, D + np.array([-2, 2, 0])),
        "sum to 1": (X, 2 * D),
        "60 rows but D has 59": (X, D[1:]),
        "two labels": (X, D[:, 0]),
    }
    for message, data in cases.items():
        with pytest.raises(ValueError, match=message):
            model.fit(*data)
    for name in model.get_params():
        with pytest.raises(cdlearn.InputError, match=f"{name.split('__')[-1]} must be"):
            clone(model).set_params(**{name: -1}).fit(X, D)
    with pytest.raises(ValueError, match="3 features"):
        model.fit(X, D).predict(X[:, :3])


def test_scikit_learn_tools(toy):
    pipeline = make_pipeline(StandardScaler(), cdlearn.SABFGS())
    search = GridSearchCV(pipeline, {"sabfgs__ridge": [1e4, 0.1]}, scoring=cdlearn.metrics.scorer("kl"), cv=2)
    assert search.fit(*toy).best_params_ == {"sabfgs__ridge": 0.1}
    scoring = {name: cdlearn.metrics.scorer(name) for name in ("clark", "cosine")}
    scores = cross_validate(
        cdlearn.AnchoredCDL(n_steps=3), *toy, cv=2, scoring=scoring, params={"background": toy[1][:, 0]}
    )
    assert (scores["test_clark"] < 0).all()
    assert (scores["test_cosine"] > cdlearn.metrics.cosine(toy[1], np.full((60, 3), 1 / 3))).all()


@pytest.mark.slow
def test_dead_features_change_nothing(model, toy, tmp_path):
    X, D = toy
    padded = np.hstack([1e-33 * np.random.default_rng(0).normal(size=(60, 3)), X])
    cdlearn.save_model(clone(model).fit(padded, D), tmp_path / "model")
    np.testing.assert_allclose(
        cdlearn.load_model(tmp_path / "model").predict(padded), model.fit(X, D).predict(X), atol=1e-12
    )


@pytest.mark.parametrize("unit", [1e160, 1e-170])
@pytest.mark.slow
def test_features_beyond_the_arithmetic_are_refused(model, toy, unit):
    with pytest.raises(cdlearn.InputError, match="change its unit"):
        model.fit(toy[0] * unit, toy[1])
    with pytest.raises(cdlearn.InputError, match="right unit"):
        model.fit(*toy).predict(toy[0] * 1e160)


@pytest.mark.slow
def test_data_frames_in_and_out(model, toy):
    X, D = pd.DataFrame(toy[0], range(100, 160)), pd.DataFrame(toy[1], columns=list("xyz"))
    named = clone(model.set_output(transform="pandas")).fit(X, D)
    assert (list(named.predict(X)), list(named.predict(X).index)) == (list("xyz"), list(range(100, 160)))
    if hasattr(named, "predict_concentration"):
        assert list(named.predict_concentration(X)) == [*"xyz", "background"]
    assert named.score(X, D[list("zxy")]) == pytest.approx(-cdlearn.metrics.kl(toy[1], named.predict(X).to_numpy()))
