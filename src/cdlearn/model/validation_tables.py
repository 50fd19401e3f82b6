"""Tables and sentences on how well one model does."""

from typing import Any

import numpy as np
import pandas as pd

from cdlearn.datasets.dataset import Dataset, blank_marks, label_names
from cdlearn.methods.foreign import unwrapped
from cdlearn.metrics import METRICS, kl
from cdlearn.model.card import WARNING
from cdlearn.model.validation import LEVEL, Validation
from cdlearn.render.table import Table, number

_FEW_ANCHORS = 10
_LONGEST_NAME = 80
_WORST = 10
_HEADINGS = {
    "label": "Label",
    "error": "Error",
    "training_mean_error": "Training mean's",
    "correlation": "Correlation",
    "ceiling": "Raters' ceiling",
    "coverage": f"In {LEVEL:.0%} interval",
}


def metrics_table(validation: Validation, title: str) -> Table:
    """Set the field's usual metrics beside the training mean's. `title` is the method's."""
    data = validation.metrics
    what = "labels and background" if validation.knows_every_background else "label distributions"
    if not validation.knows_every_background and validation.background:
        what += f"; the background on {len(validation.anchors)} anchors"
    rows = []
    for name, ours, baseline in data.itertuples(index=False):
        hint = " (higher is better)" if METRICS[name].higher_is_better else ""
        rows.append([METRICS[name].title + hint, number(ours), number(baseline)])
    heading = f"Scores on {len(validation.distributions.rows)} held-out rows ({what})"
    return Table(
        heading, "The field's usual metrics.", data, ["Metric", title, "Training mean"], rows
    )


def verdict(validation: Validation) -> str:
    """Say whether the model's KL is below the training mean's by more than two standard errors."""
    values = validation.distributions
    ours = np.array(list(map(kl, values.true, values.predicted)))
    baseline = np.array(list(map(kl, values.true, values.training_mean)))
    gains = baseline - ours
    if gains.mean() > 2 * gains.std() / np.sqrt(len(gains)) + 1e-12:
        return f"Its KL is {gains.mean() / baseline.mean():.1%} below the training mean's."
    return (
        f"{WARNING}within chance, it does no better than the training mean. It may have learned "
        "nothing."
    )


def label_table(validation: Validation) -> Table:
    """Show each label's error and correlation."""
    data = validation.scores
    caption = (
        "The error is the mean absolute one. The training mean ignores the features, so it "
        "correlates 0."
    )
    if "ceiling" in data:
        caption += " The ceiling is about the highest correlation that the raters' noise allows."
    rows = []
    for label, scores in data.set_index("label").iterrows():
        name = "background (0 to 1)" if label == "background" else label
        rows.append([name, *(_cell(column, value) for column, value in scores.items())])
    title = f"Each label on {len(validation.labels.rows)} held-out rows, in {validation.unit}"
    return Table(title, caption, data, [_HEADINGS[column] for column in data], rows)


def _cell(column: str, value: float) -> str:
    if column == "coverage" and pd.notna(value):
        return f"{value:.0%}"
    return number(value, 3 if column.endswith("error") else 2)


def worst_items(validation: Validation) -> Table:
    """Tabulate the held-out items that were predicted worst."""
    values = validation.labels
    data = validation.data
    errors = np.abs(values.predicted - values.true)
    worst = np.argsort(-errors.mean(axis=1), kind="stable")[:_WORST]
    labels = errors[worst].argmax(axis=1)
    rows = values.rows[worst]
    frame = pd.DataFrame(
        {
            "item": [_item_name(data, row) for row in rows],
            "worst_label": np.array(label_names(data))[labels],
            "true": values.true[worst, labels],
            "predicted": values.predicted[worst, labels],
            "mean_error": errors[worst].mean(axis=1),
        }
    )
    caption = (
        f"The held-out items with the largest mean error, in {validation.unit}. Look for slips in "
        "their rows."
    )
    return Table.of("The worst items", caption, frame, digits=2 if validation.is_absolute else 3)


def _item_name(data: Dataset, row: int) -> str:
    if data.ids is not None:
        return str(data.ids[row])
    if data.raw is None:
        return f"number {row + 1}"
    item = data.raw[row, 0]
    if len(item) <= _LONGEST_NAME or data.raw_columns[0].kind == "image":
        return item
    return f"{item[:_LONGEST_NAME]}…"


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
