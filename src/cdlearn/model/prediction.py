"""From a user's new items to the table of answers, with its rows named and its notes."""

import math
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cdlearn._utils.spelling import option
from cdlearn.errors import InputError, counted
from cdlearn.io.file_table import name_key
from cdlearn.io.options import ReadOptions
from cdlearn.methods.base import feature_schema_of, label_schema_of, remember_table
from cdlearn.methods.foreign import unwrapped
from cdlearn.model.answers import answer_table
from cdlearn.model.familiarity import Familiarity
from cdlearn.model.new_items import ReadItems, new_items

UNITS = ("shares", "ratings")


class Predictions(NamedTuple):
    """The answers for a table, and what there is to say about them."""

    table: pd.DataFrame
    notes: list[str]  # how the table was read, and what the answers rest on
    warnings: list[str]  # why some rows' answers are guesses, or missing


class Question(NamedTuple):
    """What a caller wants to know of each item."""

    units: str
    level: float | None = None
    joint: bool = False
    diagnostics: bool = False

    def check(self) -> None:
        """Refuse what cannot be answered, before any table is read."""
        if self.units not in UNITS:
            raise InputError(f"{option('units')} must be shares or ratings; got '{self.units}'.")
        if self.joint and (self.level is None or self.units != "ratings"):
            raise InputError(
                f"{option('joint')} widens the intervals of ratings, so it needs "
                f"{option('units', 'ratings')} and {option('interval', like='LEVEL')}."
            )


def usual_units(estimator: Any) -> str:
    """Return "ratings" for a model that can give them, and else "shares"."""
    labels = label_schema_of(estimator)
    gives_ratings = labels.has_units and labels.has_background and knows_its_level(estimator)
    return "ratings" if gives_ratings else "shares"


def knows_its_level(estimator: Any) -> bool:
    """Tell whether anchors or a prior set the background's level, which ratings depend on."""
    abilities = estimator.abilities
    if abilities.gives_background:
        source = getattr(unwrapped(estimator), "background_source_", "anchors")
        return abilities.takes_backgrounds and source in ("anchors", "prior")
    mean = label_schema_of(estimator).mean_background
    return mean is not None and not math.isclose(mean, 1 / (estimator.n_labels_ + 1))


def refuse_ratings_of_no_level(estimator: Any) -> None:
    """Shares say nothing of how strong an item is, so its ratings would be made up."""
    if not knows_its_level(estimator):
        raise InputError(
            "This model learned from no anchors and had no prior, so it gives shares and no "
            f"ratings. Fit the default method with some rated items ({option('anchors')}), or with "
            f"their mean background ({option('prior')})."
        )


def predict_table(
    estimator: Any,
    familiarity: Familiarity | None,
    source: Any,
    question: Question,
    given: ReadOptions,
) -> Predictions:
    """Answer for each row of a file, a DataFrame, an array or a list of texts."""
    question.check()
    labels = label_schema_of(estimator)
    if question.units == "ratings" and labels.has_units and labels.has_background:
        refuse_ratings_of_no_level(estimator)
    if question.diagnostics and familiarity is None:
        raise InputError(
            f"This model holds no summary of its training items, which {option('diagnostics')} "
            "needs. One from `cdlearn fit` or `cdlearn.fit` does: fit it again."
        )
    items = new_items(estimator, familiarity, source, given)
    if estimator.abilities.takes_raw_inputs and given.encoder is not None:
        estimator = _with_moved_encoder(estimator, given.encoder)
    X = items.read.encoded.X
    answers = answer_table(
        estimator, X, question.units == "ratings", question.level, question.joint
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
    notes = [note for note in items.read.table.notes if note not in items.doubts]
    if is_seen.any():
        notes.append(
            f"The model was fitted on {counted(is_seen.sum(), 'item')} of these, marked in the "
            "column 'seen', so their predictions are better than new items' will be. `fit` gives "
            f"held-out ones with {option('out_of_fold')}."
        )
    notes += _on_the_level(estimator, question.units)
    notes += _on_the_intervals(question, estimator.n_labels_, items.read.encoded.n_filled)
    return Predictions(table, notes, items.doubts)


def refuse_repeated_headings(table: pd.DataFrame, what: str) -> None:
    """Refuse a table in which a label's name clashes with one that we add."""
    if table.columns.has_duplicates:
        raise InputError(
            f"Two columns of {what} would be named "
            f"'{table.columns[table.columns.duplicated()][0]}'. Rename the label or the id of "
            "that name."
        )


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


def _on_the_intervals(question: Question, n_labels: int, n_filled: int) -> list[str]:
    if question.level is None:
        return []
    notes = []
    share = f"{100 * question.level:g}% of items"
    if question.joint:
        notes.append(f"The intervals hold all labels at once for {share}.")
    elif question.units == "ratings" and n_labels > 1:
        notes.append(
            f"Each label's interval holds for {share}. Fewer have all their labels within; "
            f"{option('joint')} gives intervals for that."
        )
    if n_filled:
        rows = counted(n_filled, "row")
        notes.append(f"The intervals of the {rows} with filled-in values are likely too narrow.")
    return notes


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
    if source == "prior" and units == "ratings":
        return ["The level of these ratings is that of the prior, since the model had no anchors."]
    return []
