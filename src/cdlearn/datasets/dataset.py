"""The data set record, what derives from it directly, and its file in data/processed."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cdlearn._utils.arrays import Array, Scale, output_names, with_background
from cdlearn._utils.files import atomic, sha256
from cdlearn.errors import counted, listing
from cdlearn.features.label_gaps import with_gaps_filled
from cdlearn.features.panels import Panels
from cdlearn.features.schema import FeatureSchema, LabelSchema, RawColumn, stored_columns
from cdlearn.features.twins import twin_groups
from cdlearn.migrations.data_sets import upgrade
from cdlearn.migrations.notes import stored_notes
from cdlearn.notes import Note, as_note

if TYPE_CHECKING:
    import pandas as pd

_LONGEST_NAME = 80
_MOST_MEASURES = 100  # more columns are one descriptor, such as a picture's histogram


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Features with label distributions.

    Get one from `load`, `read` or `from_ratings`. Every field but X and D is optional.

    Attributes
    ----------
    X : ndarray of shape (rows, features)
        The features.
    D : ndarray of shape (rows, labels)
        The label distributions. Each row sums to 1.
    background : ndarray of shape (rows,) or None
        The background of each row, with NaN where it is unknown.
    groups : ndarray of shape (rows,) or None
        What holds rows together, such as the person in each picture.
    scale : (float, float) or None
        The lowest and the highest rating, if D comes from ratings.
    blank : ndarray of shape (rows,) or None
        Marks the rows whose ratings are all zero. They have no distribution, so D holds a uniform
        filler.
    flagged : ndarray of shape (rows,) or None
        Marks the rows whose background is uncertain.
    test_rows : ndarray of shape (rows,) or None
        Marks the test rows of a file that came already split.
    label_names, feature_names : tuple of str or None
        The names of the columns of D and of X.
    id_column : str or None
        What the column of ids is called.
    notes : tuple of Note
        What a user should know about how the set was read.
    label_hidden : bool
        Whether the background is really the last label, which an experiment hid.
    ids : ndarray of shape (rows,) or None
        The name of each item.
    whole : float or None
        The size of the whole, if the labels are parts of one. The background is the remainder.
    gaps : ndarray of shape (rows, features) or None
        Marks the cells of X that were missing, and hold their column's mean.
    categories : mapping or None
        The levels of each column that became one feature for each level.
    agreement : ndarray of shape (labels,) or None
        The reliability of each label's mean over the raters.
    raw : ndarray of shape (rows, raw columns) or None
        Texts and the paths of pictures. Their features are the last columns of X.
    raw_columns : tuple
        The name and the encoder of each column of `raw`.
    row_numbers : ndarray of shape (rows,) or None
        Where each item is in its file.
    reading : mapping or None
        The options that `read` was given, which a model remembers.
    label_scales : tuple of (float, float)
        Each label's own scale, if the ratings were moved from there to `scale`.
    label_gaps : ndarray of shape (rows, labels) or None
        Marks the ratings that were missing. D and the background hold estimates for them.
    source : str or None
        The name of its file, or of the public set.
    votes : ndarray of shape (rows, labels) or None
        Each item's votes, as counts or as shares. D has their shares or, for an anchor, those of
        its ratings.
    raters : tuple of dict
        For each rater: the number of `items`, the `correlation` with the mean of the others, the
        `mean_difference` from it, and a `verdict` if they answer in reverse or at random.
    flags : str or None
        Every decision of `read`, given or guessed, as the options that would repeat it.
    n_raters, rater_sd : ndarray of shape (rows, labels) or None
        The number of raters behind each mean rating, and their standard deviation in its units.
    unrated : Dataset or None
        The items that have no rating at all, if `read` was asked to keep them. Its D is a filler.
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
    notes: tuple[Note, ...] = ()
    label_hidden: bool = False
    ids: Array | None = None
    whole: float | None = None
    gaps: Array | None = None
    categories: Mapping[str, Sequence[str]] | None = None
    agreement: Array | None = None
    raw: Array | None = None
    raw_columns: tuple[RawColumn, ...] = ()
    row_numbers: Array | None = None
    reading: Mapping[str, Any] | None = None
    label_scales: tuple[Scale, ...] = ()
    label_gaps: Array | None = None
    source: str | None = None
    votes: Array | None = None
    raters: tuple[Mapping[str, Any], ...] = ()
    flags: str | None = None
    n_raters: Array | None = None
    rater_sd: Array | None = None
    unrated: "Dataset | None" = None

    def __repr__(self) -> str:
        facts = [
            counted(len(self.X), "row"),
            counted(self.X.shape[1], "feature"),
            counted(self.D.shape[1], "label"),
        ]
        if self.label_names:
            facts[-1] += f" ({listing(self.label_names, 6)})"
        if self.scale:
            facts.append(f"scale {label_schema(self).scale_in_words()}")
        facts.append(
            counted(0 if self.background is None else np.isfinite(self.background).sum(), "anchor")
        )
        if self.groups is not None:
            facts.append(counted(len(np.unique(self.groups)), "group"))
        return f"<Dataset: {', '.join(facts)}>"

    def frames(self) -> tuple["pd.DataFrame", "pd.DataFrame"]:
        """Return X and D with their column names, indexed by id.

        Returns
        -------
        X : DataFrame of shape (rows, features)
            The features.
        D : DataFrame of shape (rows, labels)
            The label distributions.
        """
        import pandas as pd

        index = None if self.ids is None else pd.Index(self.ids, name=self.id_column)
        X = pd.DataFrame(self.X, index, self.feature_names)
        D = pd.DataFrame(self.D, index, self.label_names)
        return X, D


def write_dataset(data: Dataset, path: Path) -> None:
    """Write a data set as a .npz file that holds no pickle."""
    values = {field.name: getattr(data, field.name) for field in fields(data)}
    # An array would pad every text to the longest.
    values["raw"] = None if data.raw is None else data.raw.tolist()
    values["raw_columns"] = [column.to_mapping() for column in data.raw_columns]
    values["unrated"] = None  # an experiment has no use for them
    values["flags"] = None  # they hold paths, and a data set's YAML says the same
    values["notes"] = [as_note(note).to_mapping() for note in data.notes]
    arrays: dict[str, Any] = {
        name: value for name, value in values.items() if isinstance(value, np.ndarray)
    }
    plain = {name: value for name, value in values.items() if name not in arrays}
    with atomic(path) as scratch:
        np.savez(scratch, about=json.dumps(plain), **arrays)


def read_dataset(path: Path) -> Dataset:
    """Read what `write_dataset` wrote, in any release."""
    with np.load(path) as stored:
        values = dict(stored)
    for name, value in json.loads(str(values.pop("about"))).items():
        values[name] = tuple(value) if isinstance(value, list) else value
    values = upgrade(values)
    if values.get("raw"):
        values |= {
            "raw": np.array(values["raw"], dtype=object),
            "raw_columns": stored_columns(values["raw_columns"]),
        }
    values["notes"] = tuple(stored_notes(values["notes"]))
    values["label_scales"] = tuple(map(tuple, values.get("label_scales", ())))
    return Dataset(**values)


def content_hash(data: Dataset) -> str:
    """Return a SHA-256 of the features, distributions and backgrounds."""
    digest = hashlib.sha256()
    for array in (data.X, data.D, data.background):
        if array is not None:
            digest.update(
                repr(array.shape).encode() + np.ascontiguousarray(array, dtype="<f8").tobytes()
            )
    return digest.hexdigest()


def label_names(data: Dataset) -> list[str]:
    """Return the labels' names, or label1, label2 and so on if they have none."""
    return output_names(data.label_names, data.D.shape[1])[:-1]


