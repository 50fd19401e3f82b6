"""From a user's files in any layout to a row for each item, and the file of anchors."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cdlearn._utils.arrays import Array
from cdlearn._utils.spelling import option
from cdlearn.datasets.dataset import Dataset, item_numbers, label_names
from cdlearn.datasets.own.answers import with_a_row_for_each_vote, with_numeric_answers
from cdlearn.datasets.own.labels import LabelSpec
from cdlearn.datasets.own.raters import AveragedItems, average_by_item
from cdlearn.datasets.own.reshaping import (
    ReadTable,
    headings_by_pattern,
    stacked,
    unwidened,
    without_dropped_raters,
    without_rows_of_no_item,
)
from cdlearn.datasets.own.roles import Ids, Roles, id_columns, id_names, match_ids
from cdlearn.errors import InputError, counted, listing
from cdlearn.io.numbers import looks_numeric
from cdlearn.io.options import ReadOptions
from cdlearn.io.readers import read_table
from cdlearn.io.table import RECIPES, FileTable, Hints, cell_text
from cdlearn.notes import Note


class ItemTable(NamedTuple):
    """A table with a row for each item, whose columns are yet to get their roles."""

    roles: Roles
    options: ReadOptions  # as they apply to it
    averaged: AveragedItems | None  # if it was made from several rows for each item


def read_tables(
    files: Any, options: ReadOptions, expected: Sequence[str], texts: Sequence[str]
) -> ReadTable:
    """Read one table, or a list of them with one for each rater."""
    sources = list(files) if isinstance(files, list | tuple) else [files]
    if not sources:
        raise InputError("No file was given.")
    texts = [*texts, *options.votes, *filter(None, [options.rater]), *(options.long or ())[:1]]
    tables = [read_table(source, Hints(options, expected, texts)) for source in sources]
    rejoined = tables[0].rejoined
    options = replace(
        options,
        labels=rejoined(options.labels),
        ignore=rejoined(options.ignore),
        categorical=rejoined(options.categorical),
        votes=rejoined(options.votes),
        use=rejoined(options.use),
    )
    if len(tables) > 1:
        # The files may differ in the columns that are ignored.
        dropped = [
            name for name in options.ignore if any(Roles(one).can_ignore(name) for one in tables)
        ]
        tables = [_without_ignored(table, dropped) for table in tables]
        options = replace(options, ignore=[name for name in options.ignore if name not in dropped])
    table, options = stacked(tables, options)
    table = table.meeting(options.where)
    _refuse_previews(table, options.where or ())
    return ReadTable(table, options)


def _refuse_previews(table: FileTable, conditions: Sequence[str]) -> None:
    """Qualtrics exports the author's own previews among the participants' answers."""
    channel = table.find("DistributionChannel")
    decided = [table.find(condition.partition("=")[0]) for condition in conditions]
    if channel is not None and channel not in decided and "preview" in list(table.columns[channel]):
        condition = f"{table.names[channel]}!=preview"
        raise InputError(
            f"{table.path}: some rows are previews of the survey. To leave them out, give "
            f"{option('where', condition)}."
        )


def as_items(read: ReadTable, needed: Sequence[str], percent: float) -> ItemTable:
    """Reshape, recode and average. The `needed` columns must have one value for each item."""
    table, options = read
    if options.long and (options.wide or options.votes):
        raise InputError(
            f"{option('long')} goes without {option('wide')} and {option('votes')}. If a row is "
            f"one rater's answers for one label, {RECIPES}."
        )
    if options.wide or options.votes:
        read = ReadTable(_without_ignored(table, options.ignore), replace(options, ignore=()))
    if options.wide:
        read = unwidened(read)
    if options.votes:
        read = with_a_row_for_each_vote(read)
    table, options = with_numeric_answers(without_rows_of_no_item(without_dropped_raters(read)))
    roles = Roles(table, options.ignore)
    if not (options.rater or options.long or options.votes or options.repeats):
        return ItemTable(roles, options, None)
    averaged = average_by_item(roles, options, needed, percent)
    return ItemTable(Roles(averaged.table), replace(options, labels=averaged.label_names), averaged)


def _without_ignored(table: FileTable, ignore: Sequence[str]) -> FileTable:
    return table.reshaped(np.arange(len(table)), Roles(table, ignore).free, {})


# Join a file of ratings for a few items to a data set of votes.

# An anchor whose ratings are all zero still has votes to learn from, so it is no blank row.
_MOST_BACKGROUND = 1 - 1e-9
_ROW = "row"  # as `suggest` calls the items' rows where they have no id


def read_anchor_file(options: ReadOptions, sheet: str | None) -> ReadTable:
    """Read the file. It keeps those options of layout for which it has the columns."""
    if options.scale is None and not options.scale_of and options.whole is None:
        raise InputError(
            f"The anchors' ratings need their scale: give {option('scale', like='LOW HIGH')}."
        )
    if options.kind in ("ratings", "mixed") or options.background is not None:
        raise InputError(
            f"With {option('anchors')}, the main file holds votes alone. So it goes without "
            f"{option('background')}, and {option('kind')} can only say what the votes are."
        )
    plain = replace(
        options,
        votes=(),
        labels=(),
        repeats=None,
        header_row=None,
        data_rows=None,
        sheet=sheet,
        recode=_recoding_of_ratings(options),
        kind=None,
        anchors=None,
        where=None,
        use=(),
    )
    table = read_tables(options.anchors, plain, [], [_ROW, *id_names(options.id)]).table
    return ReadTable(table, fitting_layout(table, plain))


def _recoding_of_ratings(options: ReadOptions) -> dict[str, str] | None:
    """Return the pairs that give a word its number. The others are for the votes."""
    pairs = {old: new for old, new in (options.recode or {}).items() if old and looks_numeric(new)}
    if any(map(looks_numeric, pairs)):
        raise InputError(
            f"With {option('anchors')}, {option('recode')} cannot turn a number into another: "
            "that could be meant for either file. Change it in the file."
        )
    return pairs or None


def fitting_layout(table: FileTable, options: ReadOptions) -> ReadOptions:
    """Drop the options of layout whose columns a table lacks, since they are the other file's."""
    has_rater = options.rater is not None and table.find(options.rater) is not None
    has_long = all(table.find(name) is not None for name in options.long or ())
    has_id = all(table.find(name) is not None for name in id_names(options.id) or ["id"])
    is_wide = options.wide is not None and bool(headings_by_pattern(table, options))
    if is_wide and "{item}" in (options.wide or "") and has_id:
        is_wide = False
    return replace(
        options,
        rater=options.rater if has_rater else None,
        long=options.long if has_long else None,
        wide=options.wide if is_wide else None,
    )


