"""The options that say how to read a user's table, defined once.

The flags of the command line, the keywords of `datasets.read` and `Model.predict`, their help, and
the keys of a data set's YAML all derive from `ReadOptions`. To add an option, add a field here and
use it where it acts: every reader and every step of `datasets.read` is handed the whole record.
"""

import csv
import inspect
import io
import os
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from enum import Enum, auto
from numbers import Real
from typing import Any, NamedTuple, Self, TypeVar

from cdlearn._utils.spelling import option, shell_word
from cdlearn.errors import InputError, listing, suggestion

Function = TypeVar("Function", bound=Callable[..., Any])


class Scope(Enum):
    """What an option is about. That decides which commands take it."""

    FILE = auto()  # how one file is laid out, so it applies to any table
    ITEMS = auto()  # the items and their features, so it applies to new items too
    TRAINING = auto()  # what only a table with labels has


class ValueType(NamedTuple):
    """A kind of value, as each caller gives it."""

    in_python: str  # for docstrings
    on_command_line: Any  # the type that Typer parses
    in_yaml: Mapping[str, Any]  # a JSON Schema


TEXT = ValueType("str", str, {"type": "string"})
NAMES = ValueType("list of str", str, {"type": ["array", "string"]})
TWO_NAMES = ValueType(
    "pair of str", tuple[str, str], {"type": "array", "minItems": 2, "maxItems": 2}
)
TWO_NUMBERS = ValueType(
    "pair of float", tuple[float, float], {**TWO_NAMES.in_yaml, "items": {"type": "number"}}
)
TWO_ROWS = ValueType(
    "pair of int", tuple[int, int], {**TWO_NAMES.in_yaml, "items": {"type": "integer"}}
)
SCALES = ValueType(
    "mapping of str to pair of float",
    list[str],
    {"type": "object", "additionalProperties": TWO_NUMBERS.in_yaml},
)
PAIRS = ValueType("mapping of str to float or str", str, {"type": ["object", "string"]})
CONDITIONS = ValueType("str or list of str", list[str], {"type": ["array", "string"]})
NUMBER_OR_NAME = ValueType("float or str", str, {"type": ["number", "string"]})
ROW_NUMBER = ValueType("int", int, {"type": "integer", "minimum": 0})
TABLE = ValueType("path or DataFrame", str, {"type": "string"})
SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "none": "\x1f"}  # those that go by a name


class Definition(NamedTuple):
    """All that the command line, the docstrings and the schema say of one option."""

    scope: Scope
    type: ValueType
    placeholder: str
    help: str
    choices: Sequence[str] = ()
    is_remembered: bool = True  # by a model. What holds on one computer only is not


def _option(scope: Scope, kind: ValueType, placeholder: str, help: str, **more: Any) -> Any:
    definition = Definition(scope, kind, placeholder, help, **more)
    return field(default=() if kind is NAMES else None, metadata={"definition": definition})


