"""Find out whether a published method still behaves as it did when it was published.

The probe tunes, fits and scores it on one fold of two small made-up data sets, and compares every
trial and score with what the published code gave. So moving or renaming code costs seconds, and a
changed scaling, tuner, protocol or metric is noticed. A change that shows only on larger data is
not.
"""

import json
import math
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax

from cdlearn._utils.arrays import Array, normalise
from cdlearn._utils.files import write_text
from cdlearn.benchmark import imports, reuse
from cdlearn.benchmark.code_digest import code_digest, target_modules
from cdlearn.benchmark.fit_job import MethodOnSplits
from cdlearn.datasets.dataset import Dataset
from cdlearn.experiment.layout import Layout
from cdlearn.experiment.results import Outcome, read_csv
from cdlearn.experiment.settings import Experiment
from cdlearn.methods.iterative import under_lightning
from cdlearn.metrics import score
from cdlearn.migrations.results import read_json
from cdlearn.training.fitting import fit_all
from cdlearn.training.specification import Settings
from cdlearn.training.views import truth

_ROWS = 100
# Other processors' instructions move a score by up to 1e-5 of its size.
_TOLERANCE = 1e-4
# A network's long training, or a baseline's largest weights, magnify rounding far beyond that.
_STEADIER: dict[str, Settings] = {
    "delta_ldl": {"max_iter": 15},
    "ldl_dvs": {"max_iter": 15},
    "mlp": {"trainer.max_epochs": 15, "patience": 2},
    "ldllc": {"correlation": {"tune": [0.01, 0.02]}},
    "lclr": {"sparsity": {"tune": [1e-3, 0.1]}, "low_rank": {"tune": [1e-3, 0.1]}},
    "ldl_lrr": {"ranking": {"tune": [1e-3, 10.0, 100.0]}},
}


def published_experiment() -> Experiment:
    """Return the settings of the published benchmark."""
    return _read_experiment(reuse.published_layout().experiment)


@cache
def _read_experiment(path: Path) -> Experiment:
    return Experiment.from_config(read_json(path)["config"])


def may_reuse(experiment: Experiment) -> bool:
    """Tell whether an experiment has the published protocol, and no metric that was not."""
    has_the_metrics = experiment.metrics.keys() <= reuse.published_fits()[0].scores(0).keys()
    is_same_protocol = type(experiment.protocol) is type(published_experiment().protocol)
    return is_same_protocol and has_the_metrics and not experiment.user_metrics


def probed_code(experiment: Experiment, method: str) -> str:
    """Return a hash of all the code that tuning, fitting and scoring the method can reach."""
    classes = target_modules(experiment.methods[method].spec.settings)
    return code_digest("cdlearn.benchmark.probe", type(experiment.protocol).__module__, *classes)


@cache
def is_needed(method: str) -> bool:
    """Tell whether a method's code, or a library, has changed since it last passed the probe."""
    probed = json.loads(reuse.published_layout().probed_with.read_bytes())
    # Lightning imports some libraries only because they happen to be installed.
    are_same_libraries = all(
        imports.version(library) in (version, imports.MISSING)
        for library, version in probed["libraries"].items()
    )
    is_same_code = probed["code"].get(method) == probed_code(published_experiment(), method)
    return not (is_same_code and are_same_libraries)


def difference(method: str) -> str:
    """Say how a published method now behaves differently. Return nothing if it does not."""
    published = _published_scores()[method]
    found = dict(_scores(published_experiment(), method))
    # A metric that was added since has no published value, and is never reused.
    for name in [*published, *(name for name in found if " trial " in name)]:
        before, now = published.get(name, math.nan), found.get(name, math.nan)
        if not math.isclose(before, now, rel_tol=_TOLERANCE, abs_tol=1e-9):
            return f"In the probe, {name} is {now:.6g}, where it was {before:.6g}."
    return ""


