"""Turn cells that name a chosen label into a row for each vote, with a 1 under its label."""

import re
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cdlearn._utils.spelling import option
from cdlearn.datasets.own.answer_cells import container_in
from cdlearn.datasets.own.layouts import Export, numbered
from cdlearn.datasets.own.roles import id_columns
from cdlearn.errors import InputError, counted, listing, suggestion
from cdlearn.io.file_table import FileTable, cell_text, value_key
from cdlearn.io.limits import check_cells
from cdlearn.io.numbers import GAP_CODE, is_missing, parse
from cdlearn.io.options import ReadOptions
from cdlearn.notes import Note

_MOST_LABELS = 1000


def with_a_row_for_each_vote(export: Export) -> Export:
    """Reshape the columns that `votes` names. An item with no vote keeps a row of zeros."""
    table, options = export
    columns = table.select(options.votes)
    votes = _chosen(table, columns, options)
    are_ticks = len(columns) > 1 and votes["label"].map(value_key).nunique() == 1
    if are_ticks:  # every filled cell is the same mark, so the headings are the labels
        votes["label"] = votes["voter"]
    labels = _labels(table, votes["label"], options)
    if not options.labels:
        _refuse_what_is_no_vote(table, votes, labels, options)
        _refuse_doubtful_labels(table, labels, len(columns))
    votes["place"] = pd.Index(map(value_key, labels)).get_indexer(votes["label"].map(value_key))
    if len(others := votes["label"][votes["place"] < 0]):
        table.notes.append(
            Note(
                "other-votes",
                f"Left out {counted(len(others), 'vote')} for {listing(others.unique())}.",
                option="labels",
            )
        )
    silent_rows = np.setdiff1d(np.arange(len(table)), votes["row"])
    silent = pd.DataFrame({"row": silent_rows, "voter": table.names[columns[0]], "place": -1})
    votes = pd.concat([votes, silent]).sort_values("row", kind="stable")
    rows = votes["row"].to_numpy()
    check_cells(table.path, len(rows) * (len(labels) + len(table.names) - len(columns)))

    added = {}
    id, rater = options.id, options.rater
    if id is None and table.find("id") is None:
        id = _implied_id(table, columns, has_several=len(rows) > len(table))
        if table.find(id) is None:
            added[id] = table.row_numbers[rows]
    # A column that always holds the same label is a box to tick, and no annotator.
    if rater is None and len(columns) > 1 and votes.groupby("voter")["label"].nunique().max() > 1:
        rater = table.unused_name("rater")
        added[rater] = votes["voter"].to_numpy(dtype=object)
    kept = [column for column in range(len(table.names)) if column not in columns]
    if clashes := [name for name in labels if table.find(name) in kept or name in added]:
        raise InputError(
            f"{table.path}: '{clashes[0]}' names both a chosen label and a column. Leave the "
            f"column out with {option('ignore')}, or rename the label with {option('recode')}."
        )
    places = votes["place"].to_numpy()
    added |= {name: (places == place).astype(float) for place, name in enumerate(labels)}
    return Export(
        table.reshaped(rows, kept, added),
        replace(options, id=id, rater=rater, labels=labels, recode=None),
    )


def _chosen(table: FileTable, columns: list[int], options: ReadOptions) -> pd.DataFrame:
    """Return the row, the voter and the label of each vote."""
    recode = {value_key(old): new for old, new in (options.recode or {}).items()}
    codes = set(map(value_key, options.na))
    votes = []
    for column in columns:
        cells = table.columns[column]
        for row in table.filled_rows(column).tolist():
            container = _as_label_studio_means(container_in(table, row, column))
            if isinstance(container, dict) or any(
                isinstance(one, list | dict) for one in container or ()
            ):
                raise InputError(
                    f"{table.where(row, column)}: this is no chosen label, or list of them. For "
                    f"counts by label, name the column with {option('labels')}."
                )
            for text in map(cell_text, [cells[row]] if container is None else container):
                label = recode.get(value_key(text), text)
                # "None" may well be something to vote for.
                if value_key(text) not in codes and (
                    label.lower() == "none" or not is_missing(label)
                ):
                    votes.append((row, table.names[column], label))
    if not votes:
        raise InputError(f"{table.path}: there is no vote in {listing(options.votes)}.")
    return _with_several_choices_split(
        pd.DataFrame(votes, columns=["row", "voter", "label"]), table, options
    )


def _as_label_studio_means(container: Any) -> Any:
    """Return the chosen labels of a `choices` object, or of annotations of one question."""
    if isinstance(container, dict) and list(container) == ["choices"]:
        return container["choices"]
    if not (container and all(isinstance(one, dict) and "result" in one for one in container)):
        return container
    results = [
        result
        for annotation in container
        if not annotation.get("was_cancelled")
        for result in annotation["result"]
        if result.get("type") == "choices"
    ]
    if len({result.get("from_name") for result in results}) > 1:
        return container
    return [label for result in results for label in result["value"]["choices"]]


