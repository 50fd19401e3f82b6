"""A table of norms: each item's ratings, rated or estimated, with all that a reader needs."""

import warnings
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from cdlearn._utils.arrays import Array
from cdlearn._utils.spelling import option
from cdlearn.datasets.dataset import Dataset, item_numbers, label_names, naming_columns
from cdlearn.errors import InputError
from cdlearn.features.panels import Panels
from cdlearn.io.outputs import refuse_repeated_headings
from cdlearn.methods.anchored.calibration import anchors_needed, quantiles
from cdlearn.model.own_items import OwnItems
from cdlearn.model.predictor import Predictor, decimals
from cdlearn.model.validation import Validation
from cdlearn.notes import warning

RATED = "rated"
ESTIMATED = "estimated"
COMBINED = "combined"
# Two raters often agree by chance, so an item's variance leans on the usual one by so many raters.
_PRIOR_RATERS = 4


@dataclass
class _Cells:
    """Arrays of shape (items, labels), in the user's units. A field's name ends its headings."""

    value: Array
    low: Array
    high: Array
    n: Array
    sd: Array
    source: Array
    predicted: Array  # by a fit that had not seen the item

    @classmethod
    def estimated(cls, value: Array) -> Self:
        low, high, sd, predicted = np.full((4, *value.shape), np.nan)
        source = np.full(value.shape, ESTIMATED, dtype=object)
        return cls(value, low, high, np.zeros(value.shape), sd, source, predicted)

    def set_limits(self, marks: Array, margins: Array) -> None:
        self.low = np.where(marks, self.value - margins, self.low)
        self.high = np.where(marks, self.value + margins, self.high)


def norms_table(
    items: OwnItems,
    predictor: Predictor,
    validation: Validation | None,
    level: float | None,
    combine: bool,
) -> pd.DataFrame:
    """Return a row for each item of the file, in the file's order."""
    if level is not None and not 0 < level < 1:
        raise InputError(f"{option('interval')} must lie between 0 and 1; got {level!r}.")
    data = items.data
    cells = _of_training_items(items, validation, level)
    means = np.where(cells.source == RATED, cells.value, np.nan)
    if combine:
        _combine(cells, items, level)
    table = _as_table(data, cells, items, means if combine else None)
    if not items.estimates.is_known.all():
        table = table.join(_backgrounds(items, level))
    if data.unrated:
        others = _of_unrated_items(data.unrated, predictor, validation, level)
        no_means = np.full_like(others.value, np.nan) if combine else None
        table = pd.concat([table, _as_table(data.unrated, others, items, no_means)])
        table = table.iloc[np.argsort(np.r_[item_numbers(data), item_numbers(data.unrated)])]
    refuse_repeated_headings(table, "the items' ratings")
    if level is None:
        limits = [f"{name}_{end}" for name in label_names(data) for end in ("low", "high")]
        table = table.drop(columns=limits)
    return table.reset_index(drop=True)


def _of_training_items(
    items: OwnItems, validation: Validation | None, level: float | None
) -> _Cells:
    data, estimates, units = items.data, items.estimates, items.units
    cells = _Cells.estimated(units.in_units(estimates.values[:, :-1]))
    is_gap = np.zeros(data.D.shape, dtype=bool) if data.label_gaps is None else data.label_gaps
    is_rated = estimates.is_known[:, None] & ~is_gap
    cells.source[is_rated] = RATED
    cells.n[is_rated] = np.nan
    if not estimates.is_known.all():
        held_out = np.where(estimates.is_known[:, None], estimates.held_out, estimates.values)
        cells.predicted = units.in_units(held_out[:, :-1])
    elif validation:
        cells.predicted[validation.labels.rows] = validation.labels.predicted
    if data.n_raters is not None and data.rater_sd is not None:
        cells.n = data.n_raters.astype(float)
        cells.sd = data.rater_sd
    if level is None:
        return cells
    if not estimates.is_known.all():
        if reason := items.why_no_intervals(level):
            _warn_of_no_intervals(reason)
        else:
            margins = estimates.margins(level)
            cells.low = units.in_units((estimates.values - margins)[:, :-1].clip(0, 1))
            cells.high = units.in_units((estimates.values + margins)[:, :-1].clip(0, 1))
    elif is_gap.any():
        errors = np.where(is_rated, np.abs(cells.predicted - cells.value), np.nan)
        if np.isfinite(errors).sum(axis=0).min() >= anchors_needed(level):
            cells.set_limits(is_gap, quantiles(errors, np.ones(len(errors)), 1, level))
        else:
            _warn_of_no_intervals(f"they need {anchors_needed(level)} held-out ratings a label")
    if data.n_raters is not None:
        cells.set_limits(cells.n > 0, _margins_of_means(cells.n, cells.sd, level))
    return cells


