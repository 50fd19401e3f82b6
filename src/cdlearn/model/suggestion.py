"""Say which items of a data set to have rated."""

import numpy as np
import pandas as pd

from cdlearn.datasets.dataset import Dataset, known_backgrounds, label_names, naming_column
from cdlearn.errors import InputError
from cdlearn.methods.anchored.suggestion import suggest_anchors
from cdlearn.training.fitting import shares_to_choose_by


def suggest(data: Dataset, count: int = 20) -> pd.DataFrame:
    """List the items whose absolute ratings would teach most, as `cdlearn suggest` does.

    It uses the features and the distributions alone. See `suggest_anchors` for the method.

    Parameters
    ----------
    data : Dataset
        From `datasets.read`. The items whose background it knows are taken into account, and are
        not suggested.
    count : int, default=20
        How many items to list.

    Returns
    -------
    DataFrame
        A row for each item, the most useful first: its id or row number, any text or picture, its
        place in the order as `suggestion`, and an empty column for each label. Once those are
        filled in, it serves as `anchors`.
    """
    known = known_backgrounds(data)
    if not np.isnan(known).any():
        raise InputError("Every item has absolute ratings already, so there is nothing to suggest.")
    X = data.X if data.X.shape[1] else np.zeros((len(known), 1))
    shares, scale = shares_to_choose_by(data)
    rows = suggest_anchors(X, shares, count, scale, background=known)
    columns = dict([naming_column(data)])
    if data.raw is not None:
        for column, items in zip(data.raw_columns, data.raw.T, strict=True):
            columns.setdefault(column.name, items)
    table = pd.DataFrame(columns).iloc[rows]
    table.insert(table.shape[1], "suggestion", range(1, count + 1), allow_duplicates=True)
    for name in data.label_names or label_names(data):
        table.insert(table.shape[1], name, np.nan, allow_duplicates=True)
    return table
