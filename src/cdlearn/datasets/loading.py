"""Load a public or built-in data set by its id."""

from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

from cdlearn.datasets.dataset import Dataset
from cdlearn.datasets.downloads.obtain import obtain
from cdlearn.datasets.downloads.pins import RAW
from cdlearn.datasets.embedded import with_embeddings
from cdlearn.datasets.registry import KNOWN_DATASETS
from cdlearn.errors import InputError, suggestion


def load(
    name: str, *, folder: str | Path = RAW, encoder: str | None = None, accelerator: str = "cpu"
) -> Dataset:
    """Return a public or built-in data set.

    Its files come from `folder`, else from the folder that CDLEARN_MIRROR names, else from their
    pinned addresses. They are checked by SHA-256. data/README.md lists the sets, with their
    sources.

    Parameters
    ----------
    name : str
        Its id, such as "sja_c".
    folder : str or Path, default="data/raw"
        Where its files are kept.
    encoder : str or None, default=None
        What turns its texts or pictures into features, in place of the set's usual encoder.
    accelerator : {"cpu", "gpu", "auto"}, default="cpu"
        Where that encoder runs.

    Returns
    -------
    Dataset
        The data set.

    Examples
    --------
    >>> import cdlearn
    >>> cdlearn.datasets.load("synthetic_faces")
    <Dataset: 300 rows, 20 features, 5 labels, scale 1 to 5, 300 anchors, 30 groups>
    """
    if name not in KNOWN_DATASETS:
        raise InputError(f"Unknown data set '{name}'. {suggestion(name, KNOWN_DATASETS)}")
    entry = KNOWN_DATASETS[name]
    build = resolve_name(f"cdlearn.datasets.{entry.builder}")
    data = build(*(obtain(Path(folder, file)) for file in entry.files))
    return with_embeddings(replace(data, source=entry.title), accelerator, encoder)
