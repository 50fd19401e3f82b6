"""The steps that build a data set and its splits."""

import json
from itertools import chain
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated

import numpy as np
from typer import Argument, Option

from cdlearn._utils.importing import step_named
from cdlearn.benchmark.imports import refuse_if_edited
from cdlearn.datasets.dataset import read_dataset, write_dataset
from cdlearn.datasets.public.pins import is_as_pinned, pinned_files
from cdlearn.errors import InputError
from cdlearn.experiment.records import write_splits
from cdlearn.training.views import truth


def construct(
    builder: Annotated[str, Option(help="The function that builds the data set.")],
    prepare: Annotated[
        str, Option(help="The protocol's function that gives it a background, or takes that away.")
    ],
    out: Annotated[Path, Option()],
    public_files: Annotated[list[Path] | None, Argument()] = None,
    reading: Annotated[
        str, Option(help="For your own file: its name and reading options, as JSON.")
    ] = "{}",
) -> list[Path]:
    """Build a data set from raw files."""
    files = public_files or []
    options = json.loads(reading)
    data = resolve_name(builder)(*files, **options)
    refuse_if_edited(
        Path(options[key]) for key in ("file", "features", "anchors") if key in options
    )
    for file in chain.from_iterable(map(pinned_files, files)):
        if not (file.exists() and is_as_pinned(file)):
            raise InputError(
                f"{file} no longer has its pinned SHA-256. Move it away to get a fresh copy."
            )
    write_dataset(step_named(prepare)(data), out)
    return [out]


def split(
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
    splits = step_named(splitter)(data, seeds, test_fraction, by, folds)
    if len(splits) != (needed := seeds * (folds or 1)):
        raise InputError(f"The protocol made {len(splits)} splits, where the run needs {needed}.")
    is_unknown = np.isnan(truth(data)[:, -1])
    for seed, one in enumerate(splits):
        if data.label_gaps is not None and data.label_gaps[one.test].any(axis=1).all():
            raise InputError(
                f"Every test row of split {seed} lacks a rating, so nothing could be scored."
            )
        if data.background is not None and is_unknown[one.test].all():
            raise InputError(
                f"No test row of split {seed} has a known background, so nothing could be scored."
            )
        if data.background is None and data.blank is not None and data.blank[one.test].all():
            raise InputError(
                f"Every test row of split {seed} is all zero, so nothing could be scored."
            )
    write_splits(splits, len(data.X), out)
    return [out]
