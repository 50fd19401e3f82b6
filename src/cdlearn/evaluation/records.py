"""The files in which splits and fits are stored."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from cdlearn._files import atomic, write_text
from cdlearn._types import Array
from cdlearn.evaluation.splits import Split


@dataclass(frozen=True, eq=False)
class FitRecord:
    """One method on one split: enough to compute any metric without training again."""

    prediction: Array  # for the test rows, with or without a background
    loss_curve: Array
    interval: Array  # the background's 90% limits, or empty
    seconds: float | None  # None for predictions made elsewhere
    tuning_seconds: float
    settings: dict[str, Any]
    tuned: list[str]
    anchor_mean: float
    reads_anchors: bool
    share_of_ones: float | None
    remarks: list[str]
    provenance: dict[str, str]


def write_fits(records: Sequence[FitRecord], path: Path) -> None:
    arrays: dict[str, Any] = {}
    plain: list[dict[str, Any]] = [{} for _ in records]
    for seed, record in enumerate(records):
        for field in fields(record):
            value = getattr(record, field.name)
            if isinstance(value, np.ndarray):
                arrays[f"{field.name}_{seed}"] = value
            else:
                plain[seed][field.name] = value
    with atomic(path) as scratch:
        np.savez(scratch, about=json.dumps(plain), **arrays)


def read_fits(path: Path) -> list[FitRecord]:
    with np.load(path) as stored:
        return [
            FitRecord(**plain, **{name: stored[f"{name}_{seed}"] for name in ("prediction", "loss_curve", "interval")})
            for seed, plain in enumerate(json.loads(str(stored["about"])))
        ]


def write_splits(splits: Sequence[Split], n_rows: int, path: Path) -> None:
    """A line a row and a column a seed, with 1 for test rows."""
    marks = np.zeros((n_rows, len(splits)), dtype=int)
    for seed, split in enumerate(splits):
        marks[split.test, seed] = 1
    lines = [[f"seed{seed}" for seed in range(len(splits))], *marks.astype(str).tolist()]
    write_text(path, "".join(",".join(line) + "\n" for line in lines))


def read_splits(path: Path) -> list[Split]:
    return [Split.from_mask(column == 1) for column in np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2).T]
