"""The two layouts of .mat file that several sets share."""

from pathlib import Path

import numpy as np
from scipy.io import loadmat

from cdlearn._utils.simplex import normalise
from cdlearn.datasets.dataset import Dataset


def plain(path: Path) -> Dataset:
    """Read a matrix of features and one of label distributions."""
    stored = loadmat(path)
    degrees = stored["labels"] if "labels" in stored else stored["label_distribution"]
    return Dataset(stored["features"].astype(float), normalise(degrees.astype(float))[0])


def released(path: Path) -> Dataset:
    """A split of the CDL-LD authors. Its last column is the background."""
    stored = loadmat(path)
    X, truth = (np.vstack([stored[f"{name}_tr"], stored[f"{name}_test"]]) for name in ("X", "Dr"))
    truth = normalise(truth)[0]
    test_rows = np.arange(len(X)) >= len(stored["X_tr"])
    return Dataset(X, normalise(truth[:, :-1])[0], truth[:, -1], test_rows=test_rows)
