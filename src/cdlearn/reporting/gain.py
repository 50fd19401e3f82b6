"""How much of the training mean's error each method leaves. That can be compared across data sets."""

import pandas as pd

from cdlearn.evaluation.comparison import Comparison
from cdlearn.reporting.figure import BLUE, GREY, INK, Figure, panels, title_panel
from cdlearn.reporting.table import Table

_TITLE = "KL as a share of the training mean's"
_CAPTION = "Each is a ratio of means over splits. Below 1, a method has learned from the features."
_COLUMNS = 4


def _shares(comparison: Comparison) -> pd.DataFrame:
    means = comparison.summary("kl")
    return means.drop(columns="train_mean").div(means["train_mean"], axis=0)


def table(comparison: Comparison) -> Table:
    shares, titles = _shares(comparison), comparison.titles
    shown = Table.of(_TITLE, f"{_CAPTION} {comparison.note}", shares.reset_index(), titles.datasets, digits=2)
    shown.header = ["Data set", *map(titles.method, shares.columns)]
    return shown


def figure(comparison: Comparison) -> Figure:
    shares, titles = _shares(comparison), comparison.titles
    columns, places = min(_COLUMNS, len(shares)), range(shares.shape[1])
    n_rows = len(range(0, len(shares), columns))
    canvas, grid = panels(n_rows, columns, 1.9 + 1.3 / columns, 0.6 + 0.16 * len(places), sharex=True, sharey=True)
    colours = [BLUE if method in comparison.ranked else GREY for method in shares]
    for axes, (dataset, values) in zip(grid.flat, shares.iterrows(), strict=False):
        axes.barh(places, values, color=colours, height=0.7)
        axes.axvline(1, color=INK, linewidth=0.8, linestyle=":")
        for place, value in zip(places, values, strict=True):
            axes.text(0.02, place, f"{value:.2f}", color="white", fontsize=7, va="center_baseline")
        title_panel(axes, titles.dataset(dataset))
    grid[0, 0].set(xlim=(0, 1.25), ylim=(len(places) - 0.5, -0.5), xticks=[0, 0.5, 1])
    grid[0, 0].set_yticks(places, list(map(titles.method, shares.columns)))
    for axes in grid.flat[len(shares) :]:
        axes.set_axis_off()
    canvas.supxlabel(f"{_TITLE} (lower is better)", fontsize=9)
    return Figure(_TITLE, f"{_CAPTION} Ranked methods are blue, and bars end at 1.25. {comparison.note}", canvas)
