"""Turn answers in words, lists and chosen labels into numbers."""

import ast
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cdlearn._utils.arrays import Array
from cdlearn._utils.spelling import option
from cdlearn.datasets.own.reshaping import ReadTable, numbered
from cdlearn.datasets.own.roles import id_columns
from cdlearn.errors import InputError, counted, listing, suggestion
from cdlearn.io import numbers
from cdlearn.io.numbers import GAP_CODE, is_missing, parse
from cdlearn.io.options import ReadOptions
from cdlearn.io.table import (
    MOST_IN_A_CELL,
    RECIPES,
    UNCALCULATED,
    FileTable,
    cell_text,
    check_cells,
    value_key,
)
from cdlearn.notes import Note

# Answers that are not plain numbers: words, numbered words, and lists in a cell.

_MOST_WORDS = 20  # different ones. A column with more holds free text, and no answers


def container_in(table: FileTable, row: int, column: int) -> list[Any] | dict[Any, Any] | None:
    """Return the list or the mapping that a cell spells out, or None if it holds neither."""
    cell = table.columns[column][row]
    if isinstance(cell, str) and len(cell) > MOST_IN_A_CELL:
        raise InputError(
            f"{table.where(row, column)}: this cell has {len(cell):,} characters; the limit for "
            f"answers is {MOST_IN_A_CELL:,}. Give counts, with a column for each label."
        )
    if not (isinstance(cell, str) and cell.startswith(("[", "{"))):
        return None
    try:
        found = ast.literal_eval(cell)
    except (ValueError, SyntaxError, TypeError, RecursionError):
        found = None
    if not isinstance(found, list | dict):
        raise InputError(
            f"{table.where(row, column)}: '{cell[:60]}' is no list of numbers or of quoted names."
        )
    return found


def with_numeric_answers(read: ReadTable) -> ReadTable:
    """Turn the cells of the label columns into numbers or gaps, or say why that cannot be done."""
    table, options = _with_lists_spread(read)
    if options.long:
        columns = [table.column(options.long[-1])]
    elif options.labels and not table.label_columns:
        columns = table.select(options.labels)
    elif options.recode:
        raise InputError(
            f"With {option('recode')}, name the columns of answers with {option('labels')}."
        )
    else:
        return read
    recode = {value_key(old): new for old, new in (options.recode or {}).items()}
    recoded = list(table.columns)
    for column in columns:
        if recode or table.columns[column].dtype == object:
            recoded[column] = _recoded(table, column, recode)
    table = replace(table, columns=recoded, decimal=table.mark)
    _refuse_words(table, columns)
    return ReadTable(table, options)


def _recoded(table: FileTable, column: int, recode: Mapping[str, str]) -> Array:
    cells = table.columns[column]
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    first_rows = np.unique(codes, return_index=True)[1]
    values = np.empty(len(distinct), dtype=object)
    for place, (cell, row) in enumerate(zip(distinct, first_rows, strict=True)):
        text = cell_text(cell)
        if value_key(text) in recode:
            values[place] = _number_for(recode[value_key(text)])
        elif (number := numbers.numbered_answer(text)) is not None:
            values[place] = float(number)
            table.notes.append(
                Note(
                    "numbered-answers",
                    "Answers such as '5 - Extremely' were read as their numbers.",
                )
            )
        elif (container := container_in(table, row, column)) is not None:
            values[place] = _only_number(container, table.where(row, column))
        else:
            values[place] = cell if text else ""
    return values[codes]


def _number_for(text: str) -> float | str:
    value = numbers.parse(text, ".")
    if value is None and not numbers.is_missing(text):
        raise InputError(f"{option('recode')} must give a number for each answer; got '{text}'.")
    return "" if value is None else value


def _only_number(container: Any, where: str) -> Any:
    """Annotation tools wrap one rating in a list and an object."""
    while isinstance(container, list | dict) and len(container) == 1:
        (container,) = container.values() if isinstance(container, dict) else container
    if not isinstance(container, list | dict):
        return container
    if container:
        raise InputError(
            f"{where}: this cell holds several values. Counts for each label need to be the only "
            f"column in {option('labels')}. For chosen labels give {option('votes')}, and for "
            f"several people's ratings {option('repeats', 'average')}."
        )
    return ""


