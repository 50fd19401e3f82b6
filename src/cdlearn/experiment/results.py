"""Read an experiment's files.

They are the truth: scores, reports and MLflow all derive from them.
"""

import json
from collections.abc import Iterator, Sequence
from functools import cache, cached_property, lru_cache
from itertools import product
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from cdlearn._utils.types import Array
from cdlearn.comparison.design import SCORE_COLUMNS, SECONDS
from cdlearn.datasets.dataset import read_dataset
from cdlearn.experiment.fit_records import FitRecord, read_fits, read_splits
from cdlearn.experiment.layout import Layout
from cdlearn.experiment.protocols import Protocol
from cdlearn.experiment.settings import Experiment
from cdlearn.experiment.stored_settings import read_json
from cdlearn.experiment.sweeps import base_method
from cdlearn.io.formats.delimited import EXACT_FLOATS
from cdlearn.metrics import score
from cdlearn.selection.splits import Split
from cdlearn.selection.visibility import truth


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
    def described_by(cls, path: Path) -> Self:
        """Open the results that a settings.json or an experiment.json describes."""
        return cls(Experiment.from_config(read_json(path)["config"]))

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
                yield {name: record.reused_scores[name] for name in metrics}
            return
        for outcome in self.outcomes(dataset, method):
            values = score(outcome.truth, outcome.prediction, metrics)
            if outcome.record.seconds is not None:
                values[SECONDS] = outcome.record.seconds
            yield values

    def trials(self) -> pd.DataFrame:
        """Return the validation KL of every trial of the main comparison's searches."""
        rows = [
            (dataset, method, seed, number, json.dumps(settings, ensure_ascii=False), validation_kl)
            for dataset, method in product(self.design.datasets, self.design.methods)
            for seed, record in enumerate(self.fits(dataset, method))
            for number, (settings, validation_kl) in enumerate(record.trials)
        ]
        return pd.DataFrame(
            rows, columns=[*SCORE_COLUMNS[:3], "trial", "settings", "validation_kl"]
        )
