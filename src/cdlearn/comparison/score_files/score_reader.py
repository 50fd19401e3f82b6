"""Read tables of scores, long or wide, as papers and toolkits publish them, into the long form."""

import re
from collections.abc import Sequence, Set
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cdlearn._utils.spelling import option
from cdlearn._utils.types import Array
from cdlearn.comparison.design import SCORE_COLUMNS
from cdlearn.comparison.score_files import summaries
from cdlearn.comparison.score_files.cells import holds_no_score, score_values, without_annotations
from cdlearn.errors import InputError, listing
from cdlearn.io.file_table import FileTable, Hints, cell_text, name_key, variable_key
from cdlearn.io.options import ReadOptions
from cdlearn.io.readers import read_table

_ROLES = {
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
            "system",
            "keyscheme",
        ),
    ),
    "metric": ("metric", "measure", "metrics"),
    "value": ("value", "score", "mean", "result"),
}
_SPLITS = (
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
_SPLIT_COLUMNS = (*_SPLITS, "keyrun", "keyfold", "randomstate")
# Above the data sets, where the other columns are splits.
_CORNERS = tuple(f"{word}s" for word in _SPLITS)
_NUMBERED = re.compile(rf"({'|'.join(_SPLITS)})?\d+")
UNNAMED_METRIC = "score"


@dataclass
class ScoreReader:
    """Reads tables of scores, and collects what a user should know of how they were understood."""

    options: ReadOptions
    known_metrics: Set[str]
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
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
        means = summaries.means_of_the_methods(scores)
        self._left_out(means, "they sum up the others")
        scores = scores.loc[~scores["method"].isin(means), SCORE_COLUMNS]
        self.warnings += summaries.doubts(scores)
        return scores

    def _read_one(self, file: Path | pd.DataFrame, name: str | None) -> pd.DataFrame:
        """Read one table into the long form.

        Some columns have a role by their names, and the others hold scores.
        """
        texts = [
            *_ROLES["dataset"],
            *_ROLES["method"],
            *_ROLES["metric"],
            *_SPLIT_COLUMNS,
            *_CORNERS,
        ]
        table = read_table(
            file, Hints(replace(self.options, ignore=()), texts=texts, keeps_totals=True)
        )
        self.notes += table.notes
        roles, rest = self._roles(table)
        value = roles.pop("value", None)
        keys = self._keys(table, roles)
        kept = np.flatnonzero(self._rows_to_keep(keys))
        table = table.take(kept)
        keys = keys.iloc[kept].reset_index(drop=True)
        keys["where"] = [table.where(row) for row in range(len(table))]
        bare = without_annotations(table)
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
            scores["value"] = score_values(table, bare, columns, self.notes).ravel()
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

    def _roles(self, table: FileTable) -> tuple[dict[str, list[int]], list[int]]:
        """Return the columns of each role, and the others.

        Several may name a split together, as run and fold do.
        """
        keys = {
            column: variable_key(name)
            for column, name in enumerate(table.names)
            if not self._is_ignored(name)
        }
        naming = {
            column: key for column, key in keys.items() if not _is_misnamed(table, column, key)
        }
        first_column_of = {key: column for column, key in reversed(naming.items())}
        roles = {}
        for role, spellings in _ROLES.items():
            if found := [first_column_of[key] for key in spellings if key in first_column_of]:
                roles[role] = found[:1]
        if splits := [column for column, key in naming.items() if key in _SPLIT_COLUMNS]:
            roles["seed"] = splits
        rest = [column for column in keys if not any(column in taken for taken in roles.values())]

        # A first column of words, or one with no name, may name the rows although its name does not
        # say so.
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

        has_other_scores = not all(summaries.names_a_spread(table.names[column]) for column in rest)
        if "method" not in roles and "value" in roles and has_other_scores:
            # In a wide table, a method may well be called "mean".
            rest = sorted(rest + roles.pop("value"))
        return roles, rest

    def _is_ignored(self, name: str) -> bool:
        self._seen.add(name_key(name))
        return name_key(name) in map(name_key, self.options.ignore)

    def _keys(self, table: FileTable, roles: dict[str, list[int]]) -> pd.DataFrame:
        """Return each row's data set, method, metric and seed, as far as the table has columns for
        them.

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

    def _rows_to_keep(self, keys: pd.DataFrame) -> Array:
        kept = np.ones(len(keys), dtype=bool)
        for role, names in keys.items():
            distinct = [name for name in names.unique() if not self._is_ignored(name)]
            unwanted = [
                name
                for name in distinct
                if role != "metric" and summaries.is_summary(name, str(role))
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
            summaries.spreads({name: table.floats(c) for name, c in columns.items()}),
            "they hold spreads",
        )
        plain = [name for name in columns if not summaries.is_summary(name, "dataset")]
        role = self._role_of_columns(table, plain or list(columns), keys, is_one_of_many)
        if role != "metric":
            leave_out(
                [name for name in columns if summaries.is_summary(name, role)],
                "they sum up the others",
            )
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
            if is_said:
                raise InputError(
                    f"{table.path}: {remark} Name a file for each method: cdlearn compare A.csv "
                    "B.csv"
                )
            if "method" not in keys:
                self.warnings.append(
                    f"{remark} They were compared as methods. If not, name a file for each method."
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
            self.notes.append(f"Left out, as {reason}: {listing(names)}.")


def _is_misnamed(table: FileTable, column: int, key: str) -> bool:
    """A method may be called System or Rep. Its column then holds scores, not names."""
    if key in ("dataset", "method", *_ROLES["value"]) or column == 0:
        return False
    return bool(np.mean(np.nan_to_num(table.floats(column), posinf=0, neginf=0) % 1 > 0) > 0.5)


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