def item_numbers(data: Dataset) -> Array:
    """Return the number by which messages call each item: its row in its file, or its place."""
    return np.arange(len(data.X)) if data.row_numbers is None else data.row_numbers


def naming_column(data: Dataset) -> tuple[str, Array]:
    """Return the heading and the cells of the column that names the items in an output."""
    if data.ids is not None:
        return data.id_column or "id", data.ids
    return "row", item_numbers(data)


def naming_columns(data: Dataset) -> list["pd.Series"]:
    """Return the column that names the items, and then each other column of their texts."""
    import pandas as pd

    heading, names = naming_column(data)
    columns = [pd.Series(names, name=heading)]
    for place, column in enumerate(data.raw_columns):
        if data.raw is not None and column.kind == "text" and column.name != heading:
            columns.append(pd.Series(data.raw[:, place], name=column.name))
    return columns


def item_names(data: Dataset) -> list[str]:
    """Return each item's id, or else its text or the path of its picture, or else its row."""
    if data.ids is not None:
        return list(map(str, data.ids))
    if data.raw is None:
        return [f"row {number}" for number in item_numbers(data)]
    is_text = data.raw_columns[0].kind == "text"
    return [
        f"{item[:_LONGEST_NAME]}…" if is_text and len(item) > _LONGEST_NAME else item
        for item in data.raw[:, 0]
    ]


def blank_marks(data: Dataset) -> Array:
    """Return a mark for each row, which is true if its ratings are all zero."""
    return np.zeros(len(data.X), dtype=bool) if data.blank is None else data.blank


def known_backgrounds(data: Dataset) -> Array:
    """Return each row's background: NaN where it is unknown, and 1 for all-zero rows."""
    background = np.full(len(data.X), np.nan) if data.background is None else data.background
    return background if data.blank is None else np.where(data.blank, 1, background)


