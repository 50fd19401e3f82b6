"""A complete table of scores, with the choices that ranking it needs."""

from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from cdlearn.evaluation.paired import paired_interval
from cdlearn.evaluation.ranks import PostHoc, post_hoc, rank


@dataclass
class Comparison:
    """`scores` has the columns dataset, method, seed, metric and value. References are shown but not ranked."""

    scores: pd.DataFrame
    ranked: list[str]
    references: list[str]
    higher_is_better: dict[str, bool]  # for every metric to rank
    main_metrics: list[str]
    control: str
    test: str = "bonferroni_dunn"
    alpha: float = 0.05
    test_fractions: dict[str, float] = field(default_factory=dict)  # by data set; 0 if all seeds share a split
    method_titles: dict[str, str] = field(default_factory=dict)
    dataset_titles: dict[str, str] = field(default_factory=dict)

    @cached_property
    def datasets(self) -> list[str]:
        return list(self.scores["dataset"].unique())

    @property
    def methods(self) -> list[str]:
        return [*self.ranked, *self.references]

    @property
    def metrics(self) -> list[str]:
        return [
            *self.main_metrics,
            *(metric for metric in self.higher_is_better if metric not in self.main_metrics),
        ]

    @property
    def can_test(self) -> bool:
        return len(self.ranked) > 1 and len(self.datasets) > 1

    @cached_property
    def _summary(self) -> pd.DataFrame:
        return self.scores.groupby(["metric", "dataset", "method"])["value"].agg(["mean", "std"])

    def summary(self, metric: str, statistic: str = "mean") -> pd.DataFrame:
        """Over seeds, with a row a data set and a column a method."""
        return self._summary.loc[metric, statistic].unstack().reindex(index=self.datasets, columns=self.methods)

    def ranks(self, metric: str) -> pd.DataFrame:
        return rank(self.summary(metric)[self.ranked], self.higher_is_better.get(metric, False))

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
                    rows.append(
                        (
                            dataset,
                            method,
                            *paired_interval(differences, self.test_fractions[dataset], self.alpha),
                        )
                    )
        return pd.DataFrame(rows, columns=["dataset", "method", "difference", "low", "high"])