@dataclass(frozen=True, repr=False)
class ReadOptions:
    """The user's answers on how to read a table. Those that were not given are None, or empty."""

    labels: Sequence[str] = _option(
        Scope.TRAINING, NAMES, "A,B", "The label columns. FIRST:LAST names a run of them."
    )
    scale: tuple[float, float] | None = _option(
        Scope.TRAINING, TWO_NUMBERS, "LOW HIGH", "The rating scale."
    )
    scale_of: Mapping[str, tuple[float, float]] | None = _option(
        Scope.TRAINING, SCALES, "LABEL LOW HIGH", "Another scale for one label. Give it for each."
    )
    kind: str | None = _option(
        Scope.TRAINING,
        TEXT,
        "NAME",
        (
            "What the labels are: distributions, percentages, counts, ratings, or mixed for some "
            "ratings among shares."
        ),
        choices=("distributions", "percentages", "counts", "ratings", "mixed"),
    )
    whole: float | str | None = _option(
        Scope.TRAINING,
        NUMBER_OR_NAME,
        "TOTAL",
        "The labels are parts of this number, or of this column. The background is the remainder.",
    )
    background: str | None = _option(
        Scope.TRAINING, TEXT, "COLUMN", "Known backgrounds, from 0 to 1; empty where unknown."
    )
    anchors: Any = _option(
        Scope.TRAINING,
        TABLE,
        "FILE",
        "Ratings for some of the items, joined on the id. The main file then holds votes.",
        is_remembered=False,
    )
    votes: Sequence[str] = _option(
        Scope.TRAINING, NAMES, "A,B", "Columns whose cells name a chosen label. They are counted."
    )
    recode: Mapping[str, str] | None = _option(
        Scope.TRAINING, PAIRS, "A=1,B=2", "What answers in words stand for. =0 is for empty cells."
    )
    id: str | None = _option(
        Scope.ITEMS, TEXT, "COLUMN", "Names each item. A,B if that takes several columns."
    )
    group: str | None = _option(
        Scope.TRAINING,
        TEXT,
        "COLUMN",
        "Rows of one group, such as a person, are held out together.",
    )
    use: Sequence[str] = _option(
        Scope.TRAINING,
        NAMES,
        "A,B",
        "The numeric columns that are features. FIRST:LAST names a run of them, and : all.",
    )
    features: Any = _option(
        Scope.TRAINING,
        TABLE,
        "FILE",
        "A second table with the features, joined on the id.",
        is_remembered=False,
    )
    categorical: Sequence[str] = _option(
        Scope.TRAINING, NAMES, "A,B", "Columns of categories to use as features."
    )
    text: str | None = _option(
        Scope.ITEMS,
        TEXT,
        "COLUMN",
        "A column of texts, which an encoder turns into features. A,B for several.",
    )
    image: str | None = _option(
        Scope.ITEMS,
        TEXT,
        "COLUMN",
        "A column of pictures' paths, which start from the file's folder.",
    )
    ignore: Sequence[str] = _option(Scope.TRAINING, NAMES, "A,B", "Columns to leave out.")
    where: Sequence[str] | None = _option(
        Scope.ITEMS,
        CONDITIONS,
        "COLUMN=A,B",
        "Only the rows with one of these values or, with !=, with none. It may be given again.",
        is_remembered=False,
    )
    rater: str | None = _option(
        Scope.TRAINING,
        TEXT,
        "COLUMN",
        "Names the rater, where an item has a row for each. They are averaged.",
    )
    long: Sequence[str] | None = _option(
        Scope.TRAINING,
        TWO_NAMES,
        "LABEL_COLUMN VALUE_COLUMN",
        "Where each answer has a row of its own.",
    )
    wide: str | None = _option(
        Scope.TRAINING,
        TEXT,
        "PATTERN",
        "Where the headings of answers name the item or the rater, as in {item}_{label}.",
    )
    repeats: str | None = _option(
        Scope.TRAINING,
        TEXT,
        "average",
        "Average the rows of one id, where no column names the rater.",
        choices=("average",),
    )
    drop_raters: Sequence[str] = _option(
        Scope.TRAINING, NAMES, "A,B", "Raters whose answers are to be left out."
    )
    keep_raters: Sequence[str] = _option(
        Scope.TRAINING, NAMES, "A,B", "Raters to keep, although they seem to answer at odds."
    )
    missing: str | None = _option(
        Scope.ITEMS,
        TEXT,
        "drop|impute",
        "Leave out rows with gaps (drop), or fill gaps in features and ratings (impute).",
        choices=("drop", "impute"),
    )
    na: Sequence[str] = _option(
        Scope.ITEMS, NAMES, "A,B", "Codes that stand for a missing value, such as -99."
    )
    sheet: str | None = _option(Scope.FILE, TEXT, "NAME", "The sheet of a workbook.")
    header_row: int | None = _option(
        Scope.FILE, ROW_NUMBER, "N", "The row with the column names; 0 for none."
    )
    data_rows: tuple[int, int] | None = _option(
        Scope.FILE,
        TWO_ROWS,
        "FIRST LAST",
        "The rows that hold items. None of them is then taken for units, a total or a footnote.",
        is_remembered=False,
    )
    separator: str | None = _option(
        Scope.FILE,
        TEXT,
        "MARK",
        "What parts the cells of a text file: a character, tab, space or none.",
    )
    decimal: str | None = _option(
        Scope.FILE, TEXT, "MARK", "The decimal mark: a point or a comma.", choices=".,"
    )
    encoding: str | None = _option(
        Scope.FILE, TEXT, "NAME", "The encoding of a text file, such as cp1251."
    )
    encoder: str | None = _option(
        Scope.ITEMS,
        TEXT,
        "NAME_OR_FOLDER",
        "A model on the Hugging Face Hub, or in a folder. A+B takes both, and +B adds to ours.",
        is_remembered=False,
    )
    layers: str | None = _option(
        Scope.TRAINING,
        TEXT,
        "inner|last",
        "Whether texts get features from the encoder's inner layers too, or from its last alone.",
        choices=("inner", "last"),
    )
    precision: str | None = _option(
        Scope.ITEMS,
        TEXT,
        "auto|float32|bfloat16",
        "The encoder's arithmetic. auto is bfloat16 where the device has it.",
        choices=("auto", "float32", "bfloat16"),
        is_remembered=False,
    )
    accelerator: str | None = _option(
        Scope.ITEMS,
        TEXT,
        "cpu|gpu|auto",
        "Where encoders and networks run: cpu, gpu or auto.",
        choices=("cpu", "gpu", "auto"),
        is_remembered=False,
    )

    @classmethod
    def from_keywords(cls, given: Mapping[str, Any], *scopes: Scope) -> Self:
        """Check what a caller gave. With `scopes`, only options of those are accepted."""
        known = definitions(*scopes)
        values = {}
        for name, value in given.items():
            if name not in known:
                raise TypeError(
                    f"There is no reading option '{name}' here. {suggestion(name, known)}"
                )
            if value is not None:
                values[name] = _checked(name, value, known[name])
        options = cls(**values)
        try:
            "".encode(options.encoding or "utf-8")
        except LookupError:
            raise InputError(f"'{options.encoding}' is not a known encoding.") from None
        return options

    @property
    def names_the_features(self) -> bool:
        """Whether the features are named, so that no other numeric column is one."""
        return bool(self.use or self.text or self.image) or self.features is not None

    def given(self, *scopes: Scope) -> dict[str, Any]:
        """Return the options that have a value, by name."""
        values = {name: getattr(self, name) for name in definitions(*scopes)}
        return {name: value for name, value in values.items() if not _is_unset(value)}

    def as_flags(self) -> str:
        """Return the options that have a value, as they are typed on the command line."""
        words = []
        for name, value in self.given().items():
            for values in _as_typed(name, value):
                words += [f"--{name.replace('_', '-')}", *values]
        return " ".join(map(shell_word, words))

    def to_remember(self) -> dict[str, Any]:
        """Return what a data set and a model keep of these options, as JSON's values."""
        remembered = {
            name: value for name, value in self.given().items() if definitions()[name].is_remembered
        }
        return {name: _plain(value) for name, value in remembered.items()}

    def completed_by(self, earlier: "ReadOptions", scope: Scope) -> Self:
        """Return these options, with one scope's missing ones taken from `earlier`."""
        return replace(self, **earlier.given(scope) | self.given(scope))

    def __repr__(self) -> str:
        return (
            f"ReadOptions({', '.join(f'{name}={value!r}' for name, value in self.given().items())})"
        )


