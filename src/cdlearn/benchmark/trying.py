"""`cdlearn try`: one method on one split, in this process, as the pipeline would fit it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from cdlearn.benchmark.fit_job import MethodOnSplits
from cdlearn.benchmark.preflight import check_budget, check_code, check_inputs
from cdlearn.benchmark.probe import published_experiment
from cdlearn.benchmark.reuse import (
    BENCHMARK,
    input_fingerprint,
    published_fits,
)
from cdlearn.errors import InputError
from cdlearn.experiment.compose import compose
from cdlearn.experiment.results import Outcome
from cdlearn.experiment.settings import Experiment
from cdlearn.metrics import score
from cdlearn.render.table import Table, number
from cdlearn.training.fitting import fit_one
from cdlearn.training.observing import Trace, Trial
from cdlearn.training.views import truth


@dataclass
class _PrintedTrace(Trace):
    """Shows each trial as soon as it has ended."""

    metric: str | None = None

    def add_trial(self, trial: Trial) -> None:
        super().add_trial(trial)
        print(f"Trial {len(self.trials)}: {trial.in_words(self.metric)}", flush=True)


def try_method(name: str, dataset: str, overrides: Sequence[str], fold: int) -> None:
    """Tune and fit the method on one split, and print its scores beside the published ones.

    The experiment is `ldl` unless the overrides name another. Nothing is written to results/.
    """
    added = [f"add_methods=[{json.dumps(name)}]", f"add_datasets=[{json.dumps(dataset)}]"]
    experiment = Experiment.from_config(compose([f"experiment={BENCHMARK}", *overrides, *added]))
    method = experiment.methods[name]
    source = experiment.datasets[dataset]
    if method.predictions:
        raise InputError(f"'{name}' is a folder of predictions, so there is nothing to fit.")
    if fold >= experiment.n_splits:
        raise InputError(f"--fold is {fold}, but the splits are 0 to {experiment.n_splits - 1}.")
    check_inputs(name, method, source)
    check_code(experiment, experiment.methods, [(dataset, name)])
    try:
        check_budget(experiment, name, method)
    except InputError as error:
        print(f"Warning: a run would refuse this. {error}")
    protocol = method.protocol
    data = protocol.prepare(source.build() if method.spec.takes_raw_items else source.load())
    splits = protocol.split(
        data, experiment.seeds, experiment.test_fraction, source.split, experiment.design.folds
    )
    by_groups = source.split == "groups"
    job = MethodOnSplits(
        method.spec.on_dataset(dataset), data, splits, protocol.training_view, by_groups
    )
    split = splits[fold]
    print(
        f"{method.spec.title} on {source.title}, split {fold} of '{experiment.name}': "
        f"{len(split.train)} training rows and {len(split.test)} test rows.",
        flush=True,
    )
    trace = _PrintedTrace(metric=job.spec.criterion and job.spec.criterion.title)
    fit = fit_one(job.spec, job.view(fold), fold, trace)
    record = job.record_of(fit, fold)
    chosen = f" with {_settings(fit.chosen)}" if fit.chosen else ""
    print(f"Fitted{chosen} in {fit.seconds:.2f} s.", *record.remarks, sep="\n", end="\n\n")
    outcome = Outcome.of(record, truth(data), split, fold, protocol)
    own = score(outcome.truth, outcome.prediction, experiment.metrics)
    published = _published_scores(input_fingerprint(data, splits, by_groups), fold)
    print(_side_by_side(experiment, f"> {method.spec.title}", own, published).text())
    if not published:
        print("No published scores have the same data and splits.")
    print("These are test scores of one split. Choose settings by the trials, and not by these.")


def _published_scores(fingerprint: str, fold: int) -> list[tuple[str, dict[str, float]]]:
    """Return the title and the scores of each method that was published with the same input."""
    same = [fit for fit in published_fits() if fit.input_fingerprint == fingerprint]
    titles = published_experiment().design.titles
    return [(titles.method(fit.method), fit.scores(fold)) for fit in same]


def _side_by_side(
    experiment: Experiment,
    title: str,
    own: dict[str, float],
    published: list[tuple[str, dict[str, float]]],
) -> Table:
    design = experiment.design
    metrics = design.main_metrics
    users_own = [metric.id for metric in experiment.user_metrics]
    theirs = pd.DataFrame([row for _, row in published], [name for name, _ in published])
    scores = pd.concat(
        [pd.DataFrame([own], [title]), theirs.drop(columns=users_own, errors="ignore")]
    )
    lead = design.lead_metric
    scores = scores.sort_values(lead, ascending=not design.higher_is_better[lead], kind="stable")
    rows = [[str(name), *map(number, row)] for name, row in scores[metrics].iterrows()]
    header = [design.titles.metric(metric, design.higher_is_better[metric]) for metric in metrics]
    heading = "Test scores, among the published ones of this split" if published else "Test scores"
    return Table(heading, "", scores, ["Method", *header], rows)


def _settings(chosen: dict[str, object]) -> str:
    return ", ".join(f"{name}={value}" for name, value in chosen.items())
