"""Load a public or built-in data set by its id."""

from pathlib import Path

from cdlearn.datasets import builtin, public
from cdlearn.datasets.dataset import Dataset
from cdlearn.errors import InputError, suggestion
from cdlearn.sources import KNOWN_DATASETS, RAW_FOLDER, obtain


def load(name: str, *, folder: str | Path = RAW_FOLDER) -> Dataset:
    """The data set with this id, such as "sja_c".

    Its files come from `folder`, else from the folder named by CDLEARN_MIRROR, else from their pinned
    addresses, and are checked by SHA-256.
    """
    if name not in KNOWN_DATASETS:
        raise InputError(f"Unknown data set '{name}'. {suggestion(name, KNOWN_DATASETS)}")
    entry = KNOWN_DATASETS[name]
    build = getattr(public if entry.files else builtin, entry.builder)
    return build(*(obtain(file, Path(folder)) for file in entry.files))
