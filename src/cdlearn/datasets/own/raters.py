"""Average or count the raters' answers for each item, and set each rater against the others."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cdlearn._utils.arrays import Array
from cdlearn._utils.spelling import option
from cdlearn.datasets.own.labels import Labels
from cdlearn.datasets.own.reshaping import numbered
from cdlearn.datasets.own.roles import Roles, id_columns
from cdlearn.errors import InputError, counted, listing, suggestion
from cdlearn.io.options import ReadOptions
from cdlearn.io.table import FileTable, cell_text, check_cells, name_key, value_key
from cdlearn.notes import Note

# Each rater against the mean of the others.

_FEWEST_ITEMS = 8
_CLEAR = 3  # standard errors of Fisher's z. Among many raters, some pass two by chance
_VERDICTS = {"reversed": "in reverse", "random": "at random, or always the same"}


def check_raters(by_rater: pd.DataFrame, names: Sequence[str]) -> tuple[dict[str, Any], ...]:
    """Return a record for each rater. `by_rater` has a row for each item and rater."""
    table = _against_the_others(by_rater)
    # Among few raters, one in reverse cancels another, so that nobody seems to agree.
    worst = table["clearness"].fillna(0).idxmin()
    if table.at[worst, "clearness"] < -_CLEAR:
        rest = _against_the_others(by_rater.drop(worst, level=1))
        if rest["clearness"].median() > _CLEAR:
            table.loc[rest.index, "verdict"] = rest["verdict"]
            table.at[worst, "verdict"] = "reversed"
    table = table.drop(columns="clearness")
    table.insert(0, "rater", [names[number] for number in table.index])
    return tuple(table.astype(object).where(table.notna(), None).to_dict("records"))


def _against_the_others(by_rater: pd.DataFrame) -> pd.DataFrame:
    of_item = by_rater.groupby(level=0)
    n_others = of_item.transform("count") - 1
    others = (of_item.transform("sum") - by_rater) / n_others.where(n_others > 0)
    # A label that is always high would make everybody agree, so each label's mean is taken off.
    own = by_rater.where(others.notna())
    x, y = (values - values.groupby(level=1).transform("mean") for values in (own, others))

    def total(values: pd.DataFrame) -> pd.Series:
        return values.sum(axis=1).groupby(level=1).sum()

    n_items = total(own.notna().any(axis=1).to_frame())
    n_cells = total(own.notna())
    spreads = np.sqrt(total(x * x) * total(y * y))
    r = (total(x * y) / spreads.where(spreads > 1e-12)).fillna(0).where(n_items > 2)
    # An item's labels are far from independent.
    n_independent = n_items * (2 if by_rater.shape[1] > 2 else 1)
    precision = np.sqrt((n_independent - 3).clip(lower=0)).where(n_items >= _FEWEST_ITEMS)
    z = np.arctanh(r.clip(-0.999, 0.999))
    is_reversed = (z * precision < -_CLEAR) & (z.median() > 0)
    is_near_zero = (z * precision < _CLEAR) & (r < r.median() / 2)
    is_random = is_near_zero & ((z.median() - z) * precision > _CLEAR)
    return pd.DataFrame(
        {
            "items": by_rater.groupby(level=1).size(),
            "correlation": r,
            "mean_difference": total(own - others) / n_cells.where(n_cells > 0),
            "verdict": np.select([is_reversed, is_random], list(_VERDICTS), ""),
            "clearness": z * precision,  # of the correlation, in standard errors
        }
    )


def rater_notes(raters: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    """Name those who answer in reverse or at random."""
    for verdict, how in _VERDICTS.items():
        if names := [rater["rater"] for rater in raters if rater["verdict"] == verdict]:
            yield f"Beside the others, these raters seem to answer {how}: {listing(names)}."


# Turn a table with a row for each item and rater, or for each single answer, into one with a row an
# item.

_MUCH_RELIABILITY = 0.1


class AveragedItems(NamedTuple):
    """A table with a row for each item, made from one with several."""

    table: FileTable  # each item has the number of its first row
    label_names: list[str]
    answers: Labels  # the single values, so that a wrong one can be found
    agreement: Array | None  # the reliability of each label's means
    raters: tuple[dict[str, Any], ...]  # each against the others
    n_raters: Array  # (items, labels)
    rater_sd: Array  # likewise, with NaN where there are not two


class _Answers(NamedTuple):
    """The raters' answers, before they are averaged over the raters."""

    single: Labels  # each answer as the table has it
    by_rater: pd.DataFrame  # a row for each item and rater, and a column for each label
    n_repeated: int  # the rows in which a rater answers for the same item again


