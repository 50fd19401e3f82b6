"""Load a public or built-in data set by its id."""

from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

from cdlearn.datasets.dataset import Dataset
from cdlearn.datasets.embedded import with_embeddings
from cdlearn.datasets.public.downloads import obtain
from cdlearn.datasets.public.pins import RAW
from cdlearn.datasets.public.registry import KNOWN_DATASETS
from cdlearn.errors import InputError, suggestion
from cdlearn.features.schema import new_column
from cdlearn.io.options import ReadOptions


def load(
    name: str,
    *,
    folder: str | Path = RAW,
    encoder: str | None = None,
    accelerator: str = "cpu",
    layers: str | None = None,
    precision: str | None = None,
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
    layers : {"inner", "last"} or None, default=None
        Whether texts get features from the encoder's inner layers too, as they do with None.
    precision : {"auto", "float32", "bfloat16"} or None, default=None
        The encoder's arithmetic. None stands for float32, so that scores agree between computers.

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
    ReadOptions.from_keywords({"layers": layers, "precision": precision})  # refuses other values
    columns = tuple(
        new_column(column.name, column.kind, column.encoder, layers, precision or column.precision)
        for column in data.raw_columns
    )
    return with_embeddings(
        replace(data, source=entry.title, raw_columns=columns), accelerator, encoder
    )
