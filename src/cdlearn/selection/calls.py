"""Call an adapted estimator in the same way, whatever it takes and gives."""

import gc
from typing import Any

import numpy as np

from cdlearn._utils.types import Array
from cdlearn.methods.foreign import checked_distributions, fit_offering
from cdlearn.selection.visibility import TrainingView

_COLLECT_ABOVE_BYTES = 10e6


def fit_on(estimator: Any, view: TrainingView) -> None:
    """Fit it on what it takes of the view.

    It gets copies, since foreign code may write to its input.
    """
    if estimator.abilities.takes_backgrounds:
        view = view.with_blank_rows()
    if view.X.nbytes > _COLLECT_ABOVE_BYTES:
        # A Trainer and its module refer to each other, so earlier fits' copies of the data pile up.
        gc.collect()
    D = view.D.copy()
    mask = None
    if view.incomplete is not None and estimator.abilities.takes_mask:
        D = np.nan_to_num(view.incomplete)
        mask = np.isnan(view.incomplete)
    fit_offering(
        estimator,
        view.X.copy(),
        D,
        background=view.background.copy(),
        groups=view.groups,
        gaps=view.gaps,
        votes=view.votes,
        mask=mask,
    )


def predict_outputs(estimator: Any, X: Array, wants_background: bool = True) -> Array:
    """Return concentration distributions if they are wanted and it gives them, and else label
    distributions.
    """
    has_background = wants_background and estimator.abilities.gives_background
    outputs = estimator.predict_concentration(X) if has_background else estimator.predict(X)
    return checked_distributions(estimator, outputs, (len(X), estimator.n_labels_ + has_background))