# For the help and the manual. Each title holds the options from the named one to the next.
_TOPICS = {
    "labels": "The labels",
    "id": "Items and their features",
    "rater": "Raters' answers",
    "missing": "Gaps",
    "sheet": "The file's layout",
    "encoder": "Encoders",
}


def topics() -> dict[str, str]:
    """Return the title of each option's group."""
    titles = {}
    title = ""
    for name in definitions():
        titles[name] = title = _TOPICS.get(name, title)
    return titles


def definitions(*scopes: Scope) -> dict[str, Definition]:
    """Return the definition of each option of these scopes, or of all options."""
    found = {entry.name: entry.metadata["definition"] for entry in fields(ReadOptions)}
    return {
        name: definition
        for name, definition in found.items()
        if not scopes or definition.scope in scopes
    }


def as_names(names: str | Real | Sequence[object] | None) -> list[str]:
    """Return a list of names. One string is split at its commas, except within double quotes.

    YAML turns a name such as 25400 into a number, so anything else is made text.
    """
    if isinstance(names, str):
        names = next(csv.reader([names], skipinitialspace=True), [])
    elif isinstance(names, Real):
        names = [names]
    stripped = (str(name).strip() for name in ([] if names is None else names))
    return [name for name in stripped if name]


def yaml_schema() -> dict[str, Any]:
    """Return the JSON Schema of each option as a key of a data set's YAML."""
    schemas = {}
    for name, definition in definitions().items():
        schemas[name] = (
            {"enum": list(definition.choices)} if definition.choices else definition.type.in_yaml
        )
    del schemas["accelerator"]  # an experiment has one for all of its data sets
    return schemas


