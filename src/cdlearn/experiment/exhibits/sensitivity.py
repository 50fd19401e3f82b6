"""The sweeps of `sweeps`, sized for a column: a curve for one setting, and a heat map for two."""

from typing import Any

import numpy as np

from cdlearn._utils.types import Array
from cdlearn.experiment.exhibits.sweep_curves import shown_value
from cdlearn.experiment.results import Results
from cdlearn.experiment.study_scores import StudyScores
from cdlearn.render.colours import BLUE
from cdlearn.render.figure import Figure, column_panels
from cdlearn.render.table import Table, number

_MOST_NUMBERED_COLUMNS = 6


def figure(results: Results, name: str) -> Figure:
    """Draw the lead metric at each point of a sweep. The values are evenly spaced."""
    sweep = StudyScores(results, name)
    settings = list(sweep.study.variants[0].changes)
    ticks = [list(map(shown_value, sweep.study.values_of(setting))) for setting in settings]
    is_map = len(settings) == 2
    canvas, all_axes = column_panels(len(sweep.panels), 1.45 if is_map else 1.25, 0.2)
    for axes, (title, datasets) in zip(all_axes, sweep.panels.items(), strict=True):
        means = np.array([sweep.mean(variant, datasets) for variant in sweep.study.variants])
        if is_map:
            is_better_high = results.design.higher_is_better[results.design.lead_metric]
            _heat_map(axes, means.reshape(len(ticks[0]), -1), is_better_high, len(all_axes) == 1)
            axes.set_yticks(range(len(ticks[0])), ticks[0])
        else:
            axes.plot(means, color=BLUE, marker="o", markersize=3)
            axes.ticklabel_format(axis="y", useOffset=False)
        is_crowded = len("".join(ticks[-1])) > (40 if len(all_axes) == 1 else 12)
        axes.set_xticks(range(len(ticks[-1])), ticks[-1], rotation=90 if is_crowded else 0)
        axes.set_title(title, fontsize=8, wrap=True)
    canvas.supxlabel(settings[-1], fontsize=8)
    canvas.supylabel(settings[0] if is_map else sweep.metric_title, fontsize=8)
    caption = sweep.describe_mean(len(sweep.panels) < len(sweep.study.datasets))
    caption += ". Lighter is better." if is_map else "."
    return Figure(_title(sweep), f"{caption} {_caveats(sweep)}", canvas)


def _heat_map(axes: Any, means: Array, is_better_high: bool, is_wide: bool) -> None:
    """Write the scores in the cells where there is room, and else give a colour bar."""
    image = axes.imshow(
        means, cmap="viridis" if is_better_high else "viridis_r", aspect="auto", origin="lower"
    )
    axes.spines[:].set_visible(False)
    if not is_wide or max(means.shape) > _MOST_NUMBERED_COLUMNS:
        bar = axes.figure.colorbar(image, ax=axes, aspect=15, pad=0.03, format="%.3g")
        bar.ax.tick_params(labelsize=7, length=2, pad=1)
        bar.outline.set_visible(False)
        return
    for (row, column), mean in np.ndenumerate(means):
        is_light = image.to_rgba(mean)[1] > 0.6
        ink = "black" if is_light else "white"
        axes.text(column, row, number(mean), ha="center", va="center", fontsize=7, color=ink)


def table(results: Results, name: str) -> Table:
    """Tabulate what the figure shows. The CSV has every data set and main metric."""
    sweep = StudyScores(results, name)
    settings = list(sweep.study.variants[0].changes)
    rows = [
        [
            *map(shown_value, variant.changes.values()),
            *(number(sweep.mean(variant, datasets)) for datasets in sweep.panels.values()),
        ]
        for variant in sweep.study.variants
    ]
    caption = sweep.describe_mean(len(sweep.panels) < len(sweep.study.datasets))
    header = [*settings, *sweep.panels]
    return Table(
        _title(sweep), f"{caption}. {_caveats(sweep)}", sweep.tidy(), header, rows, len(settings)
    )


def _title(sweep: StudyScores) -> str:
    first = sweep.study.variants[0]
    method = sweep.results.titles.method(first.method)
    return f"{method} at each value of {' and '.join(first.changes)}"


def _caveats(sweep: StudyScores) -> str:
    return f"These are test scores. {sweep.equal_points_note}".strip()
