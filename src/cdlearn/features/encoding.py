"""Turn a table of new items into the features that a fitted estimator expects."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from cdlearn._utils.arrays import Array
from cdlearn._utils.spelling import option
from cdlearn.errors import InputError, counted, listing
from cdlearn.features.columns import FeatureColumns, Gaps, RawCells, complete_rows, indicators
from cdlearn.features.embeddings.embed import embed
from cdlearn.features.schema import NOUNS, FeatureSchema, RawColumn, split_encoders
from cdlearn.io.options import ReadOptions, Scope, as_names
from cdlearn.io.table import FileTable
from cdlearn.notes import Note, warning

# The schema holds the first three as they were resolved. Rows are left out only where that is asked
# for anew.
_NOT_INHERITED = ("id", "text", "image", "missing")


class EncodedTable(NamedTuple):
    """The features of a table's rows."""

    X: Array
    rows: Array  # the table's rows that were kept
    n_filled: int  # how many of them had a value filled in
    doubts: list[Note]  # the warnings on how far a prediction can be trusted
    is_strange: Array  # marks the kept rows with a new level, or with a text that cannot be read


def inherited_options(schema: FeatureSchema, given: ReadOptions) -> ReadOptions:
    """Complete a caller's options by those that the training table's items were read with."""
    remembered = {
        name: value for name, value in schema.reading.items() if name not in _NOT_INHERITED
    }
    return given.completed_by(ReadOptions.from_keywords(remembered), Scope.ITEMS)


def as_frame(X: Any, schema: FeatureSchema) -> pd.DataFrame:
    """Name the columns of an array or a list.

    A single text or path is one row, and a list of them is one column.
    """
    if isinstance(X, pd.DataFrame):
        return X
    is_records = isinstance(X, list) and bool(X) and isinstance(X[0], Mapping)
    if is_records or isinstance(X, Mapping):
        return pd.DataFrame(X)
    index = X.index if isinstance(X, pd.Series) else None
    if sparse.issparse(X):
        X = X.toarray()
    elif isinstance(X, str | os.PathLike):
        X = [X]
    cells = X if isinstance(X, np.ndarray) else np.array(X, dtype=object)
    if cells.ndim == 1:
        cells = cells[:, None]
    if cells.ndim != 2:
        raise InputError(
            f"The model takes a table with a row for each item; got a {type(X).__name__}."
        )
    if not schema.input_names:
        return pd.DataFrame(cells, index).infer_objects()
    with_indicators = replace(schema, categories={}).input_names
    for names in (with_indicators, schema.input_names, schema.names):
        if cells.shape[1] == len(names):
            return pd.DataFrame(cells, index, list(names)).infer_objects()
    raise InputError(
        f"The model needs the columns {listing(schema.input_names)}. Give a DataFrame that has "
        "them."
    )


def raw_columns_in_use(schema: FeatureSchema, options: ReadOptions) -> list[RawColumn]:
    """Return the schema's raw columns, with any names and encoder that the options give."""
    names = {"text": options.text, "image": options.image}
    for kind, name in names.items():
        if name is not None and kind not in [column.kind for column in schema.raw_columns]:
            raise InputError(
                f"The model was fitted without {option(kind)}, so it takes no {NOUNS[kind]}s."
            )
    if options.encoder is not None and not schema.raw_columns:
        raise InputError("The model was fitted without an encoder.")
    kinds = [column.kind for column in schema.raw_columns]
    encoders = split_encoders(options.encoder, kinds)
    new_names = [names[kind] for kind in kinds]
    if options.text is not None and (n_texts := kinds.count("text")) > 1:
        if len(as_names(options.text)) != n_texts:
            raise InputError(
                f"The model takes {n_texts} columns of texts, so {option('text')} names as many."
            )
        new_names[:n_texts] = as_names(options.text)
    return [
        column.with_encoder(encoder)._replace(
            name=name or column.name, precision=options.precision or column.precision
        )
        for column, name, encoder in zip(schema.raw_columns, new_names, encoders, strict=True)
    ]


