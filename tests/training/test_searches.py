"""Ranges, criteria and config groups in a method's YAML."""

import math
from pathlib import Path

import numpy as np
import pytest
import yaml

from cdlearn import InputError, metrics
from cdlearn._utils.splitting import validation_split
from cdlearn.benchmark.preflight import check_settings
from cdlearn.experiment.compose import compose
from cdlearn.experiment.settings import Experiment
from cdlearn.model.fitting import specify
from cdlearn.training.fitting import fit_one
from cdlearn.training.specification import MethodSpec
from cdlearn.training.views import TrainingView


class Valley:
    """Best at a rate of 0.01, a depth of 5 and the layers [2]. It diverges at high rates."""

    def __init__(self, rate=1.0, depth=5, layers=(2,)):
        self.rate = rate
        self.error = abs(math.log10(rate) + 2) + abs(depth - 5) / 5 + (list(layers) != [2])

    def fit(self, X, D):
        if self.rate > 0.5:
            raise FloatingPointError

    def predict(self, X):
        return np.tile([0.5 + self.error / 20, 0.5 - self.error / 20], (len(X), 1))


def view_of(X, D):
    return TrainingView(X, D, np.full(len(X), np.nan), None, None, has_background=False)


def test_optuna_finds_the_valley_within_its_trials_and_follows_the_seed():
    searched = {
        "rate": {"tune": {"low": 1e-6, "high": 10, "log": True}},
        "depth": {"tune": {"low": 1, "high": 9}},
        "layers": {"tune": [[1, 1], [2]]},
    }
    spec = MethodSpec({"_target_": f"{__name__}.Valley", "trials": 40, **searched})
    view = view_of(np.zeros((20, 1)), np.full((20, 2), 0.5))
    first, again, other = (fit_one(spec, view, seed) for seed in (0, 0, 1))
    assert first.trace.trials == again.trace.trials != other.trace.trials
    assert len(first.trace.trials) == spec.most_trials == 40
    assert math.inf in [trial.validation_kl for trial in first.trace.trials]
    assert 0.003 < first.chosen["rate"] < 0.03 and first.chosen["layers"] == [2]
    assert {type(trial.chosen["depth"]) for trial in first.trace.trials} == {int}


class Fixed:
    def __init__(self, row):
        self.row = row

    def fit(self, X, D):
        pass

    def predict(self, X):
        return np.tile(self.row, (len(X), 1))


@pytest.mark.parametrize(("metric", "winner"), [("kl", 0), ("chebyshev", 1), ("cosine", 1), ("squared_error", 1)])
def test_the_criterion_can_be_any_metric(metric, winner):
    """The first row is a little off everywhere. The second is close, but for a zero that KL punishes."""
    rows = [[0.5, 0.3, 0.2], [0.61, 0.39, 0.0]]
    spec = specify({"_target_": f"{__name__}.Fixed", "row": {"tune": rows}, "tuning_metric": metric})
    D = np.tile([0.6, 0.38, 0.02], (20, 1))
    fit = fit_one(spec, view_of(np.zeros((20, 1)), D), 0)
    assert fit.chosen == {"row": rows[winner]}
    if metric == "cosine":
        held_out = D[validation_split(20, 0, None).test]
        assert fit.trace.trials[0].criterion == pytest.approx(metrics.cosine(held_out, [rows[0]] * 4))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"ridge": {"tune": {"low": 1.0, "high": 9}}}, "needs `trials`"),
        ({"ridge": {"tune": {"low": 1.0, "high": 9}, "trials": 5}}, "beside `_target_`"),
        ({"ridge": {"tune": {"low": 9.0, "high": 1}}, "trials": 5}, "a greater `high`"),
        ({"ridge": {"tune": {"low": 0.0, "high": 1, "log": True}}, "trials": 5}, "above 0"),
        ({"ridge": {"tune": {"low": 0, "high": 1}}, "trials": 5}, "0.0 for fractions"),
        ({"ridge": {"tune": {"low": 1.0, "hihg": 9}}, "trials": 5}, "Did you mean 'high'"),
        ({"ridge": {"tune": {"low": -1.0, "high": 9}}, "trials": 5}, "ridge must be"),
        ({"ridge": {"tune": [1, 2]}, "trials": 5}, "no effect without a range"),
        ({"ridge": {"tune": [1, 2]}, "tuning_metric": "cosin"}, "Did you mean 'cosine'"),
    ],
)
def test_a_bad_search_is_refused_before_any_fit(settings, message):
    with pytest.raises(InputError, match=message):
        specify({"_target_": "cdlearn.SABFGS", **settings}).check()


def test_a_range_replaces_a_list_and_keeps_to_the_budget():
    overrides = ["experiment=ldl", "method.sa_bfgs.ridge={tune:{low:0.1,high:100,log:true}}", "tuning_metric=mu"]
    experiment = Experiment.from_config(compose([*overrides, "+method.sa_bfgs.trials=13"]))
    spec = experiment.methods["sa_bfgs"].spec
    assert (spec.ranges["ridge"], spec.criterion.higher_is_better) == ((0.1, 100, True), True)
    assert "tuning_metric" not in experiment.methods["gp"].spec.settings  # so its published scores are reused
    with pytest.raises(InputError, match="could take 13 trial fits"):
        check_settings(experiment)


def test_config_groups_are_composed_chosen_and_printed(cli):
    files = {
        "method/mine": "defaults: [{size: small}, {/optimiser: slow}, _self_]\n_target_: x.Mine\nsize: {depth: 9}",
        "method/size/small": "{width: 1, depth: 1}",
        "method/size/large": "{width: 2, depth: 2}",
        "optimiser/slow": "# @package _global_\nrate: 0.1",
        "optimiser/fast": "# @package _global_\nrate: 0.9",
        "method/unused": "defaults: [{absent: one}]",
    }
    for name, text in files.items():
        Path("conf", name).parent.mkdir(parents=True, exist_ok=True)
        Path("conf", f"{name}.yaml").write_text(text)

    def mine(*overrides):
        return yaml.safe_load(cli("run", "--cfg", "job", "experiment=demo", "add_methods=[mine]", *overrides))[
            "method"
        ]["mine"]

    assert mine() == {"title": "mine", "_target_": "x.Mine", "size": {"width": 1, "depth": 9}, "rate": 0.1}
    chosen = mine("method/size@method.mine.size=large", "method.mine.optimiser=fast", "method.mine.size.depth=3")
    assert (chosen["size"], chosen["rate"]) == ({"width": 2, "depth": 3}, 0.9)
    assert "huge" in cli("run", "--cfg", "job", "add_methods=[mine]", "method.mine.size=huge", fails=True)
    assert "absent" in cli("run", "--cfg", "job", "add_methods=[unused]", fails=True)
    assert not Path("results").exists()