def _margins_of_means(n: Array, sd: Array, level: float) -> Array:
    """Return Student's margins, or NaN for a label of which no item has two raters."""
    freedom = np.maximum(n - 1, 0)
    usual = np.where(freedom.any(axis=0), Panels.of(n, sd).variances, np.nan)
    squares = _PRIOR_RATERS * usual + freedom * np.nan_to_num(sd) ** 2
    variances = squares / (_PRIOR_RATERS + freedom)
    return stdtrit(_PRIOR_RATERS + freedom, (1 + level) / 2) * np.sqrt(variances / np.maximum(n, 1))


def _combine(cells: _Cells, items: OwnItems, level: float | None) -> None:
    """Weigh each mean against its held-out prediction, by their precisions."""
    has_repeats = (np.nan_to_num(cells.n) > 1).any(axis=0).all()
    if not (has_repeats and items.estimates.is_known.all()):
        raise InputError(
            f"{option('combine')} needs each rater's ratings ({option('rater')}), and for each "
            "label some items with two raters or more."
        )
    is_rated = cells.source == RATED
    rated = np.where(is_rated, cells.value, np.nan)
    expected = cells.predicted
    if not items.data.X.shape[1]:
        expected = np.broadcast_to(np.nanmean(rated, axis=0), rated.shape)
    if np.isnan(expected).any():
        raise InputError(
            f"{option('combine')} needs a held-out prediction of every item. Fit with "
            f"{option('folds', 5)}."
        )
    panels = Panels.of(cells.n, cells.sd)
    unexplained = panels.unexplained(expected - rated)
    own_weight = unexplained / (unexplained + panels.noise)
    cells.value = np.where(is_rated, expected + own_weight * (rated - expected), cells.value)
    cells.source[is_rated] = COMBINED
    if level is not None:
        cells.set_limits(is_rated, ndtri((1 + level) / 2) * np.sqrt(own_weight * panels.noise))


def _of_unrated_items(
    unrated: Dataset, predictor: Predictor, validation: Validation | None, level: float | None
) -> _Cells:
    X = predictor.inputs_of(unrated)
    in_units = predictor.labels.in_units
    cells = _Cells.estimated(in_units(predictor.concentrations(X)[:, :-1]))
    if validation and validation.of_unrated is not None:
        cells.predicted = in_units(validation.of_unrated[:, :-1])
    if level is not None:
        try:
            cells.low, cells.high = in_units(predictor.with_limits(X, level, True)[1:, :, :-1])
        except InputError as error:
            _warn_of_no_intervals(str(error).rstrip("."))
    return cells


def _warn_of_no_intervals(reason: str) -> None:
    text = f"The estimated ratings have no intervals: {reason}."
    warnings.warn(warning("no-intervals", text), stacklevel=5)


def _as_table(rows: Dataset, cells: _Cells, items: OwnItems, means: Array | None) -> pd.DataFrame:
    columns = naming_columns(rows)
    groups = items.own_groups if rows is items.data else rows.groups
    if groups is not None:
        columns.append(pd.Series(groups, name="group"))
    n_labels = cells.value.shape[1]
    ends = items.units.in_units(np.repeat([[0.0], [1.0]], n_labels, axis=1))
    parts = {field.name: getattr(cells, field.name) for field in fields(cells)}
    parts |= {end: parts[end].clip(*ends) for end in ("low", "high")}
    if means is not None:
        parts["mean"] = means
    for place, label in enumerate(label_names(items.data)):
        for part, values in parts.items():
            name = label if part == "value" else f"{label}_{part}"
            column = pd.Series(values[:, place], name=name)
            if part == "n":
                column = column.astype("Int64")
            elif part != "source":
                column = column.round(decimals(items.units))
            columns.append(column)
    return pd.concat(columns, axis=1)


def _backgrounds(items: OwnItems, level: float | None) -> pd.DataFrame:
    """Where ratings were made from shares or votes, this is what it took."""
    values = items.estimates.values[:, -1]
    table = pd.DataFrame({"background": values})
    if level is not None and not items.why_no_intervals(level):
        margins = items.estimates.margins(level)[:, -1]
        table["background_low"] = (values - margins).clip(0, 1)
        table["background_high"] = (values + margins).clip(0, 1)
    return table.round(decimals(items.units))
