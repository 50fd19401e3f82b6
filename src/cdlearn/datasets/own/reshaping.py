"""Reshape an export into a table with a row for each item and rater.

Each step takes a table with the options that describe it, and returns both as they are afterwards.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from cdlearn._utils.arrays import Array
from cdlearn._utils.spelling import option
from cdlearn.datasets.own.roles import id_names
from cdlearn.errors import InputError, counted, listing
from cdlearn.io.options import ReadOptions, as_names
from cdlearn.io.table import FileTable, cell_text, check_cells, name_key, value_key
from cdlearn.notes import Note

_PLACEHOLDER = re.compile(r"\{(item|label|rater)\}")


class ReadTable(NamedTuple):
    """A table, and the options that say what its columns are."""

    table: FileTable
    options: ReadOptions


def stacked(tables: Sequence[FileTable], options: ReadOptions) -> ReadTable:
    """Put several files under each other. Unless a column names the rater, each file is one."""
    first = tables[0]
    if len(tables) == 1:
        return ReadTable(first, options)
    check_cells(first.path, sum(len(table) for table in tables) * len(first.names))
    for table in tables:
        if odd := set(map(name_key, first.names)) ^ set(map(name_key, table.names)):
            raise InputError(
                f"{first.path} and {table.path} differ in the columns {listing(sorted(odd))}. "
                f"Leave those out with {option('ignore')}."
            )
    paths = np.repeat([str(table.path) for table in tables], list(map(len, tables))).astype(object)
    if len(set(paths)) < len(tables):
        raise InputError("A file is given twice.")
    columns = [
        _in_one_column([(table, table.column(name)) for table in tables]) for name in first.names
    ]
    together = replace(
        first,
        columns=columns,
        row_numbers=np.concatenate([table.row_numbers for table in tables]),
        notes=list(dict.fromkeys(note for table in tables for note in table.notes)),
        test_rows=None,
        row_paths=paths,
    )
    if options.rater is not None:
        return ReadTable(together, options)
    rater = together.unused_name("file")
    stems = [table.path.stem for table in tables]
    names = (
        np.repeat(stems, list(map(len, tables))).astype(object)
        if len(set(stems)) == len(stems)
        else paths
    )
    together.notes.append(
        Note(
            "files-as-raters",
            f"Each of the {len(tables)} files was taken as one rater.",
            option="rater",
        )
    )
    table = together.reshaped(np.arange(len(paths)), range(len(columns)), {rater: names})
    return ReadTable(table, replace(options, rater=rater))


def _in_one_column(parts: Sequence[tuple[FileTable, int]]) -> Array:
    """Join columns. Where files differ in their decimal mark, each is read by its own."""
    marks = {table.mark for table, _ in parts} - {None}
    pieces = []
    for table, column in parts:
        cells = table.columns[column]
        if len(marks) > 1 and cells.dtype == object:
            numbers = table.floats(column)
            cells = np.where(np.isnan(numbers), cells, numbers)
        pieces.append(cells)
    if all(cells.dtype != object for cells in pieces):
        return np.concatenate(pieces)
    return np.concatenate([np.where(pd.isna(cells), "", cells.astype(object)) for cells in pieces])


def headings_by_pattern(table: FileTable, options: ReadOptions) -> dict[int, dict[str, str]]:
    """Return the item, label and rater that each matching heading names, by its column."""
    pattern = options.wide or ""
    pieces = _PLACEHOLDER.split(pattern)
    roles = pieces[1::2]
    if len(set(roles)) < len(roles) or not {"item", "rater"} & set(roles):
        raise InputError(
            f"{option('wide')} takes a pattern with {{item}} or {{rater}}, and perhaps {{label}}, "
            f"each once; got '{pattern}'."
        )
    # `labels` may name the headings themselves, in place of the labels within them.
    ends = [end for name in options.labels for end in name.split(":")]
    names_headings = "label" in roles and ends and all(table.find(end) is not None for end in ends)
    candidates = table.select(options.labels) if names_headings else range(len(table.names))
    wanted = "" if names_headings else "|".join(map(re.escape, options.votes or options.labels))
    # An item's name may hold the separator. So may a label's, if the labels are named.
    groups = {"item": ".+", "rater": ".+", "label": wanted or ".+?"}
    expression = "".join(
        f"(?P<{piece}>{groups[piece]})" if place % 2 else re.escape(piece)
        for place, piece in enumerate(pieces)
    )
    others = [
        *id_names(options.id),
        options.rater,
        options.group,
        *raw_names(options),
        *options.categorical,
    ]
    spoken_for = {table.find(name) for name in filter(None, others)}
    matches = {
        column: re.fullmatch(expression, table.names[column], re.IGNORECASE)
        for column in candidates
    }
    return {
        column: match.groupdict()
        for column, match in matches.items()
        if match and column not in spoken_for
    }


def raw_names(options: ReadOptions) -> list[str]:
    """Return the columns of texts and of pictures."""
    return [*as_names(options.text), *filter(None, [options.image])]


def unwidened(read: ReadTable) -> ReadTable:
    """Give a row to each item and rater that the headings name. Empty cells take no memory."""
    table, options = read
    headings = pd.DataFrame.from_dict(headings_by_pattern(table, options), orient="index")
    if headings.empty:
        raise InputError(
            f"{table.path}: no heading fits {option('wide', options.wide)}. They are "
            f"{listing(table.names)}."
        )
    if "label" not in headings:
        headings["label"] = next(iter(options.votes or options.labels), "rating")
    label_numbers, labels = numbered(headings.pop("label").to_numpy())
    block_numbers, blocks = pd.MultiIndex.from_frame(headings).factorize()
    _refuse_lone_headings(table, headings.index, label_numbers, len(blocks))

    spread = _answers_by_block(read, headings.index, block_numbers, label_numbers)
    rows, block_of_row = (spread.index.get_level_values(level).to_numpy() for level in (0, 1))
    named = {
        role: blocks.get_level_values(level).to_numpy(dtype=object)[block_of_row]
        for level, role in enumerate(headings)
    }
    kept = [column for column in range(len(table.names)) if column not in headings.index]
    id, rater = options.id, options.rater
    added = {}
    if "item" in named:
        # The other columns describe the participant, and not the item.
        kept = [column for column in kept if rater is not None and column == table.find(rater)]
        id = id or "item"
        added[id] = named["item"]
    elif id is None and table.find("id") is None:
        id = table.unused_name("row")
        added[id] = table.row_numbers[rows]
    if "rater" in named or rater is None:
        rater = table.unused_name("rater")
        added[rater] = named.get(
            "rater", np.char.add("row ", table.row_numbers[rows].astype(str)).astype(object)
        )
    added |= {name: spread[number].to_numpy(na_value="") for number, name in enumerate(labels)}
    table.notes.append(
        Note(
            "labels-from-headings",
            f"{counted(len(headings), 'heading')} gave the labels {listing(labels)}.",
        )
    )
    long = table.reshaped(rows, kept, added)
    # A row of the file has many items, so a message names the one that it means.
    if "item" in named:
        paths = str(table.path) if long.row_paths is None else long.row_paths
        long.row_paths = paths + ", item " + named["item"]
    chosen = options.labels if options.votes else labels
    return ReadTable(
        long,
        replace(options, id=id, rater=rater, labels=chosen, wide=None),
    )


def _answers_by_block(
    read: ReadTable, columns: pd.Index, block_numbers: Array, label_numbers: Array
) -> pd.DataFrame:
    """Return the answers with a column for each label, and a row for each row and block."""
    table, options = read

    def answers_in(column: int, block: int, label: int) -> pd.DataFrame:
        empty_is_answer = "" in (options.recode or {})
        rows = np.arange(len(table)) if empty_is_answer else table.filled_rows(column)
        cells = pd.Series(table.columns[column][rows], dtype=object)
        return pd.DataFrame({"row": rows, "block": block, "label": label, "cell": cells})

    answers = pd.concat(map(answers_in, columns, block_numbers, label_numbers))
    spread = answers.pivot(index=["row", "block"], columns="label", values="cell")
    return spread.reindex(columns=range(label_numbers.max() + 1)).astype(object)


def _refuse_lone_headings(
    table: FileTable, columns: pd.Index, label_numbers: Array, n_blocks: int
) -> None:
    """A heading such as start_date fits {item}_{label} too, and would be a label of one item."""
    is_lone = np.bincount(label_numbers)[label_numbers] == 1
    if n_blocks > 1 and is_lone.any():
        names = listing(table.names[column] for column in columns[is_lone])
        raise InputError(
            f"{table.path}: these headings fit {option('wide')}, but no other has their label: "
            f"{names}. Name the labels with {option('labels')}, or give {option('ignore')}."
        )


def numbered(texts: Array) -> tuple[Array, list[str]]:
    """Return a number for each text, whatever its letter case, and the first spelling of each."""
    codes = pd.factorize(np.array(list(map(value_key, texts)), dtype=object))[0]
    return codes, texts[np.unique(codes, return_index=True)[1]].tolist()


def without_dropped_raters(read: ReadTable) -> ReadTable:
    """Leave out the raters that the user names.

    The options keep those who are not in this table.
    """
    table, options = read
    if not options.drop_raters or options.rater is None:
        return read
    raters = table.columns[table.column(options.rater)]
    keys = pd.Index([value_key(cell_text(cell)) for cell in raters])
    absent = [name for name in options.drop_raters if value_key(name) not in keys]
    if dropped := [name for name in options.drop_raters if name not in absent]:
        table.notes.append(
            Note(
                "raters-dropped",
                f"Left out the answers of {listing(dropped)}, as you asked.",
                option="drop_raters",
            )
        )
    is_dropped = keys.isin(list(map(value_key, dropped)))
    return ReadTable(_without_rows(table, is_dropped), replace(options, drop_raters=absent))


def without_rows_of_no_item(read: ReadTable) -> ReadTable:
    """With `missing`, leave out the rows that have no id, such as those of instructions."""
    table, options = read
    ids = [column for column in map(table.find, id_names(options.id)) if column is not None]
    if options.missing is None or not ids:
        return read
    has_no_id = np.zeros(len(table), dtype=bool)
    for column in ids:
        has_no_id |= ~np.isin(np.arange(len(table)), table.filled_rows(column))
    if has_no_id.any():
        rows = listing(dict.fromkeys(table.row_numbers[has_no_id]))
        table.notes.append(
            Note(
                "no-id",
                f"Left out {counted(has_no_id.sum(), 'row')} with no id: {rows}.",
                rows=table.row_numbers[has_no_id],
            )
        )
    return ReadTable(_without_rows(table, has_no_id), options)


def _without_rows(table: FileTable, marks: Array) -> FileTable:
    if marks.all():
        raise InputError(f"{table.path}: no row would be left.")
    return table.take(np.flatnonzero(~marks))
