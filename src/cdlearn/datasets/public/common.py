"""What several sets share: two layouts of .mat file, and rated texts or pictures."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat

from cdlearn._utils.arrays import Scale, normalise
from cdlearn.datasets.dataset import Dataset
from cdlearn.datasets.ratings import from_ratings
from cdlearn.features.schema import RawColumn, new_column

# The two layouts of .mat file that several sets share.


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


# What the sets of rated texts and pictures share.

# In float32, so that a benchmark's scores do not depend on whether the processor has bfloat16.
TEXT = new_column("text", "text", precision="float32")
PICTURE = new_column("picture", "image", precision="float32")


def with_items(data: Dataset, items: Iterable[object], column: RawColumn = TEXT) -> Dataset:
    """Attach the texts, or the pictures' paths, from which the data set's features will be made."""
    return replace(
        data,
        raw=np.array([[str(item).strip()] for item in items], dtype=object),
        raw_columns=(column,),
    )


def rated(
    items: Iterable[object], ratings: pd.DataFrame, scale: Scale, column: RawColumn = TEXT
) -> Dataset:
    """Build a data set of rated texts or pictures. It has no features until it is encoded."""
    return with_items(from_ratings(np.empty((len(ratings), 0)), ratings, scale), items, column)
