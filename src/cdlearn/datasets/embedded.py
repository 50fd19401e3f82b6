"""Give a data set the features of its texts and pictures."""

from dataclasses import replace

import numpy as np

from cdlearn.datasets.dataset import Dataset, item_numbers
from cdlearn.features.embeddings.embed import embed
from cdlearn.features.schema import split_encoders


def with_embeddings(
    data: Dataset, accelerator: str | None = None, encoder: str | None = None
) -> Dataset:
    """Append the embeddings of any texts and pictures to X.

    `encoder` stands in for the data set's own.
    """
    if data.raw is None:
        return data
    given = split_encoders(encoder, [column.kind for column in data.raw_columns])
    columns = [own.with_encoder(name) for own, name in zip(data.raw_columns, given, strict=True)]
    parts = [
        embed(column, items, accelerator or "cpu", data.label_names or ())
        for column, items in zip(columns, data.raw.T, strict=True)
    ]
    row_numbers = item_numbers(data)
    X = np.hstack([data.X, *(part.X for part in parts)])
    encoded = tuple(part.column for part in parts)
    unrated = data.unrated and with_embeddings(
        replace(data.unrated, raw_columns=encoded), accelerator
    )
    return replace(
        data,
        X=X,
        raw_columns=encoded,
        unrated=unrated,
        feature_names=(
            *(data.feature_names or ()),
            *(name for part in parts for name in part.column.feature_names),
        ),
        gaps=None
        if data.gaps is None
        else np.pad(data.gaps, [(0, 0), (0, X.shape[1] - data.X.shape[1])]),
        notes=(
            *data.notes,
            *(note for part in parts for note in part.notes(row_numbers)),
            *(unrated.notes if unrated else ()),
        ),
    )
