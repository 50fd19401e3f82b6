"""BRIGHTER: short texts with the intensity of each emotion, from 0 to 3."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from cdlearn.datasets.dataset import Dataset
from cdlearn.datasets.public.items import TEXT, rated
from cdlearn.features.raw_columns import MULTILINGUAL, RawColumn


def _brighter(files: tuple[Path, ...], column: RawColumn) -> Dataset:
    rows = pd.concat([pd.read_csv(file, keep_default_na=False) for file in files])
    data = rated(rows["text"], rows.drop(columns=["id", "text"]), (0, 3), column)
    return replace(data, test_rows=rows["id"].str.contains("_test_").to_numpy(dtype=bool))


def english(*files: Path) -> Dataset:
    """The official test file is the given split.

    The training and development files are its training rows.
    """
    return _brighter(files, TEXT)


def german(*files: Path) -> Dataset:
    """Build the German set, whose texts need a multilingual encoder."""
    return _brighter(files, TEXT._replace(encoder=MULTILINGUAL))
