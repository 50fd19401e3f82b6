"""Rated faces and pictures: JAFFE, SBU_3DFE, OMI and Emotion6."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat

from cdlearn._utils.arrays import normalise
from cdlearn.datasets.dataset import Dataset
from cdlearn.datasets.public.common import PICTURE, plain, rated
from cdlearn.datasets.ratings import from_ratings
from cdlearn.datasets.recovery import recover
from cdlearn.notes import Note

# JAFFE: 213 faces of ten women, rated from 1 to 5 for six emotions.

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


# SBU_3DFE: 25 faces of each of 100 people, with six emotions.


def sbu_3dfe(path: Path) -> Dataset:
    """Build the usual set, which has distributions only."""
    return replace(plain(path), groups=np.arange(2500) // 25)


def sbu_c(path: Path) -> Dataset:
    """The ratings are published nowhere we know of, but the distributions give them away."""
    faces = sbu_3dfe(path)
    found = recover(faces.D, (1, 5), decimals=4, raters=range(5, 31))
    flagged = found.n_solutions > 1
    note = (
        f"{flagged.sum()} of {len(flagged)} recovered rows are ambiguous and take their smallest "
        "solution."
    )
    return replace(
        from_ratings(faces.X, found.ratings, (1, 5)),
        groups=faces.groups,
        flagged=flagged,
        notes=(Note("source", note),),
    )


# OMI: synthetic faces with the first impressions that they make.

# None of its demographic attributes is used.
_IMPRESSIONS = [
    "trustworthy",
    "attractive",
    "dominant",
    "smart",
    "happy",
    "outgoing",
    "smug",
    "dorky",
    "alert",
    "cute",
]


def omi_faces(means: Path, pictures: Path) -> Dataset:
    """Build the set of the first 500 faces."""
    ratings = pd.read_csv(means, index_col="stimulus").loc[range(1, 501), _IMPRESSIONS]
    data = rated(
        (pictures / f"{number}.jpg" for number in ratings.index), ratings, (0, 100), PICTURE
    )
    return replace(
        data,
        notes=(
            Note(
                "source",
                "The faces are synthetic, and the ratings are raters' stereotypes, not facts.",
            ),
        ),
    )


# Emotion6: pictures with votes for the emotion that they evoke.


def emotion6_votes(path: Path) -> Dataset:
    """The background is the share of votes for neutral, which is the last label."""
    data = plain(path)
    D, blank = normalise(data.D[:, :-1])
    return replace(data, D=D, background=data.D[:, -1], blank=blank, whole=1.0)
