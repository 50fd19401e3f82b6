"""Rated texts and words: BRIGHTER, two sets of sensory norms, and Real World Worry."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from cdlearn.datasets.dataset import Dataset
from cdlearn.datasets.public.common import TEXT, rated
from cdlearn.datasets.ratings import from_ratings
from cdlearn.features.schema import MULTILINGUAL, RawColumn

# BRIGHTER: short texts with the intensity of each emotion, from 0 to 3.


def _brighter(files: tuple[Path, ...], column: RawColumn) -> Dataset:
    rows = pd.concat([pd.read_csv(file, keep_default_na=False) for file in files])
    data = rated(rows["text"], rows.drop(columns=["id", "text"]), (0, 3), column)
    return replace(data, test_rows=rows["id"].str.contains("_test_").to_numpy(dtype=bool))


def brighter_eng(*files: Path) -> Dataset:
    """The official test file is the given split.

    The training and development files are its training rows.
    """
    return _brighter(files, TEXT)


def brighter_deu(*files: Path) -> Dataset:
    """Build the German set, whose texts need a multilingual encoder."""
    return _brighter(files, TEXT._replace(encoder=MULTILINGUAL))


# How strongly words are experienced through each sense.

_IN_CONTEXT = ("Vision", "Hearing", "Olfaction", "Interoception", "Taste", "Touch")
_MODALITIES = ("Visual", "Haptic", "Auditory", "Gustatory", "Olfactory")


def cs_norms(path: Path) -> Dataset:
    """Build the set of words in sentences. A group is one word in all its sentences."""
    rows = pd.read_csv(path)
    ratings = pd.DataFrame({name.lower(): rows[f"{name}.M"] for name in _IN_CONTEXT})
    data = rated(rows["word"] + ": " + rows["sentence"], ratings, (0, 5))
    return replace(data, groups=rows["word"].to_numpy(dtype=str))


def modality_norms(adjectives: Path, nouns: Path) -> Dataset:
    """Build the set of single adjectives and nouns."""
    rows = pd.concat(
        [pd.read_csv(path, keep_default_na=False) for path in (adjectives, nouns)],
        ignore_index=True,
    )
    return rated(
        rows["Word"],
        pd.DataFrame({name.lower(): rows[f"{name}StrengthMean"] for name in _MODALITIES}),
        (0, 5),
    )


# Real World Worry: texts whose writers rated their own feelings from 1 to 9.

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
