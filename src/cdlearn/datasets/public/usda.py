"""USDA foods: their names, and the grams of each nutrient in 100."""

from pathlib import Path

import numpy as np
import pandas as pd

from cdlearn._utils.simplex import normalise
from cdlearn.datasets.dataset import Dataset
from cdlearn.datasets.public.items import with_items

_NUTRIENTS = {4: "protein", 5: "fat", 7: "carbohydrate", 6: "ash"}  # by field, in grams of 100


def _read(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, sep="^", quotechar="~", header=None, index_col=0, encoding="latin-1")


def usda_foods(nutrients: Path, descriptions: Path) -> Dataset:
    """The background is the rest of the 100 grams, which is mostly water.

    A group is one food in all its forms.
    """
    grams = _read(nutrients)[list(_NUTRIENTS)].dropna()
    names = _read(descriptions).loc[grams.index, 2]
    D, blank = normalise(grams.to_numpy())
    data = Dataset(
        np.empty((len(D), 0)),
        D,
        np.maximum(1 - grams.to_numpy().sum(axis=1) / 100, 0),
        groups=names.str.split(",").str[0].to_numpy(dtype=str),
        blank=blank,
        label_names=tuple(_NUTRIENTS.values()),
        whole=100.0,
    )
    return with_items(data, names)
