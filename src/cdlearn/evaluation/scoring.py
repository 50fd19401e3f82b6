"""Scores of one prediction."""

import numpy as np
from scipy.stats import spearmanr

from cdlearn._types import Array
from cdlearn.metrics import DISTRIBUTION_METRICS

_DECIMALS = 5


def score(truth: Array, prediction: Array) -> dict[str, float]:
    """Both are concentration distributions, background last."""
    scores = {name: metric(truth, prediction) for name, metric in DISTRIBUTION_METRICS.items()}
    scores["background_mae"] = float(np.abs(truth[:, -1] - prediction[:, -1]).mean())
    scores["background_spearman"] = spearman(truth[:, -1], prediction[:, -1])
    return scores


def spearman(first: Array, second: Array) -> float:
    """Rank correlation of the values to five decimals. A constant orders nothing, so it scores 0 rather than NaN.

    Finer differences may be rounding errors, whose order would differ from one processor to the next.
    """
    if min(np.ptp(first), np.ptp(second)) < 2 * 10.0**-_DECIMALS:
        return 0.0
    return float(spearmanr(first.round(_DECIMALS), second.round(_DECIMALS)).statistic)
