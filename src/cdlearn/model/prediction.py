"""From a user's table of new items to the table of answers: read it, make the features, and name
the rows.
"""

import os
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cdlearn._utils.spelling import option
from cdlearn.datasets.own.raters import one_row_for_each_item
from cdlearn.datasets.own.roles import Roles, id_names
from cdlearn.errors import InputError, counted, listing
from cdlearn.features.encode_table import (
    EncodedTable,
    as_frame,
    encode_columns,
    encode_table,
    fitted_to,
    inherited_options,
    raw_columns_in_use,
)
from cdlearn.features.schema import FeatureSchema
from cdlearn.io.file_table import DATA_FRAME, FileTable, Hints, cell_text, name_key
from cdlearn.io.options import ReadOptions, Scope
from cdlearn.io.readers import read_table
from cdlearn.methods.base import far_features, feature_schema_of, label_schema_of, remember_table
from cdlearn.methods.foreign import unwrapped
from cdlearn.model.answers import answer_table

UNITS = ("shares", "ratings")


class Predictions(NamedTuple):
    """The answers for a table, and what there is to say about them."""

    table: pd.DataFrame
    notes: list[str]  # how the table was read, and what the answers rest on
    warnings: list[str]  # why some rows' answers are guesses, or missing


class _Items(NamedTuple):
    """A table of new items, read and encoded."""

    table: FileTable
    encoded: EncodedTable
    # The ids or, failing those, the texts or the pictures' paths.
    naming_columns: dict[str, list[str]]


def predict_table(
    estimator: Any, source: Any, units: str, level: float | None, given: ReadOptions
) -> Predictions:
    """Answer for each row of a file, a DataFrame, an array or a list of texts."""
    if units not in UNITS:
        raise InputError(f"{option('units')} must be shares or ratings; got '{units}'.")
    schema = feature_schema_of(estimator)
    if not isinstance(source, str | os.PathLike):
        source = as_frame(source, schema)
    items = _read_as_given_or_as_remembered(estimator, source, inherited_options(schema, given))
    if estimator.abilities.takes_raw_inputs and given.encoder is not None:
        estimator = _with_moved_encoder(estimator, given.encoder)
    answers = answer_table(estimator, items.encoded.X, units == "ratings", level)
    table = _with_row_names(answers, items, source)
    if table.columns.has_duplicates:
        raise InputError(
            "Two columns of the predictions would be named "
            f"'{table.columns[table.columns.duplicated()][0]}'. Rename the label or the id of "
            "that name, or ask for no interval."
        )
    doubts = [*items.encoded.doubts, *_on_far_rows(estimator, items)]
    notes = [note for note in items.table.notes if note not in doubts]
    notes += _on_the_level(estimator, units)
    if level is not None and items.encoded.n_filled:
        rows = counted(items.encoded.n_filled, "row")
        notes.append(f"The intervals of the {rows} with filled-in values are likely too narrow.")
    return Predictions(table, notes, doubts)


def _read_as_given_or_as_remembered(estimator: Any, source: Any, options: ReadOptions) -> _Items:
    """Fall back on the training file's sheet, header row, decimal mark and encoding if the file
    needs an answer.

    They are not the default, since a new file may well be laid out otherwise, and would then be
    misread.
    """
    try:
        return _read(estimator, source, options)
    except InputError as error:
        remembered = ReadOptions.from_keywords(feature_schema_of(estimator).reading)
        completed = options.completed_by(remembered, Scope.FILE)
        if completed == options:
            raise
        try:
            items = _read(estimator, source, completed)
        except InputError:
            raise error from None
    used = listing(option(name, value) for name, value in completed.given(Scope.FILE).items())
    items.table.notes.append(f"The table was read as the model's own was, with {used}.")
    return items


def _read(estimator: Any, source: Any, options: ReadOptions) -> _Items:
    schema = feature_schema_of(estimator)
    embeds = not estimator.abilities.takes_raw_inputs
    raw_names = [column.name for column in raw_columns_in_use(schema, options)]
    wanted_id = options.id or schema.id_column or ""
    expected = [*schema.numeric_names, *schema.categories, *raw_names]
    texts = [wanted_id, *id_names(wanted_id), *schema.categories, *raw_names]
    table = read_table(source, Hints(options, expected, texts, features_only=True))
    id = options.id or _part_of_id_in(table, wanted_id)
    if id and _has_a_row_for_each_rater(table, schema):
        table = one_row_for_each_item(
            table, id, fitted_to(table, schema, options, embeds).input_names
        )
    roles = Roles(table)
    roles.take_ids(id, ["group", *expected])
    if table.path != DATA_FRAME:  # whose index tells its rows apart in any case
        roles.refuse_repeated_ids("Give one row for each item.")
    if schema.names:
        encoded = encode_table(table, schema, options, embeds)
    else:
        encoded = _encode_by_position(roles, schema, options, estimator.n_features_in_)
    if roles.ids:
        return _Items(table, encoded, dict(roles.ids.columns))
    present = [name for name in raw_names if table.find(name) is not None]
    return _Items(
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
    """Tell whether the table has the columns of raters or of single answers that the training table
    had.
    """
    columns = [*filter(None, [schema.reading.get("rater")]), *schema.reading.get("long", ())]
    return any(table.find(name) is not None for name in columns)


def _encode_by_position(
    roles: Roles, schema: FeatureSchema, options: ReadOptions, n_features: int
) -> EncodedTable:
    """Take the numeric columns in their order, for a model whose features have no names."""
    features = roles.take_features({})
    if len(features.names) != n_features:
        raise InputError(
            f"{roles.table.path}: the model has {n_features} unnamed features, but the table has "
            f"{len(features.names)}."
        )
    return encode_columns(features, [], schema, options, np.arange(n_features))


def _with_moved_encoder(estimator: Any, encoder: str) -> Any:
    """Return a copy of an estimator that trains its own encoder, which finds that encoder's files
    elsewhere.
    """
    schema = feature_schema_of(estimator)
    (column,) = schema.raw_columns
    moved = copy(estimator)
    remember_table(
        moved,
        replace(schema, raw_columns=[column._replace(encoder=encoder)]),
        label_schema_of(estimator),
    )
    return moved


def _with_row_names(answers: pd.DataFrame, items: _Items, source: Any) -> pd.DataFrame:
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


def _on_far_rows(estimator: Any, items: _Items) -> list[str]:
    is_far = far_features(estimator, items.encoded.X)
    if not is_far.any():
        return []
    names: Sequence[object] = feature_schema_of(estimator).names or range(1, is_far.shape[1] + 1)
    features = [names[place] for place in np.flatnonzero(is_far.any(axis=0)).tolist()]
    rows = items.table.row_numbers[items.encoded.rows][is_far.any(axis=1)]
    return [
        f"{counted(len(rows), 'row')} with values far outside the training range, in "
        f"{listing(features, 5)}. Their predictions are guesses: check row {listing(rows)}."
    ]


def _on_the_level(estimator: Any, units: str) -> list[str]:
    """Say so if the background's level does not rest on anchors."""
    source = getattr(unwrapped(estimator), "background_source_", "anchors")
    if not label_schema_of(estimator).has_background:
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
    if source != "anchors" and units == "ratings":
        return ["The model had no anchors, so the level of these ratings may be far off."]
    return []
