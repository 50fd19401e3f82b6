"""What there is to say of a fitted model, in sentences."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from cdlearn._utils.distances import kl
from cdlearn.datasets.dataset import Dataset, blank_marks, label_names
from cdlearn.errors import counted, listing
from cdlearn.methods.foreign import unwrapped
from cdlearn.model.estimates import mean_of
from cdlearn.model.label_scores import BETTER, FEW_ITEMS, NO_BETTER, TOO_FEW
from cdlearn.model.validation import LEVEL, Validation
from cdlearn.notes import Note, warning

_FEW_ANCHORS = 10


def scores_of_labels(validation: Validation) -> pd.DataFrame:
    """Return the scores without the background's."""
    return validation.scores.head(len(label_names(validation.data)))


def findings_on(validation: Validation) -> list[Note]:
    """Give the verdict on each label, and say how far the predictions shrink and intervals hold."""
    scores = scores_of_labels(validation)
    sentences = {
        "against-ridge": _against_ridge(scores),
        "shrinkage": _shrinkage(scores),
        "coverage": on_coverage(validation),
    }
    return [*_verdicts(scores), *(Note(code, text) for code, text in sentences.items() if text)]


def _verdicts(scores: pd.DataFrame) -> Iterator[Note]:
    better, no_better, too_few = (
        listing(scores["label"][scores["verdict"] == verdict], 25)
        for verdict in (BETTER, NO_BETTER, TOO_FEW)
    )
    n_items = scores["n"].max()
    if better:
        yield Note("better", f"It predicts {better} better than the training mean does.")
    if no_better and better:
        yield Note("no-better", f"Within chance, it does no better on {no_better}.")
    elif no_better:
        yield warning(
            "no-better",
            f"Within chance, it does no better than the training mean on {no_better}. It may have "
            "learned nothing.",
        )
    if too_few:
        text = f"There are too few items to tell whether it beats the training mean on {too_few}."
        yield Note("too-few-items", text, "note" if better else "warning")
    elif n_items < FEW_ITEMS:
        yield Note(
            "few-items",
            f"{counted(n_items, 'item')} are too few to tell by how much: see the confidence "
            "intervals.",
        )


def _against_ridge(scores: pd.DataFrame) -> str:
    ratios = (scores["rmse"] / scores["ridge_rmse"].where(scores["ridge_rmse"] > 1e-6)).dropna()
    if ratios.empty:
        return ""
    return (
        f"Its RMSE is below that of ridge regression on {(ratios < 1).sum()} of "
        f"{counted(len(ratios), 'label')}, and is {ratios.median():.2f} times ridge's at the "
        "median."
    )


def _shrinkage(scores: pd.DataFrame) -> str:
    spreads = scores["spread"].dropna()
    if spreads.empty:
        return ""
    shares = " to ".join(dict.fromkeys(f"{share:.0%}" for share in (spreads.min(), spreads.max())))
    sentence = f"The predictions' standard deviation is {shares} of the true one."
    if spreads.min() < 0.9:
        sentence += (
            " So they shrink towards the mean: extreme items get too mild a value, and predicted "
            "values should not be pooled with rated ones as if they were alike."
        )
    return sentence


def on_coverage(validation: Validation) -> str:
    """Say how often the intervals of the held-out ratings hold, if there are any."""
    if validation.hits is None:
        if np.isnan(validation.background_coverage):
            return ""
        return (
            f"The {LEVEL:.0%} intervals hold {validation.background_coverage:.0%} of the "
            "backgrounds."
        )
    hits = validation.hits
    sentence = f"The {LEVEL:.0%} intervals hold {np.nanmean(hits):.0%} of the held-out ratings"
    complete = hits[np.isfinite(hits).all(axis=1)]
    if hits.shape[1] == 1 or len(complete) < FEW_ITEMS:
        return f"{sentence}."
    return f"{sentence}, and all labels at once for {complete.all(axis=1).mean():.0%} of the items."


def on_divergences(validation: Validation) -> list[Note]:
    """Say how far the model's KL is below the training mean's, if that is beyond chance."""
    values = validation.distributions
    ours = np.array(list(map(kl, values.true, values.predicted)))
    baseline = np.array(list(map(kl, values.true, values.training_mean)))
    gain = mean_of(baseline - ours, validation.unit_numbers[values.rows])
    if not gain.low > 1e-12:
        return []
    return [
        Note("kl-gain", f"Its KL is {gain.value / baseline.mean():.1%} below the training mean's.")
    ]


def background_level(estimator: Any, data: Dataset, n_anchors: int) -> str:
    """Say what set the background's level.

    `n_anchors` leaves out all-zero rows, which say nothing of the others.
    """
    no_anchors = (
        "There are no anchors, so the level may be far off. Rating ten items in absolute terms "
        "mends that."
    )
    if not estimator.abilities.gives_background:
        basis = "the mean of the known ones." if n_anchors else f"an assumption. {no_anchors}"
        return f"This method predicts no background: every item gets the same one, which is {basis}"
    if not estimator.abilities.takes_backgrounds:
        return (
            "This method takes no anchors. Its background comes from how it is trained, so the "
            "level may be far off."
        )
    if n_anchors:
        opening = "The background's level was learned from"
        n_with_distribution = (~blank_marks(data)).sum()
        if n_anchors == n_with_distribution:
            return f"{opening} all {len(data.X)} rows, since each has a known background."
        doubt = " With so few, it is rough." if n_anchors < _FEW_ANCHORS else ""
        return (
            f"{opening} the {n_anchors} anchors, which are assumed to be typical of the other "
            f"rows.{doubt}"
        )
    bases = {"prior": "is the prior that you gave", "scale": "rests only on what the scale allows"}
    source = getattr(unwrapped(estimator), "background_source_", "")
    return f"The background's level {bases.get(source, 'is an assumption')}. {no_anchors}"
