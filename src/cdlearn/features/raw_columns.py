"""A column of texts or pictures, and the encoder that makes its features."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from cdlearn._utils.spelling import option
from cdlearn.errors import InputError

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
        version = (self.revision or self.digest or "")[:7]
        return (
            f"{self.width} from the {NOUNS[self.kind]}s in '{self.name}', by {self.encoder} at "
            f"{version}"
        )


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
        encoder or DEFAULT_ENCODERS[kind],
        layers=(layers or "inner") if kind == "text" else "last",
        precision=precision or "auto",
    )


def for_own_texts(column: RawColumn, texts: Sequence[str], is_encoder_named: bool) -> RawColumn:
    """Return a user's column with all of each text read, by an encoder that knows its language."""
    if column.kind != "text":
        return column
    column = column._replace(reads_all=True)
    if is_encoder_named:
        return column
    import py3langid

    sample = texts[:: max(1, len(texts) // _SAMPLE_TEXTS)]
    language, _ = py3langid.classify(" ".join(text[:_SAMPLE_CHARACTERS] for text in sample))
    return column if language == "en" else column._replace(encoder=MULTILINGUAL)


def stored_columns(stored: Iterable[Any] | None) -> tuple[RawColumn, ...]:
    """Return the raw columns from the mappings that files hold."""
    return tuple(RawColumn(**column) for column in stored or ())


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
