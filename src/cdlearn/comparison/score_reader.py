"""Read tables of scores, long or wide, as papers and toolkits publish them, into the long form."""

import json
import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from cdlearn._utils.arrays import Array
from cdlearn._utils.spelling import option
from cdlearn.comparison import score_cells
from cdlearn.comparison.design import SCORE_COLUMNS, Titles
from cdlearn.comparison.score_cells import holds_no_score, score_values, without_annotations
from cdlearn.errors import InputError, in_a_sentence, listing, suggestion
from cdlearn.io.options import ReadOptions
from cdlearn.io.readers import read_table
from cdlearn.io.table import FileTable, Hints, cell_text, name_key, variable_key
from cdlearn.notes import Note

# What the experiment.json beside an experiment's scores.csv says about those scores.


@dataclass(frozen=True)
class Companion:
    """The titles and the splitting of an experiment. Other scores have the defaults."""

    titles: Titles = field(default_factory=Titles)
    folds: int | None = None
    test_fractions: dict[str, float | None] = field(default_factory=dict)

    @classmethod
    def of(cls, files: Sequence[Path]) -> Self:
        """Read the one that goes with these files of scores, if they are an experiment's."""
        if len(files) != 1 or files[0].name != "scores.csv":
            return cls()
        try:
            described = json.loads(files[0].with_name("experiment.json").read_bytes())
            config = described["config"]
            titles = (
                {name: entry["title"] for name, entry in config[kind].items()}
                for kind in ("method", "dataset")
            )
            return cls(Titles(*titles), config.get("folds"), described["facts"]["test_fractions"])
        except (OSError, ValueError, KeyError, TypeError):  # there is none, or it is not ours
            return cls()


# Which column of a table of scores names the methods, the data sets and so on.

ROLES = {
    "dataset": (
        "dataset",
        "datasets",
        "datasetname",
        "data",
        "task",
        "problem",
        "benchmark",
        "keydataset",
    ),
    "method": (
        *(
            "method",
            "methods",
            "algorithm",
            "model",
            "classifier",
            "classifiername",
            "estimator",
            "algorithms",
        ),
        *(
            "models",
            "methodname",
            "modelname",
            "algorithmname",
            "approach",
            "learner",
            "framework",
            "system",
            "keyscheme",
        ),
    ),
    "metric": ("metric", "measure", "metrics"),
    "value": ("value", "score", "mean", "result"),
}
SPLITS = (
    "seed",
    "split",
    "fold",
    "run",
    "repeat",
    "repetition",
    "trial",
    "iteration",
    "iter",
    "resample",
    "rep",
)
SPLIT_COLUMNS = (*SPLITS, "keyrun", "keyfold", "randomstate")
# By role: the option that names its column, and what the column stands for.
OPTIONS = {
    "method": "method_column",
    "dataset": "dataset_column",
    "seed": "split_column",
    "metric": "metric_column",
    "value": "score_column",
}
NOUNS = {
    "method": "methods",
    "dataset": "data sets",
    "seed": "splits",
    "metric": "metrics",
    "value": "scores",
}
_TRACKER_PREFIX = re.compile(r"^(params|tags|config)[./]", re.IGNORECASE)  # as MLflow exports them

Roles = dict[str, list[int]]  # several columns may name a split together, as run and fold do