def average_by_item(
    roles: Roles, options: ReadOptions, needed: Sequence[str], percent: float
) -> AveragedItems:
    """Average each item's answers, first within each rater and then over the raters.

    The `needed` columns must have one value for each item. Any other column is left out unless it
    has.
    """
    table = roles.table
    rater = options.rater
    long = options.long
    labels = options.labels
    are_votes = bool(options.votes or options.anchors is not None)  # these add up
    if options.id is None and table.find("id") is None:
        raise InputError(
            f"{table.path}: name the column that says which item was rated, with {option('id')}."
        )
    keys = id_columns(table, options.id or "id")
    items = _item_numbers(table, keys)
    named_raters = None if rater is None else roles.take_texts(rater, "rater", required=True)
    if named_raters is not None:
        raters, rater_names = numbered(named_raters)
    else:  # each row is somebody else's, unless rows are one person's single answers
        raters = np.arange(len(table)) if long is None else np.zeros(len(table), int)
    roles.take(keys)
    if long is None:
        if not labels:
            raise InputError(
                f"{table.path}: to average rows, name the columns of ratings with "
                f"{option('labels')}."
            )
        answers = roles.take_labels(labels, percent)
        grouped = pd.DataFrame(answers.values, columns=answers.names).groupby([items, raters])
        # A voter may choose several labels, and each is one vote, however often it is listed.
        by_rater = grouped.sum() if are_votes else grouped.mean()
        if options.votes and rater is not None:
            by_rater = by_rater.clip(upper=1)
        n_repeated = 0 if are_votes else len(table) - grouped.ngroups
    else:
        answers, by_rater, n_repeated = _spread_out(roles, long, labels, items, raters, percent)

    first_rows = np.unique(items, return_index=True)[1]
    if not are_votes:
        refuse_ticks(table, by_rater.to_numpy(), is_long=long is not None)
    means = by_rater.groupby(level=0).agg("sum" if are_votes else "mean")
    means = means.reindex(range(len(first_rows)))
    if options.names_the_features:  # so no other column is looked at
        wanted = table.select([name for name in needed if roles.has(name)])
        roles.free = [column for column in roles.free if column in wanted]
    columns = _item_columns(roles, keys, items, first_rows, needed)
    if twice := [name for name in means if name in columns]:
        raise InputError(f"{table.path}: '{twice[0]}' names both a label and a column. Rename one.")
    columns |= {name: values.to_numpy() for name, values in means.items()}
    averaged = _item_table(table, columns, first_rows)
    if n_repeated:
        if rater:
            advice = (
                f"If these are different items, name more columns with {option('id', like='A,B')}."
            )
        else:
            advice = f"See {option('rater')}."
        if rater:
            who = "a rater's earlier one for the same item"
        else:
            who = "an earlier one for the same item and label"
        table.notes.append(
            Note("repeats-averaged", f"Averaged {counted(n_repeated, 'row')} with {who}. {advice}")
        )
    _note_near_twins(averaged, len(keys))
    agreement = None
    if are_votes:
        totals = means.sum(axis=1).to_numpy()
        table.notes.append(
            Note(
                "votes-counted",
                f"Counted {counted(totals.sum(), 'vote')}: {_span(totals)} for each item.",
            )
        )
    elif rater is not None or long is None:
        agreement = _agreement(table, by_rater)
    checked = () if rater is None else check_raters(by_rater, rater_names)
    if agreement is not None:
        _refuse_harmful_raters(table, by_rater, checked, options.keep_raters)
    table.notes += [
        Note(
            "doubtful-raters",
            f"{note} They were kept. {option('drop_raters')} leaves raters out.",
            option="drop_raters",
        )
        for note in rater_notes(checked)
    ]
    of_item = by_rater.groupby(level=0)
    n_raters = of_item.count().reindex(means.index, fill_value=0).to_numpy()
    rater_sd = of_item.std().reindex(means.index).to_numpy()
    return AveragedItems(averaged, list(means), answers, agreement, checked, n_raters, rater_sd)


