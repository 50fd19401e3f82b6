"""Emotion6: pictures with votes for the emotion that they evoke."""

from dataclasses import replace
from pathlib import Path

from cdlearn._utils.simplex import normalise
from cdlearn.datasets.dataset import Dataset
from cdlearn.datasets.public.mat_files import plain


def votes(path: Path) -> Dataset:
    """The background is the share of votes for neutral, which is the last label."""
    data = plain(path)
    D, blank = normalise(data.D[:, :-1])
    return replace(data, D=D, background=data.D[:, -1], blank=blank, whole=1.0)
