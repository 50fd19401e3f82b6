"""SBU_3DFE: 25 faces of each of 100 people, with six emotions."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from cdlearn.datasets.dataset import Dataset
from cdlearn.datasets.public.mat_files import plain
from cdlearn.datasets.ratings import from_ratings
from cdlearn.datasets.recovery import recover
from cdlearn.notes import Note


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
