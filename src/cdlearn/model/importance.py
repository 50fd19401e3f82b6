"""Which columns a model relies on, found by shuffling each among the held-out rows."""

from collections import defaultdict

import numpy as np
import pandas as pd

from cdlearn._utils.types import Array
from cdlearn.datasets.dataset import filled_from, known_backgrounds
from cdlearn.features.schema import indicator_names
from cdlearn.features.sizes import standardised
from cdlearn.model.predictor import Predictor
from cdlearn.model.validation import Fold, Validation
from cdlearn.selection.inputs import use_raw_inputs

MOST_SHUFFLED = 60
SHUFFLED_ROWS = 300


def importance(validation: Validation) -> pd.Series:
    """Return how much the labels' mean error grows when a column is shuffled, largest first.

    It is empty if there is only one column.
    """
    folds = [(fold, fold.predictor) for fold in validation.folds if fold.predictor]
    columns = _columns_to_shuffle(validation, validation.folds[0])
    if len(columns) < 2:
        return pd.Series(dtype=float)
    rng = np.random.default_rng(0)
    values = validation.labels
    growths = defaultdict(list)
    for fold, predictor in folds:
        places = np.flatnonzero(np.isin(values.rows, fold.split.test))
        places = rng.permutation(places)[:SHUFFLED_ROWS]
        if not len(places):
            continue
        shown = filled_from(validation.data, fold.split.train)
        if predictor.estimator.abilities.takes_raw_inputs:
            shown = use_raw_inputs(shown, fold.split)
        places = np.tile(places, max(1, SHUFFLED_ROWS // len(folds) // len(places)))
        true = values.true[places]
        unshuffled_errors = np.abs(values.predicted[places] - true)
        for name, features in columns.items():
            shuffled = shown.X[values.rows[places]]
            shuffled[:, features] = rng.permutation(shuffled[:, features])
            errors = np.abs(_predict(validation, predictor, shuffled) - true)
            growths[name].append(errors - unshuffled_errors)
    means = {name: np.nanmean(np.concatenate(parts)) for name, parts in growths.items()}
    return pd.Series(means, dtype=float).sort_values(ascending=False, kind="stable")


def _predict(validation: Validation, predictor: Predictor, X: Array) -> Array:
    if not validation.is_absolute:
        return predictor.shares(X)
    return validation.units.in_units(predictor.concentrations(X)[:, :-1])


def _columns_to_shuffle(validation: Validation, fold: Fold) -> dict[str, list[int]]:
    """Return the features behind each column.

    Of very many, those that correlate most with a label in training.
    """
    data = validation.data
    takes_raw_inputs = validation.first_predictor.estimator.abilities.takes_raw_inputs
    if takes_raw_inputs:
        data = use_raw_inputs(data, fold.split)
    column_of = {feature: raw.name for raw in data.raw_columns for feature in raw.feature_names}
    for name, levels in (data.categories or {}).items():
        column_of |= dict.fromkeys(indicator_names(name, levels), name)
    features_of = defaultdict(list)
    for place, feature in enumerate(
        data.feature_names or [f"x{n + 1}" for n in range(data.X.shape[1])]
    ):
        features_of[column_of.get(feature, feature)].append(place)
    if takes_raw_inputs:  # texts have no correlation, and come last
        names = list(features_of)[-MOST_SHUFFLED:]
    else:
        rows = fold.split.train
        targets = np.column_stack([data.D, np.nan_to_num(known_backgrounds(data))])[rows]
        strength = np.abs(standardised(data.X[rows]).T @ standardised(targets)).max(axis=1)
        names = sorted(features_of, key=lambda name: -strength[features_of[name]].max())
    return {name: features_of[name] for name in names[:MOST_SHUFFLED]}
