"""What the sets of rated texts and pictures share."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from cdlearn._utils.types import Scale
from cdlearn.datasets.dataset import Dataset
from cdlearn.datasets.ratings import from_ratings
from cdlearn.features.raw_columns import RawColumn, new_column

TEXT = new_column("text", "text")
PICTURE = new_column("picture", "image")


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
