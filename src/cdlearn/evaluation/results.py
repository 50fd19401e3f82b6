"""Read a finished experiment. Its files are the truth: scores, reports and MLflow all derive from them."""

import json
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cdlearn._types import Array
from cdlearn.datasets.dataset import read_dataset
from cdlearn.errors import InputError
from cdlearn.evaluation.protocol import append_noisy_truth, truth
from cdlearn.evaluation.records import FitRecord, read_fits, read_splits
from cdlearn.evaluation.scoring import score
from cdlearn.layout import Layout
from cdlearn.methods.base import with_background

FORMAT_VERSION = 1
SCORE_COLUMNS = ["dataset", "method", "seed", "metric", "value"]


class Outcome(NamedTuple):
    """The test rows of one split whose background is known."""

    rows: Array
    truth: Array
    prediction: Array
    interval: Array
    record: FitRecord


class Results:
    def __init__(self, config: dict[str, Any]) -> None:
        self.config = config
        self.layout = layout = Layout(config["name"])
        self.data = cache(lambda dataset: read_dataset(layout.dataset(dataset)))
        self.splits = cache(lambda dataset: read_splits(layout.splits(dataset)))
        self.fits = cache(lambda dataset, method: read_fits(layout.predictions(dataset, method)))

    @classmethod
    def open(cls, name: str) -> "Results":
        path = Layout(name).root / "experiment.json"
        if not path.is_file():
            raise InputError(f"{path} does not exist. Run that experiment first, in this folder.")
        stored = json.loads(path.read_text(encoding="utf-8"))
        if stored["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer cdlearn. Upgrade to read it.")
        return cls(stored["config"])

    @property
    def methods(self) -> list[str]:
        return [*self.config["methods"], *self.config["references"]]

    def title(self, kind: str, name: str) -> str:
        return self.config[kind][name]["title"]

    def predicts_background(self, dataset: str, method: str) -> bool:
        return self.fits(dataset, method)[0].prediction.shape[1] > self.data(dataset).D.shape[1]

    def outcomes(self, dataset: str, method: str) -> Iterator[Outcome]:
        """One a seed, with the background appended as the protocol says where the method has none."""
        protocol, everything = self.config["protocol"], truth(self.data(dataset))
        for seed, (split, record) in enumerate(zip(self.splits(dataset), self.fits(dataset, method), strict=True)):
            known = ~np.isnan(everything[split.test, -1])
            rows, prediction = split.test[known], record.prediction[known]
            if prediction.shape[1] < everything.shape[1]:
                if protocol["name"] == "fair":
                    prediction = with_background(prediction, record.anchor_mean)
                else:
                    rule = self.config["method"][method].get("append", protocol["append"])
                    prediction = append_noisy_truth(prediction, everything[rows, -1], seed, protocol["noise"], rule)
            interval = record.interval[known] if record.interval.size else record.interval
            yield Outcome(rows, everything[rows], prediction, interval, record)

    def score(self, datasets: Sequence[str], methods: Sequence[str]) -> pd.DataFrame:
        rows = [
            # Ten digits: the last few depend on how the processor happens to batch its arithmetic.
            (dataset, method, seed, metric, float(f"{value:.10g}"))
            for dataset in datasets
            for method in methods
            for seed, outcome in enumerate(self.outcomes(dataset, method))
            for metric, value in (
                score(outcome.truth, outcome.prediction) | {"fit_seconds": outcome.record.seconds}
            ).items()
            if value is not None
        ]
        return pd.DataFrame(rows, columns=SCORE_COLUMNS)

    def stored_scores(self) -> pd.DataFrame:
        ids = {"dataset": str, "method": str}
        return pd.read_csv(
            self.layout.root / "scores.csv", dtype=ids, keep_default_na=False, float_precision="round_trip"
        )
