"""Read a table of scores, long or wide, into the long form."""

from collections.abc import Set
from pathlib import Path

import numpy as np
import pandas as pd

from cdlearn.datasets.readers import read_table
from cdlearn.datasets.readers.table import FileTable, Hints, name_key, variable_key
from cdlearn.errors import InputError
from cdlearn.evaluation.scoring import SCORE_COLUMNS

_ROLES = {
    "dataset": ("dataset", "datasets", "datasetname", "data", "task", "problem"),
    "method": ("method", "methods", "algorithm", "model", "classifier", "classifiername", "estimator"),
    "seed": ("seed", "split", "fold", "run", "repeat", "repetition", "trial"),
    "metric": ("metric", "measure"),
    "value": ("value", "score", "mean", "result"),
}
UNNAMED_METRIC = "score"


def read_scores(file: Path, hints: Hints, known_metrics: Set[str]) -> pd.DataFrame:
    """Columns are told by their names. All others hold scores: of methods or, beside a method column, of metrics."""
    table = read_table(file, hints)
    keys = list(map(variable_key, table.names))
    roles = {role: keys.index(key) for role, known in _ROLES.items() for key in reversed(known) if key in keys}
    if "method" not in roles:
        roles.pop("value", None)  # in a wide table, a method may well be called "mean"
    rest = [column for column in range(len(keys)) if column not in roles.values()]
    if rest[:1] == [0] and (not keys[0] or table.is_text(0)):
        rest.pop(0)
        if keys[0] or table.is_text(0) or not {"method", "seed"} & set(roles):
            roles.setdefault("dataset", 0)
    frame = pd.DataFrame(
        {role: table.texts(column) for role, column in roles.items() if role != "value"},
        index=range(len(table)),
    )
    frame["row"] = list(table.row_numbers)
    if "value" in roles:
        frame["value"] = table.numbers([roles["value"]], allow_missing=True)[:, 0]
    else:
        frame = _melt(table, frame, rest, known_metrics)
    for role, default in (("dataset", file.stem), ("seed", "0"), ("metric", UNNAMED_METRIC)):
        if role not in frame:
            frame[role] = default
    repeated = frame[frame.duplicated(SCORE_COLUMNS[:4])]
    if not repeated.empty:
        cell = next(repeated.itertuples())
        raise InputError(
            f"{file}, row {cell.row}: a second score for {cell.method} on {cell.dataset} ({cell.metric}). "
            "Number repeated runs in a column named seed."
        )
    return frame[SCORE_COLUMNS]


def _melt(table: FileTable, frame: pd.DataFrame, columns: list[int], known_metrics: Set[str]) -> pd.DataFrame:
    if not columns:
        raise InputError(f"{table.path}: found no column of scores.")
    role = "method" if "method" not in frame else "metric" if "metric" not in frame else "dataset"
    if (
        role == "metric"
        and "dataset" not in frame
        and known_metrics.isdisjoint(name_key(table.names[c]) for c in columns)
    ):
        role = "dataset"
    if role in frame:
        raise InputError(f"{table.path}: name the column that holds the scores 'value'.")
    values = table.numbers(columns, allow_missing=True)
    long = frame.loc[np.repeat(frame.index, len(columns))].reset_index(drop=True)
    return long.assign(**{role: [table.names[column] for column in columns] * len(frame), "value": values.ravel()})
