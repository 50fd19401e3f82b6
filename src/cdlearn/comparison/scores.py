"""A design with its scores and ranks."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from cdlearn._utils.arrays import Array
from cdlearn.comparison.design import SECONDS, Design
from cdlearn.comparison.ranks import PostHoc, post_hoc, rank
from cdlearn.errors import in_a_sentence


def summarise(scores: pd.DataFrame, design: Design) -> pd.DataFrame:
    """Return the mean, standard deviation and rank of each data set, metric and method."""
    summary = scores.groupby(["metric", "dataset", "method"], sort=False)["value"].agg(
        ["mean", "std"]
    )
    ranks = {}
    for metric in summary.index.unique("metric"):
        means = summary["mean"].xs(metric).unstack().reindex(columns=design.ranked)
        ranks[metric] = rank(means, design.higher_is_better.get(metric, False)).stack()
    summary["rank"] = pd.concat(ranks).reindex(summary.index) if design.ranked else float("nan")
    return summary.reset_index()[["dataset", "metric", "method", "mean", "std", "rank"]]


@dataclass(frozen=True, kw_only=True)
class Comparison(Design):
    """A design with its scores, and the ranks and tests that follow from them."""

    scores: pd.DataFrame  # dataset, method, seed, metric and value
    summaries: pd.DataFrame  # from `summarise`
    # By data set; None where every split has the same test rows.
    test_fractions: dict[str, float | None]
    note: str = ""  # what the methods were allowed to see
    # "cpu" for the methods whose seconds are CPU time.
    clocks: dict[str, str] = field(default_factory=dict)
    has_reused_scores: bool = False

    def summary(self, metric: str, statistic: str = "mean") -> pd.DataFrame:
        """Return one statistic of one metric, by data set (rows) and method (columns)."""
        rows = self.summaries[self.summaries["metric"] == metric]
        table = rows.pivot(index="dataset", columns="method", values=statistic)
        return table.reindex(index=self.datasets, columns=self.methods)

    def ranks(self, metric: str) -> pd.DataFrame:
        """Return the ranks on one metric, by data set (rows) and ranked method (columns)."""
        return self.summary(metric, "rank")[self.ranked]

    def post_hoc(self, metric: str, test: str) -> PostHoc:
        """Run the named post-hoc test on one metric."""
        means = self.summary(metric)[self.ranked]
        return post_hoc(test, means, self.higher_is_better[metric], self.alpha, self.control)

    def paired(self, metric: str) -> pd.DataFrame:
        """Return each method's score minus the control's on the same splits, with its interval."""
        rows = []
        scores = self.scores[self.scores["metric"] == metric]
        table = scores.pivot(index=["dataset", "seed"], columns="method", values="value")
        datasets = table.index.get_level_values("dataset")
        columns = dict(zip(table, table.to_numpy().T, strict=True))
        for dataset in scores["dataset"].unique():
            splits = np.asarray(datasets == dataset)
            fraction = self.test_fractions[dataset]
            if fraction is not None and self.paired_test == "plain":
                fraction = 0
            for method in self.rivals:
                differences = columns[method][splits] - columns[self.control][splits]
                rows.append((dataset, method, *paired_interval(differences, fraction, self.alpha)))
        return pd.DataFrame(rows, columns=["dataset", "method", "difference", "low", "high"])

    def verdicts(self, metric: str) -> pd.DataFrame:
        """Return the control's win, tie, loss or "untested", by data set and rival."""
        pairs = self.paired(metric).set_index(["dataset", "method"])
        # the control's score
        is_lower = pairs["low"] > 0
        is_higher = pairs["high"] < 0
        wins, losses = (
            (is_higher, is_lower) if self.higher_is_better[metric] else (is_lower, is_higher)
        )
        verdicts = np.select(
            [wins, losses, pairs["low"].isna()], ["win", "loss", "untested"], "tie"
        )
        return (
            pd.Series(verdicts, pairs.index)
            .unstack()
            .reindex(index=self.datasets, columns=self.rivals)
        )


def paired_interval(
    differences: Array, test_fraction: float | None, alpha: float = 0.05
) -> tuple[float, float, float]:
    """The mean difference and its interval, by Nadeau and Bengio's (2003) corrected resampled t.

    Splits share rows, so the variance of the mean is s^2 (1 / splits + test rows / training rows)
    rather than s^2 / splits. A `test_fraction` of 0 gives the plain paired t. One split gives no
    interval, and nor do repeats of one split, whose `test_fraction` is None: they show nothing of
    other test rows.
    """
    mean = float(np.mean(differences))
    n_splits = len(differences)
    if n_splits < 2 or test_fraction is None:
        return mean, np.nan, np.nan
    variance = np.var(differences, ddof=1) * (1 / n_splits + test_fraction / (1 - test_fraction))
    margin = float(-stdtrit(n_splits - 1, alpha / 2) * np.sqrt(variance))
    return mean, mean - margin, mean + margin


def equal_scores_note(scores: pd.DataFrame, titles: Mapping[str, str]) -> str:
    """Name the methods whose scores are all the same, which shows that their predictions are."""
    measured = scores[scores["metric"] != SECONDS]
    table = measured.pivot(index=["dataset", "seed", "metric"], columns="method", values="value")
    groups = defaultdict(list)
    for method, title in titles.items():
        groups[table[method].to_numpy().tobytes()].append(f"‘{title}’")
    return " ".join(
        f"{in_a_sentence(names)} made the same predictions on every split, so nothing that tells "
        "them apart had any effect."
        for names in groups.values()
        if len(names) > 1
    )
