"""Read a user's table of new items, make their features, and find the unusual ones."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cdlearn._utils.spelling import option
from cdlearn._utils.types import Array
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
from cdlearn.features.matrix import FeatureColumns
from cdlearn.features.raw_columns import NOUNS
from cdlearn.features.schema import FeatureSchema
from cdlearn.io.file_table import DATA_FRAME, FileTable, Hints, cell_text
from cdlearn.io.options import ReadOptions, Scope
from cdlearn.io.readers import read_table
from cdlearn.model.familiarity import Familiarity
from cdlearn.model.predictor import Predictor
from cdlearn.notes import Note, warning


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
    """Fall back on the training file's sheet, header row, decimal mark and encoding if the file
    needs an answer.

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
    if schema.names:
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
    """Tell whether the table has the columns of raters or of single answers that the training table
    had.
    """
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
