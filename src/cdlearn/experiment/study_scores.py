"""A study's scores. Its tables and figures are made from their file alone."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd

from cdlearn.comparison.design import SECONDS
from cdlearn.comparison.scores import equal_scores_note
from cdlearn.experiment.facts import mean_test_fraction
from cdlearn.experiment.results import Results, read_csv
from cdlearn.experiment.studies import Study, Variant

MOST_PANELS = 4  # what a figure that is one column wide has room for


def score_study(results: Results, name: str) -> pd.DataFrame:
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
