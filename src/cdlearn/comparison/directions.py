"""Which way is better for each metric, and signs that a table would be ranked upside down."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pandas as pd

from cdlearn._utils.spelling import option
from cdlearn.comparison.design import SECONDS
from cdlearn.errors import InputError, listing
from cdlearn.io.file_table import name_key
from cdlearn.metrics import KNOWN_METRICS

HIGHER_IS_BETTER = {name: metric.higher_is_better for name, metric in KNOWN_METRICS.items()} | {
    SECONDS: False
}
_NEVER_NEGATIVE = ("chebyshev", "clark", "kl", "canberra", "mse", "rmse", "mae", "error")
_CLEAR_CORRELATION = 0.8


@dataclass(frozen=True)
class Directions:
    """The metrics, and any data sets, for which the user has said which way is better."""

    higher: list[str]
    lower: list[str]

    @property
    def named(self) -> list[str]:
        """All that the user has named."""
        return [*self.higher, *self.lower]

    def of(self, metrics: list[str], source: str) -> dict[str, bool]:
        """Return whether higher is better for each metric: by the user's word, else by an arrow,
        else by its name.
        """
        higher = set(map(name_key, self.higher))
        lower = set(map(name_key, self.lower))
        if higher & lower:
            raise InputError(
                f"{listing(higher & lower)} is named by both {option('higher')} and "
                f"{option('lower')}."
            )
        arrows = {name_key(metric): "↑" in metric for metric in metrics if {"↑", "↓"} & set(metric)}
        known = (
            HIGHER_IS_BETTER | arrows | dict.fromkeys(higher, True) | dict.fromkeys(lower, False)
        )
        if unknown := [metric for metric in metrics if name_key(metric) not in known]:
            raise InputError(
                f"{source}: the direction of {listing(unknown)} is unknown. Say which way is "
                f"better, with {option('higher', unknown[0])} or {option('lower', unknown[0])}, "
                f"or leave out what is no score with {option('ignore')}."
            )
        return {metric: known[name_key(metric)] for metric in metrics}

    def split(self, scores: pd.DataFrame) -> tuple["Directions", "Directions"]:
        """Return the directions of the metrics, and those of the data sets."""
        datasets = set(scores["dataset"].map(name_key)) - set(scores["metric"].map(name_key))

        def of_kind(is_dataset: bool) -> Directions:
            sides = self.higher, self.lower
            return Directions(
                *(
                    [name for name in side if (name_key(name) in datasets) == is_dataset]
                    for side in sides
                )
            )

        return of_kind(False), of_kind(True)

    def against(self, scores: pd.DataFrame, higher_is_better: dict[str, bool]) -> pd.Series:
        """Mark the scores of the named data sets whose direction is not that of their metric."""
        datasets = scores["dataset"].map(name_key)
        is_higher = scores["metric"].map(higher_is_better)
        is_said_lower = datasets.isin(list(map(name_key, self.lower)))
        is_said_higher = datasets.isin(list(map(name_key, self.higher)))
        return (is_higher & is_said_lower) | (~is_higher & is_said_higher)


def refuse_negated(scores: pd.DataFrame, higher_is_better: dict[str, bool], source: str) -> None:
    """Refuse an error that is below 0 throughout, since its lowest value would be the worst."""
    for metric, values in scores.groupby("metric")["value"]:
        is_error = name_key(metric) in _NEVER_NEGATIVE and not higher_is_better[metric]
        if is_error and values.max() <= 0 and values.min() < -1e-9:
            raise InputError(
                f"{source}: {metric} cannot be negative. These look like negated scores, as "
                "scikit-learn's scorers give them. Flip their sign, or give "
                f"{option('higher', metric)}."
            )


def refuse_mixed_scores(
    scores: pd.DataFrame, source: str, kept: list[str], are_datasets_named: bool
) -> None:
    """Refuse signs that one metric's scores are not all of one kind, unless the user has spoken."""
    for _, own in scores.groupby("metric", sort=False):
        means = own.pivot_table("value", "dataset", "method", sort=False).dropna()
        doubts = list(_mixed_units(means, kept))
        doubts += [] if are_datasets_named else _opposite_orders(means)
        if doubts:
            raise InputError(f"{source}: {doubts[0]}")


def _mixed_units(means: pd.DataFrame, kept: list[str]) -> Iterator[str]:
    methods = [name for name in means if name_key(name) not in map(name_key, kept)]
    for small, large in permutations(methods, 2):
        are_fractions = means[small].between(0, 1).all() and means[large].between(1, 100).all()
        if are_fractions and (means[large] / means[small]).between(30, 300).all():
            yield (
                f"The scores of {large} are about 100 times those of {small}. If the first are "
                "percentages and the second fractions, bring them to one unit. If they are in "
                f"one, give {option('keep', large)}."
            )
            return


def _opposite_orders(means: pd.DataFrame) -> Iterator[str]:
    """Chance seldom splits the data sets into two camps with exactly opposite views."""
    if len(means) < 4 or len(means.columns) < 3:
        return
    ranks = means.rank(axis=1).to_numpy() - (len(means.columns) + 1) / 2
    ranks /= np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), 1e-12)
    correlations = ranks @ np.linalg.svd(ranks, full_matrices=False)[2][0]
    camps = [means.index[side * correlations > _CLEAR_CORRELATION] for side in (1, -1)]
    first, second = sorted(camps, key=lambda camp: means.index[0] not in camp)
    if min(len(first), len(second)) >= 2 and len(first) + len(second) >= 0.9 * len(means):
        yield (
            f"{listing(second)} rank the methods in the reverse order of {listing(first)}, as a "
            "loss beside an accuracy would. Say which way is better on those data sets, by naming "
            f"them too under {option('lower')} or {option('higher')}."
        )
