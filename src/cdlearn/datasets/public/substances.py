"""Odours, river water and foods."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat

from cdlearn._utils.arrays import normalise
from cdlearn.datasets.dataset import Dataset
from cdlearn.datasets.public.common import with_items
from cdlearn.datasets.ratings import from_ratings

# Odours: how strongly molecules smell of each of several qualities, from 0 to 100.


def single_answers(path: Path) -> pd.DataFrame:
    """Return each person's ratings, indexed by molecule and dilution.

    A blank answer means that nothing was smelled, which counts as 0.
    """
    rows = pd.read_csv(path, sep="\t", low_memory=False)
    dilution = rows["Dilution"].str.replace(",", "").str.split("/").str[1].astype(float)
    return (
        rows.loc[:, "BAKERY":"CHEMICAL"]
        .fillna(0)
        .set_index([rows["Compound Identifier"], dilution])
    )


def keller(answers: Path, descriptors: Path) -> Dataset:
    """An item is a molecule at one dilution."""
    ratings = single_answers(answers).groupby(level=[0, 1]).mean()
    molecules = ratings.index.get_level_values(0)
    chemistry = (
        pd.read_csv(descriptors, sep="\t", index_col="CID").select_dtypes("number").loc[molecules]
    )
    features = (
        chemistry.dropna(axis=1)
        .assign(dilution=ratings.index.get_level_values(1))
        .rename(columns=str.strip)
    )
    data = from_ratings(
        np.sign(features) * np.log1p(features.abs()), ratings.rename(columns=str.lower), (0, 100)
    )
    return replace(data, groups=molecules.to_numpy())


# Water quality: the chemistry of river water, and what lives in it.


def water_quality(path: Path) -> Dataset:
    """How abundant 14 plants and animals are in a sample of river water."""
    stored = loadmat(path)
    return from_ratings(stored["features"], stored["raw_data"], (0, 5))


# USDA foods: their names, and the grams of each nutrient in 100.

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
