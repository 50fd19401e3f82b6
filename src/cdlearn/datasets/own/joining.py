"""Pair the rows of a file of labels with those of a file of features."""

import numpy as np

from cdlearn._utils.spelling import option
from cdlearn._utils.types import Array
from cdlearn.datasets.own.roles import Ids, Roles
from cdlearn.errors import InputError, counted
from cdlearn.io.file_table import FileTable, name_key, value_key


def shared_id(ids: Ids | None, id: str | None, other: FileTable) -> str | None:
    """What the id is called in the file of features. That may hold only some of its columns, or rename it."""
    if ids is None or id is None:
        return id
    if present := [name for name in ids.columns if other.find(name) is not None]:
        return ",".join(present)
    if other.names[0] and not other.gaps(0).any():
        first = set(other.texts(0))
        for name, values in ids.columns.items():
            if len(first) == len(other) and 2 * len(first & set(values)) > len(set(values)):
                other.notes.append(f"Column '{other.names[0]}' of {other.path} was matched with '{name}'.")
                return other.names[0]
    return id


def join(main: Roles, other: Roles, drop: bool) -> Array:
    """For each row of the labels, its row of features. With `drop`, -1 stands for none."""
    if main.ids is None or other.ids is None:
        if len(main.table) != len(other.table):
            raise InputError(
                f"{main.table.path} has {len(main.table)} rows but {other.table.path} has {len(other.table)}. "
                f"Name a column that both have with {option('id')}."
            )
        main.table.notes.append("The files have no id in common, so their rows were paired in order.")
        return np.arange(len(main.table))
    wanted, offered = _counterpart(main.ids, other.ids).values, other.ids.values
    rows = {value_key(value): row for row, value in enumerate(offered)}
    rows = (rows if len(rows) == len(offered) else {}) | {value: row for row, value in enumerate(offered)}
    order = np.array([rows.get(value, rows.get(value_key(value), -1)) for value in wanted])
    lonely = np.flatnonzero(order < 0)
    if lonely.size and (not drop or lonely.size == len(order)):
        advice = f" Give {option('missing', 'drop')} to leave them out." if lonely.size < len(order) else ""
        raise InputError(
            f"{main.table.where(lonely[0])}, column '{main.ids.name}': the id '{wanted[lonely[0]]}' is not in "
            f"{other.table.path}. In all, {lonely.size:,} of {len(order):,} rows have no features.{advice}"
        )
    if lonely.size:
        main.table.notes.append(f"Left out {counted(lonely.size, 'row')} whose id is not in {other.table.path}.")
    if n_spare := len(offered) - len(np.unique(order[order >= 0])):
        main.table.notes.append(f"Left out {counted(n_spare, 'row')} of {other.table.path} with no labels.")
    return order


def _counterpart(ours: Ids, theirs: Ids) -> Ids:
    """Our column for each of theirs: that of the same name, or else the one with most values in common."""

    def best(name: str) -> str:
        offered = set(theirs.columns[name])
        return max(
            ours.columns, key=lambda own: (name_key(own) == name_key(name), len(offered & set(ours.columns[own])))
        )

    return Ids({own: ours.columns[own] for own in map(best, theirs.columns)})
