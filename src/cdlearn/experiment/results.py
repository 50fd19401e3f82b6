"""Read an experiment's files, and score its fits."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import product
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from cdlearn._utils.arrays import Array
from cdlearn._utils.splitting import Split
from cdlearn.comparison.design import SCORE_COLUMNS, SECONDS
from cdlearn.comparison.scores import equal_scores_note
from cdlearn.datasets.dataset import read_dataset
from cdlearn.experiment.layout import Layout
from cdlearn.experiment.protocols import Protocol
from cdlearn.experiment.records import FitRecord, read_fits, read_splits
from cdlearn.experiment.settings import Experiment
from cdlearn.experiment.studies import Study, Variant, base_method
from cdlearn.io.delimited import EXACT_FLOATS
from cdlearn.metrics import score
from cdlearn.migrations.results import read_json
from cdlearn.training.observing import Trial
from cdlearn.training.views import truth

# Read an experiment's files.
#
# They are the truth: scores, reports and MLflow all derive from them.


class Outcome(NamedTuple):
    """The test rows of one split whose truth is known."""

    rows: Array
    truth: Array
    prediction: Array
    interval: Array
    record: FitRecord

    @classmethod
    def of(
        cls, record: FitRecord, true: Array, split: Split, seed: int, protocol: Protocol
    ) -> Self:
        """Pair a fit's predictions with the truth.

        If the method predicts no background, the protocol supplies one.
        """
        known = ~np.isnan(true[split.test, -1])
        rows = split.test[known]
        prediction = record.prediction[known]
        if prediction.shape[1] < true.shape[1]:
            prediction = protocol.complete(prediction, true[rows, -1], record.anchor_mean, seed)
        interval = record.interval[known] if record.interval.size else record.interval
        return cls(rows, true[rows], prediction, interval, record)


def read_csv(path: Path) -> pd.DataFrame:
    """scores.csv or ranks.csv. An id such as 007 or NA stays text."""
    ids = dict.fromkeys(["dataset", "method", "metric"], str)
    return pd.read_csv(path, dtype=ids, keep_default_na=False, na_values=[""], **EXACT_FLOATS)


def _current_fits(path: Path) -> list[FitRecord]:
    """Read a file of fits only once while it is unchanged, since several tables read every fit."""
    status = path.stat()
    return _remembered_fits(path.absolute(), (status.st_ino, status.st_ctime_ns, status.st_size))


@lru_cache(maxsize=256)
def _remembered_fits(path: Path, version: tuple[int, ...]) -> list[FitRecord]:
    return read_fits(path)


class Results:
    """An experiment's stored files. Each is read when it is first needed."""

    def __init__(self, experiment: Experiment, layout: Layout | None = None) -> None:
        """`layout` is that of a copy, such as an unpacked archive."""
        self.experiment = experiment
        self.design = experiment.design
        self.titles = experiment.design.titles
        self.layout = layout = layout or experiment.layout
        self.data = cache(lambda dataset: read_dataset(layout.dataset(dataset)))
        self.splits = cache(lambda dataset: read_splits(layout.splits(dataset)))
        self.fits = cache(
            lambda dataset, method: _current_fits(layout.predictions(dataset, method))
        )

    @classmethod
    def described_by(cls, path: Path, runs_users_code: bool = True) -> Self:
        """Open the results that a settings.json or an experiment.json describes."""
        return cls(Experiment.from_config(read_json(path)["config"], runs_users_code))

    @classmethod
    def finished(cls, name: str) -> Self:
        """Open the results of the last finished run of this experiment."""
        return cls.described_by(Layout(name).experiment)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The content of scores.csv."""
        return read_csv(self.layout.scores)

    def predicts_background(self, dataset: str, method: str) -> bool:
        """Tell whether the method's stored predictions have a background of their own."""
        return self.fits(dataset, method)[0].prediction.shape[1] > self.data(dataset).D.shape[1]

    def is_reused(self, dataset: str, method: str) -> bool:
        """Tell whether the method has the published scores, and so no predictions."""
        return bool(self.fits(dataset, method)[0].reused_scores)

    def drawn_curves(self) -> list[tuple[str, str]]:
        """Return each data set and method whose training curves are drawn."""
        wished = self.experiment.convergence
        datasets = [name for name in wished.datasets if name in self.design.datasets]
        datasets = datasets or self.design.datasets[:MOST_PANELS]

        def with_curves(method: str) -> list[tuple[str, str]]:
            firsts = {name: self.fits(name, method)[0] for name in datasets}
            return [(name, method) for name, record in firsts.items() if len(record.loss_by_step)]

        if wished.methods:
            return [panel for method in wished.methods for panel in with_curves(method)]
        candidates = sorted(self.design.methods, key=lambda method: method != self.design.control)
        return next(filter(None, map(with_curves, candidates)), [])

    def outcomes(self, dataset: str, method: str) -> Iterator[Outcome]:
        """Yield each seed's test rows."""
        protocol = self.experiment.methods[base_method(method)].protocol
        true = truth(self.data(dataset))
        fits = zip(self.splits(dataset), self.fits(dataset, method), strict=True)
        for seed, (split, record) in enumerate(fits):
            yield Outcome.of(record, true, split, seed, protocol)

    def score(self, datasets: Sequence[str], methods: Sequence[str]) -> pd.DataFrame:
        """Score the stored predictions, with a row for each data set, method, seed and metric."""
        # Ten digits: the last few depend on how the processor happens to batch its arithmetic.
        rows = [
            (dataset, method, seed, name, float(f"{value:.10g}"))
            for dataset, method in product(datasets, methods)
            for seed, values in enumerate(self._scores_by_seed(dataset, method))
            for name, value in values.items()
        ]
        return pd.DataFrame(rows, columns=SCORE_COLUMNS)

    def _scores_by_seed(self, dataset: str, method: str) -> Iterator[dict[str, float]]:
        metrics = self.experiment.metrics
        if self.is_reused(dataset, method):
            for record in self.fits(dataset, method):
                timed = {} if record.seconds is None else {SECONDS: record.seconds}
                yield {name: record.reused_scores[name] for name in metrics} | timed
            return
        for outcome in self.outcomes(dataset, method):
            values = score(outcome.truth, outcome.prediction, metrics)
            if outcome.record.seconds is not None:
                values[SECONDS] = outcome.record.seconds
            yield values

    def trials(self) -> pd.DataFrame:
        """Return the validation scores of every trial of the main comparison's searches."""
        rows = []
        for dataset, method in product(self.design.datasets, self.design.methods):
            criterion = self.experiment.methods[method].spec.criterion
            metric = criterion.function.id if criterion else "kl"
            for seed, record in enumerate(self.fits(dataset, method)):
                for number, stored in enumerate(record.trials):
                    settings, divergence, own = Trial(*stored)
                    written = json.dumps(settings, ensure_ascii=False)
                    value = own if criterion else divergence
                    rows.append((dataset, method, seed, number, written, divergence, metric, value))
        columns = ["trial", "settings", "validation_kl", "tuning_metric", "validation_score"]
        return pd.DataFrame(rows, columns=[*SCORE_COLUMNS[:3], *columns])


