"""What anchors buy: error against their number, and intervals."""

import numpy as np
import pandas as pd

from cdlearn.experiment.results import Results
from cdlearn.render.colours import BLUE, INK
from cdlearn.render.figure import Figure, panels, title_panel
from cdlearn.render.table import Table

_TITLE = "Error against the number of anchors"
_SEES = "The model sees the rating scale and that many training backgrounds."
_METRICS = ["kl", "background_mae", "background_spearman"]


def _summary(results: Results, methods: list[str]) -> pd.DataFrame:
    scores = results.score(results.experiment.anchor_curve.datasets, methods)
    return scores.groupby(["dataset", "metric", "method"])["value"].agg(["mean", "std"])


def _anchor_counts(results: Results) -> dict[str, str]:
    experiment = results.experiment
    methods = {name: experiment.methods[name] for name in experiment.anchor_curve.methods}
    return {
        name: f"{own.protocol.anchors}{' chosen' if own.spec.choose_anchors else ''}"
        for name, own in methods.items()
    }


def curve_figure(results: Results) -> Figure:
    """Draw the errors against the number of anchors."""
    datasets = results.experiment.anchor_curve.datasets
    counts = _anchor_counts(results)
    titles = results.titles
    summary = _summary(results, list(counts))
    if "train_mean" in results.design.methods:
        constant = _summary(results, ["train_mean"])["mean"]
    else:
        constant = None
    canvas, grid = panels(len(_METRICS), len(datasets), 2.3 + 0.8 / len(datasets), 1.7, sharex=True)
    for dataset, column in zip(datasets, grid.T, strict=True):
        title_panel(column[0], titles.dataset(dataset))
        column[-1].set_xlabel("Anchors")
        for axes, metric in zip(column, _METRICS, strict=True):
            curve = summary.loc[dataset, metric].loc[list(counts)]
            style = {"color": BLUE, "marker": "o", "markersize": 3.5, "elinewidth": 0.8}
            axes.errorbar(list(counts.values()), curve["mean"], curve["std"].fillna(0), **style)
            if constant is not None and metric != "background_spearman":
                level = constant[dataset, metric, "train_mean"]
                axes.axhline(
                    level, color=INK, linestyle=":", linewidth=1, label=titles.method("train_mean")
                )
            axes.set_ylim(bottom=min(0, curve["mean"].min()))
    for axes, metric in zip(grid[:, 0], _METRICS, strict=True):
        axes.set_ylabel(titles.metric(metric).replace(" ", "\n"))
    if constant is not None:
        canvas.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper right")
    return Figure(_TITLE, f"Mean ± standard deviation over splits. {_SEES}", canvas)


def curve_table(results: Results) -> Table:
    """Tabulate the errors against the number of anchors."""
    counts = _anchor_counts(results)
    metrics = ["chebyshev", *_METRICS]
    means = _summary(results, list(counts))["mean"]
    rows = [
        (dataset, count, *(means[dataset, metric, method] for metric in metrics))
        for dataset in results.experiment.anchor_curve.datasets
        for method, count in counts.items()
    ]
    data = pd.DataFrame(rows, columns=["dataset", "anchors", *metrics])
    return Table.of(_TITLE, f"Mean over splits. {_SEES}", data, results.titles.datasets)


def coverage(results: Results) -> Table:
    """Tabulate how often the true background lies within its 90% interval."""
    rows = []
    for dataset in results.design.datasets:
        for method in results.experiment.methods_on(dataset):
            if all(record.interval.size for record in results.fits(dataset, method)):
                splits = [
                    np.c_[split.interval, split.truth[:, -1]]
                    for split in results.outcomes(dataset, method)
                ]
                low, high, true = np.vstack(splits).T
                rows.append(
                    (dataset, method, np.mean((low <= true) & (true <= high)), np.mean(high - low))
                )
    caption = (
        "The share of test rows whose true background lies in its 90% interval. Fewer than 20 "
        "anchors give no interval."
    )
    data = pd.DataFrame(rows, columns=["dataset", "method", "coverage", "mean_width"])
    return Table.of("Intervals for the background", caption, data, results.titles.all, 3)