def with_anchors(data: Dataset, read: ReadTable) -> tuple[Dataset, Sequence[str]]:
    """Give the rated items their ratings. They keep their votes.

    It also returns those of the raters to drop who are not in this file.
    """
    names = label_names(data) if data.label_names is None else list(data.label_names)
    spec = LabelSpec.from_options(
        replace(read.options, kind=None if read.options.whole else "ratings")
    )
    if spec.whole_column is not None:
        raise InputError(f"With {option('anchors')}, {option('whole')} must be a number.")
    items = _rated_items(data, read, names, spec)
    table = items.roles.table
    labels = items.roles.take_labels(names, spec.percent)
    is_given = np.isfinite(labels.values)
    is_partial = is_given.any(axis=1) & ~is_given.all(axis=1)
    if is_partial.any() and read.options.missing is None:
        row = int(is_partial.argmax())
        raise InputError(
            f"{table.where(row, labels.columns[is_given[row].argmin()])}: the rating is missing. "
            f"Fill it in, or give {option('missing', 'drop')} to leave out such anchors."
        )
    complete = np.flatnonzero(is_given.all(axis=1))
    if not complete.size:
        raise InputError(f"{table.path}: no item has its ratings filled in.")
    places = _places(data, table.take(complete), items.options)
    used = complete[places >= 0]
    labels = labels.take(used)
    places = places[places >= 0]
    answers = items.averaged.answers if items.averaged else None
    rated = spec.dataset(np.empty((len(places), 0)), labels, None, None, answers)
    assert rated.background is not None
    D = data.D.copy()
    D[places] = rated.D
    background = np.full(len(D), np.nan)
    background[places] = np.minimum(rated.background, _MOST_BACKGROUND)
    given = f"{table.path.name} gave the ratings of {counted(len(places), 'item')}, the anchors."
    notes = [Note("anchors", given, option="anchors")]
    if n_unrated := len(table) - len(complete):
        notes.append(
            Note(
                "unrated-anchors",
                f"It lists {counted(n_unrated, 'more item')} without all their ratings.",
            )
        )
    on_ratings = [note for note in rated.notes if note.code != "kind"]
    anchored = replace(
        data,
        D=D,
        background=background,
        scale=rated.scale,
        whole=rated.whole,
        label_scales=rated.label_scales,
        agreement=items.averaged.agreement if items.averaged and items.options.rater else None,
        raters=(*data.raters, *(items.averaged.raters if items.averaged else ())),
        notes=tuple(dict.fromkeys([*data.notes, *notes, *on_ratings, *table.notes])),
    )
    if items.averaged and items.averaged.agreement is not None:
        n_raters = np.zeros(D.shape, dtype=int)
        n_raters[places] = items.averaged.n_raters[used]
        rater_sd = np.full(D.shape, np.nan)
        rater_sd[places] = items.averaged.rater_sd[used]
        anchored = replace(anchored, n_raters=n_raters, rater_sd=rater_sd)
    return anchored, items.options.drop_raters