def _refuse_harmful_raters(
    table: FileTable, by_rater: pd.DataFrame, raters: Sequence[dict[str, Any]], kept: Sequence[str]
) -> None:
    """Make the user decide on doubtful raters who cost the mean ratings much reliability."""
    decided = set(map(value_key, kept))
    doubtful = {
        number: rater
        for number, rater in zip(by_rater.index.unique(1).sort_values(), raters, strict=False)
        if rater["verdict"] and value_key(rater["rater"]) not in decided
    }
    if not doubtful or len(doubtful) == len(raters):
        return
    with_them, without = (
        pd.Series(_reliabilities(answers)).mean()
        for answers in (by_rater, by_rater.drop(list(doubtful), level=1))
    )
    if without - with_them > _MUCH_RELIABILITY:
        names = ",".join(rater["rater"] for rater in doubtful.values())
        raise InputError(
            f"{table.path}: {' '.join(rater_notes(list(doubtful.values())))} The mean ratings' "
            f"reliability is {with_them:.2f} with them, and {without:.2f} without. Give "
            f"{option('drop_raters', names)}, or {option('keep_raters', names)}."
        )


def refuse_ticks(table: FileTable, answers: Array, is_long: bool = False) -> None:
    """Refuse answers that are all 1 or empty. With the gaps passed over, every mean would be 1."""
    gaps = np.isnan(answers)
    if gaps.any() and not gaps.all() and (answers[~gaps] == 1).all():
        if is_long:
            advice = f"To count the labels that were chosen, give {option('votes', like='COLUMN')}."
        else:
            advice = f"If an empty box means 0, give {option('recode', '=0')}."
        raise InputError(f"{table.path}: every answer is 1, and the others are missing. {advice}")


def one_row_for_each_item(table: FileTable, id: str, needed: Sequence[str]) -> FileTable:
    """Return the id and the `needed` columns of a table that has several rows for each item."""
    keys = id_columns(table, id)
    items = _item_numbers(table, keys)
    first_rows = np.unique(items, return_index=True)[1]
    roles = Roles(table)
    roles.free = [column for column in map(table.column, needed) if column not in keys]
    columns = _item_columns(roles, keys, items, first_rows, needed)
    return _item_table(table, columns, first_rows)


def _item_columns(
    roles: Roles, keys: list[int], items: Array, first_rows: Array, needed: Sequence[str]
) -> dict[str, Array]:
    """Return the columns that describe the items: their ids, and what is constant within each."""
    table = roles.table
    ids = {table.names[column]: table.columns[column][first_rows] for column in keys}
    return ids | _constant_columns(roles, items, first_rows, needed)


def _item_table(table: FileTable, columns: dict[str, Array], first_rows: Array) -> FileTable:
    """Return a table of these columns, in which each item has the number of its first row."""
    return table.reshaped(first_rows, [], columns)


def _item_numbers(table: FileTable, id_columns: list[int]) -> Array:
    """Number the items in the order of their first rows, and return each row's."""
    return pd.MultiIndex.from_arrays([table.texts(column) for column in id_columns]).factorize()[0]


def _spread_out(
    roles: Roles,
    long: Sequence[str],
    wanted: Sequence[str],
    items: Array,
    raters: Array,
    percent: float,
) -> _Answers:
    """Turn a table with a row for each single answer into one with a column for each label."""
    table = roles.table
    if len(long) != 2:
        raise InputError(
            f"{option('long')} takes the column of labels and the column of values; got "
            f"{listing(long)}."
        )
    label_column, value_column = map(table.column, long)
    roles.take([label_column, value_column])
    codes, names = numbered(np.array(table.texts(label_column)))
    chosen = _chosen_labels(table, names, wanted)
    used = np.flatnonzero(np.isin(codes, chosen))
    rows = table.take(used)
    answers = Labels(rows, [value_column], rows.numbers([value_column], percent))
    grouped = pd.Series(answers.values[:, 0]).groupby([items[used], raters[used], codes[used]])
    means = grouped.mean()
    check_cells(table.path, means.index.droplevel(2).nunique() * len(chosen), len(chosen))
    by_rater = means.unstack()[chosen].set_axis([names[code] for code in chosen], axis=1)
    return _Answers(answers, by_rater, n_repeated=len(used) - len(means))


def _chosen_labels(table: FileTable, names: list[str], wanted: Sequence[str]) -> list[int]:
    keys = list(map(value_key, names))
    chosen: list[int] = []
    for name in wanted:
        ends = [name] if value_key(name) in keys else name.split(":")
        if unknown := [end for end in ends if value_key(end) not in keys]:
            raise InputError(
                f"{table.path}: no label is named '{unknown[0]}'. {suggestion(unknown[0], names)}"
            )
        places = [keys.index(value_key(end)) for end in ends]
        chosen += range(min(places), max(places) + 1)
    return list(dict.fromkeys(chosen)) or list(range(len(names)))


