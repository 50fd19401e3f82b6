"""Tables and sentences on how well one model does."""

import numpy as np
import pandas as pd

from cdlearn._utils.types import Array
from cdlearn.datasets.dataset import Dataset
from cdlearn.metrics import DISTRIBUTION_METRICS, METRICS, background_mae, kl, score
from cdlearn.model.storage import SavedModel
from cdlearn.model.validation import LEVEL, HeldOut, Values, correlations
from cdlearn.render.table import Table, number

_FEW_ANCHORS = 10
_FEWEST_TO_CORRELATE = 5
_LONGEST_NAME = 80
_WORST = 10


def unit(check: HeldOut) -> str:
    if not check.is_absolute:
        return "shares"
    return "rating points" if check.model.scale else f"parts of {check.model.whole:g}"


def _compared(check: HeldOut) -> tuple[bool, Array, list[Array]]:
    """Whether the background takes part, the truth, and the predictions of the model and of the training mean."""
    X = check.data.X
    if len(check.anchors) == len(check.split.test):
        return True, check.truth[check.anchors], [model.concentration(X[check.anchors]) for model in check.models]
    rows = check.with_distribution
    return False, check.data.D[rows], [model.estimator.predict(X[rows]) for model in check.models]


def metrics_table(check: HeldOut, title: str) -> Table:
    with_background, target, predictions = _compared(check)
    scores = [score(target, found, METRICS if with_background else DISTRIBUTION_METRICS) for found in predictions]
    what = "labels and background" if with_background else "label distributions"
    if not with_background and (known := check.background):
        what += f"; the background on {len(known.rows)} anchors"
        for found, predicted in zip(scores, (known.predicted, known.constant), strict=True):
            found["background_mae"] = background_mae(known.true, predicted)
    hints = {True: " (higher is better)", False: ""}
    names = [METRICS[name].title + hints[METRICS[name].higher_is_better] for name in scores[0]]
    data = pd.DataFrame({"metric": names, "model": scores[0].values(), "training_mean": scores[1].values()})
    rows = [[name, number(ours), number(constant)] for name, ours, constant in data.itertuples(index=False)]
    heading = f"Scores on {len(target)} held-out rows ({what})"
    return Table(heading, "The field's usual metrics.", data, ["Metric", title, "Training mean"], rows)


def verdict(check: HeldOut) -> str:
    _, target, predictions = _compared(check)
    ours, constant = (np.array(list(map(kl, target, found))) for found in predictions)
    gains = constant - ours
    if gains.mean() > 2 * gains.std() / np.sqrt(len(gains)) + 1e-12:
        return f"Its KL is {gains.mean() / constant.mean():.1%} below the training mean's."
    return "Warning: within chance, it does no better than the training mean. It may have learned nothing."


def correlation_of(predicted: Array, true: Array) -> Array:
    """Of each column. A few rows would give a high one by chance, so they give none."""
    return correlations(predicted, true).diagonal() * (1 if len(true) >= _FEWEST_TO_CORRELATE else np.nan)


def _by_output(values: Values, names: list[str]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "label": names,
            "error": np.abs(values.predicted - values.true).mean(axis=0),
            "training_mean_error": np.abs(values.constant - values.true).mean(axis=0),
            "correlation": correlation_of(values.predicted, values.true),
        }
    )


def label_table(check: HeldOut) -> Table:
    data = _by_output(check.labels, list(check.data.label_names or ()))
    header = ["Label", "Error", "Training mean's", "Correlation"]
    caption = "The error is the mean absolute one. The training mean ignores the features, so it correlates 0."
    if check.data.agreement is not None and check.is_absolute:
        data["ceiling"] = np.sqrt(check.data.agreement)
        header.append("Raters' ceiling")
        caption += " The ceiling is about the highest correlation that the raters' noise allows."
    if check.background:
        data = pd.concat([data, _by_output(check.background, ["background (0 to 1)"])], ignore_index=True)
    if (coverage := check.coverage()) is not None:
        data["coverage"] = coverage if check.is_absolute else np.r_[np.full(len(coverage) - 1, np.nan), coverage[-1]]
        header.append(f"In {LEVEL:.0%} interval")
    rows = [
        [row["label"], *(_cell(name, value) for name, value in row.drop("label").items())] for _, row in data.iterrows()
    ]
    title = f"Each label on {len(check.labels.rows)} held-out rows, in {unit(check)}"
    return Table(title, caption, data, header, rows)


def _cell(column: str, value: float) -> str:
    if column == "coverage" and pd.notna(value):
        return f"{value:.0%}"
    return number(value, 3 if column.endswith("error") else 2)


def worst_items(check: HeldOut) -> Table:
    values, data = check.labels, check.data
    errors = np.abs(values.predicted - values.true)
    worst = np.argsort(-errors.mean(axis=1), kind="stable")[:_WORST]
    labels, rows = errors[worst].argmax(axis=1), values.rows[worst]
    frame = pd.DataFrame(
        {
            "item": [_item_name(data, row) for row in rows],
            "worst_label": np.array(data.label_names)[labels],
            "true": values.true[worst, labels],
            "predicted": values.predicted[worst, labels],
            "mean_error": errors[worst].mean(axis=1),
        }
    )
    caption = f"The held-out items with the largest mean error, in {unit(check)}. Look for slips in their rows."
    return Table.of("The worst items", caption, frame, digits=2 if check.is_absolute else 3)


def _item_name(data: Dataset, row: int) -> str:
    if data.ids is not None:
        return str(data.ids[row])
    if data.raw is None:
        return f"number {row + 1}"
    item = data.raw[row, 0]
    return item if len(item) <= _LONGEST_NAME or data.raw_columns[0].kind == "image" else f"{item[:_LONGEST_NAME]}…"


def background_level(model: SavedModel, data: Dataset, n_anchors: int, reads_anchors: bool) -> str:
    """What set it, in plain words. `n_anchors` leaves out all-zero rows, which say nothing about the others."""
    estimator, far_off = model.estimator, "so the level may be far off. Rating ten items in absolute terms mends that."
    if not hasattr(estimator, "predict_concentration"):
        basis = "the mean of the known ones" if n_anchors else f"an assumption. There are no anchors, {far_off}"
        return f"This method predicts no background: every item gets the same one, which is {basis.rstrip('.')}."
    if not reads_anchors:
        return "This method takes no anchors. Its background comes from how it is trained, so the level may be far off."
    if n_anchors:
        origin = "The background's level was learned from"
        if n_anchors == (len(data.X) if data.blank is None else (~data.blank).sum()):
            return f"{origin} all {len(data.X)} rows, since each has a known background."
        doubt = " With so few, it is rough." if n_anchors < _FEW_ANCHORS else ""
        return f"{origin} the {n_anchors} anchors, which are assumed to be typical of the other rows.{doubt}"
    basis = {
        "prior": "is the prior that you gave",
        "scale": "rests only on what the scale allows",
    }.get(getattr(estimator, "background_source_", ""), "is an assumption")
    return f"The background's level {basis}. There are no anchors, {far_off}"