def _published_scores() -> dict[str, dict[str, float]]:
    table = read_csv(reuse.published_layout().probe_scores).set_index("score")
    return {
        str(name): rows["value"].to_dict() for name, rows in table.groupby("method", sort=False)
    }


def publish_probes(experiment: Experiment, layout: Layout) -> None:
    """Store how the benchmark's methods behave under the present code."""
    methods = [
        name
        for name in experiment.design.methods
        if reuse.is_built_in(experiment.methods[name].spec)
    ]
    rows = [(method, *value) for method in methods for value in _scores(experiment, method)]
    table = pd.DataFrame(rows, columns=["method", "score", "value"])
    write_text(layout.probe_scores, table.to_csv(index=False, float_format="%.10g"))
    _note_as_probed(experiment, methods, layout)


def _note_as_probed(experiment: Experiment, methods: list[str], layout: Layout) -> None:
    probed = {
        "code": {method: probed_code(experiment, method) for method in methods},
        "libraries": {library: imports.version(library) for library in imports.libraries()},
    }
    write_text(layout.probed_with, json.dumps(probed, indent=1) + "\n")


def _scores(experiment: Experiment, name: str) -> Iterator[tuple[str, float]]:
    """Yield the method's test scores, and its trials' validation KL."""
    method = experiment.methods[name].at(_STEADIER.get(name, {}))
    protocol = method.protocol
    # The dense set has as many labels as Painting, so it can take that set's own settings.
    cases = ("dense", "painting", _measurements()), ("sparse", "default", _word_counts())
    for kind, settings_of, made_up in cases:
        data = protocol.prepare(made_up)
        splits = protocol.split(data, 1, experiment.test_fraction, None, experiment.design.folds)
        spec = method.spec.on_dataset(settings_of)
        job = MethodOnSplits(spec, data, splits, protocol.training_view, by_groups=False)
        with under_lightning():
            (fit,) = fit_all(job.spec, job.view, [0])
        outcome = Outcome.of(job.record_of(fit, 0), truth(data), splits[0], 0, protocol)
        for metric, value in score(outcome.truth, outcome.prediction, experiment.metrics).items():
            yield f"{kind} {metric}", value
        for number, trial in enumerate(fit.trace.trials):
            yield f"{kind} trial {number}", trial.validation_kl


def _measurements() -> Dataset:
    """Features of very different sizes, none of them centred."""
    rng = np.random.default_rng(0)
    traits = rng.normal(size=(_ROWS, 12))
    return _labelled((traits + 1) * np.geomspace(0.1, 10, 12), np.tanh(traits), 8, rng)


def _word_counts() -> Dataset:
    """Features with enough zeros for the methods' sparse products."""
    rng = np.random.default_rng(1)
    rates = np.r_[np.full(4, 0.3), np.full(96, 0.01)]
    X = rng.poisson(rates, (_ROWS, 100)) * rng.uniform(0.5, 2, (_ROWS, 100))
    return _labelled(X, X[:, :4], 5, rng)


def _labelled(X: Array, signal: Array, n_labels: int, rng: np.random.Generator) -> Dataset:
    """All is rounded, since a tree breaks ties by the last bit, in which processors differ."""
    logits = signal @ rng.normal(size=(signal.shape[1], n_labels))
    logits = logits / logits.std() + rng.normal(0, 0.3, logits.shape)
    percentages = (100 * softmax(logits, axis=1)).round(1)
    percentages[percentages < 2] = 0
    return Dataset(X.round(4), normalise(percentages)[0])


def main() -> int:
    """`make probe`: probe every method, and note the code of those that pass, which spares runs."""
    differences = {method: difference(method) for method in _published_scores()}
    for method, found in differences.items():
        print(f"{method}: {found or 'as published.'}")
    passed = [method for method, found in differences.items() if not found]
    _note_as_probed(published_experiment(), passed, reuse.published_layout())
    return int(len(passed) < len(differences))


if __name__ == "__main__":
    sys.exit(main())
