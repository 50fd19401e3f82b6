"""Notes on columns that were taken as features, but may be none."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from cdlearn._utils.spelling import option
from cdlearn._utils.types import Array
from cdlearn.errors import WARNING, listing
from cdlearn.features.sizes import dead_features, feature_range

_RATER = re.compile(
    r"(rater|judge|annotator|assessor|panell?ist|subject|participant|worker)[ _.]?(id|no|#)?", re.I
)
_NUMBERED_RATER = re.compile(rf"({_RATER.pattern}|coder|voter|ann)[ _.]?\d+", re.I)
_DATE = re.compile("date|day|datum|time", re.I)
_FIRST_COLUMNS = 4  # where people put the numbers of items and raters


def doubtful_features(X: Array, names: Sequence[str], has_ids: bool) -> Iterator[str]:
    """Yield a note for each feature that looks like a date, a row number, a rater or
    rounding dust.
    """
    if (dead := dead_features(feature_range(X, names))).any():
        yield (
            f"No method uses {listing(np.array(names)[dead])}: beside the other features, they "
            "are all but zero."
        )
    for name, column in zip(names, X.T, strict=True):
        if _DATE.search(name) and 20_000 < column.min() <= column.max() < 80_000:
            yield (
                f"'{name}' looks like a spreadsheet's dates, yet was taken as a feature. Leave it "
                f"out with {option('ignore')}."
            )
    first = dict(zip(names[:_FIRST_COLUMNS], X.T, strict=False))
    whole = {name: column for name, column in first.items() if not (column % 1).any()}
    for name, column in whole.items():
        if len(X) > 3 and (np.diff(column) == 1).all():
            if has_ids:
                advice = f"Leave it out with {option('ignore')}"
            else:
                advice = f"Name it with {option('id')}"
            yield f"'{name}' counts the rows, yet was taken as a feature. {advice}."
    if not has_ids and (
        suspects := [name for name in names if _RATER.fullmatch(name)] or _crossed(whole)
    ):
        yield (
            f"Taken as features: {listing(suspects)}. If the file has a row for each item and "
            f"rater, name those columns with {option('id')} and {option('rater')}, and the "
            "ratings will be averaged."
        )


def doubtful_labels(names: Sequence[str]) -> Iterator[str]:
    """Yield a warning if the label columns look like raters, or like items with their labels."""
    if len(names) > 1 and all(_NUMBERED_RATER.fullmatch(name) for name in names):
        pattern = re.sub(r"\d+", "{rater}", names[0])
        yield (
            f"{WARNING}The labels {listing(names, 4)} look like raters. If their cells are chosen "
            f"classes, count those with {option('votes')} in place of {option('labels')}. If "
            f"they are ratings, average them with {option('wide', pattern)}."
        )
        return
    for separator in "_.: ":
        starts, ends = (
            set(part)
            for part in zip(*(name.rpartition(separator)[::2] for name in names), strict=True)
        )
        if min(len(starts), len(ends)) > 1 and len(starts) * len(ends) == len(names):
            pattern = f"{{item}}{separator}{{label}}"
            yield (
                f"The labels pair each of {listing(sorted(starts), 4)} with each of "
                f"{listing(sorted(ends), 4)}. If a row is a participant, and the headings name the "
                f"items, give {option('wide', pattern)}."
            )


def _crossed(columns: dict[str, Array]) -> list[str]:
    """Find two columns that together name each row once, and do so in nearly every combination."""
    for pair in combinations(columns, 2):
        values = np.column_stack([columns[name] for name in pair])
        counts = [len(np.unique(column)) for column in values.T]
        is_full = (
            min(counts) > 1
            and max(counts) <= len(values) / 2
            and 2 * len(values) >= counts[0] * counts[1]
        )
        if is_full and len(np.unique(values, axis=0)) == len(values):
            return list(pair)
    return []
