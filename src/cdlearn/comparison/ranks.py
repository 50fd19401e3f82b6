"""Rank statistics after Demšar (2006).

A block is a data set, never a seed: splits of one set overlap.
"""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from cdlearn._utils.arrays import Array
from cdlearn.errors import InputError, suggestion

# Up to as many, Friedman's p is exact: 2 methods on 20 data sets, 3 on 8, 4 on 4, 6 on 2.
_MOST_RANKINGS = 2_000_000


def rank(means: pd.DataFrame, higher_is_better: bool) -> pd.DataFrame:
    """Rank the methods (columns) on each data set (row). 1 is best; ties share the mean rank."""
    return means.map(_without_noise).rank(axis=1, ascending=not higher_is_better)


def _without_noise(value: float) -> float:
    """Round to twelve significant digits, so that the rounding error of a mean breaks no tie."""
    return float(f"{value:.11e}")


@dataclass(frozen=True)
class Friedman:
    """The chi-square statistic and Iman and Davenport's F_F, which is the one that decides."""

    n_datasets: int
    chi_square: float
    chi_square_df: int
    chi_square_critical: float
    chi_square_p: float
    f_statistic: float
    f_df: tuple[int, int]
    f_critical: float
    f_p: float


def friedman(
    average_ranks: Array, n_datasets: int, alpha: float = 0.05, tie_factor: float = 1.0
) -> Friedman:
    """Test whether the methods' average ranks differ.

    Without a `tie_factor`, the statistic is Demšar's and the paper's: not corrected for ties.
    """
    k = len(average_ranks)
    n = n_datasets
    if k < 2 or n < 2:
        raise InputError(
            f"A Friedman test needs two methods and two data sets or more; got {k} and {n}."
        )
    spread = float((np.asarray(average_ranks) ** 2).sum()) - k * (k + 1) ** 2 / 4
    chi_square = max(0.0, 12 * n / (k * (k + 1)) * spread / tie_factor) if tie_factor > 0 else 0.0
    disagreement = n * (k - 1) - chi_square
    f_statistic = (n - 1) * chi_square / disagreement if disagreement > 1e-9 else np.inf
    f_df = (k - 1, (k - 1) * (n - 1))
    chi = stats.chi2(k - 1)
    f = stats.f(*f_df)
    return Friedman(
        n,
        chi_square,
        k - 1,
        chi.isf(alpha),
        chi.sf(chi_square),
        f_statistic,
        f_df,
        f.isf(alpha),
        f.sf(f_statistic),
    )


def friedman_p(ranks: pd.DataFrame) -> tuple[float, bool]:
    """The p that decides whether the methods (columns) differ, and whether it is exact.

    Otherwise it is F_F's. That approximation fails for the smallest designs, and gives 0 where all
    rankings agree.
    """
    n, k = ranks.shape
    if math.factorial(k) ** n <= _MOST_RANKINGS:
        return _exact_friedman_p(ranks), True
    test = friedman(ranks.mean().to_numpy(), n)
    if np.isinf(test.f_statistic):
        # The chance that all other rankings equal the first.
        return math.exp((1 - n) * math.lgamma(k + 1)), True
    return test.f_p, False


def _exact_friedman_p(ranks: pd.DataFrame) -> float:
    """Return Friedman's exact p: the share of permutations with rank sums at least this spread."""
    doubled = (2 * ranks.to_numpy()).round().astype(int)
    # By the rank sums so far, whose order does not matter.
    ways = Counter({(0,) * ranks.shape[1]: 1})
    for row in doubled.tolist():
        before = ways
        ways = Counter()
        for sums, count in before.items():
            for order in permutations(row):
                ways[tuple(sorted(map(sum, zip(sums, order, strict=True))))] += count
    observed = (doubled.sum(axis=0) ** 2).sum()
    return (
        sum(count for sums, count in ways.items() if sum(total**2 for total in sums) >= observed)
        / ways.total()
    )


def tie_factor(ranks: pd.DataFrame) -> float:
    """What R and SciPy divide the chi-square statistic by."""
    return float(np.mean([stats.tiecorrect(row) for row in ranks.to_numpy()]))


def quantile(test: str, k: int, alpha: float) -> float:
    """Return Demšar's critical value q for k methods, by Nemenyi or by Bonferroni-Dunn."""
    if test == "nemenyi":
        return float(stats.studentized_range.isf(alpha, k, np.inf) / np.sqrt(2))
    return float(stats.norm.isf(alpha / (2 * (k - 1))))


def critical_difference(test: str, k: int, n_datasets: int, alpha: float = 0.05) -> float:
    """Return the least difference in average rank that the test finds significant."""
    return quantile(test, k, alpha) * _standard_error(k, n_datasets)


def _standard_error(k: int, n_datasets: int) -> float:
    return float(np.sqrt(k * (k + 1) / (6 * n_datasets)))


