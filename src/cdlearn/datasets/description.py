"""What was understood of a data file, for programs and in words."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cdlearn._utils.arrays import normalise, with_background
from cdlearn._utils.escaping import one_line
from cdlearn.datasets.dataset import (
    Dataset,
    feature_schema,
    known_backgrounds,
    label_names,
    label_schema,
    naming_column,
)
from cdlearn.errors import counted, listing
from cdlearn.features.schema import FeatureSchema, LabelSchema, stored_columns

_ITEMS_SHOWN = 5
_FEATURES_SHOWN = 4


def describe(data: Dataset) -> dict[str, Any]:
    """Say what was understood of a table, as `cdlearn inspect --json` does.

    Parameters
    ----------
    data : Dataset
        From `read` or `load`.

    Returns
    -------
    dict
        The numbers of `rows`, `features`, `labels` and `anchors`, the `mean_distribution`, the
        names, the `flags`, the `first_items`, the `notes` and more, as values that JSON can hold.
    """
    known = np.empty(0) if data.background is None else data.background[~np.isnan(data.background)]
    distributions = data.D if data.blank is None or data.blank.all() else data.D[~data.blank]
    if data.votes is not None and data.votes.any():
        distributions = normalise(data.votes[data.votes.sum(axis=1) > 0])[0]
    return {
        "rows": len(data.X),
        "features": data.X.shape[1],
        "labels": data.D.shape[1],
        "mean_distribution": distributions.mean(axis=0).tolist(),
        "label_names": data.label_names,
        "feature_names": data.feature_names,
        "encoded": [column.to_mapping() for column in data.raw_columns],
        "scale": data.scale,
        "label_scales": data.label_scales,
        "anchors": len(known),
        "mean_background": float(known.mean()) if len(known) else None,
        "groups": None if data.groups is None else len(np.unique(data.groups)),
        "test_rows": None if data.test_rows is None else int(data.test_rows.sum()),
        "gaps_filled": 0 if data.gaps is None else int(data.gaps.sum()),
        "ratings_estimated": 0 if data.label_gaps is None else int(data.label_gaps.sum()),
        "categories": data.categories,
        "whole": data.whole,
        "agreement": None
        if data.agreement is None
        else [None if np.isnan(r) else r for r in data.agreement.tolist()],
        "raters": data.raters,
        "flags": data.flags,
        "first_items": _first_items(data),
        "notes": data.notes,
        "note_records": [note.to_mapping() for note in data.notes],
    }


def _first_items(data: Dataset) -> dict[str, list[Any]]:
    """Return the first items as they were understood: a heading for each column, and its rows."""
    heading, names = naming_column(data)
    columns = [(heading, names)]
    if data.raw is not None:
        columns += zip((column.name for column in data.raw_columns), data.raw.T, strict=True)
    n_columns = data.X.shape[1] - sum(column.width for column in data.raw_columns)
    shown = (data.feature_names or ())[: min(n_columns, _FEATURES_SHOWN)]
    columns += zip(shown, data.X.T, strict=False)
    rows = slice(_ITEMS_SHOWN)
    labels = (data.D if data.votes is None else data.votes)[rows]
    units = label_schema(data)
    if units.has_units and data.votes is None:
        background = known_backgrounds(data)[rows]
        rated = units.in_units(with_background(labels, background)[:, :-1])
        labels = np.where(np.isnan(background)[:, None], labels, rated)
    columns += zip(label_names(data), labels.round(10).T, strict=True)
    return {
        "columns": [name for name, _ in columns],
        "rows": list(map(list, zip(*(cells[rows].tolist() for _, cells in columns), strict=True))),
    }


def size_in_words(n_rows: int, n_features: int, n_labels: int) -> str:
    """Return the numbers of rows, features and labels as part of a sentence."""
    rows_and_features = f"{counted(n_rows, 'row')}, {counted(n_features, 'feature')}"
    return f"{rows_and_features} and {counted(n_labels, 'label')}"


def features_in_words(schema: FeatureSchema) -> list[str]:
    """Name the columns that became features, with a phrase for each kind."""
    parts = []
    if numeric := schema.numeric_names:
        parts.append(f"{len(numeric)} from the numbers in {listing(numeric, 20)}")
    if schema.categories:
        parts.append(
            f"{len(schema.indicator_names)} from the categories in {listing(schema.categories)}"
        )
    return [*parts, *(column.in_words() for column in schema.raw_columns)]


def introduction(data: Dataset) -> list[str]:
    """Return the lines with which `fit` says what it was given."""
    scale = f", on a scale from {label_schema(data).scale_in_words()}" if data.scale else ""
    return [
        (
            f"{size_in_words(len(data.X), data.X.shape[1], data.D.shape[1])} "
            f"({listing(label_names(data))}){scale}."
        ),
        *(f"Features: {part}." for part in features_in_words(feature_schema(data))),
        *(note.line for note in data.notes),
        *agreement_in_words(data.label_names, data.agreement),
    ]


def agreement_in_words(names: Sequence[str] | None, agreement: ArrayLike | None) -> list[str]:
    """Say how far the raters agree, and what that means for a model.

    Without raters, say nothing.
    """
    if agreement is None or names is None:
        return []
    values = np.array(agreement, dtype=float)
    if np.isnan(values).all():
        return ["The raters' agreement is unknown: it takes several items with two raters or more."]
    each = listing(
        (f"{name} {value:.2f}" for name, value in zip(names, values, strict=True) if value >= 0), 20
    )
    return [
        f"Raters' agreement, as the reliability of their mean (ICC, 0 to 1): {each}.",
        "That is the ceiling: no model can expect a correlation above its square root, "
        f"{np.nanmean(values**0.5):.2f} on average.",
    ]


def in_words(facts: dict[str, Any]) -> str:
    """Set what `describe` returns as a few aligned lines."""
    shares = (
        f"{name} {share:.3f}"
        for name, share in zip(facts["label_names"], facts["mean_distribution"], strict=True)
    )
    columns = stored_columns(facts["encoded"])
    others = facts["feature_names"][: facts["features"] - sum(column.width for column in columns)]
    features = [f"{len(others)}: {listing(others)}"] if others else []
    units = LabelSchema(facts["label_names"], facts["scale"], label_scales=facts["label_scales"])
    lines = {
        "Rows": facts["rows"],
        "Features": "; ".join([*features, *(column.in_words() for column in columns)]) or "none",
        "Labels": f"{facts['labels']}, with mean shares {listing(shares, 20)}",
        "Scale": facts["scale"] and units.scale_in_words(),
        "Whole": facts["whole"] and f"{facts['whole']:g}",
        "Background": f"known for {facts['anchors']} rows, mean {facts['mean_background']:.3f}"
        if facts["anchors"]
        else "unknown",
        "Groups": facts["groups"],
        "Split": facts["test_rows"] and f"the file's own, with {facts['test_rows']} test rows",
        "Read with": facts["flags"],
    }
    first = pd.DataFrame(facts["first_items"]["rows"], columns=facts["first_items"]["columns"])
    cells = first.map(lambda cell: one_line(cell) if isinstance(cell, str) else cell)
    return "\n".join(
        [
            *(f"{name:<11} {value}" for name, value in lines.items() if value),
            "",
            cells.to_string(
                index=False, max_cols=12, max_colwidth=40, float_format="{:.6g}".format
            ),
            "",
            *agreement_in_words(facts["label_names"], facts["agreement"]),
            *(note.line for note in facts["notes"]),
        ]
    ).rstrip()