def find_roles(
    table: FileTable, columns: list[int], named: Mapping[str, Sequence[str]], transpose: bool
) -> tuple[Roles, list[int]]:
    """Return the columns of each role, and those of the given columns that have none.

    `named` has the user's word, by role. The other roles go by the columns' names.
    """
    given = {role: [_column(table, name, role) for name in names] for role, names in named.items()}
    free = [column for column in columns if not any(column in taken for taken in given.values())]
    keys = {column: variable_key(_TRACKER_PREFIX.sub("", table.names[column])) for column in free}
    roles = _by_name(table, keys) | given
    rest = [column for column in free if not any(column in taken for taken in roles.values())]

    # A first column of words, or one with no name, may name the rows although its name does not say
    # so.
    if rest[:1] == [0] and (not keys[0] or table.is_text(0)):
        is_row_counter = (
            not keys[0] and not table.is_text(0) and bool({"method", "seed"} & set(roles))
        )
        if "dataset" not in roles and not is_row_counter:
            roles["dataset"] = [0]
        elif "method" not in roles and table.is_text(0) and "value" in roles and len(rest) == 1:
            roles["method"] = [0]
        if not keys[0] or [0] in roles.values():
            rest = rest[1:]

    has_other_scores = not all(score_cells.names_a_spread(table.names[column]) for column in rest)
    if "method" not in roles and "value" in roles.keys() - given.keys() and has_other_scores:
        # In a wide table, a method may well be called "mean".
        rest = sorted(rest + roles.pop("value"))
    if transpose:
        swapped = {"method": "dataset", "dataset": "method"}
        roles = {swapped.get(role, role): taken for role, taken in roles.items()}
    return roles, rest


def describe_roles(table: FileTable, roles: Roles, role_of_others: str | None) -> str:
    """Say which column was taken for what, and how to choose otherwise."""
    parts = []
    for role, noun in NOUNS.items():
        if role in roles:
            names = [
                f"'{name}'" if (name := table.names[column]).strip() else "the first column"
                for column in roles[role]
            ]
            parts.append(f"{in_a_sentence(names)} as the {noun}")
    if role_of_others:
        parts.append(f"each column of scores as one of the {NOUNS[role_of_others]}")
    if role_of_others in ("method", "dataset"):
        advice = f"If it is the other way round, give {option('transpose', True)}."
    else:
        advice = f"To choose, give {', '.join(map(option, OPTIONS.values()))}."
    return f"Read {in_a_sentence(parts)}. {advice}"


def _column(table: FileTable, name: str, role: str) -> int:
    keys = list(map(name_key, table.names))
    if name_key(name) not in keys:
        raise InputError(
            f"{table.path}: {option(OPTIONS[role])} names '{name}', but there is no such column. "
            f"{suggestion(name, table.names)}"
        )
    return keys.index(name_key(name))


def _by_name(table: FileTable, keys: dict[int, str]) -> Roles:
    naming = {column: key for column, key in keys.items() if not _is_misnamed(table, column, key)}
    first_column_of = {key: column for column, key in reversed(naming.items())}
    roles = {}
    for role, spellings in ROLES.items():
        found = [first_column_of[key] for key in spellings if key in first_column_of]
        if role == "method":  # a column of numbers that is called "models" counts them
            found.sort(key=lambda column: not table.is_text(column))
        if found:
            roles[role] = found[:1]
    splits = [column for column, key in naming.items() if key in SPLIT_COLUMNS]
    # A seed that each run has of its own pairs nothing.
    shared = [
        column for column in splits if len(set(map(cell_text, table.columns[column]))) < len(table)
    ]
    if splits:
        roles["seed"] = shared or splits
    return roles


def _is_misnamed(table: FileTable, column: int, key: str) -> bool:
    """A method may be called System or Rep. Its column then holds scores, not names."""
    if key in ("dataset", "method", *ROLES["value"]) or column == 0:
        return False
    return bool(np.mean(np.nan_to_num(table.floats(column), posinf=0, neginf=0) % 1 > 0) > 0.5)


# Above the data sets, where the other columns are splits.
_CORNERS = tuple(f"{word}s" for word in SPLITS)
_NUMBERED = re.compile(rf"({'|'.join(SPLITS)})?\d+")
_VAGUE_HEADINGS = ("name", "id", "team", "entry", "submission", "variant", "architecture")
UNNAMED_METRIC = "score"


