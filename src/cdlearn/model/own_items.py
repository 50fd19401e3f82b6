"""Ratings for the very items that a model was fitted on, from their votes and their features."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from cdlearn._utils.arrays import Array
from cdlearn._utils.spelling import option
from cdlearn.datasets.dataset import Dataset, blank_marks, label_names
from cdlearn.errors import counted
from cdlearn.features.schema import LabelSchema
from cdlearn.methods.adapters.foreign import unwrapped
from cdlearn.methods.anchored.base import FEWEST_TO_LINK, ItemEstimates, item_estimates_of
from cdlearn.methods.anchored.calibration import anchors_needed
from cdlearn.model.predictor import Predictor
from cdlearn.model.validation import LEVEL, HeldOutValues, Validation, label_scores, mean_of
from cdlearn.notes import Note, warning


@dataclass(frozen=True)
class OwnItems:
    """What the final fit made of its training items, in the data set's order."""

    data: Dataset
    estimates: ItemEstimates
    units: LabelSchema
    group_numbers: Array  # of each item's group
    own_groups: Array | None  # as the user named them, without twins

    @classmethod
    def of(
        cls, data: Dataset, predictor: Predictor, group_numbers: Array, own_groups: Array | None
    ) -> Self | None:
        """Return None for a method that imputes no ratings."""
        estimates = item_estimates_of(unwrapped(predictor.estimator))
        if estimates is None:
            return None
        # An estimator is shown the all-zero rows last.
        order = np.argsort(np.argsort(blank_marks(data), kind="stable"))
        values, held_out, is_known, link, doubt = estimates
        in_order = ItemEstimates(
            values[order], held_out[order], is_known[order], link, doubt[order]
        )
        return cls(data, in_order, predictor.labels, group_numbers, own_groups)

    def why_no_intervals(self, level: float) -> str | None:
        """Return why there can be none of this level, or None if there can."""
        if self.estimates.link == "assumed":
            return f"they need anchors that have votes too, from {option('anchors')}"
        if len(self.checked.rows) < anchors_needed(level):
            return f"a level of {level:.0%} needs {anchors_needed(level)} anchors"
        return None

    @cached_property
    def checked(self) -> HeldOutValues:
        """The anchors' ratings as estimated without them, beside the other anchors' mean."""
        rows = np.flatnonzero(np.isfinite(self.estimates.held_out[:, 0]))
        true, predicted = (
            self.units.in_units(part[rows, :-1])
            for part in (self.estimates.values, self.estimates.held_out)
        )
        others_mean = (true.sum(axis=0) - true) / max(len(rows) - 1, 1)
        return HeldOutValues(rows, true, predicted, others_mean)

    @property
    def was_checked(self) -> bool:
        """Whether some anchors were held out in turn, and can be scored in the user's units."""
        return self.units.has_units and len(self.checked.rows) > 0

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row for each label, with the scores of `checked`."""
        groups = self.group_numbers[self.checked.rows]
        return pd.DataFrame(
            {"label": name} | label_scores(self.checked, column, groups)
            for column, name in enumerate(label_names(self.data))
        )

    def findings(self, validation: Validation | None) -> list[Note]:
        """Say whether the votes helped, or what was assumed of them."""
        if self.estimates.link == "assumed" and self.units.has_units:
            return [
                warning(
                    "proportional-votes",
                    f"Under {FEWEST_TO_LINK} items have both votes and ratings, so ratings "
                    "are assumed to be in proportion to the votes. That is far off if people vote "
                    f"only for the strongest label. Have {anchors_needed(LEVEL)} items rated, and "
                    f"give them with {option('anchors')}: `suggest` says which.",
                    option="anchors",
                )
            ]
        if self.data.votes is None or not self.was_checked:
            return []
        rows, true, predicted, others_mean = self.checked
        without_votes = {"the other anchors' mean": others_mean}
        if validation and validation.is_absolute and np.isfinite(validation.ridge[rows]).all():
            without_votes["ridge regression on the features"] = validation.ridge[rows]
        errors = {
            name: np.abs(values - true).mean(axis=1) for name, values in without_votes.items()
        }
        rival = min(errors, key=lambda name: errors[name].mean())
        ours = np.abs(predicted - true).mean(axis=1)
        gain = mean_of(errors[rival] - ours, self.group_numbers[rows])
        figures = (
            f"On {counted(len(rows), 'anchor')}, each with its ratings hidden, the estimates from "
            f"its votes have an MAE of {ours.mean():.3g}. The best without votes, {rival}, has "
            f"{errors[rival].mean():.3g}."
        )
        if gain.low > 0:
            return [Note("votes-helped", f"The votes helped. {figures}")]
        if gain.value > 0:
            opening = "The votes seem to help, but the anchors are too few to be sure."
            return [Note("votes-may-help", f"{opening} {figures}")]
        return [warning("votes-did-not-help", f"The votes did not help. {figures}")]
