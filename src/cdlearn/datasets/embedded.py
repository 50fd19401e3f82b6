"""Give a data set the features of its texts and pictures."""

from dataclasses import replace

import numpy as np

from cdlearn.datasets.dataset import Dataset, item_numbers
from cdlearn.errors import listing
from cdlearn.features.embeddings.embed import embed
from cdlearn.features.raw_columns import split_encoders

_LEAST_RANGE = 0.5


def with_embeddings(
    data: Dataset, accelerator: str | None = None, encoder: str | None = None
) -> Dataset:
    """Append the embeddings of any texts and pictures to X.

    `encoder` stands in for the data set's own.
    """
    if data.raw is None:
        return data
    given = split_encoders(encoder, [column.kind for column in data.raw_columns])
    columns = [
        own._replace(encoder=name or own.encoder)
        for own, name in zip(data.raw_columns, given, strict=True)
    ]
    parts = [
        embed(column, items, accelerator or "cpu")
        for column, items in zip(columns, data.raw.T, strict=True)
    ]
    row_numbers = item_numbers(data)
    X = np.hstack([data.X, *(part.X for part in parts)])
    return replace(
        data,
        X=X,
        raw_columns=tuple(part.column for part in parts),
        feature_names=(
            *(data.feature_names or ()),
            *(name for part in parts for name in part.column.feature_names),
        ),
        gaps=None
        if data.gaps is None
        else np.pad(data.gaps, [(0, 0), (0, X.shape[1] - data.X.shape[1])]),
        notes=(
            *data.notes,
            *_on_faint_features(data),
            *(note for part in parts for note in part.notes(row_numbers)),
        ),
    )


def _on_faint_features(data: Dataset) -> list[str]:
    """The Gaussian process tells a few columns from an encoder's hundreds by their
    larger spread.
    """
    ranges = np.ptp(data.X, axis=0)
    faint = [
        name
        for name, size in zip(data.feature_names or (), ranges, strict=True)
        if 0 < size < _LEAST_RANGE
    ]
    advice = (
        "Beside an encoder's features they may be overlooked: use a unit that gives larger numbers."
    )
    if faint:
        return [f"The values of {listing(faint)} span less than {_LEAST_RANGE}. {advice}"]
    return []
