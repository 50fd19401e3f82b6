"""The paper's printed values, set beside ours."""

import numpy as np
import pandas as pd

from cdlearn.comparison import ranks
from cdlearn.comparison.design import Titles
from cdlearn.comparison.exhibits.score_tables import ranked_cell
from cdlearn.comparison.scores import Comparison
from cdlearn.papers.reproduction.printed import (
    N_RANKED_DATASETS,
    PAPER_METRICS,
    printed,
    printed_cells,
)
from cdlearn.papers.reproduction.printed_tables import printed_friedman
from cdlearn.papers.reproduction.titles import TITLES
from cdlearn.render.colours import BLUE, GREY, RED
from cdlearn.render.figure import Figure, panels, plain_log_ticks
from cdlearn.render.table import Table


def scores(comparison: Comparison) -> Table:
    """Tabulate the printed scores above the measured ones."""
    return _side_by_side(
        "Results", _with_measured("results", comparison), comparison.titles, 4, comparison.note
    )


def running_time(comparison: Comparison) -> Table:
    """Tabulate the printed running times above the measured ones."""
    caution = (
        "The paper gives no unit or hardware, and our baselines are not its programs: compare "
        "ranks at most."
    )
    return _side_by_side(
        "Running time", _with_measured("running_time", comparison), comparison.titles, 2, caution
    )


def average_ranks(comparison: Comparison) -> Table:
    """Tabulate the printed average ranks above the measured ones."""
    cells = printed("average_rank").copy()
    cells["measured"] = [
        comparison.ranks(cell.metric)[cell.method].mean() for cell in cells.itertuples()
    ]
    return _side_by_side(
        "Average ranks",
        cells,
        comparison.titles,
        2,
        f"{_sets_ranked(comparison)} {comparison.note}",
    )


def _sets_ranked(comparison: Comparison) -> str:
    return (
        f"The paper ranks {N_RANKED_DATASETS} data sets and names 8; we rank "
        f"{len(comparison.datasets)}."
    )


def _with_measured(table: str, comparison: Comparison) -> pd.DataFrame:
    ours = comparison.summaries.drop(columns="std").rename(
        columns={"mean": "measured", "rank": "measured_rank"}
    )
    return printed_cells(table, comparison.datasets, comparison.ranked).merge(ours, how="left")


def _side_by_side(title: str, cells: pd.DataFrame, titles: Titles, digits: int, note: str) -> Table:
    keys = {
        key: heading
        for key, heading in {"dataset": "Data set", "metric": "Metric"}.items()
        if key in cells
    }
    rows = []
    for key, group in cells.groupby(list(keys), sort=False):
        for side in ("printed", "measured"):
            places = group.get(f"{side}_rank", [np.nan] * len(group))
            values = [
                ranked_cell(f"{value:.{digits}f}", rank)
                for value, rank in zip(group[side], places, strict=True)
            ]
            rows.append([*(titles.all[part] for part in key), side, *values])
    header = [*keys.values(), "Source", *map(titles.method, cells["method"].unique())]
    caption = f"Printed rows are the paper's, and measured rows are ours. {note}"
    return Table(f"{title}: printed against measured", caption, cells, header, rows, len(keys) + 1)


def friedman(comparison: Comparison) -> Table:
    """Tabulate the printed Friedman statistics beside recomputed and measured ones."""
    rows = []
    for cell in printed("friedman").itertuples():
        theirs = printed_friedman(cell.metric)
        ours = ranks.friedman(
            comparison.ranks(cell.metric).mean().to_numpy(), len(comparison.datasets)
        )
        row = {
            "metric": cell.metric,
            "printed": cell.printed,
            "chi_square_from_printed_ranks": theirs.chi_square,
            "F_from_printed_ranks": theirs.f_statistic,
            "measured_chi_square": ours.chi_square,
            "measured_F": ours.f_statistic,
            "measured_p": ranks.friedman_p(comparison.ranks(cell.metric))[0],
        }
        rows.append(row)
    caption = (
        "F is Iman and Davenport's F_F. The paper labels its statistic F_F; compare it with the "
        f"next two columns. {_sets_ranked(comparison)}"
    )
    return Table.of(
        "Friedman statistics: printed against measured", caption, pd.DataFrame(rows), TITLES.metrics
    )


def wins(comparison: Comparison) -> Table:
    """Tabulate how often each measured method beats the printed values."""
    cells = printed_cells("results", comparison.datasets, list(TITLES.methods))
    rows = []
    signs = np.where(cells["metric"].map(comparison.higher_is_better), 1, -1)
    means = {metric: comparison.summary(metric) for metric in PAPER_METRICS}
    for method in comparison.methods:
        measured = [means[cell.metric].at[cell.dataset, method] for cell in cells.itertuples()]
        better = signs * (measured - cells["printed"]) > 0
        than_cdl_ld = better[cells["method"] == "cdl_ld"]
        than_all = better.groupby(cells["dataset"]).all()
        row = {
            "measured_method": method,
            "cells_better_than_printed_CDL-LD": than_cdl_ld.sum(),
            "of_cells": len(than_cdl_ld),
            "sets_better_than_every_printed_value": than_all.sum(),
            "of_sets": len(than_all),
        }
        rows.append(row)
    caption = (
        "Our means against the printed ones. The splits differ, so a small margin means little. "
        f"{comparison.note}"
    )
    title = "How often a measured score beats a printed one"
    return Table.of(title, caption, pd.DataFrame(rows), comparison.titles.methods)


def scatter(comparison: Comparison) -> Figure:
    """Draw each measured score against the printed one."""
    cells = _with_measured("results", comparison)
    canvas, grid = panels(1, len(PAPER_METRICS), 2.45, 2.9)
    for axes, metric in zip(grid[0], PAPER_METRICS, strict=True):
        group = cells[cells["metric"] == metric]
        points = group[["printed", "measured"]].to_numpy()
        if metric == "cosine":
            points = 1 - points
        limits = points.min() / 1.4, points.max() * 1.4
        is_cdl_ld = (group["method"] == "cdl_ld").to_numpy()
        axes.plot(limits, limits, color=GREY, linewidth=0.8)
        axes.scatter(
            *points[~is_cdl_ld].T, s=12, color=BLUE, alpha=0.6, linewidths=0, label="Baselines"
        )
        axes.scatter(
            *points[is_cdl_ld].T, s=18, color=RED, marker="D", linewidths=0, label="CDL-LD"
        )
        axes.set(
            xscale="log",
            yscale="log",
            xlim=limits,
            ylim=limits,
            aspect="equal",
            xlabel="Printed in the paper",
        )
        axes.set_title("1 − cosine" if metric == "cosine" else TITLES.metric(metric))
        for axis in (axes.xaxis, axes.yaxis):
            plain_log_ticks(axis)
    grid[0, 0].set_ylabel("Measured here")
    grid[0, 0].legend(loc="upper left", handletextpad=0, borderaxespad=0)
    caption = (
        "One point for each data set and method. Points below the diagonal did better here than "
        "in the paper."
    )
    return Figure("Printed against measured", caption, canvas)
