"""Apply a saved model to a file."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from cdlearn._utils.simplex import output_names
from cdlearn._utils.types import Array
from cdlearn.datasets.own.roles import Roles, id_names
from cdlearn.errors import InputError, counted, listing
from cdlearn.features.embeddings.embed import encode
from cdlearn.features.gaps import Gaps, complete_rows
from cdlearn.features.matrix import Features, indicator_names, indicators
from cdlearn.features.raw_cells import RawCells
from cdlearn.features.raw_columns import NOUNS, RawColumn, split_encoders
from cdlearn.features.sizes import far_cells
from cdlearn.io.file_table import Hints, cell_text
from cdlearn.io.readers import read_table
from cdlearn.io.writing import free_table_path, is_prediction, write_table
from cdlearn.model.storage import SavedModel

UNITS = ("shares", "ratings")


@dataclass(frozen=True)
class Request:
    id: str | None
    missing: str | None
    units: str
    level: float | None
    text: str | None = None
    image: str | None = None
    encoder: str | None = None
    accelerator: str | None = None


def predict_file(model_path: Path, file: Path, out: Path, allow: str | None, hints: Hints, asked: Request) -> list[str]:
    """Write the predictions, and return lines for the user."""
    if asked.units not in UNITS:
        raise InputError(f"--units must be shares or ratings; got '{asked.units}'.")
    saved = SavedModel.read(model_path, allow)
    model = saved.estimator
    columns = output_names(saved.label_names, model.n_labels_)
    path = free_table_path(out, [file, model_path], partial(is_prediction, label_names=columns[:-1]), "predictions")
    raw_columns = _raw_columns(saved, asked)
    roles, features = _read(saved, file, hints, asked.id, [column.name for column in raw_columns])
    table = roles.table
    cells = [RawCells.read(table, column, asked.missing) for column in raw_columns]
    X, rows, n_filled = _without_gaps(saved, features, cells, asked.missing)
    predictions = _predictions(saved, _model_input(saved, X, cells, rows, asked.accelerator or "cpu"), asked)
    for name, values in reversed(_row_names(roles, raw_columns).items()):
        predictions.insert(0, name, np.array(values, dtype=object)[rows], allow_duplicates=True)
    write_table(predictions, path, out)

    if not saved.has_background:
        table.notes.append("The model comes from the standard protocol, which has no background: that column is 0.")
    elif not hasattr(model, "predict_concentration"):
        table.notes.append(
            f"{type(model).__name__} predicts no background. Every row has the anchors' mean, or 1 / (labels + 1) "
            "if there were none."
        )
    elif getattr(model, "background_source_", None) == "assumption":
        table.notes.append("The model had no scale, anchors or prior, so the background's level is an assumption.")
    elif getattr(model, "background_source_", "anchors") != "anchors" and asked.units == "ratings":
        table.notes.append("The model had no anchors, so the level of these ratings may be far off.")
    if asked.level is not None and n_filled:
        table.notes.append(
            f"The intervals of the {counted(n_filled, 'row')} with filled-in values are likely too narrow."
        )
    lines = [f"Note: {note}" for note in table.notes]
    if hasattr(model, "feature_range_") and (far := far_cells(X, model.feature_range_[:, : X.shape[1]])).any():
        names, odd_rows = np.array(features.names)[far.any(axis=0)], table.row_numbers[rows][far.any(axis=1)]
        lines.append(
            f"Warning: {counted(len(odd_rows), 'row')} with values far outside the training range, in "
            f"{listing(names, 5)}. Their predictions are guesses: check row {listing(odd_rows)}."
        )
    return [*lines, f"Wrote {len(predictions)} predictions to {out}."]


def _raw_columns(saved: SavedModel, asked: Request) -> list[RawColumn]:
    """The model's, under the names that this file has for them, and with the encoder where it is now."""
    names = {"text": asked.text, "image": asked.image}
    for kind, name in names.items():
        if name is not None and kind not in [column.kind for column in saved.raw_columns]:
            raise InputError(f"The model was fitted without --{kind}, so it takes no {NOUNS[kind]}s.")
    if asked.encoder is not None and not saved.raw_columns:
        raise InputError("The model was fitted without an encoder.")
    encoders = split_encoders(asked.encoder, len(saved.raw_columns))
    return [
        column._replace(name=names[column.kind] or column.name, encoder=encoder or column.encoder)
        for column, encoder in zip(saved.raw_columns, encoders, strict=True)
    ]


