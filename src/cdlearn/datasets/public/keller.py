"""Odours: how strongly molecules smell of each of several qualities, from 0 to 100."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from cdlearn.datasets.dataset import Dataset
from cdlearn.datasets.ratings import from_ratings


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
