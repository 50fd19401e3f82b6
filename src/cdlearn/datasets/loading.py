"""Load a public or built-in data set by its id."""

from pathlib import Path
from pkgutil import resolve_name

from cdlearn.datasets.dataset import Dataset
from cdlearn.datasets.downloads.obtain import obtain
from cdlearn.datasets.downloads.pins import RAW
from cdlearn.datasets.embedded import encoded
from cdlearn.datasets.registry import KNOWN_DATASETS
from cdlearn.errors import InputError, suggestion


def load(name: str, *, folder: str | Path = RAW, encoder: str | None = None, accelerator: str = "cpu") -> Dataset:
    """The data set with this id, such as "sja_c".

    Its files come from `folder`, else from the folder named by CDLEARN_MIRROR, else from their pinned
    addresses, and are checked by SHA-256. Texts and pictures go through `encoder`, or the set's usual one.
    """
    if name not in KNOWN_DATASETS:
        raise InputError(f"Unknown data set '{name}'. {suggestion(name, KNOWN_DATASETS)}")
    entry = KNOWN_DATASETS[name]
    build = resolve_name(f"cdlearn.datasets.{entry.builder}")
    return encoded(build(*(obtain(Path(folder, file)) for file in entry.files)), accelerator, encoder)
