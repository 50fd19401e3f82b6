"""From tables and a formula to a regression's columns, once with ratings and once predicted."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic import Formula

from cdlearn._utils.arrays import Array
from cdlearn._utils.spelling import option
from cdlearn.datasets.own.reading import Source
from cdlearn.datasets.own.roles import match_ids
from cdlearn.errors import InputError, counted, listing
from cdlearn.io.options import ReadOptions
from cdlearn.io.readers import read_table
from cdlearn.io.table import FileTable, Hints, cell_text, value_key
from cdlearn.model.norms import COMBINED, ESTIMATED
from cdlearn.notes import Note

RATED_FOR_A_TERM = 10
_MOST_LEVELS = 50
_MOST_CELLS = 50_000_000  # of items × terms²


class Regression(NamedTuple):
    """A regression's data. A row has the terms, and then the response."""

    terms: list[str]
    response: str
    rated: Array  # the rated items' rows
    predicted: Array  # every item's row, with predictions in place of all ratings
    is_rated: Array
    units: Array  # the number of each item's group, or its own
    notes: Sequence[Note]

    @property
    def n_rated_units(self) -> int:
        """How many groups have a rated item or, without groups, how many items are rated."""
        return len(np.unique(self.units[self.is_rated]))


class _Joined:
    """Tables on the items of the first. A column comes from the first table that has it."""

    def __init__(self, tables: list[FileTable], id: str | None) -> None:
        self.tables = tables
        first, *others = tables
        self.rows = [np.arange(len(first))]
        if id is not None and not others:
            first.column(id)
        for other in others:
            name = id or first.names[0]
            if other.find(name) is None:
                raise InputError(
                    f"{other.path}: there is no column '{name}' to join it on. Name the column "
                    f"that all tables share, with {option('id')}."
                )
            self.rows.append(match_ids(_ids(first, name), _ids(other, name)))

    def has(self, name: str) -> bool:
        return any(table.find(name) is not None for table in self.tables)

    def numbers(self, name: str) -> pd.Series:
        table, column, rows = self._place(name)
        return pd.Series(table.numbers([column])[rows, 0]).where(rows >= 0)

    def texts(self, name: str) -> pd.Series:
        """Spellings that differ only in letter case are one level."""
        table, column, rows = self._place(name)
        texts = pd.Series(map(cell_text, table.columns[column][rows]), dtype=object)
        texts = texts.groupby(texts.map(value_key)).transform("first")
        return texts.where((rows >= 0) & (texts != ""))

    def values(self, name: str) -> pd.Series:
        table, column, _ = self._place(name)
        if not table.is_text(column):
            return self.numbers(name)
        texts = self.texts(name)
        if texts.nunique() > _MOST_LEVELS:
            raise InputError(
                f"{table.path}: '{name}' has {texts.nunique():,} different texts, and a term may "
                f"have {_MOST_LEVELS} levels. If they are groups, give {option('group', name)}."
            )
        return texts

    def _place(self, name: str) -> tuple[FileTable, int, Array]:
        for table, rows in zip(self.tables, self.rows, strict=True):
            if (column := table.find(name)) is not None:
                return table, column, rows
        return self.tables[-1], self.tables[-1].column(name), self.rows[-1]  # which raises


def _ids(table: FileTable, name: str) -> list[str]:
    # A CSV file of ours has an apostrophe before an id that a spreadsheet would take for a formula.
    ids = [id.removeprefix("'") for id in table.texts(table.column(name))]
    if (is_repeated := pd.Index(ids).duplicated()).any():
        row = int(is_repeated.argmax())
        raise InputError(f"{table.where(row)}: '{ids[row]}' has an earlier row. Give one an item.")
    return ids


def regression_of(
    sources: Source | Sequence[Source],
    formula: str,
    predicted: Mapping[str, str] | None,
    group: str | None,
    id: str | None,
    options: ReadOptions,
) -> Regression:
    """Read the tables, and apply the formula. Items that lack one of its columns are left out."""
    parsed, names = _parsed(formula)
    hints = Hints(options, names, [*filter(None, [group, id])], features_only=True)
    listed = [sources] if isinstance(sources, str | Path | pd.DataFrame) else sources
    tables = _Joined([read_table(source, hints) for source in listed], id)
    pairs = _pairs(tables, names, predicted)
    others = pd.DataFrame({name: tables.values(name) for name in names if name not in pairs})
    ratings = pd.DataFrame({name: _ratings(tables, name) for name in pairs})
    predictions = pd.DataFrame({name: tables.numbers(own) for name, own in pairs.items()})
    notes = [note for table in tables.tables for note in table.notes]

    is_kept = others.reindex(ratings.index).notna().all(axis=1)
    if not is_kept.all():
        rows = tables.tables[0].row_numbers[~is_kept]
        lacking = listing(others.columns[others.isna().any()])
        text = f"Left out {counted(len(rows), 'item')} with no {lacking}: row {listing(rows)}."
        notes.append(Note("incomplete-rows", text, rows=rows))
    others, ratings, predictions = (
        part.reindex(is_kept.index)[is_kept] for part in (others, ratings, predictions)
    )
    is_rated = ratings.notna().all(axis=1).to_numpy()
    _refuse_unsound_predictions(ratings, predictions, pairs, tables.tables[0])

    if group is None and tables.has("group") and "group" not in map(str.casefold, names):
        group = "group"
    units = np.arange(len(ratings))
    if group is not None:
        units = pd.factorize(tables.texts(group)[is_kept])[0]
        if (units < 0).any():
            raise InputError(f"{counted((units < 0).sum(), 'item')} have no {group}. Fill it in.")
    resampled = "items" if group is None else f"{counted(units.max() + 1, 'group')} of '{group}'"
    text = f"{is_rated.sum():,} of {counted(len(units), 'item')} are rated."
    notes.append(Note("rated-items", f"{text} The bootstrap resamples the {resampled}."))
    with_ratings, with_predictions = _columns(
        parsed, others.join(ratings)[is_rated], others.join(predictions)
    )
    *terms, response = with_ratings.columns
    if len(units) * len(terms) ** 2 > _MOST_CELLS:
        raise InputError(f"{len(terms):,} terms are too many for {counted(len(units), 'item')}.")
    arrays = with_ratings.to_numpy(float), with_predictions.to_numpy(float)
    return Regression(terms, response, *arrays, is_rated, units, notes)


