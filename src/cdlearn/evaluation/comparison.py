"""A design with its scores and ranks."""

from dataclasses import dataclass

import pandas as pd

from cdlearn.evaluation.design import Design
from cdlearn.evaluation.paired import paired_interval
from cdlearn.evaluation.ranks import PostHoc, post_hoc, rank


def summarise(scores: pd.DataFrame, design: Design) -> pd.DataFrame:
    """The mean and standard deviation over seeds, and the mean's rank, of each data set, metric and method."""
    summary = scores.groupby(["metric", "dataset", "method"], sort=False)["value"].agg(["mean", "std"])
    ranks = {}
    for metric in summary.index.unique("metric"):
        means = summary["mean"].xs(metric).unstack().reindex(columns=design.ranked)
        ranks[metric] = rank(means, design.higher_is_better.get(metric, False)).stack()
    summary["rank"] = pd.concat(ranks).reindex(summary.index) if design.ranked else float("nan")
    return summary.reset_index()[["dataset", "metric", "method", "mean", "std", "rank"]]


@dataclass(frozen=True, kw_only=True)
class Comparison(Design):
    scores: pd.DataFrame  # dataset, method, seed, metric and value
    summaries: pd.DataFrame  # from `summarise`
    test_fractions: dict[str, float]  # by data set
    note: str = ""  # what the methods were allowed to see

    def summary(self, metric: str, statistic: str = "mean") -> pd.DataFrame:
        """With a row a data set and a column a method."""
        rows = self.summaries[self.summaries["metric"] == metric]
        table = rows.pivot(index="dataset", columns="method", values=statistic)
        return table.reindex(index=self.datasets, columns=self.methods)

    def ranks(self, metric: str) -> pd.DataFrame:
        return self.summary(metric, "rank")[self.ranked]

    def post_hoc(self, metric: str, test: str) -> PostHoc:
        means = self.summary(metric)[self.ranked]
        return post_hoc(test, means, self.higher_is_better[metric], self.alpha, self.control)

    def paired(self, metric: str) -> pd.DataFrame:
        """Each method's score minus the control's, on the same splits."""
        rows = []
        for dataset, scores in self.scores[self.scores["metric"] == metric].groupby("dataset", sort=False):
            by_seed = scores.pivot(index="seed", columns="method", values="value")
            for method in self.methods:
                if method != self.control:
                    differences = (by_seed[method] - by_seed[self.control]).to_numpy()
                    interval = paired_interval(differences, self.test_fractions[dataset], self.alpha)
                    rows.append((dataset, method, *interval))
        return pd.DataFrame(rows, columns=["dataset", "method", "difference", "low", "high"])
