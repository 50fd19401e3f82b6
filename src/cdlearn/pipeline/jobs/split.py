from pathlib import Path

import numpy as np

from cdlearn.datasets.dataset import read_dataset
from cdlearn.errors import InputError
from cdlearn.evaluation.records import write_splits
from cdlearn.evaluation.splits import Split, holdout
from cdlearn.layout import Layout


def run(layout: Layout, dataset: str, by: str | None, seeds: int, test_fraction: float) -> list[Path]:
    data = read_dataset(layout.dataset(dataset))
    assert data.background is not None
    if (by == "groups" and data.groups is None) or (by == "given" and data.test_rows is None):
        raise InputError(
            f"split is '{by}', but the data set has no {'group column' if by == 'groups' else 'split of its own'}."
        )
    if by in (None, "given") and data.test_rows is not None:
        splits = [Split.from_mask(data.test_rows)] * seeds
    else:
        groups = data.groups if by == "groups" else None
        splits = [holdout(len(data.X), seed, test_fraction, groups) for seed in range(seeds)]
    for seed, split in enumerate(splits):
        if np.isnan(data.background[split.test]).all():
            raise InputError(f"No test row of split {seed} has a known background, so nothing could be scored.")
    write_splits(splits, len(data.X), layout.splits(dataset))
    return [layout.splits(dataset)]
