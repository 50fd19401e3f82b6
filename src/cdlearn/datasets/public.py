"""Build each public data set from its checked files."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat

from cdlearn.datasets.dataset import Dataset
from cdlearn.datasets.ratings import from_ratings, normalise
from cdlearn.datasets.recovery import recover

_JAFFE_LABELS = ("happiness", "sadness", "surprise", "anger", "disgust", "fear")
_JAFFE_POSERS = np.searchsorted([22, 45, 67, 87, 107, 128, 149, 171, 192], np.arange(213), side="right")
_WORRY_LABELS = ("anger", "disgust", "fear", "anxiety", "sadness", "happiness", "relaxation", "desire")


def plain(path: Path) -> Dataset:
    stored = loadmat(path)
    degrees = stored["labels"] if "labels" in stored else stored["label_distribution"]
    return Dataset(stored["features"].astype(float), normalise(degrees.astype(float))[0])


def sjaffe(path: Path) -> Dataset:
    return replace(plain(path), groups=_JAFFE_POSERS, label_names=_JAFFE_LABELS)


def sja_c(path: Path) -> Dataset:
    stored = loadmat(path)
    data = from_ratings(stored["features"], stored["raw_data"] + 1, (1, 5))  # the file holds rating - 1
    return replace(data, groups=_JAFFE_POSERS, label_names=_JAFFE_LABELS)


def sbu_3dfe(path: Path) -> Dataset:
    return replace(plain(path), groups=np.arange(2500) // 25)


def sbu_c(path: Path) -> Dataset:
    """The ratings are published nowhere we know of, but the distributions give them away."""
    faces = sbu_3dfe(path)
    found = recover(faces.D, (1, 5), decimals=4, raters=range(5, 31))
    flagged = found.n_solutions > 1
    note = f"{flagged.sum()} of {len(flagged)} recovered rows are ambiguous and take their smallest solution."
    return replace(from_ratings(faces.X, found.ratings, (1, 5)), groups=faces.groups, flagged=flagged, notes=(note,))


def worry_c(answers: Path, word_counts: Path) -> Dataset:
    features = pd.read_csv(word_counts, index_col="id").sort_index().loc[:, "WC":"OtherP"]
    ratings = pd.read_csv(answers, index_col=0).loc[features.index, list(_WORRY_LABELS)]
    data = from_ratings(features, ratings, (1, 9))
    return replace(data, label_names=_WORRY_LABELS, feature_names=tuple(features.columns))


def released_split(path: Path) -> Dataset:
    """A file of the CDL-LD authors. Its last column is the background."""
    stored = loadmat(path)
    X, truth = (np.vstack([stored[f"{name}_tr"], stored[f"{name}_test"]]) for name in ("X", "Dr"))
    truth = normalise(truth)[0]
    test_rows = np.arange(len(X)) >= len(stored["X_tr"])
    return Dataset(X, normalise(truth[:, :-1])[0], truth[:, -1], test_rows=test_rows)