def _with_several_choices_split(
    votes: pd.DataFrame, table: FileTable, options: ReadOptions
) -> pd.DataFrame:
    """A cell such as "joy;fear" is two votes, if the file or the user shows its parts as labels."""
    named = set(map(value_key, options.labels))
    parts_of = {
        cell: [part.strip() for part in re.split("[;,|]", cell) if part.strip()]
        for cell in votes["label"].unique()
        if value_key(cell) not in named
    }
    known = named | {value_key(cell) for cell, parts in parts_of.items() if len(parts) < 2}
    parts_of = {cell: parts for cell, parts in parts_of.items() if len(parts) > 1}
    keys = [list(map(value_key, parts)) for parts in parts_of.values()]
    uses = Counter(key for of_cell in keys for key in of_cell)
    # No label's name says the same thing twice, as "joy;joy;fear" would.
    has_repeats = any(len(set(of_cell)) < len(of_cell) for of_cell in keys)
    if parts_of and (has_repeats or known.issuperset(uses)):
        table.notes.append(
            Note(
                "joined-votes",
                f"A cell such as '{next(iter(parts_of))}' was counted as several votes.",
            )
        )
        split = [parts_of.get(cell, cell) for cell in votes["label"]]
        return votes.assign(label=split).explode("label")
    for cell, of_cell in zip(parts_of, keys, strict=True):
        if re.search("[;|]", cell) or any(key in known or uses[key] > 1 for key in of_cell):
            raise InputError(
                f"{table.path}: '{cell}' could be one label or several. Name all the labels with "
                f"{option('labels')}."
            )
    return votes


def _refuse_what_is_no_vote(
    table: FileTable, votes: pd.DataFrame, labels: list[str], options: ReadOptions
) -> None:
    """Refuse a code for a gap, and an event that is logged in the column of the answers."""
    numbers = [parse(label, ".") for label in labels]
    for label, number in zip(labels, numbers, strict=True):
        is_in_a_row = number is not None and (number - 1 in numbers or number + 1 in numbers)
        if GAP_CODE.fullmatch(value_key(label)) and not is_in_a_row and numbers != [-1, 1]:
            raise InputError(
                f"{table.path}: {label} looks like a code for no answer. If it is, give "
                f"{option('na', label)}. If not, name all the labels with {option('labels')}."
            )
    if options.rater is None or options.id is None:
        return
    columns = [table.column(options.rater), *id_columns(table, options.id)]
    occasions = pd.MultiIndex.from_arrays([table.columns[column] for column in columns])
    occasion = pd.Series(occasions.factorize()[0][votes["row"].to_numpy(dtype=int)])
    n_chosen = occasion.groupby(votes["label"].to_numpy()).nunique()
    if len(always := n_chosen.index[n_chosen == occasion.nunique()]) and occasion.nunique() > 3:
        raise InputError(
            f"{table.path}: every rater has '{always[0]}' for every item, so it may be no answer. "
            f"Pick the rows of answers with {option('where')}, or name the labels with "
            f"{option('labels')}."
        )


def _labels(table: FileTable, chosen: pd.Series, options: ReadOptions) -> list[str]:
    """Return the labels that were asked for or else all, sorted, so that no row order matters."""
    found = numbered(chosen.unique().astype(object))[1]
    if not 1 < len(found) <= _MOST_LABELS:
        raise InputError(
            f"{table.path}: the votes are for {counted(len(found), 'label')}, but "
            f"{option('votes')} takes 2 to {_MOST_LABELS:,}."
        )
    for name in options.labels:
        if value_key(name) not in map(value_key, found):
            raise InputError(f"{table.path}: nobody voted for '{name}'. {suggestion(name, found)}")
    return list(options.labels) or sorted(
        found, key=lambda name: (parse(name, ".") or 0, value_key(name))
    )


def _implied_id(table: FileTable, columns: list[int], has_several: bool) -> str:
    """Where a row has all of an item's votes, it needs no id. Names in the first column are one."""
    starts_with_names = 0 not in columns and table.is_text(0)
    are_distinct = len(set(table.columns[0]) - {""}) == len(table)
    if (len(columns) == 1 and not has_several) or (starts_with_names and not are_distinct):
        raise InputError(
            f"{table.path}: name the column that says which item was voted on, with {option('id')}."
        )
    if not starts_with_names:
        return table.unused_name("row")
    table.notes.append(Note("id", f"Column '{table.names[0]}' was taken as the id.", option="id"))
    return table.names[0]


def _refuse_doubtful_labels(table: FileTable, labels: list[str], n_columns: int) -> None:
    """Refuse columns that may be boxes to tick, and a label that may be spelt in two ways."""
    if n_columns > 1 and set(map(value_key, labels)) in ({"0", "1"}, {"false", "true"}):
        raise InputError(
            f"{table.path}: the votes are all {labels[0]} or {labels[1]}. If each column is an "
            f"annotator, confirm that with {option('labels', ','.join(labels))}. If they are boxes "
            f"to tick, name them with {option('labels')} in place of {option('votes')}, and give "
            f"{option('scale', like='0 1')}."
        )
    seen: dict[str, str] = {}
    for label in labels:
        if (other := seen.setdefault(value_key(label.strip(".!*_")), label)) != label:
            raise InputError(
                f"{table.path}: '{other}' and '{label}' could be one label or two. If they are "
                f"one, give {option('recode', f'{label}={other}')}. If not, name all the labels "
                f"with {option('labels')}."
            )
