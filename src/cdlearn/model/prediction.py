"""From a user's new items to the table of answers, with its rows named and its notes."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cdlearn._utils.spelling import option
from cdlearn.errors import InputError, counted
from cdlearn.io.file_table import name_key
from cdlearn.io.options import ReadOptions
from cdlearn.io.outputs import refuse_repeated_headings
from cdlearn.methods.foreign import unwrapped
from cdlearn.model.familiarity import Familiarity
from cdlearn.model.new_items import ReadItems, new_items
from cdlearn.model.predictor import Predictor
from cdlearn.notes import Note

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

    def check(self) -> None:
        """Refuse what cannot be answered, before any table is read."""
        if self.units not in UNITS:
            raise InputError(f"{option('units')} must be shares or ratings; got '{self.units}'.")
        if self.joint and (self.level is None or self.units != "ratings"):
            raise InputError(
                f"{option('joint')} widens the intervals of ratings, so it needs "
                f"{option('units', 'ratings')} and {option('interval', like='LEVEL')}."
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
    items = new_items(predictor, familiarity, source, given)
    if predictor.estimator.abilities.takes_raw_inputs and given.encoder is not None:
        predictor = predictor.with_moved_encoder(given.encoder)
    X = items.read.encoded.X
    answers = predictor.table(X, question.units == "ratings", question.level, question.joint)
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
    notes += _on_the_intervals(question, predictor.estimator.n_labels_, items.read.encoded.n_filled)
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


def _on_the_intervals(question: Question, n_labels: int, n_filled: int) -> list[Note]:
    if question.level is None:
        return []
    notes = []
    share = f"{100 * question.level:g}% of items"
    if question.joint:
        notes.append(Note("joint-intervals", f"The intervals hold all labels at once for {share}."))
    elif question.units == "ratings" and n_labels > 1:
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