@dataclass(frozen=True, eq=False)
class PostHoc:
    """The outcome of a post-hoc test.

    `pairs` has first, second, rank_difference, adjusted_p and differs. Holm has no critical
    difference.
    """

    test: str
    alpha: float
    n_datasets: int
    average_ranks: pd.Series
    pairs: pd.DataFrame
    critical_difference: float | None = None
    control: str | None = None

    def bars(self) -> list[list[str]]:
        """The longest runs of neighbours in rank among which no two differ.

        None for a test against a control.
        """
        if self.control is not None:
            return []
        order = list(self.average_ranks.sort_values(kind="stable").index)
        differing = self.pairs[self.pairs["differs"]]
        apart = {
            frozenset(pair) for pair in zip(differing["first"], differing["second"], strict=True)
        }
        bars = []
        furthest = 0
        for start in range(len(order)):
            end = start + 1
            while end < len(order) and not any(
                {member, order[end]} in apart for member in order[start:end]
            ):
                end += 1
            if end > max(furthest, start + 1):
                bars.append(order[start:end])
                furthest = end
        return bars

    def unjoined(self) -> list[tuple[str, str]]:
        """Pairs that do not differ, yet share no bar.

        Wilcoxon's test does not follow the order of the ranks.
        """
        alike = self.pairs[~self.pairs["differs"]]
        bars = [set(bar) for bar in self.bars()]
        pairs = [] if self.control else zip(alike["first"], alike["second"], strict=True)
        return [pair for pair in pairs if not any(bar.issuperset(pair) for bar in bars)]


def rank_test(
    test: str, average_ranks: pd.Series, n_datasets: int, alpha: float, control: str | None
) -> PostHoc:
    """Nemenyi for all pairs, or Bonferroni-Dunn against `control`. Both are two-sided."""
    methods = list(average_ranks.index)
    k = len(average_ranks)
    if test == "nemenyi":
        control = None
        pairs = list(combinations(methods, 2))
    elif control in methods:
        pairs = [(control, other) for other in methods if other != control]
    else:
        raise InputError(
            f"The control '{control}' is not a ranked method. {suggestion(str(control), methods)}"
        )
    frame = _pair_frame(pairs, average_ranks)
    z = frame["rank_difference"].abs().to_numpy() / _standard_error(k, n_datasets)
    if test == "nemenyi":
        p = stats.studentized_range.sf(z * np.sqrt(2), k, np.inf)
    else:
        p = 2 * (k - 1) * stats.norm.sf(z)
    frame["adjusted_p"] = np.minimum(p, 1)
    frame["differs"] = frame["adjusted_p"] < alpha
    width = critical_difference(test, k, n_datasets, alpha)
    return PostHoc(test, alpha, n_datasets, average_ranks, frame, width, control)


def wilcoxon_holm(means: pd.DataFrame, average_ranks: pd.Series, alpha: float) -> PostHoc:
    """Test all pairs of methods by signed ranks, with Holm's correction."""
    pairs = list(combinations(means.columns, 2))
    frame = _pair_frame(pairs, average_ranks)
    p_values = np.array(
        [wilcoxon(first, second).p for first, second in combinations(means.to_numpy().T, 2)]
    )
    frame["adjusted_p"] = holm(p_values)
    frame["differs"] = frame["adjusted_p"] < alpha
    return PostHoc("wilcoxon_holm", alpha, len(means), average_ranks, frame)


def post_hoc(
    test: str, means: pd.DataFrame, higher_is_better: bool, alpha: float, control: str | None
) -> PostHoc:
    """Run the named test on mean scores, by data set (rows) and method (columns)."""
    average_ranks = rank(means, higher_is_better).mean()
    if test == "wilcoxon_holm":
        return wilcoxon_holm(means, average_ranks, alpha)
    return rank_test(test, average_ranks, len(means), alpha, control)


class SignedRanks(NamedTuple):
    """Return Wilcoxon's sums of positive and of negative ranks, and the two-sided p."""

    positive: float
    negative: float
    p: float


def wilcoxon(first: Array, second: Array) -> SignedRanks:
    """Run the signed-rank test. Tied differences share a rank; zeros are ranked and split evenly.

    p is exact over all sign flips, ties or not. SciPy enumerates those one by one, which takes
    seconds.
    """
    both = np.abs([first, second])
    size = both.max(where=np.isfinite(both), initial=1e-300)
    differences = np.round(
        np.subtract(first, second, out=np.zeros(len(first)), where=first != second) / size, 12
    )
    ranks = stats.rankdata(np.abs(differences))
    above, below, zero = (
        ranks[side].sum() for side in (differences > 0, differences < 0, differences == 0)
    )
    chances = np.ones(1)  # of each doubled sum of positive ranks
    for step in np.rint(2 * ranks[differences != 0]).astype(int):
        chances = (np.append(chances, np.zeros(step)) + np.append(np.zeros(step), chances)) / 2
    one_sided = float(chances[: round(2 * min(above, below)) + 1].sum())
    return SignedRanks(above + zero / 2, below + zero / 2, min(1.0, 2 * one_sided))


def holm(p_values: Array) -> Array:
    """Step-down adjusted p-values."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def _pair_frame(pairs: list[tuple[str, str]], average_ranks: pd.Series) -> pd.DataFrame:
    averages = average_ranks.to_dict()
    rows = [(first, second, averages[second] - averages[first]) for first, second in pairs]
    return pd.DataFrame(rows, columns=["first", "second", "rank_difference"])
