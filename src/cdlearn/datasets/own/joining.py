"""Pair the rows of a file of labels with those of a file of features."""

import re

import numpy as np

from cdlearn._utils.spelling import option
from cdlearn._utils.types import Array
from cdlearn.datasets.own.roles import Ids, Roles
from cdlearn.errors import InputError, counted
from cdlearn.io.file_table import FileTable, cell_text, name_key, value_key
from cdlearn.notes import Note


def shared_id(ids: Ids | None, id: str | None, other: FileTable) -> str | None:
    """What the id is called in the file of features.

    That may hold only some of its columns, or rename it.
    """
    if ids is None or id is None:
        return id
    if present := [name for name in ids.columns if other.find(name) is not None]:
        return ",".join(present)
    if other.names[0] and not other.gaps(0).any():
        first = set(other.texts(0))
        for name, values in ids.columns.items():
            if len(first) == len(other) and 2 * len(first & set(values)) > len(set(values)):
                other.notes.append(
                    Note(
                        "id-of-features",
                        f"Column '{other.names[0]}' of {other.path.name} was matched with "
                        f"'{name}'.",
                    )
                )
                return other.names[0]
    return id


def join(main: Roles, other: Roles, drop: bool) -> Array:
    """Return the row of features for each row of labels. With `drop`, -1 stands for none."""
    if main.ids is None or other.ids is None:
        return _pair_in_order(main.table, other.table)
    wanted = _counterpart(main.ids, other.ids).values
    offered = other.ids.values
    partners = match_ids(wanted, offered)
    unmatched = np.flatnonzero(partners < 0)
    some_match = unmatched.size < len(partners)
    if unmatched.size and not (drop and some_match):
        advice = f" Give {option('missing', 'drop')} to leave them out." if some_match else ""
        raise InputError(
            f"{main.table.where(unmatched[0])}, column '{main.ids.name}': the id "
            f"'{wanted[unmatched[0]]}' is not in {other.table.path}. In all, {unmatched.size:,} "
            f"of {len(partners):,} rows have no features.{advice}"
        )
    if unmatched.size:
        main.table.notes.append(
            Note(
                "unmatched-ids",
                f"Left out {counted(unmatched.size, 'row')} whose id is not in "
                f"{other.table.path.name}.",
                rows=main.table.row_numbers[unmatched],
                option="missing",
            )
        )
    if n_spare := len(offered) - len(np.unique(partners[partners >= 0])):
        main.table.notes.append(
            Note(
                "no-labels",
                f"Left out {counted(n_spare, 'row')} of {other.table.path.name} with no labels.",
            )
        )
    return partners


def _pair_in_order(labels: FileTable, features: FileTable) -> Array:
    if len(labels) != len(features):
        raise InputError(
            f"{labels.path} has {len(labels)} rows but {features.path} has {len(features)}. "
            f"Name a column that both have with {option('id')}."
        )
    for name in filter(None, labels.names):
        theirs = features.find(name)
        if theirs is None or re.fullmatch(r"column\d+", name):
            continue
        ours = labels.columns[labels.column(name)]
        if list(map(cell_text, ours)) != list(map(cell_text, features.columns[theirs])):
            raise InputError(
                f"{labels.path} and {features.path} both have a column '{name}', whose rows "
                "differ, so they cannot be paired in order. To join on it, give "
                f"{option('id', name)}."
            )
    labels.notes.append(
        Note(
            "paired-in-order",
            "The files have no id in common, so their rows were paired in order.",
            option="id",
        )
    )
    return np.arange(len(labels))


def match_ids(wanted: list[str], offered: list[str]) -> Array:
    """Find each id as it is spelt or else in any letter case, unless case alone tells two offered
    ids apart.
    """
    row_of = {value_key(id): row for row, id in enumerate(offered)}
    if len(row_of) < len(offered):
        row_of = {}
    row_of |= {id: row for row, id in enumerate(offered)}
    return np.array([row_of.get(id, row_of.get(value_key(id), -1)) for id in wanted])


def _counterpart(ours: Ids, theirs: Ids) -> Ids:
    """Our column for each of theirs: that of the same name, or else the one with most values in
    common.
    """

    def best(name: str) -> str:
        offered = set(theirs.columns[name])
        return max(
            ours.columns,
            key=lambda own: (
                name_key(own) == name_key(name),
                len(offered & set(ours.columns[own])),
            ),
        )

    return Ids({own: ours.columns[own] for own in map(best, theirs.columns)})
