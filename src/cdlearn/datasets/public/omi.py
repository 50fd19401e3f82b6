"""OMI: synthetic faces with the first impressions that they make."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from cdlearn.datasets.dataset import Dataset
from cdlearn.datasets.public.items import PICTURE, rated
from cdlearn.notes import Note

# None of its demographic attributes is used.
_LABELS = [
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
    ratings = pd.read_csv(means, index_col="stimulus").loc[range(1, 501), _LABELS]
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
