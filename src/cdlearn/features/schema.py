"""What a model knows of the user's table: the columns behind X, and the units behind D.

Both records are stored in saved models.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from cdlearn._utils.arrays import Array, Scale, as_ratings, output_names, rescaled
from cdlearn._utils.spelling import option
from cdlearn.errors import InputError, counted

# A column of texts or pictures, and the encoder that makes its features.

# Each is pinned, so that results do not change when its publisher's main branch does.
DEFAULT_ENCODERS = {
    "text": "sentence-transformers/all-mpnet-base-v2@e8c3b32edf5434bc2275fc9bab85f82640a19130",
    "image": "facebook/dinov2-small@ed25f3a31f01632728cabb09d1542f84ab7b0056",
}
MULTILINGUAL = (
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    "@e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
)
NOUNS = {"text": "text", "image": "picture"}
_SHARED_BY_ENCODERS = ("name", "layers", "precision", "reads_all")
_SAMPLE_TEXTS = 200
_SAMPLE_CHARACTERS = 200  # of each


class RawColumn(NamedTuple):
    """A column of texts or pictures, and how its features are made.

    Every field is part of the formats of data sets and models. The defaults of `layers` and
    `precision` are what files of format 2 stand for, so a new column comes from `new_column`.
    """

    name: str
    kind: str  # text or image
    encoder: str  # a name on the Hugging Face Hub, which may end in @REVISION, or a folder
    revision: str | None = None  # the Hub's commit; a folder has none
    digest: str | None = None  # of the encoder's files, wherever they come from
    width: int = 0  # the number of all its features
    layers: str = "last"  # with "inner", more features stand before those of the last layer
    precision: str = "float32"  # or bfloat16, or auto
    n_added: int = 0  # the number of those further features
    pooling: str = ""  # in words, if they are the vector that the encoder's authors define
    reads_all: bool = False  # whether a long text is encoded in pieces, and not cut
    prompt: str = ""  # of a causal language model, which is read at its end. {} stands for the text
    # The other encoders of A+B. Their features follow its own, and `width` counts them too.
    further: tuple["RawColumn", ...] = ()

    @property
    def by_encoder(self) -> list["RawColumn"]:
        """The column as each of its encoders alone would make it."""
        own_width = self.width - sum(other.width for other in self.further)
        shared: dict[str, Any] = {name: getattr(self, name) for name in _SHARED_BY_ENCODERS}
        others = [other._replace(**shared) for other in self.further]
        return [self._replace(width=own_width, further=()), *others]

    @classmethod
    def joined(cls, parts: Sequence["RawColumn"]) -> "RawColumn":
        """Undo `by_encoder`."""
        return parts[0]._replace(width=sum(part.width for part in parts), further=tuple(parts[1:]))

    def with_encoder(self, encoder: str | None) -> "RawColumn":
        """Return it with the encoders of A+B, where an empty name keeps the one that it has."""
        if not encoder:
            return self
        names = [encoder] if Path(encoder).expanduser().is_dir() else encoder.split("+")
        names = [name.strip() for name in names]
        parts = self.by_encoder
        if self.digest and len(names) != len(parts):
            raise InputError(
                f"The model has {counted(len(parts), 'encoder')} for '{self.name}', so "
                f"{option('encoder')} names as many, joined by +."
            )
        parts += parts[:1] * (len(names) - len(parts))
        renamed = [
            part._replace(encoder=name or part.encoder)
            for part, name in zip(parts, names, strict=False)
        ]
        if not self.digest and len({part.encoder for part in renamed}) < len(renamed):
            raise InputError(f"{option('encoder', encoder)} names one encoder twice.")
        return RawColumn.joined(renamed)

    def to_mapping(self) -> dict[str, Any]:
        """Return the record as values that JSON can hold."""
        return self._asdict() | {"further": [other.to_mapping() for other in self.further]}

    @property
    def feature_names(self) -> list[str]:
        """The names of the features that its encoder makes."""
        added = [f"{self.name}[+{place}]" for place in range(self.n_added)]
        return [*added, *(f"{self.name}[{place}]" for place in range(self.width - self.n_added))]

    @property
    def pinned_encoder(self) -> str:
        """The encoder's name, with its revision if it has one."""
        return f"{self.encoder}@{self.revision}" if self.revision else self.encoder

    def in_words(self) -> str:
        """Say how many features come from the column, and by which encoder."""
        if not self.width:
            return f"the {NOUNS[self.kind]}s in '{self.name}', as they are"
        encoders = " and ".join(
            f"{part.encoder} at {(part.revision or part.digest or '')[:7]}"
            for part in self.by_encoder
        )
        return f"{self.width} from the {NOUNS[self.kind]}s in '{self.name}', by {encoders}"


def new_column(
    name: str,
    kind: str,
    encoder: str | None = None,
    layers: str | None = None,
    precision: str | None = None,
) -> RawColumn:
    """Return a column that is yet to be encoded. Pictures gain nothing from inner layers."""
    return RawColumn(
        name,
        kind,
        DEFAULT_ENCODERS[kind],
        layers=(layers or "inner") if kind == "text" else "last",
        precision=precision or "auto",
    ).with_encoder(encoder)


def for_own_texts(column: RawColumn, texts: Sequence[str], encoder: str | None) -> RawColumn:
    """Return a user's column with all of each text read, by an encoder that knows its language."""
    if column.kind != "text":
        return column
    column = column._replace(reads_all=True)
    if encoder is not None and not encoder.startswith("+"):
        return column
    import py3langid

    sample = texts[:: max(1, len(texts) // _SAMPLE_TEXTS)]
    language, _ = py3langid.classify(" ".join(text[:_SAMPLE_CHARACTERS] for text in sample))
    return column if language == "en" else column._replace(encoder=MULTILINGUAL)


def stored_columns(stored: Iterable[Any] | None) -> tuple[RawColumn, ...]:
    """Return the raw columns from the mappings that files hold."""
    return tuple(
        RawColumn(**column | {"further": stored_columns(column.get("further"))})
        for column in stored or ()
    )


def split_encoders(encoder: object, kinds: Sequence[str]) -> list[str]:
    """Return an encoder's name for each raw column, or an empty one where none is named.

    Columns of one kind share theirs.
    """
    if encoder is None:
        return [""] * len(kinds)
    distinct = list(dict.fromkeys(kinds))
    names = (
        [str(encoder)] if len(distinct) == 1 else [name.strip() for name in str(encoder).split(",")]
    )
    if len(names) != len(distinct):
        raise InputError(
            "With both texts and pictures, give two encoders: "
            f"{option('encoder', like='FOR_TEXTS,FOR_PICTURES')}."
        )
    return [names[distinct.index(kind)] for kind in kinds]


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
        """Return the schema for a table that may hold some of the features ready made."""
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
        """Return the schema with other raw columns, and their features."""
        others = self.names[: len(self.names) - len(self.embedding_names)]
        names = [*others, *(name for column in raw_columns for name in column.feature_names)]
        return replace(self, names=names, raw_columns=tuple(raw_columns))

    def to_mapping(self) -> dict[str, Any]:
        """Return the record as values that JSON can hold."""
        return vars(self) | {"raw_columns": [column.to_mapping() for column in self.raw_columns]}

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
        """Turn the labels' part b into ratings, or into parts of the whole."""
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