@dataclass
class ScoreReader:
    """Reads tables of scores, and collects what a user should know of how they were understood."""

    options: ReadOptions
    known_metrics: Set[str]
    named_columns: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by role
    transpose: bool = False
    metric: str | None = None
    methods: Sequence[str] = ()  # the only ones to take, if any are named
    keep: Sequence[str] = ()  # methods and data sets that are what they seem not to be
    n_folds: int | None = None  # if the splits are called folds
    notes: list[Note] = field(default_factory=list)
    _seen: set[str] = field(default_factory=set)  # every name that `ignore` could mean

    def read(self, files: Sequence[Any]) -> pd.DataFrame:
        """Read one DataFrame, or files.

        Of several, each stands for what it does not name itself: mostly a method.
        """
        names = _distinct_names(files) if len(files) > 1 else [None]
        scores = pd.concat(map(self._read_one, files, names), ignore_index=True)
        if unknown := [name for name in self.options.ignore if name_key(name) not in self._seen]:
            raise InputError(
                f"{option('ignore')} names {listing(unknown)}, but there is no such column or row."
            )
        if (repeated := scores.duplicated(SCORE_COLUMNS[:4])).any():
            cell = next(scores[repeated].itertuples())
            raise InputError(
                (
                    f"{cell.where}: a second score for {cell.method} on {cell.dataset} "
                    f"({cell.metric}). Number repeated runs in a column named seed. "
                    f"{' '.join(self.notes)}"
                ).strip()
            )
        if self.methods:
            scores = _of_methods(scores, self.methods)
        for role in ("method", "dataset"):
            vouched = [name for name in scores[role].unique() if self._is_vouched_for(name)]
            proven = score_cells.proven_summaries(scores, role, vouched)
            self._left_out(proven, "they sum up the others")
            scores = scores[~scores[role].isin(proven)]
        for role in ("method", "dataset"):
            vouched = [name for name in scores[role].unique() if self._is_vouched_for(name)]
            score_cells.refuse_doubtful(scores, role, vouched)
        return scores[SCORE_COLUMNS]

    def _read_one(self, file: Path | pd.DataFrame, name: str | None) -> pd.DataFrame:
        """Read one table into the long form.

        Some columns have a role by their names, and the others hold scores.
        """
        texts = [
            *ROLES["dataset"],
            *ROLES["method"],
            *ROLES["metric"],
            *SPLIT_COLUMNS,
            *_CORNERS,
            *(
                variable_key(name)
                for role, names in self.named_columns.items()
                if role != "value"
                for name in names
            ),
        ]
        table = read_table(
            file, Hints(replace(self.options, ignore=()), texts=texts, keeps_totals=True)
        )
        self.notes += table.notes
        wanted = [place for place, name in enumerate(table.names) if not self._is_ignored(name)]
        roles, rest = find_roles(table, wanted, self.named_columns, self.transpose)
        own_column = table.find(self.metric) if self.metric else None
        if own_column in rest and "value" in roles.keys() - self.named_columns.keys():
            rest = sorted({*rest, *roles["value"], *roles.pop("metric", [])} - {own_column})
            roles["value"] = [own_column]
        for column in roles.get("seed", []):
            if "fold" in table.names[column].lower():
                folds = {cell_text(cell) for cell in table.columns[column]} - {""}
                self.n_folds = sum(not score_cells.is_summary(fold, "seed") for fold in folds)
        value = roles.get("value")
        keys = self._keys(table, {role: taken for role, taken in roles.items() if role != "value"})
        kept = np.flatnonzero(self._rows_to_keep(keys, without_annotations(table), value or rest))
        table = table.take(kept)
        keys = keys.iloc[kept].reset_index(drop=True)
        keys["where"] = [table.where(row) for row in range(len(table))]
        bare = without_annotations(table)
        role = None
        if value:
            self._left_out(
                [table.names[column] for column in rest],
                f"the scores are in '{table.names[value[0]]}'",
            )
            scores = keys.assign(value=score_values(table, bare, value, self.notes)[:, 0])
        else:
            role, columns = self._score_columns(bare, rest, keys, is_one_of_many=name is not None)
            scores = keys.loc[keys.index.repeat(len(columns))].reset_index(drop=True)
            scores[role] = [table.names[column] for column in columns] * len(keys)
            if role == "seed" and "fold" in table.names[columns[0]].lower():
                self.n_folds = len(columns)
            scores["value"] = score_values(table, bare, columns, self.notes).ravel()
        self.notes.append(Note("roles", describe_roles(table, roles, role)))
        if role == "method" and self._may_be_sideways(table, roles):
            raise InputError(
                f"{table.path}: the column '{table.names[0]}' could name the data sets or the "
                f"methods. Give {option('dataset_column', table.names[0])} or "
                f"{option('method_column', table.names[0])}."
            )
        is_metric = name is not None and name_key(name) in self.known_metrics
        lacking = [role for role in ("method", "dataset", "metric") if role not in scores]
        own = {role: name for role in lacking[:1] if name and (role != "metric" or is_metric)}
        stem = file.stem if isinstance(file, Path) else "scores"
        defaults = {
            "dataset": "scores" if name else stem,
            "method": stem,
            "seed": "0",
            "metric": UNNAMED_METRIC,
        }
        return scores.assign(
            **{role: text for role, text in (defaults | own).items() if role not in scores}
        )

    def _may_be_sideways(self, table: FileTable, roles: Roles) -> bool:
        """Tell whether the rows have a heading that suits methods as well as data sets."""
        is_guessed = roles.get("dataset") == [0] and not (
            self.named_columns or self.transpose or self.methods
        )
        return is_guessed and variable_key(table.names[0]) in _VAGUE_HEADINGS

    def _is_ignored(self, name: str) -> bool:
        self._seen.add(name_key(name))
        return name_key(name) in map(name_key, self.options.ignore)

    def _is_vouched_for(self, name: str) -> bool:
        return name_key(name) in map(name_key, [*self.methods, *self.keep])

    def _keys(self, table: FileTable, roles: dict[str, list[int]]) -> pd.DataFrame:
        """Return each row's data set, method, metric and seed, where the table has them.

        Where several columns name a row, papers write a name only on the first row of its block.
        """
        keys = pd.DataFrame(index=range(len(table)))
        for role, columns in roles.items():
            parts = [
                pd.Series(map(cell_text, table.columns[column])).replace("", None)
                for column in columns
            ]
            if len(roles) > 1:
                parts = [part.ffill() for part in parts]
            for column, part in zip(columns, parts, strict=True):
                if part.isna().any():
                    raise InputError(
                        f"{table.where(int(part.isna().argmax()), column)}: the name is missing."
                    )
            keys[role] = list(map("/".join, zip(*parts, strict=True)))
        return keys

    def _rows_to_keep(self, keys: pd.DataFrame, table: FileTable, columns: list[int]) -> Array:
        """Leave out what the user ignores, and summaries that hold no scores, such as 5/2/1."""
        kept = np.ones(len(keys), dtype=bool)
        has_number = np.array([~np.isnan(table.floats(column)) for column in columns], ndmin=2)
        of_scores = has_number[has_number.mean(axis=1) > 0.5] if columns else has_number[:0]
        lacks_scores = pd.Series(~of_scores.all(axis=0) if len(of_scores) else ~kept)
        for role, names in keys.items():
            distinct = [name for name in names.unique() if not self._is_ignored(name)]
            unwanted = [
                name
                for name in distinct
                if role != "metric"
                and score_cells.is_summary(name, str(role))
                and not self._is_vouched_for(name)
                and (role == "seed" or lacks_scores[(names == name).to_numpy()].all())
            ]
            unwanted = unwanted if len(unwanted) < len(distinct) else []
            self._left_out(unwanted, "they sum up the others")
            kept &= names.isin(set(distinct) - set(unwanted)).to_numpy()
        if not kept.any():
            raise InputError(f"{option('ignore')} leaves no rows.")
        return kept

    def _score_columns(
        self, table: FileTable, rest: list[int], keys: pd.DataFrame, is_one_of_many: bool
    ) -> tuple[str, list[int]]:
        """What the columns of scores stand for, and those columns."""
        columns = {table.names[column]: column for column in rest}

        def leave_out(names: list[str], reason: str) -> None:
            self._left_out(names, reason)
            for name in names:
                del columns[name]

        leave_out(
            [name for name, column in columns.items() if table.gaps(column).all()], "they are empty"
        )
        leave_out(
            [name for name, column in columns.items() if holds_no_score(table, column)],
            "they hold text",
        )
        leave_out(
            [
                name
                for name in score_cells.spreads(
                    {name: table.floats(c) for name, c in columns.items()}
                )
                if not self._is_vouched_for(name)
            ],
            "they hold spreads",
        )
        plain = [name for name in columns if not score_cells.is_summary(name, "dataset")]
        role = self._role_of_columns(table, plain or list(columns), keys, is_one_of_many)
        if role == "seed":
            leave_out([name for name in columns if name not in plain], "they sum up the others")
        if not columns:
            raise InputError(f"{table.path}: found no column of scores.")
        if role in keys:
            raise InputError(f"{table.path}: name the column that holds the scores 'value'.")
        return role, list(columns.values())

    def _role_of_columns(
        self, table: FileTable, names: list[str], keys: pd.DataFrame, is_one_of_many: bool
    ) -> str:
        are_metrics = not self.known_metrics.isdisjoint(map(name_key, names))
        if (
            len(names) > 1
            and "seed" not in keys
            and all(_NUMBERED.fullmatch(variable_key(name)) for name in names)
        ):
            is_said = (
                variable_key(table.names[0]).removesuffix(":") in _CORNERS
                or not names[0].isdecimal()
            )
            if is_one_of_many or ("method" in keys and (is_said or "dataset" in keys)):
                return "seed"
            remark = f"The columns {names[0]} to {names[-1]} look like resamples of one method."
            if not self.methods and (is_said or "method" not in keys):
                raise InputError(
                    f"{table.path}: {remark} Name a file for each method: cdlearn compare A.csv "
                    f"B.csv. If they are methods, name them with {option('methods')}."
                )
        if "method" not in keys:
            if is_one_of_many and are_metrics and "metric" not in keys:
                return "metric"
            return "method"
        if "metric" not in keys and ("dataset" in keys or are_metrics):
            return "metric"
        return "dataset"

    def _left_out(self, names: Sequence[str], reason: str) -> None:
        if names:
            self.notes.append(Note("left-out", f"Left out, as {reason}: {listing(names)}."))


def _of_methods(scores: pd.DataFrame, methods: Sequence[str]) -> pd.DataFrame:
    keys = scores["method"].map(name_key)
    if unknown := [name for name in methods if name_key(name) not in set(keys)]:
        advice = suggestion(unknown[0], scores["method"].unique())
        raise InputError(f"No method is named '{unknown[0]}'. {advice}")
    return scores[keys.isin(list(map(name_key, methods)))]


def _distinct_names(files: Sequence[Path]) -> list[str | None]:
    """What tells the files apart: alpha and beta, from alpha_accuracy.csv and beta_accuracy.csv."""
    words = [re.split(r"([/_ -])", file.with_suffix("").as_posix()) for file in files]
    start = _shared_length(words)
    end = _shared_length([own[start:][::-1] for own in words])
    names = ["".join(own[start : len(own) - end]).strip("/_ -") for own in words]
    for candidates in (names, [file.stem for file in files], list(map(str, files))):
        if all(candidates) and len(set(candidates)) == len(files):
            return list(candidates)
    raise InputError("One file of scores is named twice.")


def _shared_length(sequences: list[list[str]]) -> int:
    return len(list(takewhile(lambda items: len(set(items)) == 1, zip(*sequences, strict=False))))
