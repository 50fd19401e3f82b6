"""Warnings of features that would flatter or spoil a model: answers, ids and codes for a gap."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from cdlearn._utils.spelling import option
from cdlearn._utils.types import Array
from cdlearn.errors import WARNING, counted, listing

MOST_CHECKED = 500  # columns. A wider table was made by a program
_MOST_ROWS = 2000
_FEWEST_ROWS = 15  # for a likeness to be more than chance
_SAME_AS_LABEL = 0.5  # the typical difference, over the label's standard deviation
_ALL_BUT_EXACT = 0.998  # of a correlation
_STATISTICS = {"mean", "sd", "std", "stdev", "se", "sem", "var", "variance", "n", "rat", "count"}
_CODE = re.compile(r"-?(9{2,}|8{2,}|7{2,})[78]?|-9|-1")
_LEAST_LONG_NUMBER = 1e8  # seconds since 1970 are above it


def misleading_features(
    columns: Mapping[str, Array], ratings: Array, label_names: Sequence[str]
) -> Iterator[str]:
    """Yield a warning for each kind of misleading column. `ratings` has NaN for gaps."""
    rows = slice(None, None, -(-len(ratings) // _MOST_ROWS))
    giveaways = [
        name
        for name, values in columns.items()
        if _follows_a_label(values[rows], ratings[rows]) or _is_statistic_of(name, label_names)
    ]
    if giveaways:
        yield (
            f"{WARNING}These features may give the labels away: {listing(giveaways)}. Each is all "
            "but a label or the labels' total, or is named like a label's mean, spread or count. "
            "If they come from the ratings, new items will not have them and the scores are too "
            f"good: leave them out with {option('ignore')}."
        )
    if ids := [name for name, values in columns.items() if _is_like_an_id(name, values)]:
        yield (
            f"{WARNING}These features look like ids or time stamps: {listing(ids)}. Leave them out "
            f"with {option('ignore')}, or name the id with {option('id')}."
        )
    for name, values in columns.items():
        if (code := _code_among(values)) is not None:
            others = values[values != code]
            yield (
                f"{WARNING}{code:g} in '{name}' ({counted((values == code).sum(), 'row')}) looks "
                f"like a code for a missing value, since the others lie from {others.min():g} to "
                f"{others.max():g}. If it is, give {option('na', int(code))}."
            )


def _follows_a_label(values: Array, ratings: Array) -> bool:
    """Tell whether a column is a label once more, as a mean by sex, a z-score or a total is.

    A strong correlation alone is no sign of that, since a good feature has one too.
    """
    if len(values) < _FEWEST_ROWS:
        return False
    targets = np.column_stack([ratings, ratings.sum(axis=1)])
    is_known = ~np.isnan(targets)
    counts = np.maximum(is_known.sum(axis=0), 1)

    def mean(cells: Array) -> Array:
        return np.where(is_known, cells, 0).sum(axis=0) / counts

    theirs = targets - mean(targets)
    ours = values[:, None] - mean(values[:, None])
    is_close = mean((targets - values[:, None]) ** 2) < _SAME_AS_LABEL**2 * mean(theirs**2)
    spreads = np.sqrt(mean(ours**2)) * np.sqrt(mean(theirs**2))
    is_exact = np.abs(mean(ours * theirs)) > _ALL_BUT_EXACT * spreads
    # Shares always have the same total, but for rounding.
    varies = mean(theirs**2) > 1e-12 * mean(targets**2)
    return bool(((is_close | is_exact) & varies & (counts >= _FEWEST_ROWS)).any())


def _is_statistic_of(name: str, label_names: Sequence[str]) -> bool:
    """Tell whether a name is like joy_SD beside joy_mean. Such values seldom show what they are."""
    words = _words(name)
    return bool(words & _STATISTICS) and any(
        (words - _STATISTICS) & _words(label) for label in label_names
    )


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", _split_at_capitals(name).lower()))


def _split_at_capitals(name: str) -> str:
    return re.sub("(?<=[a-z])(?=[A-Z])", " ", name)


def _is_like_an_id(name: str, values: Array) -> bool:
    if len(values) < 3 or (values % 1).any() or values.min() == values.max():
        return False
    counts_the_rows = (np.diff(values) == 1).all()  # which has a note of its own
    are_distinct = len(np.unique(values)) > 0.9 * len(values)
    are_long = values.min() > _LEAST_LONG_NUMBER and values.max() < 3 * values.min()
    are_shuffled_numbers = len(values) > 50 and np.ptp(values) == len(np.unique(values)) - 1
    is_called_id = bool(re.search(r"(^|[\W_])id$", _split_at_capitals(name), re.IGNORECASE))
    return not counts_the_rows and (
        is_called_id or (are_distinct and (are_long or are_shuffled_numbers))
    )


def _code_among(values: Array) -> float | None:
    """Return a value such as -99 that lies far beyond all the others."""
    distinct = np.unique(values)
    if len(distinct) < 4:
        return None
    for extreme, others in ((distinct[0], distinct[1:]), (distinct[-1], distinct[:-1])):
        is_far = np.abs(others - extreme).min() > 2 * np.ptp(others)
        if is_far and _CODE.fullmatch(f"{extreme:.10g}"):
            return float(extreme)
    return None
