"""How strongly words are experienced through each sense."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from cdlearn.datasets.dataset import Dataset
from cdlearn.datasets.public.items import rated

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
