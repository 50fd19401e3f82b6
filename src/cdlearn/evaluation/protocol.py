"""What a method may see, and how its prediction is completed with a background."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from cdlearn._types import Array, Scale
from cdlearn.datasets.dataset import Dataset
from cdlearn.datasets.ratings import normalise
from cdlearn.errors import InputError
from cdlearn.evaluation.splits import Split
from cdlearn.methods.base import with_background

HIDDEN_NOTE = "The last label plays the background."

# Separate random streams, so that one use of a seed never shifts another.
_ANCHOR_STREAM, _NOISE_STREAM = 1, 2


@dataclass(frozen=True, eq=False)
class TrainingView:
    """All that a method is given: nothing of the test rows, and NaN for backgrounds that are not anchors."""

    X: Array
    D: Array
    background: Array
    groups: Array | None
    scale: Scale | None


def with_known_background(data: Dataset) -> Dataset:
    """Where a set has no background, use the paper's device: hide the last label and let it play that part."""
    if data.background is not None:
        return data
    if data.D.shape[1] < 3:
        raise InputError("With no background of its own, a data set needs three labels or more: the last is hidden.")
    visible, blank = normalise(data.D[:, :-1])
    background = data.D[:, -1]
    if data.blank is not None:
        blank, background = blank | data.blank, np.where(data.blank, 1.0, background)
    names = data.label_names and data.label_names[:-1]
    return replace(
        data,
        D=visible,
        background=background,
        blank=blank,
        scale=None,
        label_names=names,
        notes=(*data.notes, HIDDEN_NOTE),
    )


def truth(data: Dataset) -> Array:
    assert data.background is not None
    return with_background(data.D, data.background)


def training_view(
    data: Dataset, split: Split, seed: int, anchors: int | Literal["all"], by_groups: bool = False
) -> TrainingView:
    """Rows with no distribution are left out. For one seed, a larger set of anchors holds every smaller one."""
    assert data.background is not None
    rows = split.train if data.blank is None else split.train[~data.blank[split.train]]
    background = data.background[rows].copy()
    if anchors != "all":
        order = np.random.default_rng([seed, _ANCHOR_STREAM]).permutation(len(rows))
        background[order[~np.isnan(background[order])][anchors:]] = np.nan
    groups = data.groups[rows] if by_groups and data.groups is not None else None
    return TrainingView(data.X[rows], data.D[rows], background, groups, data.scale)


def append_noisy_truth(D: Array, background: Array, seed: int, noise: float, rule: str) -> Array:
    """The paper's treatment of a baseline: append g + delta, where g is the true background of the test row.

    The paper does not say how the result is made to sum to 1. "divide" divides by the sum; "scale"
    multiplies the labels by 1 - (g + delta).
    """
    appended = background * (1 + np.random.default_rng([seed, _NOISE_STREAM]).uniform(-noise, noise, len(D)))
    if rule == "scale":
        return with_background(D, appended.clip(0, 1))
    return np.column_stack([D, appended]) / (1 + appended[:, None])


def onto_simplex(outputs: Array) -> Array:
    """The nearest distribution to each row. A row that is one already stays as it is."""
    descending = -np.sort(-outputs, axis=1)
    shifts = (descending.cumsum(axis=1) - 1) / np.arange(1, outputs.shape[1] + 1)
    projected = np.maximum(outputs - shifts.max(axis=1, keepdims=True), 0)
    valid = (outputs >= 0).all(axis=1) & (np.abs(outputs.sum(axis=1) - 1) < 1e-9)
    return np.where(valid[:, None], outputs, projected)
