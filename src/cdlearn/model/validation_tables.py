"""Tables on how well one model does."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cdlearn.datasets.dataset import Dataset, item_names, label_names, naming_columns
from cdlearn.metrics import METRICS
from cdlearn.model.findings import digits_for, scores_of_labels, with_limits
from cdlearn.model.own_items import OwnItems
from cdlearn.model.validation import CONFIDENCE, LEVEL, Validation
from cdlearn.render.table import Table, number

_WORST = 10
_LONGEST_TEXT = 200
_MOST_RATERS = 200


def label_table(validation: Validation) -> Table:
    """Show each label's scores with their confidence intervals, and the verdict."""
    title = (
        f"Each label by {validation.scheme}, in {validation.unit}, with {CONFIDENCE:.0%} "
        "confidence intervals"
    )
    caption = (
        "MAE is the mean absolute error, and RMSE the root of the mean squared error. The verdict "
        "compares the squared errors with those of always guessing the training mean."
    )
    return _with_intervals(title, caption, scores_of_labels(validation))


def own_items_table(items: OwnItems) -> Table:
    """Show how well the anchors' ratings are estimated from their own votes or shares."""
    title = (
        "Your own items, from their votes: each anchor with its ratings hidden, with "
        f"{CONFIDENCE:.0%} confidence intervals"
    )
    caption = "This is what to expect of the ratings of the items that have votes alone."
    return _with_intervals(title, caption, items.scores)


def raters_table(data: Dataset) -> Table:
    """List the raters, with those who agree least with the others first."""
    frame = pd.DataFrame(data.raters).astype({"correlation": float, "mean_difference": float})
    frame = frame.sort_values("correlation", kind="stable")
    caption = (
        "Each rater's answers against the mean of the others who answered for the same items. The "
        "correlation is taken within each label. Nobody was left out unless you asked."
    )
    if len(frame) > _MOST_RATERS:
        caption += f" The first {_MOST_RATERS} of {len(frame):,} are shown; the CSV file has all."
    shown = frame.head(_MOST_RATERS)
    if not shown["verdict"].any():
        shown = shown.drop(columns="verdict")
    if not (shown["mean_difference"].abs() > 1e-9).any():  # everybody has one vote to give
        shown = shown.drop(columns="mean_difference")
    return replace(Table.of("The raters", caption, shown, digits=2), data=frame)


def _with_intervals(title: str, caption: str, scores: pd.DataFrame) -> Table:
    digits = digits_for(scores)
    columns = {
        "Label": scores["label"],
        "Items": scores["n"].map("{:,}".format),
        "Correlation": [with_limits(row, "correlation", 2) for _, row in scores.iterrows()],
        "MAE": [with_limits(row, "mae", digits) for _, row in scores.iterrows()],
        "RMSE": [with_limits(row, "rmse", digits) for _, row in scores.iterrows()],
        "Verdict": scores["verdict"],
    }
    rows = list(zip(*columns.values(), strict=True))
    return Table(title, caption, scores, list(columns), rows)


def yardstick_table(validation: Validation) -> Table:
    """Set each label's scores beside those of the training mean, of ridge and of the raters."""
    scores = scores_of_labels(validation)
    digits = digits_for(scores)
    headings = {
        "rmse": "This model's RMSE",
        "ridge_rmse": "Ridge's RMSE",
        "training_mean_rmse": "The mean's RMSE",
        "columns_alone_rmse": "RMSE of the columns alone",
        "encoder_alone_rmse": "RMSE of the encoder alone",
        "correlation": "This model's r",
        "ridge_correlation": "Ridge's r",
        "ceiling": "Raters' ceiling",
        "spread": "Spread",
        "coverage": f"In {LEVEL:.0%} interval",
    }
    shown = [name for name in headings if name in scores]

    def cell(name: str, value: float) -> str:
        if name in ("spread", "coverage") and pd.notna(value):
            return f"{value:.0%}"
        return number(value, digits if name.endswith("rmse") else 2)

    rows = [
        [row["label"], *(cell(name, row[name]) for name in shown)] for _, row in scores.iterrows()
    ]
    caption = (
        "Ridge regression has the same features and folds, with its penalty tuned for each label "
        "on the training rows. The spread is the predictions' standard deviation over the truth's."
    )
    if "ceiling" in scores:
        caption += " The ceiling is about the highest correlation that the raters' noise allows."
    title = "Beside a tuned ridge regression and the training mean"
    return Table(
        title,
        caption,
        scores[["label", *shown]],
        ["Label", *map(headings.__getitem__, shown)],
        rows,
    )


def metrics_table(validation: Validation, title: str) -> Table:
    """Set the field's usual metrics beside the training mean's. `title` is the method's."""
    data = validation.metrics
    what = "labels and background" if validation.scores_concentrations else "label distributions"
    if not validation.scores_concentrations and validation.background:
        what += f"; the background on {len(validation.background.rows)} anchors"
    rows = []
    for name, ours, baseline in data.itertuples(index=False):
        hint = " (higher is better)" if METRICS[name].higher_is_better else ""
        rows.append([METRICS[name].title + hint, number(ours), number(baseline)])
    heading = f"Divergences on {len(validation.distributions.rows):,} held-out rows ({what})"
    caption = "The usual metrics of label distribution learning."
    return Table(heading, caption, data, ["Metric", title, "Training mean"], rows)


def worst_items(validation: Validation) -> Table:
    """Tabulate the held-out items that were predicted worst."""
    values = validation.labels
    data = validation.data
    errors = np.abs(values.predicted - values.true)
    mean_errors = np.nanmean(errors, axis=1)
    worst = np.argsort(-mean_errors, kind="stable")[:_WORST]
    labels = np.nanargmax(errors[worst], axis=1)
    rows = values.rows[worst]
    frame = pd.DataFrame(
        {
            "item": np.array(item_names(data), dtype=object)[rows],
            "worst_label": np.array(label_names(data))[labels],
            "true": values.true[worst, labels],
            "predicted": values.predicted[worst, labels],
            "MAE_of_all_labels": mean_errors[worst],
        }
    )
    if data.ids is not None and (texts := naming_columns(data)[1:]):
        frame.insert(1, "text", [text[:_LONGEST_TEXT] for text in texts[0][rows]])
    if data.gaps is not None and data.gaps.any():
        frame["had_gaps_filled"] = data.gaps[rows].any(axis=1)
    caption = (
        f"The held-out items with the largest errors, in {validation.unit}. Look for slips in "
        "their rows."
    )
    return Table.of("The worst items", caption, frame, digits=2 if validation.is_absolute else 3)