def _constant_columns(
    roles: Roles, items: Array, first_rows: Array, needed: Sequence[str]
) -> dict[str, Array]:
    """Return the columns that have one value for each item.

    It is enough if one of its rows holds that.
    """
    table = roles.table
    kept = {}
    varying = []
    required = {table.find(name) for name in needed}
    for column in roles.free:
        cells = table.columns[column]
        is_text = column in required or table.is_text(column)
        if is_text:
            values = np.array([value_key(cell_text(cell)) for cell in cells])
        else:
            values = table.numbers([column])[:, 0]
        filled = np.flatnonzero(values != "" if is_text else ~np.isnan(values))
        sources = first_rows.copy()
        sources[items[filled[::-1]]] = filled[::-1]
        differing = filled[values[filled] != values[sources[items[filled]]]]
        if not differing.size:
            kept[table.names[column]] = cells[sources]
        elif column in required:
            earlier = table.row_numbers[sources[items[differing[0]]]]
            raise InputError(
                f"{table.where(differing[0], column)}: the same item has another value in row "
                f"{earlier}."
            )
        elif table.names[column]:
            varying.append(column)
    roles.note_left_out(varying, "they differ between the rows of one item")
    return kept


def _note_near_twins(table: FileTable, n_keys: int) -> None:
    seen: dict[str, str] = {}
    for name in map(" ".join, zip(*map(table.texts, range(n_keys)), strict=True)):
        if (other := seen.setdefault(name_key(name), name)) != name:
            table.notes.append(
                Note(
                    "similar-ids",
                    f"'{other}' and '{name}' were taken as two items. If they are one, spell them "
                    "alike.",
                )
            )
            return


def _span(counts: Array) -> str:
    return f"{counts.min():g} to {counts.max():g}" if np.ptp(counts) else f"{counts[0]:g}"


def _agreement(table: FileTable, by_rater: pd.DataFrame) -> Array:
    items = by_rater.index.get_level_values(0).to_numpy()
    n_raters = np.bincount(items)[np.unique(items)]
    table.notes.append(
        Note(
            "raters-averaged",
            f"Each of {counted(len(n_raters), 'item')} got the mean of its {_span(n_raters)} "
            "raters.",
        )
    )
    if n_gaps := by_rater.isna().sum().sum():
        table.notes.append(
            Note(
                "raters-gaps",
                f"The raters left {counted(n_gaps, 'gap')}, so those means are over the ones who "
                f"answered. If an empty cell means 0, give {option('recode', '=0')}.",
                option="recode",
            )
        )
    return _reliabilities(by_rater)


def _reliabilities(by_rater: pd.DataFrame) -> Array:
    items, raters = (by_rater.index.get_level_values(level).to_numpy() for level in (0, 1))
    return np.array(
        [reliability(values.to_numpy(), items, raters) for _, values in by_rater.items()]
    )


_SWEEPS = 30


def reliability(values: Array, items: Array, raters: Array) -> float:
    """Return the share of the variance of the items' means that is not raters' noise, or NaN.

    Where every rater rates every item, it is Shrout and Fleiss's ICC(3,k). Otherwise a lenient
    rater also moves the items that they happened to get, which counts as noise, as in Putka et
    al.'s (2008) G(q,k).
    """
    given = ~np.isnan(values)
    values = values[given]
    items = pd.factorize(items[given])[0]
    raters = pd.factorize(raters[given])[0]
    per_item = np.bincount(items)
    per_rater = np.bincount(raters)
    means = np.bincount(items, values) / per_item
    n_repeats = len(values) - len(per_item)
    if len(per_item) < 2 or n_repeats == 0 or means.var() == 0:
        return np.nan
    residuals = values - means[items]
    within = residuals @ residuals / n_repeats
    for _ in range(_SWEEPS):  # least squares for an effect of each item and of each rater
        residuals -= (np.bincount(raters, residuals) / per_rater)[raters]
        residuals -= (np.bincount(items, residuals) / per_item)[items]
    freedom = n_repeats - len(per_rater) + 1
    unexplained = residuals @ residuals / freedom if freedom > 0 else within
    weight = np.mean(1 / per_item)
    noise = unexplained * weight + max(within - unexplained, 0) * (weight - 1 / len(per_rater))
    return float(max(0, 1 - noise / means.var(ddof=1)))
