"""The input of a method that reads texts or pictures itself: a table that ends in those."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cdlearn._utils.arrays import Array
from cdlearn.errors import InputError, listing
from cdlearn.features.schema import NOUNS


def as_table(X: Any) -> pd.DataFrame:
    """Return a table, a list or a single item as a table with named columns."""
    return pd.DataFrame([X] if isinstance(X, str | os.PathLike) else X).rename(columns=str)


def as_in_training(X: Any, names: Sequence[str]) -> pd.DataFrame:
    """Return the rows to predict, with the columns that were trained on."""
    table = as_table(X)
    if set(names) <= set(table.columns):
        return table[list(names)]
    if table.shape[1] != len(names) or (isinstance(X, pd.DataFrame) and len(names) > 1):
        raise InputError(
            f"The estimator needs the columns {listing(names)}. A table with categories or gaps "
            "goes to a Model, as from cdlearn.fit or cdlearn.Model.load."
        )
    return table


def numbers_and_items(table: pd.DataFrame, kind: str) -> tuple[Array, Array]:
    """Return the numeric columns, and the texts or the pictures' paths."""
    numbers = table.iloc[:, :-1].apply(pd.to_numeric, errors="coerce").to_numpy(dtype=float)
    if not np.isfinite(numbers).all():
        raise InputError(
            "This method takes one column of texts or pictures, as the last. The others hold "
            "numbers."
        )
    items = []
    for row, cell in table.iloc[:, -1].items():
        item = os.fspath(cell).strip() if isinstance(cell, str | os.PathLike) else ""
        if not item:
            raise InputError(f"Row {row}: there is no {NOUNS[kind]}.")
        items.append(item)
    return numbers, np.array(items, dtype=object)