def mean_test_fraction(splits: list[Split]) -> float | None:
    """Return the share of the rows that a split holds out, or None if all hold out the same."""
    first = splits[0]
    if all(np.array_equal(split.test, first.test) for split in splits):
        return None
    return float(np.mean([len(split.test) for split in splits])) / (
        len(first.train) + len(first.test)
    )


# A study's scores. Its tables and figures are made from their file alone.

MOST_PANELS = 4  # what a figure that is one column wide has room for


def study_scores(results: Results, name: str) -> pd.DataFrame:
    """Return the scores in the form of scores.csv, with what the captions and tests need."""
    study = results.experiment.studies[name]
    scores = results.score(study.datasets, study.ids)
    about = pd.DataFrame(
        [
            (
                dataset,
                method,
                results.is_reused(dataset, method),
                mean_test_fraction(results.splits(dataset)),
            )
            for dataset, method in product(study.datasets, study.ids)
        ],
        columns=["dataset", "method", "reused", "test_fraction"],
    )
    return scores[scores["metric"] != SECONDS].merge(about)


@dataclass(frozen=True)
class StudyScores:
    """The stored scores of one study."""

    results: Results
    name: str

    @property
    def study(self) -> Study:
        """What was fitted."""
        return self.results.experiment.studies[self.name]

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The content of its file."""
        return read_csv(self.results.layout.study_scores(self.name))

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The mean and the std over the splits, by data set, variant's id and metric."""
        return self.scores.groupby(["dataset", "method", "metric"])["value"].agg(["mean", "std"])

    def tidy(self) -> pd.DataFrame:
        """Return a row for each data set, variant and main metric, with the variants' labels."""
        rows = []
        metrics = self.results.design.main_metrics
        for dataset, variant, metric in product(self.study.datasets, self.study.variants, metrics):
            own = {"metric": metric, **self.summary.loc[dataset, variant.id, metric]}
            # A setting may well be called `metric`.
            labels = {
                f"setting_{column}" if column in (*own, "dataset", "method") else column: label
                for column, label in variant.labels.items()
            }
            rows.append({"dataset": dataset, "method": variant.method, **labels, **own})
        return pd.DataFrame(rows)

    @property
    def metric_title(self) -> str:
        """The lead metric's title, with its arrow."""
        design = self.results.design
        return design.titles.metric(design.lead_metric, design.higher_is_better[design.lead_metric])

    @property
    def panels(self) -> dict[str, list[str]]:
        """The data sets of each panel, by its title: one each or, if they are many, all in one."""
        datasets = list(self.study.datasets)
        if len(datasets) > MOST_PANELS:
            return {f"{len(datasets)} data sets": datasets}
        return {self.results.titles.dataset(name): [name] for name in datasets}

    def mean(self, variant: Variant, datasets: list[str]) -> float:
        """Return the variant's mean of the lead metric over the splits and these data sets."""
        metric = self.results.design.lead_metric
        means = [self.summary.at[(name, variant.id, metric), "mean"] for name in datasets]
        if self._is_multiplicative:
            return float(np.exp(np.log(means).mean()))
        return float(np.mean(means))

    def spread(self, variant: Variant, datasets: list[str]) -> float:
        """Return the standard deviation of that mean from one split's number to the next."""
        scores = self.scores
        is_wanted = (scores["method"] == variant.id) & scores["dataset"].isin(datasets)
        own = scores[is_wanted & (scores["metric"] == self.results.design.lead_metric)]
        by_split = own.pivot(index="seed", columns="dataset", values="value")
        if self._is_multiplicative:
            return float((by_split.prod(axis=1) ** (1 / len(datasets))).std())
        return float(by_split.mean(axis=1).std())

    @cached_property
    def _is_multiplicative(self) -> bool:
        """Whether the lead metric is an error. Sets differ a hundredfold in those."""
        design = self.results.design
        means = self.summary["mean"].xs(design.lead_metric, level="metric")
        return not design.higher_is_better[design.lead_metric] and bool((means > 0).all())

    def describe_mean(self, is_over_datasets: bool) -> str:
        """Say what `mean` gives, as the start of a caption."""
        design = self.results.design
        splits = design.describe_splits(self.results.experiment.n_splits)
        text = f"Mean {design.titles.metric(design.lead_metric)} over {splits}"
        if is_over_datasets:
            kind = "geometric mean" if self._is_multiplicative else "mean"
            text += f", and its {kind} over {len(self.study.datasets)} data sets"
        return text

    @property
    def equal_points_note(self) -> str:
        """The sentence that names the points of a sweep that predicted alike, if any did."""
        titles = {
            variant.id: ", ".join(f"{key} = {value}" for key, value in variant.changes.items())
            for variant in self.study.variants
        }
        return equal_scores_note(self.scores, titles)

    @property
    def reuse_note(self) -> str:
        """The sentence that says which scores are the published ones, if any are."""
        reused = self.scores.loc[self.scores["reused"], "method"].unique()
        if not len(reused):
            return ""
        names = ", ".join(map(self.results.titles.method, reused))
        return f"Unchanged, these have scores reused from cdlearn's published run: {names}."
