"""From a user's new items to the table of answers, with its rows named and its notes."""

import os
from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cdlearn._utils.arrays import Array
from cdlearn._utils.spelling import option
from cdlearn.datasets.own.raters import one_row_for_each_item
from cdlearn.datasets.own.roles import Roles, id_names
from cdlearn.errors import InputError, counted, listing
from cdlearn.features.columns import FeatureColumns
from cdlearn.features.encoding import (
    EncodedTable,
    as_frame,
    encode_columns,
    encode_table,
    fitted_to,
    inherited_options,
    raw_columns_in_use,
)
from cdlearn.features.schema import NOUNS, FeatureSchema
from cdlearn.io.options import ReadOptions, Scope
from cdlearn.io.outputs import refuse_repeated_headings
from cdlearn.io.readers import read_table
from cdlearn.io.table import DATA_FRAME, FileTable, Hints, cell_text, name_key
from cdlearn.methods.adapters.foreign import unwrapped
from cdlearn.model.familiarity import Familiarity
from cdlearn.model.predictor import Predictor
from cdlearn.notes import Note, warning

# Read a user's table of new items, make their features, and find the unusual ones.


class ReadItems(NamedTuple):
    """A table of new items, read and encoded."""

    table: FileTable
    encoded: EncodedTable
    # The ids or, failing those, the texts or the pictures' paths.
    naming_columns: dict[str, list[str]]


class NewItems(NamedTuple):
    """Items that are ready to be predicted."""

    source: Any  # the path or the DataFrame that they came from
    read: ReadItems
    is_unusual: Array
    doubts: list[Note]  # why some rows' answers will be guesses, or missing
    row_numbers: Array


def new_items(
    predictor: Predictor, familiarity: Familiarity | None, source: Any, given: ReadOptions
) -> NewItems:
    """Take a file, a DataFrame, an array or a list of texts."""
    schema = predictor.features
    if schema.has_no_features:
        raise InputError(
            "This model was fitted on votes with no features, so it cannot predict new items. Its "
            f"own items' ratings come from `fit`, with {option('item_ratings')}."
        )
    if not isinstance(source, str | os.PathLike):
        source = as_frame(source, schema)
    read = _read_as_given_or_as_remembered(predictor, source, inherited_options(schema, given))
    X = read.encoded.X
    is_far = predictor.far_features(X)
    is_unlike = familiarity.is_unusual(X) if familiarity else np.zeros(len(X), dtype=bool)
    row_numbers = read.table.row_numbers[read.encoded.rows]
    doubts = [
        *read.encoded.doubts,
        *_on_far_rows(schema, is_far, row_numbers),
        *_on_unlike_rows(schema, is_unlike, row_numbers),
    ]
    is_unusual = is_unlike | is_far.any(axis=1) | read.encoded.is_strange
    return NewItems(source, read, is_unusual, doubts, row_numbers)


def _read_as_given_or_as_remembered(
    predictor: Predictor, source: Any, options: ReadOptions
) -> ReadItems:
    """Read a file, with the training file's layout if it cannot be read without.

    They are not the default, since a new file may well be laid out otherwise, and would then be
    misread.
    """
    try:
        return _read(predictor, source, options)
    except InputError as error:
        remembered = ReadOptions.from_keywords(predictor.features.reading)
        completed = options.completed_by(remembered, Scope.FILE)
        if completed == options:
            raise
        try:
            items = _read(predictor, source, completed)
        except InputError:
            raise error from None
    used = listing(option(name, value) for name, value in completed.given(Scope.FILE).items())
    items.table.notes.append(
        Note("read-as-training", f"The table was read as the model's own was, with {used}.")
    )
    return items


def _read(predictor: Predictor, source: Any, options: ReadOptions) -> ReadItems:
    schema = predictor.features
    embeds = not predictor.estimator.abilities.takes_raw_inputs
    raw_names = [column.name for column in raw_columns_in_use(schema, options)]
    wanted_id = options.id or schema.id_column or ""
    expected = [*schema.numeric_names, *schema.categories, *raw_names]
    texts = [wanted_id, *id_names(wanted_id), *schema.categories, *raw_names]
    # Any row may be asked about, even one that looks like a total.
    hints = Hints(
        options, expected, texts, features_only=True, keeps_totals=True, raw_names=raw_names
    )
    table = read_table(source, hints).meeting(options.where)
    id = options.id or _part_of_id_in(table, wanted_id)
    if id and _has_a_row_for_each_rater(table, schema):
        table = one_row_for_each_item(
            table, id, fitted_to(table, schema, options, embeds).input_names
        )
    roles = Roles(table)
    roles.take_ids(id, ["group", *expected])
    if table.path != DATA_FRAME:  # whose index tells its rows apart in any case
        roles.refuse_repeated_ids("Give one row for each item.")
    if schema.names or schema.raw_columns:
        encoded = encode_table(table, schema, options, embeds)
    else:
        encoded = _encode_by_position(roles, schema, options, predictor.estimator.n_features_in_)
    if roles.ids:
        return ReadItems(table, encoded, dict(roles.ids.columns))
    present = [name for name in raw_names if table.find(name) is not None]
    return ReadItems(
        table,
        encoded,
        {name: list(map(cell_text, table.columns[table.column(name)])) for name in present},
    )


