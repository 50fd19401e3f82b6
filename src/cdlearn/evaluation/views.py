"""What a method may see of a data set."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from cdlearn._concentration import with_background
from cdlearn._types import Array, Scale
from cdlearn.datasets.dataset import Dataset
from cdlearn.datasets.ratings import normalise
from cdlearn.errors import InputError
from cdlearn.evaluation.splits import Split

Anchors = int | Literal["all"]

_ANCHOR_STREAM = 1  # each use of a seed has its own random stream, so that none shifts another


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
        data, D=visible, background=background, blank=blank, scale=None, label_names=names, label_hidden=True
    )


def truth(data: Dataset) -> Array:
    assert data.background is not None
    return with_background(data.D, data.background)


def training_view(data: Dataset, split: Split, seed: int, anchors: Anchors, by_groups: bool = False) -> TrainingView:
    """Rows with no distribution are left out. For one seed, a larger set of anchors holds every smaller one."""
    assert data.background is not None
    rows = split.train if data.blank is None else split.train[~data.blank[split.train]]
    background = data.background[rows].copy()
    if anchors != "all":
        order = np.random.default_rng([seed, _ANCHOR_STREAM]).permutation(len(rows))
        background[order[~np.isnan(background[order])][anchors:]] = np.nan
    groups = data.groups[rows] if by_groups and data.groups is not None else None
    return TrainingView(data.X[rows], data.D[rows], background, groups, data.scale)
