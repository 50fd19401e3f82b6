"""The command of the rule `split`."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated

import numpy as np
from typer import Option

from cdlearn.datasets.dataset import read_dataset
from cdlearn.errors import InputError
from cdlearn.experiment.fit_records import write_splits
from cdlearn.selection.visibility import truth


def run(
    dataset: Path,
    splitter: Annotated[str, Option(help="The protocol's function that makes the splits.")],
    seeds: Annotated[int, Option()],
    test_fraction: Annotated[float, Option()],
    out: Annotated[Path, Option()],
    by: Annotated[str | None, Option(help="rows, groups or given.")] = None,
    folds: Annotated[int | None, Option(help="Cross-validate, once for each seed.")] = None,
) -> list[Path]:
    """Store the splits that all methods share."""
    data = read_dataset(dataset)
    splits = resolve_name(splitter)(data, seeds, test_fraction, by, folds)
    is_unknown = np.isnan(truth(data)[:, -1])
    for seed, split in enumerate(splits):
        if data.label_gaps is not None and data.label_gaps[split.test].any(axis=1).all():
            raise InputError(
                f"Every test row of split {seed} lacks a rating, so nothing could be scored."
            )
        if data.background is not None and is_unknown[split.test].all():
            raise InputError(
                f"No test row of split {seed} has a known background, so nothing could be scored."
            )
        if data.background is None and data.blank is not None and data.blank[split.test].all():
            raise InputError(
                f"Every test row of split {seed} is all zero, so nothing could be scored."
            )
    write_splits(splits, len(data.X), out)
    return [out]