def takes_reading_options(*scopes: Scope) -> Callable[[Function], Function]:
    """Show a function's `**options` as real keywords, last in its signature and its docstring."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        own = [
            parameter
            for parameter in signature.parameters.values()
            if parameter.kind is not parameter.VAR_KEYWORD
        ]
        added = {
            name: definition
            for name, definition in definitions(*scopes).items()
            if name not in signature.parameters
        }
        keywords = [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=getattr(ReadOptions, name)
            )
            for name in added
        ]
        vars(function)["__signature__"] = signature.replace(parameters=[*own, *keywords])
        entries = [_docstring_entry(name, definition) for name, definition in added.items()]
        function.__doc__ = (inspect.getdoc(function) or "").replace("**options", "\n".join(entries))
        return function

    return decorate


def _docstring_entry(name: str, definition: Definition) -> str:
    text = textwrap.fill(definition.help, 100, initial_indent="    ", subsequent_indent="    ")
    return f"{name} : {definition.type.in_python}, optional\n{text}"


def _checked(name: str, value: Any, definition: Definition) -> Any:
    if definition.choices and value not in list(definition.choices):
        raise InputError(
            f"{option(name)} must be one of {listing(map(repr, definition.choices))}; got "
            f"{value!r}."
        )
    if definition.type is ROW_NUMBER and value < 0:
        raise InputError(f"{option(name)} must be 0 or more; got {value}.")
    if definition.type is TWO_ROWS and not (len(value) == 2 and 1 <= value[0] <= value[1]):
        raise InputError(f"{option(name)} takes the first row and the last, from 1; got {value}.")
    if name == "separator" and len(value := SEPARATORS.get(value, value)) != 1:
        raise InputError(f"{option(name)} takes one character, tab or space; got {value!r}.")
    if definition.type is PAIRS:
        return _as_pairs(name, value)
    if definition.type is CONDITIONS:
        return [value] if isinstance(value, str) else list(value)
    if definition.type is SCALES:
        return _as_scales(name, value)
    return as_names(value) if definition.type in (NAMES, TWO_NAMES) else value


def _as_pairs(name: str, value: Any) -> dict[str, str]:
    if isinstance(value, Mapping):
        return {str(old): str(new) for old, new in value.items()}
    parts = [pair.rpartition("=") for pair in as_names(value)]
    if not all(equals for _, equals, _ in parts):
        raise InputError(
            f"{option(name)} takes pairs such as None=0,Slight=1; got {value!r}. Put a pair that "
            "holds a comma in double quotes."
        )
    return {old.strip(): new.strip() for old, _, new in parts}


def _as_scales(name: str, value: Any) -> dict[str, tuple[float, float]] | None:
    """The command line gives one list, in which each label is followed by the ends of its scale."""
    try:
        if isinstance(value, Mapping):
            triples = [(label, *ends) for label, ends in value.items()]
        else:
            triples = [tuple(value[start : start + 3]) for start in range(0, len(value), 3)]
        scales = {str(label): (float(low), float(high)) for label, low, high in triples}
    except (TypeError, ValueError):
        raise InputError(
            f"{option(name)} takes a label with its lowest and highest rating; got {value!r}."
        ) from None
    if len(scales) < len(triples):
        raise InputError(f"{option(name)} names a label twice.")
    return scales or None


def _as_typed(name: str, value: Any) -> list[list[str]]:
    """Return the words that follow an option's flag, for each time that it is given."""
    kind = definitions()[name].type
    if kind is SCALES:
        return [[label, *map(_number, ends)] for label, ends in value.items()]
    if kind is CONDITIONS:
        return [[condition] for condition in value]
    if kind in (TWO_NAMES, TWO_NUMBERS, TWO_ROWS):
        return [list(map(str if kind is TWO_NAMES else _number, value))]
    if kind in (NAMES, PAIRS):
        names = [f"{old}={new}" for old, new in value.items()] if kind is PAIRS else value
        line = io.StringIO()
        csv.writer(line, lineterminator="").writerow(names)
        return [[line.getvalue()]]
    if name == "separator":
        value = next((word for word, mark in SEPARATORS.items() if mark == value), value)
    return [[str(value)]]


def _number(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def _is_unset(value: Any) -> bool:
    return value is None or (isinstance(value, list | tuple) and not value)


def _plain(value: Any) -> Any:
    """Return the value without NumPy's types and paths."""
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else value