def known_means(X: Array, gaps: Array | None) -> Array:
    """The mean of each column outside its gaps, or 0 if it has nothing else."""
    if gaps is None:
        return X.mean(axis=0)
    return X.sum(axis=0, where=~gaps) / np.maximum((~gaps).sum(axis=0), 1)


def training_means(data: Dataset, rows: Array) -> Array:
    """Return each feature's mean over these rows, without the cells that were filled in."""
    return known_means(data.X[rows], None if data.gaps is None else data.gaps[rows])


def filled_from(data: Dataset, rows: Array) -> Dataset:
    """Fill the gaps in the features again, from these rows alone."""
    if data.gaps is None:
        return data
    return replace(data, X=np.where(data.gaps, training_means(data, rows), data.X))


def raw_inputs(data: Dataset) -> Array:
    """Return X with the texts or pictures themselves, in place of their features."""
    assert data.raw is not None
    n_numbers = data.X.shape[1] - sum(column.width for column in data.raw_columns)
    return np.hstack([data.X[:, :n_numbers].astype(object), data.raw])


def with_features(data: Dataset, features: slice) -> Dataset:
    """Return the data set with only these columns of X, which have no categories' names."""
    return replace(
        data,
        X=data.X[:, features],
        feature_names=data.feature_names and data.feature_names[features],
        gaps=None if data.gaps is None else data.gaps[:, features],
        categories=None,
    )


def labels_filled_from(data: Dataset, rows: Array) -> Dataset:
    """Estimate the missing ratings of these rows, from these rows alone.

    That takes their ratings, so it is not done if any of their backgrounds is hidden.
    """
    if data.label_gaps is None or data.background is None or np.isnan(data.background[rows]).any():
        return data
    gaps = data.label_gaps[rows]
    concentrations = with_background(data.D[rows], data.background[rows])
    has_gaps = gaps.sum(axis=1) > 0
    filled = with_gaps_filled(concentrations, gaps, data.scale)[has_gaps]
    changed = rows[has_gaps]
    D, background, blank = data.D.copy(), data.background.copy(), blank_marks(data).copy()
    D[changed] = filled[:, :-1] / filled[:, :-1].sum(axis=1, keepdims=True)
    background[changed] = filled[:, -1]
    blank[changed] = False
    return replace(data, D=D, background=background, blank=blank)


def twins_among(data: Dataset) -> Array | None:
    """Return a group for each row, shared by those with the same features, text or picture."""
    widths = [column.width for column in data.raw_columns]
    if data.raw is None or (all(widths) and data.X.dtype != object):
        return twin_groups(data.X, widths)
    # Nothing is encoded, so a number stands for each text, or for each picture's content.
    codes = []
    for column, items in zip(data.raw_columns, data.raw.T, strict=True):
        keys = [sha256(Path(one)) if column.kind == "image" else one.casefold() for one in items]
        codes.append(np.unique(np.array(keys, dtype=object), return_inverse=True)[1])
    if data.X.dtype == object:  # X holds the texts or paths themselves
        return twin_groups(codes[0][:, None])
    return twin_groups(np.column_stack([data.X, *codes]), [1] * len(codes))


def feature_schema(data: Dataset, training_rows: Array | None = None) -> FeatureSchema:
    """Return what a model needs to make this data set's features from a table of new items."""
    return FeatureSchema(
        names=list(data.feature_names or ()),
        categories=data.categories or {},
        raw_columns=data.raw_columns,
        means=None if training_rows is None else training_means(data, training_rows).tolist(),
        fills_gaps=data.gaps is not None,
        id_column=data.id_column,
        reading=data.reading or {},
    )


def label_schema(
    data: Dataset, mean_background: float | None = None, has_background: bool = True
) -> LabelSchema:
    """Return what a model needs to answer in this data set's units."""
    return LabelSchema(
        list(data.label_names or ()),
        data.scale,
        data.whole,
        mean_background,
        has_background,
        data.label_scales,
    )


def panels_of(data: Dataset, rows: Array) -> Panels | None:
    """Return the raters behind these rows' ratings, with their variance in the units of b."""
    if data.n_raters is None or data.rater_sd is None or data.votes is not None:
        return None
    if data.scale:
        low, high = data.scale
        spans = np.ptp(data.label_scales or [data.scale], axis=1)
        point = (high - low) / spans / (data.D.shape[1] * high)
    elif data.whole:
        point = 1 / data.whole
    else:
        return None
    return Panels.of(data.n_raters[rows], point * data.rater_sd[rows])


def n_with_units(data: Dataset) -> int:
    """Return how many of the first features are columns that each have a unit of their own."""
    n_columns = data.X.shape[1] - sum(column.width for column in data.raw_columns)
    return n_columns if data.raw_columns or n_columns <= _MOST_MEASURES else 0
