"""Texts and pictures as they are given in Python: a list of them, or a DataFrame that has their column."""

import os
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cdlearn.errors import InputError, listing
from cdlearn.features.embeddings.embed import encode
from cdlearn.features.embeddings.pictures import picture_faults
from cdlearn.features.raw_columns import NOUNS, RawColumn, input_names


def as_table(X: Any, names: Sequence[str]) -> pd.DataFrame:
    """These columns of X. A single text or path is one row, and a list of them is one column."""
    if not isinstance(X, pd.DataFrame):
        cells = np.array([X] if isinstance(X, str | os.PathLike) else X, dtype=object)
        cells = cells[:, None] if cells.ndim == 1 else cells
        if cells.shape[1:] != (len(names),):
            raise InputError(f"The model needs the columns {listing(names)}. Give a DataFrame that has them.")
        return pd.DataFrame(cells, getattr(X, "index", None) if isinstance(X, pd.Series) else None, names)
    if absent := [name for name in names if name not in X]:
        raise InputError(f"The model needs the columns {listing(absent)}, which are missing.")
    return X[list(names)]


def checked_items(cells: pd.Series, kind: str) -> list[str]:
    items = [os.fspath(cell).strip() if isinstance(cell, str | os.PathLike) else "" for cell in cells]
    faults = picture_faults(items) if kind == "image" else {}
    faults |= {place: f"there is no {NOUNS[kind]}" for place, item in enumerate(items) if not item}
    if faults:
        raise InputError(f"Row {cells.index[min(faults)]}: {faults[min(faults)]}.")
    return items


def with_features(X: Any, columns: Sequence[RawColumn], feature_names: Sequence[str]) -> Any:
    """Replace any texts and pictures by their features. An X that has those already stays as it is."""
    if isinstance(X, pd.DataFrame) and columns[0].feature_names[0] in X:
        return X
    if not isinstance(X, pd.DataFrame | str) and np.asarray(X[:1] if isinstance(X, list) else X).dtype.kind in "fiu":
        return X
    table = as_table(X, input_names(feature_names, columns))
    parts = [encode(column, checked_items(table[column.name], column.kind)) for column in columns]
    for note in (note for part in parts for note in part.notes):
        warnings.warn(note, stacklevel=5)
    numbers = table.iloc[:, : -len(columns)].to_numpy(dtype=float)
    return pd.DataFrame(np.hstack([numbers, *(part.X for part in parts)]), columns=feature_names)
