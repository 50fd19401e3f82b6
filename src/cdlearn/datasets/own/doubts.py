"""Stop where the columns were not named, and the guess may be wrong.

Nothing here decides what a column is. A doubt only makes the user say it.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import combinations, groupby

import numpy as np
import pandas as pd

from cdlearn._utils.arrays import Array
from cdlearn._utils.spelling import option
from cdlearn.datasets.own.labels import Labels, fractional_shares
from cdlearn.errors import InputError, listing
from cdlearn.features.columns import FeatureColumns
from cdlearn.io.numbers import GAP_CODE

_AT_EACH_END = 100  # columns. Those between were made by a program, as an embedding's are
_MOST_ROWS = 1000
_FEWEST_ROWS = 15  # for a likeness to be more than chance
_SAME_AS_LABEL = 0.5  # the typical difference, over the label's standard deviation
_ALL_BUT_EXACT = 0.98  # the share of a label's variance
_STATISTICS = {"mean", "sd", "std", "stdev", "se", "sem", "var", "variance", "n", "rat", "count"}
_OF_ANSWERS = {"majority", "consensus", "agreement", "entropy"}
_PERSON = "rater|judge|annotator|assessor|panell?ist|subject|participant|worker|coder|voter|ann"
_RATER = re.compile(rf"({_PERSON})[ _.]?(id|no|#|[a-z]?\d+)?", re.IGNORECASE)
_FEWEST_TO_DOUBT = 20  # rows. Fewer may share a sum by chance
_NUMBERED_RATER = re.compile(rf"({_PERSON})[ _.]?\d+", re.IGNORECASE)
_DATE = re.compile("date|day|datum|time", re.IGNORECASE)
_LEAST_LONG_NUMBER = 1e8  # seconds since 1970 are above it
_FIRST_COLUMNS = 4  # where people put the numbers of items and raters


def refuse_doubtful_features(
    features: FeatureColumns, ratings: Array, label_names: Sequence[str], has_ids: bool
) -> None:
    """Refuse columns that became features only because they are numbers, if they may be none.

    `ratings` has a row for each of the table's, with NaN for gaps.
    """
    table = features.table
    names = features.numeric_names
    places = [table.column(name) for name in (*names[:_AT_EACH_END], *names[-_AT_EACH_END:])]
    columns = {table.names[place]: np.asarray(table.floats(place), float) for place in places}
    rows = _sampled(ratings)
    targets = np.vstack([ratings[rows].T, ratings[rows].sum(axis=1)])
    reasons = {
        name: reason
        for name, values in columns.items()
        if (reason := _doubt(name, values, targets, label_names))
    }
    # Where joy_Mn_Fem comes from the ratings, fear_Mn_Mal does too, and must not be suggested.
    statistics = [name for name in reasons if _is_named_after_a_label(name, label_names)]
    telling = {word for name in statistics for word in _words(name)}
    alike = [name for name in names if name not in reasons and _words(name) & telling]
    reasons |= dict.fromkeys(alike, "named like other such statistics")
    if not has_ids and (pair := _items_and_raters(columns)):
        reasons |= dict.fromkeys(pair, "may number items and raters")
    plain = [name for name in names if name not in reasons]
    if reasons:
        by_reason = groupby(sorted(reasons, key=reasons.__getitem__), reasons.__getitem__)
        cause = "these columns may be no features: " + "; ".join(
            f"{listing(group, 8)} ({reason})" for reason, group in by_reason
        )
    elif label := _determined_label(list(columns.values()), ratings, label_names):
        cause = f"the other columns all but determine '{label}', so some may be made from it"
    else:
        return
    advice = f"as in {option('use', _as_runs(plain, names))}" if plain else f"with {option('use')}"
    if not has_ids and any("raters" in reason for reason in reasons.values()):
        advice += (
            f". If an item has a row for each rater, give {option('id')} and {option('rater')}"
        )
    raise InputError(
        f"{table.path}: {cause}. Name the columns that new items will have too, {advice}. Texts "
        f"and pictures are named with {option('text')} and {option('image')}."
    )


def _doubt(name: str, values: Array, targets: Array, label_names: Sequence[str]) -> str | None:
    known = values if np.isfinite(values.sum()) else values[~np.isnan(values)]
    if not (len(known) and np.isfinite(known.sum())):
        return None  # which is refused later, with its cell
    if 2 * len(known) < len(values):
        return "mostly empty"
    if _is_named_after_a_label(name, label_names):
        return "named like a statistic of the labels"
    if _RATER.fullmatch(name):
        return "named like raters"
    if _is_like_an_id(name, known):
        return "like an id, a counter or a date"
    if _is_near_a_label(values[_sampled(values)], targets):
        return "all but a label, or the labels' total"
    if (code := _code_among(known)) is not None:
        return f"{code:g} is far from the rest: if it marks a gap, give {option('na', int(code))}"
    return None


def _is_named_after_a_label(name: str, label_names: Sequence[str]) -> bool:
    """Tell whether a name is like joy_SD beside joy_mean. Such values seldom show what they are."""
    words = _words(name)
    of_labels = [_words(label) for label in label_names]
    # A word that all labels have, as in joy_score and fear_score, names none of them.
    common = set.intersection(*of_labels) if len(of_labels) > 1 and not words & _STATISTICS else ()
    shared = (words - _STATISTICS - set(common)) & set.union(*of_labels)
    return bool(words & _OF_ANSWERS or shared)


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", _split_at_capitals(name).lower()))


def _split_at_capitals(name: str) -> str:
    return re.sub("(?<=[a-z])(?=[A-Z])", " ", name)


def _is_like_an_id(name: str, values: Array) -> bool:
    if _DATE.search(name) and 20_000 < values.min() <= values.max() < 80_000:  # a spreadsheet's
        return True
    # The first few settle most columns, and spare a pass over all.
    if len(values) < 3 or (values[:100] % 1).any() or (values % 1).any() or not np.ptp(values):
        return False
    steps = np.diff(values)
    counts_the_rows = len(values) >= 8 and steps.min() > 0 and np.median(steps) == 1
    n_distinct = len(np.unique(values))
    are_long = values.min() > _LEAST_LONG_NUMBER and values.max() < 3 * values.min()
    are_shuffled_numbers = len(values) > 50 and np.ptp(values) == n_distinct - 1
    is_called_id = bool(re.search(r"(^|[\W_])id$", _split_at_capitals(name), re.IGNORECASE))
    are_distinct = n_distinct > 0.9 * len(values)
    return counts_the_rows or is_called_id or (are_distinct and (are_long or are_shuffled_numbers))


def _sampled(values: Array) -> slice:
    return slice(None, None, -(-len(values) // _MOST_ROWS))


def _is_near_a_label(values: Array, targets: Array) -> bool:
    """Tell whether a column is a label once more, as a mean by sex or a total is.

    A strong correlation alone is no sign of that, since a good feature has one too.
    """
    misses = targets - values
    is_known = ~np.isnan(misses)
    counts = is_known.sum(axis=1)
    known = np.where(is_known, targets, 0)
    spreads = (known**2).sum(axis=1) - known.sum(axis=1) ** 2 / np.maximum(counts, 1)
    is_near = np.nansum(misses**2, axis=1) < _SAME_AS_LABEL**2 * spreads
    return bool((is_near & (counts >= _FEWEST_ROWS) & (spreads > 1e-9)).any())


def _determined_label(columns: list[Array], ratings: Array, names: Sequence[str]) -> str | None:
    """Return a label that a linear regression on the columns predicts all but exactly."""
    if not columns:
        return None
    rows = _sampled(ratings)
    X = np.column_stack([np.ones(len(ratings[rows])), *(values[rows] for values in columns)])
    is_complete = np.isfinite(np.column_stack([X, ratings[rows]])).all(axis=1)
    X, targets = X[is_complete], ratings[rows][is_complete]
    freedom = len(X) - X.shape[1]
    if freedom < _FEWEST_ROWS:
        return None
    X /= np.maximum(np.abs(X).max(axis=0), np.finfo(float).tiny)
    residuals = targets - X @ np.linalg.lstsq(X, targets, rcond=None)[0]
    unexplained = (residuals**2).sum(axis=0) / freedom
    variances = targets.var(axis=0, ddof=1)
    is_determined = (unexplained < (1 - _ALL_BUT_EXACT) * variances) & (np.ptp(targets, axis=0) > 0)
    return names[is_determined.argmax()] if is_determined.any() else None


def _code_among(values: Array) -> float | None:
    """Return a value such as -99 that lies far beyond all the others."""
    if not any(GAP_CODE.fullmatch(f"{end:.10g}") for end in (values.min(), values.max())):
        return None
    distinct = np.unique(values)
    if len(distinct) < 4:
        return None
    for extreme, others in ((distinct[0], distinct[1:]), (distinct[-1], distinct[:-1])):
        is_far = np.abs(others - extreme).min() > 2 * np.ptp(others)
        if is_far and GAP_CODE.fullmatch(f"{extreme:.10g}"):
            return float(extreme)
    return None


def _items_and_raters(columns: Mapping[str, Array]) -> list[str]:
    """Find two columns that together name each row once, and do so in nearly every combination."""
    whole = [
        name
        for name in list(columns)[:_FIRST_COLUMNS]
        if np.isfinite(columns[name]).all() and not (columns[name] % 1).any()
    ]
    for pair in combinations(whole, 2):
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


def _as_runs(chosen: Sequence[str], names: Sequence[str]) -> str:
    """Write some of the names as a list to type, with FIRST:LAST for a long run of neighbours."""
    parts: list[str] = []
    for is_chosen, group in groupby(names, set(chosen).__contains__):
        if is_chosen:
            run = list(group)
            parts += [f"{run[0]}:{run[-1]}"] if len(run) > 3 else run
    return ",".join(parts)


def refuse_doubtful_labels(labels: Labels, are_ratings: bool) -> None:
    """Refuse labels that may not be what they were taken for. Naming their kind settles that."""
    if doubt := _raters_as_labels(labels.names) or (are_ratings and _votes_as_ratings(labels)):
        kind = "ratings" if are_ratings else None
        raise InputError(
            f"{labels.table.path}: {doubt} To take them as they are, give {option('kind', kind)}."
        )


def _raters_as_labels(names: Sequence[str]) -> str | None:
    if len(names) < 2 or not all(map(_NUMBERED_RATER.fullmatch, names)):
        return None
    pattern = re.sub(r"\d+", "{rater}", names[0])
    return (
        f"the labels {listing(names, 4)} look like raters. If their cells are chosen classes, "
        f"count those with {option('votes')} in place of {option('labels')}. If they are ratings, "
        f"average them with {option('wide', pattern)}."
    )


def _votes_as_ratings(labels: Labels) -> str | None:
    if len(labels.columns) < 2 or len(labels.values) < _FEWEST_TO_DOUBT:
        return None
    totals = pd.Series(labels.values.sum(axis=1)).value_counts(normalize=True)
    are_whole = not (labels.values % 1).any()
    share_a_sum = are_whole and totals.iloc[0] > 0.7 and totals.index[0] > 1
    if share_a_sum and len(np.unique(labels.values, axis=0)) > 2:
        return (
            f"{totals.iloc[0]:.0%} of the rows sum to {totals.index[0]:g}, as counts of votes do. "
            f"For votes, give {option('kind', 'counts')}, and the ratings of some items with "
            f"{option('anchors')}."
        )
    if fractional_shares(labels) > 0.3:
        return (
            "many rows sum to 1 or 100. If those hold shares and only the others ratings, give "
            f"{option('kind', 'mixed')}."
        )
    return None