def fitted_to(
    table: FileTable, schema: FeatureSchema, options: ReadOptions, embeds: bool = True
) -> FeatureSchema:
    """Return the schema as it applies to this table, or say which columns are missing."""
    schema = schema.with_raw_columns(raw_columns_in_use(schema, options))
    adjusted = schema.for_table(lambda name: table.find(name) is not None)
    if not embeds:  # embeddings are of no use to an estimator that trains its own encoder
        adjusted = replace(adjusted, raw_columns=schema.raw_columns)
    if absent := [name for name in adjusted.input_names if table.find(name) is None]:
        advice = ""
        if absent[-1] in [column.name for column in schema.raw_columns]:
            advice = (
                f" If the table has another name for it, give {option('text')} or "
                f"{option('image')}."
            )
        raise InputError(
            f"{table.path}: the model needs the columns {listing(absent)}, which are "
            f"missing.{advice}"
        )
    return adjusted


def encode_table(
    table: FileTable, schema: FeatureSchema, options: ReadOptions, embeds: bool = True
) -> EncodedTable:
    """Find the schema's columns by name, and make the features from them.

    Without `embeds`, the last column of X holds the texts or pictures themselves. The table's notes
    are added to.
    """
    schema = fitted_to(table, schema, options, embeds)
    levels = {table.column(name): levels for name, levels in schema.categories.items()}
    features = FeatureColumns(table, list(map(table.column, schema.numeric_names)), levels)
    cells = [RawCells.read(table, column, options.missing) for column in schema.raw_columns]
    # The matrix has the numeric columns first, and the estimator may have had its features in
    # another order.
    places = pd.Index(schema.names).get_indexer([*schema.numeric_names, *schema.indicator_names])
    X, rows, n_filled, doubts, is_strange = encode_columns(features, cells, schema, options, places)
    X = X[:, np.argsort(places)]
    for column in cells:
        if not embeds:
            X = np.column_stack([X.astype(object), column.items[rows]])
            continue
        embedded = embed(column.column, list(column.items[rows]), options.accelerator or "cpu")
        notes = embedded.notes(table.row_numbers[rows])
        doubts += notes
        is_strange |= np.array([remarks.is_unreadable for remarks in embedded.remarks])
        X = np.hstack([X, embedded.X])
    return EncodedTable(X, rows, n_filled, doubts, is_strange)


def encode_columns(
    features: FeatureColumns,
    cells: Sequence[RawCells],
    schema: FeatureSchema,
    options: ReadOptions,
    places: Array,
) -> EncodedTable:
    """Return the numbers and categories of the rows that can be kept.

    `places` says which feature each one is.
    """
    table = features.table
    X = features.values()
    gaps = np.isnan(X)
    doubts = []
    has_new_level = np.zeros(len(X), dtype=bool)
    for column, levels in features.levels.items():
        if (is_new := indicators(table, column, levels).is_new_level).any():
            gaps[np.ix_(is_new, np.equal(features.columns, column))] = False
            has_new_level |= is_new
            doubts.append(
                warning(
                    "new-level",
                    f"Training never saw {listing(dict.fromkeys(table.columns[column][is_new]))} "
                    f"in '{table.names[column]}' ({counted(is_new.sum(), 'row')}). A new level "
                    "counts as a mix of the known ones.",
                    rows=table.row_numbers[is_new],
                )
            )
    policy = options.missing or ("impute" if schema.fills_gaps else None)
    all_gaps = [
        Gaps(gaps, table, features.columns, can_be_filled=True),
        *(column.gaps for column in cells),
    ]
    n_earlier_notes = len(table.notes)
    is_kept = complete_rows(all_gaps, policy)
    if not is_kept.all():
        left_out = table.notes.pop(n_earlier_notes)
        doubts.append(warning(left_out.code, left_out, left_out.rows, left_out.option))
    X = X[is_kept]
    n_filled = int(np.isnan(X).any(axis=1).sum())
    if n_filled:
        if schema.means is None:
            raise InputError(
                "This model holds no means to fill gaps with. Fit it again, or give "
                f"{option('missing', 'drop')}."
            )
        X = np.where(np.isnan(X), np.asarray(schema.means)[places], X)
    return EncodedTable(X, np.flatnonzero(is_kept), n_filled, doubts, has_new_level[is_kept])
