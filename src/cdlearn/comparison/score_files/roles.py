"""Which column of a table of scores names the methods, the data sets and so on."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from cdlearn._utils.spelling import option
from cdlearn.comparison.score_files import summaries
from cdlearn.errors import InputError, in_a_sentence, suggestion
from cdlearn.io.file_table import FileTable, cell_text, name_key, variable_key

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

    has_other_scores = not all(summaries.names_a_spread(table.names[column]) for column in rest)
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
