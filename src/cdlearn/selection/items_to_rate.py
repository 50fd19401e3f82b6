"""Say which items of a user's file to have rated."""

from pathlib import Path

import numpy as np
import pandas as pd

from cdlearn.datasets.dataset import Dataset
from cdlearn.errors import InputError, counted
from cdlearn.io.writing import free_table_path, write_table
from cdlearn.methods.anchored.calibration import anchors_needed
from cdlearn.methods.anchored.suggestion import suggest_anchors

_ORDER = "suggestion"


def free_path_for_suggestions(out: Path, inputs: list[Path | None]) -> Path:
    """A list to which somebody has added columns, such as the ratings, is theirs."""
    return free_table_path(out, inputs, lambda old: old.names[-1] == _ORDER, "suggestions")


def suggest(data: Dataset, count: int, path: Path, out: Path) -> list[str]:
    """Write the items, the most useful first, and return lines for the user."""
    known = np.full(len(data.X), np.nan) if data.background is None else data.background
    known = known if data.blank is None else np.where(data.blank, 1, known)
    if not np.isnan(known).any():
        raise InputError("Every item has absolute ratings already, so there is nothing to suggest.")
    rows = suggest_anchors(data.X, data.D, count, data.scale, background=known)
    columns = {"row": data.row_numbers} if data.ids is None else {data.id_column: data.ids}
    if data.raw is not None:
        for column, items in zip(data.raw_columns, data.raw.T, strict=True):
            columns.setdefault(column.name, items)
    table = pd.DataFrame(columns).iloc[rows]
    table.insert(table.shape[1], _ORDER, range(1, count + 1), allow_duplicates=True)
    write_table(table, path, out)
    held = int((known < 1).sum())
    lines = [f"Note: {note}" for note in data.notes]
    if held + count < anchors_needed(0.9):
        lines.append(f"Note: A 90% interval needs {anchors_needed(0.9)} rated items; these make {held + count}.")
    beside = f", beside the {held} rated already," if held else ""
    return [*lines, f"Wrote {counted(count, 'item')} to have rated{beside} to {out}, the most useful first."]
