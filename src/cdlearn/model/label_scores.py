"""How well one label is predicted, beside the yardsticks, and the verdict on it."""

from typing import Any, NamedTuple

import numpy as np

from cdlearn._utils.types import Array
from cdlearn.model.estimates import Estimate, correlation, mean_of, mean_size

BETTER = "better than the mean"
NO_BETTER = "no better than the mean"
TOO_FEW = "too few items to tell"
FEW_ITEMS = 30
_FEWEST_ITEMS = 8  # for any verdict
_LEAST_GAIN = 0.01  # of the training mean's squared error
_USEFUL_CORRELATION = 0.5


class HeldOutValues(NamedTuple):
    """The truth and the predictions for some held-out rows.

    The arrays have a row for each, and a column for each output. The truth is NaN where it is
    unknown.
    """

    rows: Array
    true: Array
    predicted: Array
    training_mean: Array


def label_scores(
    values: HeldOutValues, column: int, units: Array, ridge: Array | None = None
) -> dict[str, Any]:
    """Score one column on the rows where its truth is known. `units` has each row's group."""
    is_known = np.isfinite(values.true[:, column])
    true, predicted, constant = (part[is_known, column] for part in values[1:])
    units = units[is_known]
    squared = (predicted - true) ** 2
    estimates = {
        "correlation": correlation(predicted, true, units),
        "mae": mean_size(np.abs(predicted - true), units),
        "rmse": mean_size(squared, units).mapped(np.sqrt),
    }
    scores: dict[str, Any] = {"n": len(true)}
    for name, estimate in estimates.items():
        scores |= {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
    scores |= _errors_of("training_mean", constant - true, units)
    if ridge is not None:
        scores["ridge_correlation"] = correlation(ridge[is_known, column], true, units).value
        scores |= _errors_of("ridge", ridge[is_known, column] - true, units)
    scores["spread"] = predicted.std() / true.std() if len(true) and true.std() > 1e-12 else np.nan
    gain = mean_of((1 - _LEAST_GAIN) * (constant - true) ** 2 - squared, units)
    scores["verdict"] = _verdict(gain, estimates["correlation"], units)
    return scores


def _errors_of(name: str, errors: Array, units: Array) -> dict[str, float]:
    return {
        f"{name}_mae": mean_size(np.abs(errors), units).value,
        f"{name}_rmse": mean_size(errors**2, units).value ** 0.5,
    }


def _verdict(gain: Estimate, r: Estimate, units: Array) -> str:
    """A model is no better only if there were items enough to show a useful one."""
    if len(units) < _FEWEST_ITEMS or np.isnan(gain.low):
        return TOO_FEW
    # With few anchors, a model may beat the mean by its level alone. That is no skill.
    if gain.low > 1e-20 and r.value > 0:
        return BETTER
    if len(units) < FEW_ITEMS or r.high > _USEFUL_CORRELATION:
        return TOO_FEW
    return NO_BETTER
