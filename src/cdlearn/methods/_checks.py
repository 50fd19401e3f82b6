"""Validation of what is passed to `fit`."""

from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cdlearn._utils.arrays import Array
from cdlearn.errors import InputError


class Rule(NamedTuple):
    """What a constructor argument accepts, in words and as a test."""

    expects: str
    holds: Callable[[Any], bool]


def is_number(value: Any) -> bool:
    """Tell whether a value is a finite number, and no truth value."""
    return (
        isinstance(value, Real) and not isinstance(value, bool) and bool(np.isfinite(float(value)))
    )


def whole(least: int) -> Rule:
    """Return the rule for a whole number of at least this."""
    return Rule(
        f"a whole number of at least {least}",
        lambda value: is_number(value) and isinstance(value, Integral) and int(value) >= least,
    )


def one_of(*choices: str) -> Rule:
    """Return the rule for one of these words."""
    return Rule("one of " + ", ".join(map(repr, choices)), lambda value: value in choices)


def optional(rule: Rule) -> Rule:
    """Return a rule that accepts None too."""
    return Rule(f"None or {rule.expects}", lambda value: value is None or rule.holds(value))


POSITIVE = Rule("a number above 0", lambda value: is_number(value) and value > 0)
NON_NEGATIVE = Rule("a number of at least 0", lambda value: is_number(value) and value >= 0)
FRACTION = Rule("from 0 to below 1", lambda value: is_number(value) and 0 <= value < 1)
FLAG = Rule("True or False", lambda value: isinstance(value, bool | np.bool_))
SCALING = one_of("standard", "common", "none")
ACCELERATOR = one_of("cpu", "gpu", "auto")
SCALE = Rule(
    "a pair (low, high) with 0 <= low < high",
    lambda pair: np.shape(pair) == (2,) and all(map(is_number, pair)) and 0 <= pair[0] < pair[1],
)
WIDTHS = Rule(
    "a list of whole numbers",
    lambda value: isinstance(value, list | tuple) and all(map(whole(0).holds, value)),
)
MAPPING = optional(Rule("a mapping", lambda value: isinstance(value, Mapping)))
SEED = Rule(
    "None, a whole number of at least 0 or a RandomState",
    lambda value: (
        value is None or whole(0).holds(value) or isinstance(value, np.random.RandomState)
    ),
)
# The settings that `CDLLD` and `EvidenceNetwork` share.
RECIPE = {
    "hidden_layers": Rule(
        "a list of layer widths",
        lambda widths: isinstance(widths, list | tuple) and all(map(whole(1).holds, widths)),
    ),
    "activation": one_of("softplus", "relu", "exp"),
    "targets": one_of("renormalised", "softmax"),
    "init": one_of("scaled", "normal", "zeros"),
    "learning_rate": POSITIVE,
    "weight_decay": NON_NEGATIVE,
    "batch_size": whole(1),
    "epochs": whole(0),
}


def check_distributions(D: ArrayLike, n_rows: int, fewest_labels: int = 2) -> Array:
    """Return D as rows that sum to exactly 1, or say what is wrong with it."""
    if D is None:
        raise InputError(
            "This estimator requires y to be passed, but the target y is None. Give "
            "distributions D."
        )
    try:
        degrees = np.array(D, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"D must hold numbers: {error}") from None
    if degrees.ndim != 2 or degrees.shape[1] < fewest_labels:
        raise InputError(
            f"D must have shape (rows, labels), with two labels or more; got {degrees.shape}. "
            "One label alone needs AnchoredCDL with its backgrounds, or RatingRegressor."
        )
    if len(degrees) != n_rows:
        raise InputError(f"X has {n_rows} rows but D has {len(degrees)}.")
    for bad, what in (
        (~np.isfinite(degrees), "NaN or infinity"),
        (degrees < 0, "a negative degree"),
    ):
        if bad.any():
            row, column = np.argwhere(bad)[0]
            raise InputError(f"D holds {what} at row {row}, column {column}.")
    totals = degrees.sum(axis=1)
    off = np.flatnonzero(np.abs(totals - 1) > 1e-3)
    if off.size:
        raise InputError(
            f"Each row of D must sum to 1, but row {off[0]} sums to {totals[off[0]]:g}. "
            "For ratings, see cdlearn.datasets.from_ratings."
        )
    return degrees / totals[:, None]


def check_background(background: ArrayLike | None, n_rows: int) -> Array:
    """Return one background for each row, with NaN where it is unknown."""
    if background is None:
        return np.full(n_rows, np.nan)
    values = np.array(background, dtype=float)
    if values.shape != (n_rows,):
        raise InputError(
            f"background must have shape ({n_rows},), NaN where unknown; got {values.shape}."
        )
    outside = np.flatnonzero((values < 0) | (values > 1))
    if outside.size:
        raise InputError(
            f"background must lie in [0, 1], but row {outside[0]} is {values[outside[0]]:g}."
        )
    return values


def check_gaps(gaps: ArrayLike | None, shape: tuple[int, ...]) -> Array:
    """Return a mark for each cell of D."""
    marks = np.zeros(shape, dtype=bool) if gaps is None else np.asarray(gaps, dtype=bool)
    if marks.shape != shape:
        raise InputError(f"gaps must have the shape of D, {shape}; got {marks.shape}.")
    return marks


def check_votes(votes: ArrayLike, shape: tuple[int, ...]) -> Array:
    """Return a count or a share for each cell of D."""
    values = np.asarray(votes, dtype=float)
    if values.shape != shape or not (np.isfinite(values) & (values >= 0)).all():
        raise InputError(f"votes must have the shape of D, {shape}, and hold numbers from 0.")
    return values


def check_groups(groups: ArrayLike | None, n_rows: int) -> Array | None:
    """Group numbers, or None where groups would change nothing or leave nothing to train on."""
    if groups is None:
        return None
    names = np.asarray(groups)
    if names.shape != (n_rows,):
        raise InputError(f"groups must have shape ({n_rows},); got {names.shape}.")
    distinct, numbers = np.unique(names.astype(str), return_inverse=True)
    return numbers if 1 < len(distinct) < n_rows else None


def check_logical_labels(Y: ArrayLike) -> Array:
    """Return labels of 0 or 1 as floats."""
    labels = np.asarray(Y, dtype=float)
    if labels.ndim != 2 or not np.isin(labels, (0, 1)).all() or not labels.any(axis=1).all():
        raise InputError("Y must be a table of 0 and 1, with at least one 1 in each row.")
    return labels


def check_settings(estimator: object, rules: Mapping[str, Rule]) -> None:
    """Refuse the first setting that breaks its rule."""
    for name, rule in rules.items():
        value = getattr(estimator, name)
        if not rule.holds(value):
            raise InputError(
                f"{type(estimator).__name__}: {name} must be {rule.expects}; got {value!r}."
            )
