"""Real World Worry: texts whose writers rated their own feelings from 1 to 9."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from cdlearn.datasets.dataset import Dataset
from cdlearn.datasets.public.items import rated
from cdlearn.datasets.ratings import from_ratings

_LABELS = ("anger", "disgust", "fear", "anxiety", "sadness", "happiness", "relaxation", "desire")


def worry_c(answers: Path, word_counts: Path) -> Dataset:
    """Build the set whose features are counts of kinds of words."""
    features = pd.read_csv(word_counts, index_col="id").sort_index().loc[:, "WC":"OtherP"]
    ratings = pd.read_csv(answers, index_col=0).loc[features.index, list(_LABELS)]
    return replace(
        from_ratings(features, ratings, (1, 9)),
        label_names=_LABELS,
        feature_names=tuple(features.columns),
    )


def worry_text(answers: Path) -> Dataset:
    """Build the set of the texts themselves."""
    rows = pd.read_csv(answers)
    return rated(rows["text_long"], rows[list(_LABELS)], (1, 9))