def _read(saved: SavedModel, file: Path, hints: Hints, id: str | None, raw: list[str]) -> tuple[Roles, Features]:
    coded = {feature for name, levels in saved.categories.items() for feature in indicator_names(name, levels)}
    coded |= {feature for column in saved.raw_columns for feature in column.feature_names}
    numeric = [name for name in saved.feature_names if name not in coded]
    needed, wanted_id = [*numeric, *saved.categories, *raw], id or saved.id_column or ""
    texts = [wanted_id, *id_names(wanted_id), *saved.categories, *raw]
    table = read_table(file, replace(hints, names=needed, texts=texts, features_only=True))
    present = [name for name in id_names(wanted_id) if table.find(name) is not None]
    saved_id = wanted_id if wanted_id and table.find(wanted_id) is not None else ",".join(present) or None
    roles = Roles(table)
    roles.take_ids(id or saved_id, ["group", *needed], if_repeated="Give one row for each item.")
    if absent := [name for name in needed if table.find(name) is None]:
        advice = " If the file has another name for it, give --text or --image." if absent[-1] in raw else ""
        raise InputError(f"{file}: the model needs the columns {listing(absent)}, which are missing.{advice}")
    if needed:
        levels = {table.column(name): found for name, found in saved.categories.items()}
        return roles, Features(table, list(map(table.column, numeric)), levels)
    features, count = roles.take_features({}), saved.estimator.n_features_in_
    if len(features.names) != count:
        raise InputError(f"{file}: the model has {count} unnamed features, but the file has {len(features.names)}.")
    return roles, features


def _without_gaps(
    saved: SavedModel, features: Features, cells: list[RawCells], missing: str | None
) -> tuple[Array, Array, int]:
    """The features of the rows that are kept, those rows, and how many of them were filled in."""
    table, X = features.table, features.values()
    gaps = np.isnan(X)
    for column, levels in features.levels.items():
        if (new := indicators(table, column, levels)[1]).any():
            gaps[np.ix_(new, np.equal(features.columns, column))] = False
            table.notes.append(
                f"Training never saw {listing(dict.fromkeys(table.columns[column][new]))} in '{table.names[column]}' "
                f"({counted(new.sum(), 'row')}). A new level counts as a mix of the known ones."
            )
    policy = missing or ("impute" if saved.fills_gaps else None)
    kept = complete_rows([Gaps(gaps, table, features.columns, can_be_filled=True), *(c.gaps for c in cells)], policy)
    X = X[kept]
    if n_filled := int(np.isnan(X).any(axis=1).sum()):
        if saved.feature_means is None:
            raise InputError("This model holds no means to fill gaps with. Fit it again, or give --missing drop.")
        X = np.where(np.isnan(X), saved.feature_means[: X.shape[1]], X)
    return X, np.flatnonzero(kept), n_filled


def _model_input(
    saved: SavedModel, X: Array, cells: list[RawCells], rows: Array, accelerator: str
) -> Array | pd.DataFrame:
    """X, followed by these rows' texts and pictures: as features, unless the model takes them as they are."""
    if getattr(saved.estimator, "reads_raw", False):
        (own,), (given,) = saved.raw_columns, cells
        saved.estimator.raw_columns_ = [own._replace(encoder=given.column.encoder)._asdict()]
        return np.column_stack([X.astype(object), given.items[rows]])
    for given in cells:
        encoded = encode(given.column, list(given.items[rows]), accelerator)
        given.gaps.table.notes += encoded.notes
        X = np.hstack([X, encoded.X])
    return pd.DataFrame(X, columns=saved.feature_names) if saved.feature_names else X


def _row_names(roles: Roles, raw_columns: list[RawColumn]) -> dict[str, list[str]]:
    """Without ids, the texts or the pictures' paths tell the rows apart."""
    if roles.ids:
        return dict(roles.ids.columns)
    table = roles.table
    return {column.name: list(map(cell_text, table.columns[table.column(column.name)])) for column in raw_columns}


def _predictions(saved: SavedModel, X: Array | pd.DataFrame, asked: Request) -> pd.DataFrame:
    model, as_ratings = saved.estimator, asked.units == "ratings"
    if not saved.has_background and (as_ratings or asked.level is not None):
        raise InputError("This model comes from the standard protocol, so it gives no ratings and no intervals.")
    names, values = output_names(saved.label_names, model.n_labels_), saved.concentration(X)
    if as_ratings:
        values = np.column_stack([saved.in_units(values[:, :-1]), values[:, -1]])
    if asked.level is not None:
        if not hasattr(model, "concentration_limits"):
            raise InputError(f"{type(model).__name__} gives no intervals. AnchoredCDL does.")
        limits = model.concentration_limits(X, asked.level, of_labels=as_ratings)
        bounded, ends = ["background"], limits[..., -1:]
        if as_ratings:
            bounded, ends = bounded + names[:-1], np.concatenate([ends, saved.in_units(limits[..., :-1])], axis=2)
        names += [f"{name}_{end}" for name in bounded for end in ("low", "high")]
        values = np.hstack([values, ends.transpose(1, 2, 0).reshape(len(values), -1)])
    return pd.DataFrame(values.round(_decimals(saved)) if as_ratings else values, columns=names)


def _decimals(saved: SavedModel) -> int:
    """Four, or as many as the ends of the scale have, so that rounding takes no rating off it."""
    ends = saved.scale or (saved.whole or 1,)
    return max(4, *(len(np.format_float_positional(end).partition(".")[2]) for end in ends))