def _part_of_id_in(table: FileTable, id: str) -> str | None:
    """Return as much of the training table's id as this table has. New items need none."""
    if id and table.find(id) is not None:
        return id
    return ",".join(name for name in id_names(id) if table.find(name) is not None) or None


def _has_a_row_for_each_rater(table: FileTable, schema: FeatureSchema) -> bool:
    """Tell whether the table has the training table's columns of raters or single answers."""
    reading = schema.reading
    columns = [
        *filter(None, [reading.get("rater")]),
        *reading.get("long", ()),
        *reading.get("votes", ()),
    ]
    return any(table.find(name) is not None for name in columns)


def _encode_by_position(
    roles: Roles, schema: FeatureSchema, options: ReadOptions, n_features: int
) -> EncodedTable:
    """Take the numeric columns in their order, for a model whose features have no names."""
    features = FeatureColumns(roles.table, roles.take_numeric(), {})
    if len(features.names) != n_features:
        raise InputError(
            f"{roles.table.path}: the model has {n_features} unnamed features, but the table has "
            f"{len(features.names)}."
        )
    return encode_columns(features, [], schema, options, np.arange(n_features))


def _on_far_rows(schema: FeatureSchema, is_far: Array, row_numbers: Array) -> list[Note]:
    if not is_far.any():
        return []
    names: Sequence[object] = schema.names or range(1, is_far.shape[1] + 1)
    features = [names[place] for place in np.flatnonzero(is_far.any(axis=0)).tolist()]
    rows = row_numbers[is_far.any(axis=1)]
    return [
        warning(
            "far-rows",
            f"{counted(len(rows), 'row')} with values far outside the training range, in "
            f"{listing(features, 5)}. Their predictions are guesses: check row {listing(rows)}.",
            rows,
        )
    ]


def _on_unlike_rows(schema: FeatureSchema, is_unlike: Array, row_numbers: Array) -> list[Note]:
    if not is_unlike.any():
        return []
    noun = " or ".join(NOUNS[column.kind] for column in schema.raw_columns)
    return [
        warning(
            "unlike-rows",
            f"{counted(is_unlike.sum(), 'row')} of {len(is_unlike):,} with a {noun} unlike those "
            "in training. Their predictions may be guesses: check row "
            f"{listing(row_numbers[is_unlike])}. About 1 ordinary item in 100 is named too. "
            f"{option('diagnostics')} marks them all.",
            row_numbers[is_unlike],
            "diagnostics",
        )
    ]


UNITS = ("shares", "ratings")


class Predictions(NamedTuple):
    """The answers for a table, and what there is to say about them."""

    table: pd.DataFrame
    notes: list[Note]  # how the table was read, and what the answers rest on
    warnings: list[Note]  # why some rows' answers are guesses, or missing


class Question(NamedTuple):
    """What a caller wants to know of each item."""

    units: str
    level: float | None = None
    joint: bool = False
    diagnostics: bool = False
    raters: int | None = None

    def check(self) -> None:
        """Refuse what cannot be answered, before any table is read."""
        if self.units not in UNITS:
            raise InputError(f"{option('units')} must be shares or ratings; got '{self.units}'.")
        if self.joint and (self.level is None or self.units != "ratings"):
            raise InputError(
                f"{option('joint')} widens the intervals of ratings, so it needs "
                f"{option('units', 'ratings')} and {option('interval', like='LEVEL')}."
            )
        if self.raters is not None and not (isinstance(self.raters, Integral) and self.raters > 0):
            raise InputError(f"{option('raters')} must be a whole number from 1.")
        if self.raters is not None and self.level is None:
            raise InputError(
                f"{option('raters')} is for intervals, so give {option('interval', like='LEVEL')}."
            )


