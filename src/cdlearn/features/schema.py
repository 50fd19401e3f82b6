"""What a model knows of the user's table: the columns behind X, and the units behind D.

Both records are stored in saved models.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from cdlearn._utils.simplex import as_ratings, output_names, rescaled
from cdlearn._utils.spelling import option
from cdlearn._utils.types import Array, Scale
from cdlearn.errors import InputError
from cdlearn.features.raw_columns import RawColumn, stored_columns


def indicator_names(column: str, levels: Sequence[str]) -> list[str]:
    """Return the names of the features, of 0 or 1, that a column of categories becomes."""
    return [f"{column}={level}" for level in levels]


@dataclass(frozen=True)
class FeatureSchema:
    """How the columns of a user's table become features."""

    names: Sequence[str] = ()  # of the features, in their order. Empty if they have none
    # The levels of each such column.
    categories: Mapping[str, Sequence[str]] = field(default_factory=dict)
    raw_columns: Sequence[RawColumn] = ()  # texts and pictures. Their features come last
    # Of each feature over the training rows, for gaps and new levels.
    means: Sequence[float] | None = None
    fills_gaps: bool = False  # without being asked to
    id_column: str | None = None
    # The options that the training table was read with.
    reading: Mapping[str, Any] = field(default_factory=dict)
    has_no_features: bool = False  # the estimator was given a constant in their place

    @property
    def indicator_names(self) -> list[str]:
        """The features that stand for the levels of categories."""
        return [
            name
            for column, levels in self.categories.items()
            for name in indicator_names(column, levels)
        ]

    @property
    def embedding_names(self) -> list[str]:
        """The features that an encoder makes of texts or pictures."""
        return [name for column in self.raw_columns for name in column.feature_names]

    @property
    def numeric_names(self) -> list[str]:
        """The features that are columns of the table as they stand."""
        derived = {*self.indicator_names, *self.embedding_names}
        return [name for name in self.names if name not in derived]

    @property
    def input_names(self) -> list[str]:
        """The columns that a table needs."""
        return [
            *self.numeric_names,
            *self.categories,
            *(column.name for column in self.raw_columns),
        ]

    def for_table(self, has_column: Callable[[str], bool]) -> Self:
        """Return the schema for a table that may hold some features ready made, in place of their
        columns.
        """
        categories = {
            column: levels
            for column, levels in self.categories.items()
            if has_column(column) or not all(map(has_column, indicator_names(column, levels)))
        }
        raw_columns = [
            column for column in self.raw_columns if not all(map(has_column, column.feature_names))
        ]
        return replace(self, categories=categories, raw_columns=raw_columns)

    def with_raw_columns(self, raw_columns: Sequence[RawColumn]) -> Self:
        """Return the schema with other raw columns, and with their features in place of the present
        ones.
        """
        others = self.names[: len(self.names) - len(self.embedding_names)]
        names = [*others, *(name for column in raw_columns for name in column.feature_names)]
        return replace(self, names=names, raw_columns=tuple(raw_columns))

    def to_mapping(self) -> dict[str, Any]:
        """Return the record as values that JSON can hold."""
        return vars(self) | {"raw_columns": [column._asdict() for column in self.raw_columns]}

    @classmethod
    def from_mapping(cls, stored: Mapping[str, Any]) -> Self:
        """Undo `to_mapping`."""
        return cls(**{**stored, "raw_columns": stored_columns(stored["raw_columns"])})


@dataclass(frozen=True)
class LabelSchema:
    """What the labels are called, and how their shares lead back to the user's units."""

    names: Sequence[str] = ()
    scale: Scale | None = None
    whole: float | None = None
    # Given to every row if the estimator predicts no background.
    mean_background: float | None = None
    # False under the standard protocol, where only the distribution is predicted.
    has_background: bool = True
    # The user's scale for each label, if the ratings had to be moved to `scale`.
    label_scales: Sequence[Scale] = ()

    @property
    def has_units(self) -> bool:
        """Whether there is a rating scale or a whole."""
        return bool(self.scale or self.whole)

    def scale_in_words(self) -> str:
        """Say what the ratings run from and to, as in "1 to 9 (size 0 to 5)"."""
        scales = list(self.label_scales) or [self.scale or (0, self.whole or 1)]
        usual = max(scales, key=scales.count)
        others = [
            f"{name} {scale[0]:g} to {scale[1]:g}"
            for name, scale in zip(output_names(self.names, len(scales)), scales, strict=False)
            if scale != usual
        ]
        return f"{usual[0]:g} to {usual[1]:g}" + (f" ({', '.join(others)})" if others else "")

    def in_units(self, labels: Array) -> Array:
        """Turn the labels' part of concentration distributions into ratings, or into parts of the
        whole.
        """
        if self.scale and self.label_scales:
            return rescaled(as_ratings(labels, self.scale), self.scale, self.label_scales)
        if self.scale:
            return as_ratings(labels, self.scale)
        if self.whole:
            return labels * self.whole
        raise InputError(
            "This model knows no rating scale, so it gives no ratings. Fit it with "
            f"{option('scale')} or {option('whole')}."
        )

    def to_mapping(self) -> dict[str, Any]:
        """Return the record as values that JSON can hold."""
        return asdict(self)

    @classmethod
    def from_mapping(cls, stored: Mapping[str, Any]) -> Self:
        """Undo `to_mapping`."""
        scale = stored["scale"] and tuple(stored["scale"])
        label_scales = tuple(map(tuple, stored.get("label_scales", ())))
        return cls(**{**stored, "scale": scale, "label_scales": label_scales})
