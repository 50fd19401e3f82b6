"""Answers that are not plain numbers: words, numbered words, and lists in a cell."""

import ast
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cdlearn._utils.spelling import option
from cdlearn._utils.types import Array
from cdlearn.datasets.own.layouts import Export
from cdlearn.errors import InputError, listing
from cdlearn.io import numbers
from cdlearn.io.file_table import RECIPES, UNCALCULATED, FileTable, cell_text, value_key
from cdlearn.io.limits import MOST_IN_A_CELL, check_cells
from cdlearn.notes import Note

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


def with_numeric_answers(export: Export) -> Export:
    """Turn the cells of the label columns into numbers or gaps, or say why that cannot be done."""
    table, options = _with_lists_spread(export)
    if options.long:
        columns = [table.column(options.long[-1])]
    elif options.labels and not table.label_columns:
        columns = table.select(options.labels)
    elif options.recode:
        raise InputError(
            f"With {option('recode')}, name the columns of answers with {option('labels')}."
        )
    else:
        return export
    recode = {value_key(old): new for old, new in (options.recode or {}).items()}
    recoded = list(table.columns)
    for column in columns:
        if recode or table.columns[column].dtype == object:
            recoded[column] = _recoded(table, column, recode)
    table = replace(table, columns=recoded, decimal=table.mark)
    _refuse_words(table, columns)
    return Export(table, options)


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


def _with_lists_spread(export: Export) -> Export:
    """Give a list its own columns if it has a count for each label, or rows if it has ratings."""
    table, options = export
    if options.long or table.label_columns or not options.labels:
        return export
    columns = table.select(options.labels)
    if options.repeats is None and len(columns) > 1:
        return export
    containers = [
        [container_in(table, row, column) for row in range(len(table))] for column in columns
    ]
    if not any(container and len(container) > 1 for part in containers for container in part):
        return export
    kept = [column for column in range(len(table.names)) if column not in columns]
    if options.repeats:
        return _with_a_row_for_each_rating(
            export, kept, dict(zip(columns, containers, strict=True))
        )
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
    return Export(
        table.reshaped(np.arange(len(table)), kept, added), replace(options, labels=list(added))
    )


def _with_a_row_for_each_rating(
    export: Export, kept: list[int], containers: Mapping[int, Sequence[Any]]
) -> Export:
    table, options = export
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
    return Export(table.reshaped(rows, kept, added), replace(options, labels=list(ratings)))
