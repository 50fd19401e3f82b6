"""The data set record, and its file in data/processed."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cdlearn._utils.files import atomic
from cdlearn._utils.types import Array, Scale
from cdlearn.errors import counted, listing
from cdlearn.features.raw_columns import RawColumn, stored_columns

if TYPE_CHECKING:
    import pandas as pd

_OLD_HIDDEN_NOTE = "The last label plays the background."  # how files without `label_hidden` say it


@dataclass(frozen=True, eq=False, repr=False)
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
    ids : (rows,), the name of each item, or None.
    whole : if the labels are parts of a whole, its size. The background is the remainder.
    gaps : marks the cells of X that were missing and hold their column's mean, or None.
    categories : the levels of each column that became one feature a level, or None.
    agreement : (labels,), the reliability of the mean over raters, or None.
    raw : (rows, raw columns), texts and the paths of pictures, or None. Their features are the last of X.
    raw_columns : the name and the encoder of each.
    row_numbers : (rows,), where each item is in its file, or None.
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
    ids: Array | None = None
    whole: float | None = None
    gaps: Array | None = None
    categories: Mapping[str, Sequence[str]] | None = None
    agreement: Array | None = None
    raw: Array | None = None
    raw_columns: tuple[RawColumn, ...] = ()
    row_numbers: Array | None = None

    def __repr__(self) -> str:
        facts = [counted(len(self.X), "row"), counted(self.X.shape[1], "feature"), counted(self.D.shape[1], "label")]
        facts[-1] += f" ({listing(self.label_names, 6)})" if self.label_names else ""
        facts += ["scale {:g} to {:g}".format(*self.scale)] if self.scale else []
        facts.append(counted(0 if self.background is None else np.isfinite(self.background).sum(), "anchor"))
        facts += [] if self.groups is None else [counted(len(np.unique(self.groups)), "group")]
        return f"<Dataset: {', '.join(facts)}>"

    def frames(self) -> tuple["pd.DataFrame", "pd.DataFrame"]:
        """X and D with their column names, indexed by id. A model fitted on this X takes raw texts and pictures."""
        import pandas as pd

        index = None if self.ids is None else pd.Index(self.ids, name=self.id_column)
        X = pd.DataFrame(self.X, index, self.feature_names)
        if self.raw_columns:
            X.attrs["raw_columns"] = [column._asdict() for column in self.raw_columns]
        return X, pd.DataFrame(self.D, index, self.label_names)


def write_dataset(data: Dataset, path: Path) -> None:
    values = {field.name: getattr(data, field.name) for field in fields(data)}
    values["raw"] = None if data.raw is None else data.raw.tolist()  # an array would pad every text to the longest
    values["raw_columns"] = [column._asdict() for column in data.raw_columns]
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
    if values.get("raw"):
        values |= {"raw": np.array(values["raw"], dtype=object), "raw_columns": stored_columns(values["raw_columns"])}
    return Dataset(**values)


def content_hash(data: Dataset) -> str:
    digest = hashlib.sha256()
    for array in (data.X, data.D, data.background):
        if array is not None:
            digest.update(repr(array.shape).encode() + np.ascontiguousarray(array, dtype="<f8").tobytes())
    return digest.hexdigest()


def known_means(X: Array, gaps: Array | None) -> Array:
    """The mean of each column outside its gaps, or 0 if it has nothing else."""
    return X.mean(axis=0) if gaps is None else X.sum(axis=0, where=~gaps) / np.maximum((~gaps).sum(axis=0), 1)


def training_means(data: Dataset, rows: Array) -> Array:
    return known_means(data.X[rows], None if data.gaps is None else data.gaps[rows])


def filled_from(data: Dataset, rows: Array) -> Dataset:
    """Fill the gaps again, from these rows alone."""
    return data if data.gaps is None else replace(data, X=np.where(data.gaps, training_means(data, rows), data.X))