def _parsed(formula: str) -> tuple[Any, list[str]]:
    """Return the formula, and the columns that it needs."""
    try:
        parsed: Any = Formula(formula)
        names = sorted(map(str, parsed.required_variables))
    except Exception as error:  # it may be any Python
        raise _bad_formula(error) from error
    if not hasattr(parsed, "lhs") or "|" in formula:
        raise InputError(
            "The formula needs a response, ~ and its terms, as in 'rt ~ valence + length'. A mean "
            f"is 'valence ~ 1'. For groups, give {option('group')}."
        )
    return parsed, names


def _bad_formula(error: Exception) -> InputError:
    cause = str(error).strip().splitlines()[0].rstrip(".")
    return InputError(f"Cannot use the formula: {cause}. A name with spaces goes in backticks.")


def _pairs(
    tables: _Joined, names: list[str], predicted: Mapping[str, str] | None
) -> dict[str, str]:
    """Return the column of predictions for each of the formula's names that has one."""
    given = {rated.casefold(): own for rated, own in (predicted or {}).items()}
    if unused := given.keys() - set(map(str.casefold, names)):
        raise InputError(
            f"{option('predicted')} names '{min(unused)}', which the formula does not use. Name "
            "the column of ratings first, and then that of their predictions."
        )
    ours = {name: f"{name}_predicted" for name in names if tables.has(f"{name}_predicted")}
    pairs = ours | {name: given[name.casefold()] for name in names if name.casefold() in given}
    for name in names:
        if name not in pairs and tables.has(f"{name}_source"):
            _refuse_estimates_as_data(tables, name)
    if not pairs:
        raise InputError(
            "Say which column of the formula is rated, and which has its predictions, with "
            f"{option('predicted')}."
        )
    return pairs


def _refuse_estimates_as_data(tables: _Joined, name: str) -> None:
    if tables.texts(f"{name}_source").isin([ESTIMATED, COMBINED]).any():
        raise InputError(f"Some of '{name}' is estimated. Name its {option('predicted')} column.")


def _ratings(tables: _Joined, name: str) -> pd.Series:
    """Return what people gave, and NaN for the other items."""
    values = tables.numbers(name)
    if not tables.has(f"{name}_source"):
        return values
    sources = tables.texts(f"{name}_source")
    if (sources == COMBINED).any():  # those hold some of the prediction
        return tables.numbers(f"{name}_mean")
    return values.where(sources != ESTIMATED)


def _refuse_unsound_predictions(
    ratings: pd.DataFrame, predictions: pd.DataFrame, pairs: Mapping[str, str], first: FileTable
) -> None:
    for name, own in pairs.items():
        if (is_missing := predictions[name].isna()).any():
            raise InputError(
                f"{first.where(int(is_missing.idxmax()))}: '{own}' is empty. Every item needs a "
                "prediction, and a rated one needs it from a fit that has not seen it. "
                f"`fit` writes such a table with {option('item_ratings')}."
            )
        is_rated = ratings[name].notna()
        if not is_rated.any():
            raise InputError(f"No item has a rating in '{name}', and all else that is needed.")
        is_copy = np.isclose(ratings[name][is_rated], predictions[name][is_rated], 1e-6, 0).all()
        if is_copy and not is_rated.all():
            raise InputError(
                f"For the rated items, '{own}' repeats '{name}', so it does not show how far the "
                "predictions err. Give their held-out predictions."
            )


def _columns(formula: Any, rated: pd.DataFrame, predicted: pd.DataFrame) -> list[pd.DataFrame]:
    """Return the terms and the response of each table, with the same levels and centres."""
    for name in predicted.select_dtypes(exclude="number"):
        counts = rated[name].value_counts().reindex(predicted[name].unique(), fill_value=0)
        if counts.min() < RATED_FOR_A_TERM:
            raise InputError(
                f"The {name} {counts.idxmin()!r} has {counted(counts.min(), 'rated item')}, and "
                f"needs {RATED_FOR_A_TERM}. Have more rated, or merge some levels."
            )
    try:
        with np.errstate(all="ignore"):
            first = formula.get_model_matrix(rated, na_action="ignore", context={})
            second = first.model_spec.get_model_matrix(predicted, context={})
    except Exception as error:  # it may be any Python
        raise _bad_formula(error) from error
    if first.lhs.shape[1] != 1 or not first.rhs.shape[1]:
        raise InputError("The formula needs one column of numbers before ~, and a term after it.")
    tables = [pd.concat([one.rhs, one.lhs], axis=1).astype(float) for one in (first, second)]
    for table in tables:
        if not (is_finite := np.isfinite(table).all()).all():
            raise InputError(f"The formula's {is_finite.idxmin()} is not finite for every item.")
    return tables
