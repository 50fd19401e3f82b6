"""How the scores depend on the one setting of `sweep`, for every data set and main metric."""

from typing import Any

import numpy as np
import pandas as pd

from cdlearn.experiment.results import Results
from cdlearn.experiment.study_scores import StudyScores
from cdlearn.render.colours import BLUE
from cdlearn.render.figure import Figure, panels, plain_log_ticks, title_panel
from cdlearn.render.table import Table, number

_CAVEAT = (
    "These are test scores, so do not choose the setting from them: tuning chooses on training "
    "rows."
)


def _summary(results: Results, name: str) -> tuple[str, str, list[Any], pd.DataFrame]:
    """The title, the setting, its values, and the mean and standard deviation by data set, metric
    and value.
    """
    sweep = StudyScores(results, name)
    first = sweep.study.variants[0]
    (setting,) = first.changes
    summary = (
        sweep.scores.groupby(["dataset", "metric", "method"], sort=False)["value"]
        .agg(["mean", "std"])
        .droplevel(2)
    )
    title = f"{results.titles.method(first.method)} at each value of {setting}"
    return title, setting, sweep.study.values_of(setting), summary


def _curve(summary: pd.DataFrame, dataset: str, metric: str) -> pd.DataFrame:
    return summary[summary.index.isin([(dataset, metric)])]


def figure(results: Results, name: str) -> Figure:
    """Draw each main metric against the swept setting."""
    title, setting, values, summary = _summary(results, name)
    design = results.design
    is_numeric = all(type(value) in (int, float) for value in values)
    places = np.array(values if is_numeric else range(len(values)), dtype=float)
    order = np.argsort(places)
    positive = places[places > 0]
    is_logarithmic = (
        is_numeric
        and places.min() >= 0
        and len(positive) > 1
        and positive.max() >= 20 * positive.min()
    )
    canvas, grid = panels(
        len(design.datasets), len(design.main_metrics), 1.9 + 1 / len(design.main_metrics), 1.7
    )
    for dataset, row in zip(design.datasets, grid, strict=True):
        row[0].set_ylabel(results.titles.dataset(dataset), wrap=True)
        for metric, axes in zip(design.main_metrics, row, strict=True):
            mean, spread = _curve(summary, dataset, metric).fillna(0).to_numpy()[order].T
            axes.fill_between(
                places[order], mean - spread, mean + spread, color=BLUE, alpha=0.18, linewidth=0
            )
            axes.plot(places[order], mean, color=BLUE, marker="o", markersize=3.5)
            axes.ticklabel_format(axis="y", useOffset=False)
            if is_logarithmic and places.min() > 0:
                axes.set_xscale("log")
                plain_log_ticks(axes.xaxis)
            elif is_logarithmic or not is_numeric:
                if is_logarithmic:  # with room for zero
                    axes.set_xscale("symlog", linthresh=positive.min())
                    axes.set_xlim(-0.3 * positive.min(), 1.5 * positive.max())
                axes.set_xticks(
                    places, list(map(shown_value, values)), rotation=45 if len(values) > 4 else 0
                )
                axes.minorticks_off()
    for metric, column in zip(design.main_metrics, grid.T, strict=True):
        title_panel(column[0], results.titles.metric(metric, design.higher_is_better[metric]))
        column[-1].set_xlabel(setting)
    return Figure(
        title, f"The mean over splits, in a band of one standard deviation. {_CAVEAT}", canvas
    )


def table(results: Results, name: str) -> Table:
    """Tabulate each main metric at each value of the swept setting."""
    title, setting, values, summary = _summary(results, name)
    design = results.design
    titles = results.titles
    digits = results.design.style.digits
    records = []
    rows = []
    for dataset in design.datasets:
        curves = {
            metric: _curve(summary, dataset, metric).to_numpy() for metric in design.main_metrics
        }
        for place, value in enumerate(values):
            records += [
                (dataset, setting, shown_value(value), metric, *curve[place])
                for metric, curve in curves.items()
            ]
            cells = [
                [number(x, 4 if digits is None else digits) for x in c[place] if pd.notna(x)]
                for c in curves.values()
            ]
            rows.append([titles.dataset(dataset), shown_value(value), *map(" ± ".join, cells)])
    data = pd.DataFrame(records, columns=["dataset", "setting", "value", "metric", "mean", "std"])
    header = [
        "Data set",
        setting,
        *(titles.metric(m, design.higher_is_better[m]) for m in design.main_metrics),
    ]
    equal = StudyScores(results, name).equal_points_note
    caption = f"Mean ± standard deviation over splits. {_CAVEAT} {equal}".strip()
    return Table(title, caption, data, header, rows, 2)


def shown_value(value: Any) -> str:
    """Write a setting's value for a table or an axis."""
    return f"{value:.12g}" if isinstance(value, float) else str(value)
