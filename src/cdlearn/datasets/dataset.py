"""The data set record, and its file in data/processed."""

import hashlib
import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from cdlearn._files import atomic
from cdlearn._types import Array, Scale

_OLD_HIDDEN_NOTE = "The last label plays the background."  # how files without `label_hidden` say it


@dataclass(frozen=True, eq=False)
class Dataset:
    """Features with label distributions.

    Attributes
    ----------
    X : features, (rows, features).
    D : distributions, (rows, labels). Each row sums to 1.
    background : (rows,), NaN where unknown; None if the set has none.
    groups : (rows,), such as the person in each picture, or None.
    scale : (low, high) of the ratings behind D, or None.
    blank : marks rows where every rating is zero. They have no distribution; D holds a uniform filler.
    flagged : marks rows whose background is uncertain, or None.
    test_rows : marks the test rows of a file that came already split, or None.
    notes : what a user should know about how the set was read.
    label_hidden : whether the background is really the last label, which an experiment hid.
    """

    X: Array
    D: Array
    background: Array | None = None
    groups: Array | None = None
    scale: Scale | None = None
    blank: Array | None = None
    flagged: Array | None = None
    test_rows: Array | None = None
    label_names: tuple[str, ...] | None = None
    feature_names: tuple[str, ...] | None = None
    id_column: str | None = None
    notes: tuple[str, ...] = ()
    label_hidden: bool = False


def write_dataset(data: Dataset, path: Path) -> None:
    values = {field.name: getattr(data, field.name) for field in fields(data)}
    arrays: dict[str, Any] = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
    plain = {name: value for name, value in values.items() if name not in arrays}
    with atomic(path) as scratch:
        np.savez(scratch, about=json.dumps(plain), **arrays)


def read_dataset(path: Path) -> Dataset:
    with np.load(path) as stored:
        values = dict(stored)
    for name, value in json.loads(str(values.pop("about"))).items():
        values[name] = tuple(value) if isinstance(value, list) else value
    if "label_hidden" not in values and values["notes"][-1:] == (_OLD_HIDDEN_NOTE,):
        values |= {"label_hidden": True, "notes": values["notes"][:-1]}
    return Dataset(**values)


def content_hash(data: Dataset) -> str:
    digest = hashlib.sha256()
    for array in (data.X, data.D, data.background):
        if array is not None:
            digest.update(repr(array.shape).encode() + np.ascontiguousarray(array, dtype="<f8").tobytes())
    return digest.hexdigest()
