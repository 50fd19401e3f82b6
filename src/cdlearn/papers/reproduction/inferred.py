"""A protocol under which much of the printed table comes out, and how its free numbers are fitted
to the print.

It is inferred from numbers alone, and says nothing of what the authors ran or meant. This is the
one place where anything is fitted to printed values, so no score from here is a method's
performance.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import softmax

from cdlearn._utils.distances import chebyshev, clark, cosine, kl, paired_rows
from cdlearn._utils.types import Array

NOISE_SCALES = (1, 2, 3, 4, 5)
# Their printed KL is about 2.3 times the others'.
POSITIVE_TERMS_METHODS = ("ldllc", "lclr", "ldlf")
TOLERANCE = 0.1
ALL_FOUR = "none"  # as the metric that a choice holds out

_NOISE_STREAM = 3  # the anchors have stream 1, and the stated protocol's noise 2


def complete(D: Array, true_background: Array, seed: int, scale: float) -> Array:
    """softmax([p, g + s z]), where z is standard normal."""
    noise = np.random.default_rng([seed, _NOISE_STREAM]).standard_normal(len(D))
    return softmax(np.column_stack([D, true_background + scale * noise]), axis=1)


def positive_terms_kl(truth: Array, prediction: Array) -> float:
    """sum d max(0, ln(d / p))."""
    d, p = paired_rows(truth, prediction, clip=True)
    return float((d * np.log(d / p).clip(min=0)).sum(axis=1).mean())


def four_scores(truth: Array, prediction: Array) -> dict[str, float]:
    """Return the four metrics that the paper prints."""
    return {metric.__name__: metric(truth, prediction) for metric in (chebyshev, clark, kl, cosine)}


def as_distances(values: ArrayLike, metrics: ArrayLike) -> Array:
    """Cosine is judged on 1 - cosine, since all cosines are within 10% of each other."""
    return np.where(np.asarray(metrics) == "cosine", 1 - np.asarray(values), values)


def choose(candidates: pd.DataFrame, printed_row: pd.Series) -> dict[str, float]:
    """The candidate (a row of scores) nearest to the print with each metric held out in turn, and
    with ALL_FOUR used.

    Nearness is the sum of absolute log ratios, so that one misprint does not pull the choice far.
    """
    metrics = list(printed_row.index)
    ratios = as_distances(candidates[metrics].to_numpy(), metrics) / as_distances(
        printed_row.to_numpy(), metrics
    )
    misses = pd.DataFrame(np.abs(np.log(ratios.clip(min=1e-12))), candidates.index, metrics)
    return {
        held: float(misses.drop(columns=held, errors="ignore").sum(axis=1).idxmin())
        for held in [*metrics, ALL_FOUR]
    }


def relative_errors(cells: pd.DataFrame, column: str) -> pd.Series:
    """Return by what share each cell of this column is off the printed value."""
    ours, theirs = (as_distances(cells[side], cells["metric"]) for side in (column, "printed"))
    return pd.Series(ours / theirs - 1, cells.index)


def agrees(cells: pd.DataFrame, column: str) -> pd.Series:
    """Mark the cells of this column that are within the tolerance of the printed value."""
    return relative_errors(cells, column).abs() <= TOLERANCE
