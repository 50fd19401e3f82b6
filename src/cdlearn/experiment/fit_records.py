"""The files in which splits and fits are stored."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from cdlearn._utils.files import atomic, write_text
from cdlearn._utils.types import Array
from cdlearn.errors import InputError
from cdlearn.methods.foreign import projected
from cdlearn.selection.observing import Curve
from cdlearn.selection.splits import Split


@dataclass(frozen=True, eq=False, kw_only=True)
class FitRecord:
    """One method on one split: enough to compute any metric without training again.

    The defaults are those of predictions made elsewhere.
    """

    prediction: Array  # for the test rows, with or without a background
    anchor_mean: float
    provenance: dict[str, str]
    settings: dict[str, Any] = field(default_factory=dict)
    tuned: list[str] = field(default_factory=list)
    loss_curve: Array = field(default_factory=lambda: np.empty(0))
    interval: Array = field(default_factory=lambda: np.empty(0))  # the background's 90% limits
    seconds: float | None = None
    tuning_seconds: float = 0.0
    reads_anchors: bool = True
    share_of_ones: float | None = None
    remarks: list[str] = field(default_factory=list)
    # Results of format 1 lack the rest.
    anchors: str | None = None  # how many were shown, or all
    started: float | None = None  # in seconds since the epoch, tuning included
    ended: float | None = None
    curves: dict[str, Curve] = field(default_factory=dict)
    model_sha256: str | None = None  # of its file in models/, if it was kept
    # Results of format 2 lack these too.
    clock: str = "wall"  # or cpu: what the seconds were measured by
    projection: str = ""  # a remark, if the method's own outputs were far from distributions
    # The user's code by file name, in the first split's record.
    sources: dict[str, str] = field(default_factory=dict)
    # The settings and the validation KL of each trial of the search.
    trials: list[tuple[dict[str, Any], float]] = field(default_factory=list)
    cannot_be_kept: bool = False  # its model was asked for, but would need pickle
    # With `reuse=published`, these stand in for the prediction, which then has no rows.
    reused_scores: dict[str, float] = field(default_factory=dict)


def write_fits(records: Sequence[FitRecord], path: Path, **texts: str) -> None:
    """Write one method's records on one data set in the order of the seeds, and any texts."""
    arrays: dict[str, Any] = dict(texts)
    plain: list[dict[str, Any]] = [{} for _ in records]
    for seed, record in enumerate(records):
        for name, value in vars(record).items():
            if isinstance(value, np.ndarray):
                arrays[f"{name}_{seed}"] = value
            else:
                plain[seed][name] = value
    with atomic(path) as scratch:
        np.savez(scratch, about=json.dumps(plain), **arrays)


def read_fits(path: Path) -> list[FitRecord]:
    """Read what `write_fits` wrote, in any release."""
    with np.load(path) as stored:
        return [
            FitRecord(
                **plain,
                **{
                    name: stored[f"{name}_{seed}"]
                    for name in ("prediction", "loss_curve", "interval")
                },
            )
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
    """Read what `write_splits` wrote."""
    return [
        Split.from_mask(column == 1)
        for column in np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2).T
    ]


def read_predictions(
    path: Path, n_rows: int, training_mean: Array, wants_background: bool = True
) -> Array:
    """Plain numbers, as MATLAB's writematrix and NumPy's savetxt write them, under an optional
    header.
    """
    n_labels = len(training_mean)
    try:
        lines = path.read_text(encoding="utf-8-sig").strip().splitlines()
        has_header = len(lines) == n_rows + 1 and re.search(
            r"[a-df-z]|^0,1(,\d+)*$", lines[0], re.IGNORECASE
        )
        values = np.loadtxt(
            [line.replace(",", " ") for line in (lines[1:] if has_header else lines)], ndmin=2
        )
    except ValueError as error:
        raise InputError(f"{path} must hold numbers separated by commas: {error}") from None
    if values.shape not in ((n_rows, n_labels), (n_rows, n_labels + wants_background)):
        raise InputError(
            f"{path} has {values.shape[0]} rows and {values.shape[1]} columns, but the split has "
            f"{n_rows} test rows and {n_labels} "
            f"labels{' (a further column may hold the background)' if wants_background else ''}."
        )
    if not np.isfinite(values).all():
        raise InputError(f"{path} holds NaN or infinity.")
    return projected(values, training_mean)
