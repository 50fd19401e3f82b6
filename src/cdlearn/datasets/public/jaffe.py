"""JAFFE: 213 faces of ten women, rated from 1 to 5 for six emotions."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.io import loadmat

from cdlearn.datasets.dataset import Dataset
from cdlearn.datasets.public.mat_files import plain
from cdlearn.datasets.ratings import from_ratings

_LABELS = ("happiness", "sadness", "surprise", "anger", "disgust", "fear")
_POSERS = np.searchsorted([22, 45, 67, 87, 107, 128, 149, 171, 192], np.arange(213), side="right")


def sjaffe(path: Path) -> Dataset:
    """Build the usual set, which has distributions only."""
    return replace(plain(path), groups=_POSERS, label_names=_LABELS)


def sja_c(path: Path) -> Dataset:
    """Build the paper's SJA_c from the ratings themselves."""
    stored = loadmat(path)
    # The file holds rating - 1.
    data = from_ratings(stored["features"], stored["raw_data"] + 1, (1, 5))
    return replace(data, groups=_POSERS, label_names=_LABELS)
