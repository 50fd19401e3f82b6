"""What a method may see."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.stats import entropy

from cdlearn import CDLLD, LDLF, SAIIS, InputError, conf, datasets
from cdlearn._utils.arrays import onto_simplex
from cdlearn._utils.splitting import Split, holdout
from cdlearn.experiment.protocols import protocol_class
from cdlearn.methods.abilities import Abilities
from cdlearn.methods.iterative import PausedFit
from cdlearn.training import views
from cdlearn.training.fitting import fit_one
from cdlearn.training.observing import Trace
from cdlearn.training.specification import MethodSpec
from cdlearn.training.tuning import predict_outputs, tune


def predictions(data, kind, anchors, **settings):
    split = holdout(len(data.X), 0)
    view = views.training_view(views.with_known_background(data), split, 0, anchors)
    fit = fit_one(MethodSpec({"_target_": f"cdlearn.{kind}", **settings}), view, 0)
    return predict_outputs(fit.estimator, data.X[split.test])


@pytest.mark.parametrize("targets", ["softmax", "renormalised"])
def test_the_hidden_column_does_not_reach_cdl_ld(toy, targets):
    X, visible = toy
    results = [
        predictions(datasets.Dataset(X, np.hstack([visible * (1 - hidden), hidden])), "CDLLD", 0, targets=targets)
        for hidden in np.random.default_rng(0).uniform(0, 0.9, (2, 60, 1))
    ]
    np.testing.assert_allclose(*results, atol=1e-12)


@pytest.mark.parametrize(
    ("kind", "options"),
    [("AnchoredCDL", {"scale": (1, 5), "n_steps": 5}), ("CDLLD", {"weight_decay": {"tune": [1, 0.01]}})],
)
@pytest.mark.slow
def test_only_anchors_and_training_distributions_matter(kind, options):
    data, split = datasets.load("synthetic_faces"), holdout(300, 0)
    anchors = split.train[~np.isnan(views.training_view(data, split, 0, 10).background)]
    background, D = np.random.default_rng(0).uniform(size=300), data.D.copy()
    background[anchors], D[split.test] = data.background[anchors], 0.2
    expected = predictions(data, kind, 10, **options)
    np.testing.assert_array_equal(predictions(replace(data, background=background, D=D), kind, 10, **options), expected)
    assert not np.allclose(predictions(replace(data, background=data.background / 3), kind, 10, **options), expected)


def test_anchors_are_nested_and_all_zero_rows_come_on_top():
    data, split = datasets.load("synthetic_odours"), holdout(300, 4)
    few, more = (~np.isnan(views.training_view(data, split, 4, count).background) for count in (5, 20))
    assert (few.sum(), more.sum(), (few & more).sum()) == (5, 20, 5)
    assert len(few) == 240 - data.blank[split.train].sum() < 240


def test_all_zero_rows_teach_those_who_take_anchors_and_count_in_the_constant():
    data = datasets.from_ratings(np.arange(4.0)[:, None], [[0, 0], [1, 3], [3, 1], [2, 2]], (0, 10))
    view = views.training_view(data, Split(np.arange(4), np.empty(0, int)), 0, anchors=1)
    assert view.mean_background() == pytest.approx((1 + 3 * 0.8) / 4)
    mean = fit_one(MethodSpec({"_target_": "cdlearn.methods.references.TrainMean"}), view, 0).estimator
    np.testing.assert_allclose(mean.predict_concentration([[0]]), [[0.075, 0.075, 0.85]])
    assert len(fit_one(MethodSpec({"_target_": "cdlearn.AnchoredCDL"}), view, 0).estimator.regressor_.points_) == 4


def test_a_stack_of_decays_chooses_what_single_fits_would(toy, monkeypatch):
    search = {"weight_decay": [3.0, 0.3, 1e-3], "epochs": [2, 30]}
    spec = MethodSpec(
        {"_target_": "cdlearn.CDLLD"} | {key: {"tune": grid, "jointly": True} for key, grid in search.items()}
    )
    stacked = tune(spec, without_anchors(*toy), 0)
    monkeypatch.setattr(CDLLD, "abilities", Abilities(gives_background=True))
    monkeypatch.delattr(CDLLD, "_fit_stack")
    spec = MethodSpec(spec.settings)
    assert stacked == tune(spec, without_anchors(*toy), 0) != {"weight_decay": 3.0, "epochs": 2}


def test_splits():
    groups = np.arange(100) // 10
    split = holdout(100, 0, groups=groups)
    assert len(split.test) == 20
    assert not set(groups[split.train]) & set(groups[split.test])
    assert sorted(np.concatenate(holdout(100, 0))) == list(range(100))
    assert len({tuple(holdout(100, seed).test) for seed in (0, 0, 1)}) == 2


def test_appending_the_background():
    D, g = np.tile([0.25, 0.75], (2000, 1)), np.full(2000, 0.5)

    def completed(name, append, noise, truth=g):
        return protocol_class(conf.protocol_entry(name))(name, 0, append, noise).complete(
            D, truth, anchor_mean=0.2, seed=0
        )

    np.testing.assert_allclose(completed("paper", "divide", 0)[0], [1 / 6, 1 / 2, 1 / 3])
    np.testing.assert_allclose(completed("paper", "scale", 0)[0], [1 / 8, 3 / 8, 1 / 2])
    noisy = completed("paper", "scale", 0.2)[:, -1]
    assert (noisy.min(), noisy.mean(), noisy.max()) == pytest.approx((0.4, 0.5, 0.6), abs=0.005)
    assert completed("paper", "scale", 0.2, g + 0.49).min() == 0
    np.testing.assert_allclose(completed("fair", "divide", 0.2, g * np.nan)[0], [0.2, 0.6, 0.2])


@given(st.lists(st.floats(-2, 2), min_size=2, max_size=5))
def test_projection_finds_the_nearest_distribution(row):
    start, sums_to_one = np.full(len(row), 1 / len(row)), {"type": "eq", "fun": lambda p: p.sum() - 1}
    best = minimize(
        lambda p: ((p - row) ** 2).sum(), start, bounds=[(0, 1)] * len(row), constraints=sums_to_one, tol=1e-12
    )
    np.testing.assert_allclose(onto_simplex(np.array([row]))[0], best.x, atol=1e-5)


def without_anchors(X, D):
    return views.TrainingView(X, D, np.full(len(X), np.nan), None, None)


def test_tuning_follows_the_data(toy):
    X, D = toy
    spec = MethodSpec({"_target_": "cdlearn.SABFGS", "ridge": {"tune": [1e3, 30, 0.1]}})
    assert tune(spec, without_anchors(X, D), 0)["ridge"] == 0.1
    assert tune(spec, without_anchors(np.random.default_rng(5).normal(size=(60, 45)), D), 0)["ridge"] > 1


class TwoValleys:
    """Changing either setting alone makes it worse."""

    def __init__(self, a, b):
        self.share = {(0, 0): 0.4, (1, 1): 0.5}.get((a, b), 0.1)

    def fit(self, X, D):
        pass

    def predict(self, X):
        return np.tile([self.share, 1 - self.share], (len(X), 1))


@pytest.mark.parametrize("jointly", [False, True])
def test_a_joint_search_finds_what_one_at_a_time_misses(toy, jointly):
    search = {"tune": [0, 1], "jointly": jointly}
    spec = MethodSpec({"_target_": f"{__name__}.TwoValleys", "a": search, "b": search})
    assert tune(spec, without_anchors(toy[0], np.full((60, 2), 0.5)), 0) == {"a": jointly, "b": jointly}


class Constant:
    """It predicts what it is told, whatever the anchors."""

    def __init__(self, share=0.5, level=0.5):
        self.share, self.level = share, level

    def fit(self, X, D, background=None):
        pass

    def predict(self, X):
        return np.tile([self.share, 1 - self.share], (len(X), 1))

    def predict_concentration(self, X):
        return np.c_[(1 - self.level) * self.predict(X), np.full(len(X), self.level)]


@pytest.mark.parametrize(("how", "share"), [({}, 0.5), ({"stop_early": True}, 0.3)])
def test_a_search_tries_every_value_unless_it_is_asked_to_stop_early(toy, how, share):
    spec = MethodSpec({"_target_": f"{__name__}.Constant", "share": {"tune": [0.3, 0.1, 0.5, 0.9], **how}})
    assert tune(spec, without_anchors(toy[0], np.full((60, 2), 0.5)), 0) == {"share": share}


@pytest.mark.parametrize("how", [{"stop_erly": True}, {"stop_early": True, "jointly": True}])
def test_a_search_with_a_key_that_does_nothing_is_refused(how):
    with pytest.raises(InputError, match="stop_early"):
        MethodSpec({"_target_": f"{__name__}.Constant", "share": {"tune": [0.3, 0.1], **how}}).check()


@pytest.mark.parametrize("n_anchors", [1, 10, 60])
@pytest.mark.parametrize("seed", range(3))
def test_a_large_background_does_not_win_a_search(toy, n_anchors, seed):
    """The labels are predicted badly, so calling everything background would hide most of the error."""
    background = np.where(np.arange(60) < n_anchors, 0.3, np.nan)
    view = views.TrainingView(toy[0], np.full((60, 2), 0.5), background, None, None)
    spec = MethodSpec({"_target_": f"{__name__}.Constant", "share": 0.2, "level": {"tune": [0.95, 0.6, 0.3, 0.01]}})
    trace = Trace()
    assert tune(spec, view, seed, trace) == {"level": 0.3}
    for chosen, estimate, _ in trace.trials:
        predicted = Constant(0.2, **chosen).predict_concentration([0])[0]
        assert estimate == pytest.approx(entropy([0.35, 0.35, 0.3], predicted))


def test_tuning_inside_a_pipeline(toy):
    ridge = {"_target_": "sklearn.linear_model.Ridge", "alpha": {"tune": [1e6, 1e3, 10]}}
    steps = [["scale", {"_target_": "sklearn.preprocessing.StandardScaler"}], ["ridge", ridge]]
    fit = fit_one(MethodSpec({"_target_": "sklearn.pipeline.Pipeline", "steps": steps}), without_anchors(*toy), 0)
    assert fit.chosen == {"steps.1.1.alpha": 10}
    assert getattr(fit.estimator.wrapped, "estimators_", [fit.estimator.wrapped])[0]["ridge"].alpha == 10


@pytest.mark.parametrize(
    ("model", "setting", "lengths"),
    [(SAIIS(max_iter=3), "max_iter", [10, 60]), (LDLF(n_steps=100, random_state=0), "n_steps", [300, 350])],
)
def test_a_continued_fit_equals_a_fresh_one(toy, model, setting, lengths):
    paused = PausedFit(model, *toy)
    for length in lengths:
        assert paused.carry_on(setting, length)
        fresh = type(model)(**model.get_params()).fit(*toy)
        assert getattr(fresh, setting) == length
        np.testing.assert_array_equal(model.predict(toy[0]), fresh.predict(toy[0]))
    assert not paused.carry_on(setting, 5)
    assert not paused.carry_on("scaling", "common")
    assert paused.carry_on(setting, 400) == (setting == "max_iter")  # LDLFs stopped in the middle of a round