def predict_table(
    predictor: Predictor,
    familiarity: Familiarity | None,
    source: Any,
    question: Question,
    given: ReadOptions,
) -> Predictions:
    """Answer for each row of a file, a DataFrame, an array or a list of texts."""
    question.check()
    labels = predictor.labels
    if question.units == "ratings" and labels.has_units and labels.has_background:
        predictor.refuse_ratings_of_no_level()
    if question.diagnostics and familiarity is None:
        raise InputError(
            f"This model holds no summary of its training items, which {option('diagnostics')} "
            "needs. One from `cdlearn fit` or `cdlearn.fit` does: fit it again."
        )
    if question.raters is not None and predictor.usual_raters is None:
        raise InputError(
            "This model does not know how far raters differ, so its intervals hold only for panels "
            f"like those of its table. Fit it on each rater's answers, with {option('rater')}."
        )
    items = new_items(predictor, familiarity, source, given)
    if predictor.estimator.abilities.takes_raw_inputs and given.encoder is not None:
        predictor = predictor.with_moved_encoder(given.encoder)
    X = items.read.encoded.X
    answers = predictor.table(
        X, question.units == "ratings", question.level, question.joint, question.raters
    )
    if familiarity and question.diagnostics:
        diagnostics = pd.DataFrame(
            {"unusual": items.is_unusual, "nearest": familiarity.nearest_names(X)}
        )
        answers = pd.concat([answers, diagnostics], axis=1)
    is_seen = familiarity.is_seen(X) if familiarity else np.zeros(len(X), dtype=bool)
    if is_seen.any():
        answers = pd.concat([answers, pd.DataFrame({"seen": is_seen})], axis=1)
    table = _with_row_names(answers, items.read, items.source)
    refuse_repeated_headings(table, "the predictions")
    notes = list(items.read.table.notes)
    if is_seen.any():
        notes.append(
            Note(
                "seen",
                f"The model was fitted on {counted(is_seen.sum(), 'item')} of these, marked in "
                "the column 'seen', so their predictions are better than new items' will be. "
                f"`fit` gives held-out ones with {option('out_of_fold')}.",
                rows=items.row_numbers[is_seen],
                option="out_of_fold",
            )
        )
    notes += [Note("level", text) for text in _on_the_level(predictor, question.units)]
    notes += _on_the_intervals(question, predictor, items.read.encoded.n_filled)
    return Predictions(table, notes, items.doubts)


def _with_row_names(answers: pd.DataFrame, items: ReadItems, source: Any) -> pd.DataFrame:
    """Put the columns that name the rows first.

    A DataFrame keeps its index, and the types of those columns.
    """
    rows = items.encoded.rows
    if not isinstance(source, pd.DataFrame):
        names = pd.DataFrame(
            {
                name: np.array(cells, dtype=object)[rows]
                for name, cells in items.naming_columns.items()
            }
        )
        return pd.concat([names, answers], axis=1)
    kept = source.iloc[items.table.row_numbers[rows]]
    places = {name_key(str(name)): place for place, name in enumerate(source.columns)}
    wanted = [places[name_key(name)] for name in items.naming_columns if name_key(name) in places]
    table = pd.concat([kept.iloc[:, wanted].reset_index(drop=True), answers], axis=1)
    return table.set_axis(kept.index)


def _on_the_intervals(question: Question, predictor: Predictor, n_filled: int) -> list[Note]:
    if question.level is None:
        return []
    notes = [on_panel(predictor, question.raters)] if question.units == "ratings" else []
    share = f"{100 * question.level:g}% of items"
    if question.joint:
        notes.append(Note("joint-intervals", f"The intervals hold all labels at once for {share}."))
    elif question.units == "ratings" and predictor.estimator.n_labels_ > 1:
        notes.append(
            Note(
                "single-intervals",
                f"Each label's interval holds for {share}. Fewer have all their labels within; "
                f"{option('joint')} gives intervals for that.",
                option="joint",
            )
        )
    if n_filled:
        rows = counted(n_filled, "row")
        notes.append(
            Note(
                "narrow-intervals",
                f"The intervals of the {rows} with filled-in values are likely too narrow.",
            )
        )
    return notes


def on_panel(predictor: Predictor, raters: int | None = None) -> Note:
    """Say whose mean rating the intervals of new items hold."""
    if (usual := predictor.usual_raters) is None:
        text = "The intervals are for the mean of as many raters as the model's own items had."
        return Note("panel", text)
    if raters is not None:
        return Note("panel", f"The intervals are for the mean of {counted(raters, 'rater')}.")
    panel = counted(int(usual.max()), "rater")
    if np.ptp(usual):
        panel = f"{usual.min():g} to {panel}, by label"
    text = f"The intervals are for the mean of {panel}, as was usual in training."
    return Note(
        "panel", f"{text} `predict` takes another {option('raters', like='N')}.", option="raters"
    )


def _on_the_level(predictor: Predictor, units: str) -> list[str]:
    """Say so if the background's level does not rest on anchors."""
    estimator, source = predictor.estimator, predictor.background_source
    if not predictor.labels.has_background:
        return [
            "The model comes from the standard protocol, which has no background: that column is 0."
        ]
    if not estimator.abilities.gives_background:
        return [
            f"{type(unwrapped(estimator)).__name__} predicts no background. Every row has the "
            "anchors' mean, or 1 / (labels + 1) if there were none."
        ]
    if source == "assumption":
        return [
            "The model had no scale, anchors or prior, so the background's level is an assumption."
        ]
    if source == "prior" and units == "ratings":
        return ["The level of these ratings is that of the prior, since the model had no anchors."]
    return []