def _rated_items(data: Dataset, read: ReadTable, names: list[str], spec: LabelSpec) -> ItemTable:
    """Return a row for each item, with its id and its ratings alone."""
    table, options = read
    id = data.id_column or _ROW
    if options.wide is None:
        if table.find(id) is None and any(table.find(name) is None for name in id_names(id)):
            raise InputError(
                f"{table.path}: the anchors need the column '{id}', to say which item each row is."
            )
        wanted = [*filter(None, [options.rater]), *(options.long or names)]
        kept = dict.fromkeys([*id_columns(table, id), *map(table.column, wanted)])
        table = table.reshaped(np.arange(len(table)), list(kept), {})
        # The file of `suggest` may have been handed to several people, and their copies joined.
        is_repeated = pd.MultiIndex.from_arrays(
            [table.texts(column) for column in id_columns(table, id)]
        ).has_duplicates
        if is_repeated and options.long is None:
            options = replace(options, repeats="average")
    options = replace(options, id=id, labels=names, ignore=())
    return as_items(ReadTable(table, options), [], spec.percent)


def _places(data: Dataset, table: FileTable, options: ReadOptions) -> Array:
    """Return the data set's row for each anchor, or -1 if it has none and may be left out."""
    columns = id_columns(table, options.id or _ROW)
    wanted = Ids({table.names[column]: table.texts(column) for column in columns}).values
    offered = list(map(cell_text, item_numbers(data) if data.ids is None else data.ids))
    places = match_ids(wanted, offered)
    # A CSV file of ours has an apostrophe before an id that a spreadsheet would take for a formula.
    places = np.where(
        places < 0, match_ids([id.removeprefix("'") for id in wanted], offered), places
    )
    unmatched = np.flatnonzero(places < 0)
    if unmatched.size and (options.missing is None or unmatched.size == len(places)):
        raise InputError(
            f"{table.where(unmatched[0])}: the item '{wanted[unmatched[0]]}' is not among those "
            f"with votes. In all, {unmatched.size:,} of {len(places):,} anchors are not. "
            f"{option('missing', 'drop')} leaves such anchors out."
        )
    if unmatched.size:
        table.notes.append(
            Note(
                "anchors-without-votes",
                "Left out anchors that have no votes: "
                f"{listing(wanted[row] for row in unmatched)}.",
                option="missing",
            )
        )
    if pd.Index(places[places >= 0]).has_duplicates:
        raise InputError(f"{table.path}: an item is spelt in two ways. Spell it alike.")
    return places
