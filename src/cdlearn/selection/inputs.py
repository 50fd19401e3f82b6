"""A data set as one method takes it, where that is not simply features with random anchors."""

from dataclasses import replace

import numpy as np

from cdlearn._utils.simplex import normalise
from cdlearn._utils.types import Array, Scale
from cdlearn.datasets.dataset import (
    Dataset,
    blank_marks,
    feature_schema,
    filled_from,
    labels_filled_from,
)
from cdlearn.errors import InputError
from cdlearn.methods.anchored.suggestion import choose_anchors
from cdlearn.selection.specification import Anchors, MethodSpec
from cdlearn.selection.splits import Split


def as_taken_by(spec: MethodSpec, data: Dataset, split: Split) -> Dataset:
    """Return the data set in the form that this method is given."""
    if spec.choose_anchors:
        data = hide_unchosen_anchors(data, split, spec.anchors)
    if spec.abilities.takes_raw_inputs:
        data = use_raw_inputs(data, split)
    return data


def hide_unchosen_anchors(data: Dataset, split: Split, count: Anchors) -> Dataset:
    """Hide the background of all training rows but those that `suggest_anchors` picks, without
    seeing any.
    """
    if count == "all" or data.background is None:
        return data
    rows = split.train
    data = labels_filled_from(data, rows)
    background = np.array(data.background)
    is_blank = blank_marks(data)[rows]
    available = ~np.isnan(background[rows]) & ~is_blank
    X = filled_from(data, rows).X[rows]
    known = np.where(is_blank, 1, np.nan)
    shares, scale = shares_to_choose_by(data)
    chosen = choose_anchors(X, shares[rows], known, available, min(count, available.sum()), scale)
    background[np.setdiff1d(rows[~is_blank], rows[chosen])] = np.nan
    return replace(data, background=background)


def shares_to_choose_by(data: Dataset) -> tuple[Array, Scale | None]:
    """Return the shares by which items are chosen to be rated, and the scale that bounds them."""
    if data.votes is None:
        return data.D, data.scale
    # One more vote, spread evenly, keeps an item with few from looking like an extreme one.
    are_counts = not (data.votes % 1).any()
    return normalise(data.votes + are_counts / data.votes.shape[1])[0], None


def use_raw_inputs(data: Dataset, split: Split) -> Dataset:
    """X has the texts or pictures themselves, in place of their features."""
    if data.raw is None or len(data.raw_columns) != 1:
        raise InputError(
            "This method trains an encoder, so it needs exactly one column of texts or of pictures."
        )
    names = replace(feature_schema(data), categories={}).input_names
    numbers = filled_from(data, split.train).X[:, : len(names) - len(data.raw_columns)]
    return replace(
        data, X=np.hstack([numbers.astype(object), data.raw]), feature_names=tuple(names), gaps=None
    )