def _refuse_words(table: FileTable, columns: Sequence[int]) -> None:
    words: dict[str, tuple[int, int]] = {}  # and where each is first
    for column in (column for column in columns if table.columns[column].dtype == object):
        for row, cell in pd.Series(table.columns[column], dtype=object).drop_duplicates().items():
            if cell_text(cell).lower() == "none":
                raise InputError(
                    f"{table.where(row, column)}: '{cell}' could be the lowest rating, or no "
                    f"answer. Give {option('recode', f'{cell}=0')}, with that rating, or "
                    f"{option('na', cell)}."
                )
            if not (
                numbers.is_missing(cell) or cell == UNCALCULATED or re.search(r"\d", str(cell))
            ):
                words.setdefault(cell_text(cell), (row, column))
    if 0 < len(words) <= _MOST_WORDS:
        first, place = next(iter(words.items()))
        raise InputError(
            f"{table.where(*place)}: '{first[:60]}' is not a finite number. The answers in words "
            f"are {listing(map(repr, words), _MOST_WORDS)}. Give each its number with "
            f"{option('recode', 'WORD=NUMBER,WORD=NUMBER')}, or name those for no answer with "
            f"{option('na')}. If they are chosen labels, give {option('votes')}. If they name the "
            f"label that a row is about, give {option('long')} or {RECIPES}."
        )


def _with_lists_spread(read: ReadTable) -> ReadTable:
    """Give a list its own columns if it has a count for each label, or rows if it has ratings."""
    table, options = read
    if options.long or table.label_columns or not options.labels:
        return read
    columns = table.select(options.labels)
    if options.repeats is None and len(columns) > 1:
        return read
    containers = [
        [container_in(table, row, column) for row in range(len(table))] for column in columns
    ]
    if not any(container and len(container) > 1 for part in containers for container in part):
        return read
    kept = [column for column in range(len(table.names)) if column not in columns]
    if options.repeats:
        return _with_a_row_for_each_rating(read, kept, dict(zip(columns, containers, strict=True)))
    (column,), (of_rows,) = columns, containers
    lengths = {len(container) for container in of_rows if isinstance(container, list)}
    are_ratings = options.scale is not None and options.anchors is None and options.kind is None
    values = (value for part in of_rows if isinstance(part, list) for value in part)
    if (
        len(lengths) > 1
        or (lengths and are_ratings)
        or any(isinstance(value, str) for value in values)
    ):
        raise InputError(
            f"{table.path}: column '{table.names[column]}' holds lists. For chosen labels give "
            f"{option('votes')}, and for several people's ratings {option('repeats', 'average')}. "
            f"Lists with a value for each label must be equally long, and with a scale they need "
            f"{option('kind')}."
        )
    records = [
        {f"{table.names[column]} {place + 1}": value for place, value in enumerate(container)}
        if isinstance(container, list)
        else container or {}
        for container in of_rows
    ]
    names = {name for record in records for name in record}
    check_cells(table.path, len(records) * len(names), len(names))
    spread = pd.DataFrame(records).rename(columns=str)
    if not are_ratings:  # a label that nobody chose is often left out of the counts
        has_some = spread.notna().any(axis=1)
        spread.loc[has_some] = spread.loc[has_some].fillna(0)
    added = {name: cells.to_numpy(dtype=object, na_value="") for name, cells in spread.items()}
    table.notes.append(
        Note(
            "labels-from-column",
            f"Column '{table.names[column]}' gave the labels {listing(added)}.",
        )
    )
    # A column that has a label's name says something about that label, and is no feature.
    kept = [other for other in kept if table.names[other] not in added]
    return ReadTable(
        table.reshaped(np.arange(len(table)), kept, added), replace(options, labels=list(added))
    )


def _with_a_row_for_each_rating(
    read: ReadTable, kept: list[int], containers: Mapping[int, Sequence[Any]]
) -> ReadTable:
    table, options = read
    ratings = {}
    for column, of_rows in containers.items():
        cells = [
            found if isinstance(found, list) else cell
            for found, cell in zip(of_rows, table.columns[column], strict=True)
        ]
        single = pd.Series(cells, dtype=object).explode()
        ratings[table.names[column]] = single.set_axis(
            [single.index, single.groupby(level=0).cumcount()]
        )
    spread = pd.DataFrame(ratings).sort_index()
    rows = spread.index.get_level_values(0).to_numpy()
    added = {name: cells.to_numpy(dtype=object, na_value="") for name, cells in spread.items()}
    return ReadTable(table.reshaped(rows, kept, added), replace(options, labels=list(ratings)))


# Turn cells that name a chosen label into a row for each vote, with a 1 under its label.

_MOST_LABELS = 1000


def with_a_row_for_each_vote(read: ReadTable) -> ReadTable:
    """Reshape the columns that `votes` names. An item with no vote keeps a row of zeros."""
    table, options = read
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
    return ReadTable(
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
