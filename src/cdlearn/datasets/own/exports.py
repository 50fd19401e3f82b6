"""From a user's files, in any layout, to a table with a row for each item."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cdlearn._utils.spelling import option
from cdlearn.datasets.own.answer_cells import with_numeric_answers
from cdlearn.datasets.own.chosen_labels import with_a_row_for_each_vote
from cdlearn.datasets.own.layouts import (
    Export,
    stacked,
    unwidened,
    without_dropped_raters,
    without_rows_of_no_item,
)
from cdlearn.datasets.own.raters import AveragedItems, average_by_item
from cdlearn.datasets.own.roles import Roles
from cdlearn.errors import InputError
from cdlearn.io.file_table import RECIPES, FileTable, Hints
from cdlearn.io.options import ReadOptions
from cdlearn.io.readers import read_table


class ItemTable(NamedTuple):
    """A table with a row for each item, whose columns are yet to get their roles."""

    roles: Roles
    options: ReadOptions  # as they apply to it
    averaged: AveragedItems | None  # if it was made from several rows for each item


def read_export(
    files: Any, options: ReadOptions, expected: Sequence[str], texts: Sequence[str]
) -> Export:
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
    return Export(table, options)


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


def as_items(export: Export, needed: Sequence[str], percent: float) -> ItemTable:
    """Reshape, recode and average. The `needed` columns must have one value for each item."""
    table, options = export
    if options.long and (options.wide or options.votes):
        raise InputError(
            f"{option('long')} goes without {option('wide')} and {option('votes')}. If a row is "
            f"one rater's answers for one label, {RECIPES}."
        )
    if options.wide or options.votes:
        export = Export(_without_ignored(table, options.ignore), replace(options, ignore=()))
    if options.wide:
        export = unwidened(export)
    if options.votes:
        export = with_a_row_for_each_vote(export)
    table, options = with_numeric_answers(without_rows_of_no_item(without_dropped_raters(export)))
    roles = Roles(table, options.ignore)
    if not (options.rater or options.long or options.votes or options.repeats):
        return ItemTable(roles, options, None)
    averaged = average_by_item(roles, options, needed, percent)
    return ItemTable(Roles(averaged.table), replace(options, labels=averaged.label_names), averaged)


def _without_ignored(table: FileTable, ignore: Sequence[str]) -> FileTable:
    return table.reshaped(np.arange(len(table)), Roles(table, ignore).free, {})
