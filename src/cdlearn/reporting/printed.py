"""The paper's printed values: redrawn as they stand, and set beside ours. Every name here says "printed"."""

from functools import cache

import numpy as np
import pandas as pd

from cdlearn.evaluation import ranks
from cdlearn.evaluation.comparison import Comparison
from cdlearn.metrics import HIGHER_IS_BETTER
from cdlearn.reporting.diagrams import critical_difference_diagram
from cdlearn.reporting.figure import BLUE, GREY, RED, Figure, panels, plain_log_ticks
from cdlearn.reporting.names import Names, metric_title
from cdlearn.reporting.ranking import ranked_cell, table_of_averages
from cdlearn.reporting.report import ASSETS
from cdlearn.reporting.sections import Items
from cdlearn.reporting.table import Best, Table
from cdlearn.sources import KNOWN_DATASETS

METRICS = ["chebyshev", "clark", "kl", "cosine"]
N_RANKED_DATASETS = 12  # all its average ranks are twelfths
_SOURCE = "Printed in the slides of Tang and Jia (2025), not measured here."
METHOD_TITLES = {
    "cdl_ld": "CDL-LD",
    "ldllc": "LDLLC",
    "sa_iis": "SA-IIS",
    "lclr": "LCLR",
    "ldlf": "LDLFs",
    "ldl_ldm": "LDL-LDM",
    "dldl": "DLDL",
}
DATASET_TITLES = {name: entry.title for name, entry in KNOWN_DATASETS.items()}


@cache
def printed(table: str) -> pd.DataFrame:
    values = pd.read_csv(ASSETS / "printed.csv", comment="#")
    return values[values["table"] == table].drop(columns="table").dropna(axis=1, how="all").reset_index(drop=True)


def printed_average_ranks() -> pd.DataFrame:
    return (
        printed("average_rank")
        .pivot(index="metric", columns="method", values="printed")
        .loc[METRICS, list(METHOD_TITLES)]
    )


def redrawn_items() -> Items:
    names = Names(METHOD_TITLES, DATASET_TITLES)
    averages = table_of_averages(
        "printed_average_ranks", "Printed average ranks", _SOURCE, printed_average_ranks(), names
    )
    averages.data = averages.data.rename(columns={"average_rank": "printed_average_rank"})
    items: Items = [
        _redrawn("results", "Printed results", 4),
        averages,
        _redrawn("running_time", "Printed running times", 2),
    ]
    for metric, row in printed_average_ranks().iterrows():
        result = ranks.rank_test("bonferroni_dunn", row, N_RANKED_DATASETS, 0.05, "cdl_ld")
        title = f"{metric_title(str(metric))}, from the printed ranks"
        items.append(critical_difference_diagram(f"printed_cd_{metric}", title, result, names))
    return items


def _redrawn(table: str, title: str, digits: int) -> Table:
    rows = []
    for (dataset, metric), cells in printed(table).groupby(["dataset", "metric"], sort=False):
        row = [DATASET_TITLES[dataset], metric_title(metric)]
        for cell in cells.itertuples():
            spread = f"±{cell.printed_std:.4f}".replace("±0", "±") if table == "results" else ""
            row.append(
                (Best if cell.printed_rank == 1 else str)(
                    ranked_cell(f"{cell.printed:.{digits}f}{spread}", cell.printed_rank)
                )
            )
        rows.append(row)
    return Table(
        f"printed_{table}", title, _SOURCE, printed(table), ["Data set", "Metric", *METHOD_TITLES.values()], rows, 2
    )


def against_measured_items(comparison: Comparison, note: str) -> Items:
    cells = _with_measured(printed("results"), comparison)
    if cells.empty:
        return []
    names = Names.of(comparison)
    items: Items = [
        _scatter(cells),
        _side_by_side("results", "Results", cells, names, 4, note),
        _references_against_printed(comparison, names),
    ]
    times = _with_measured(printed("running_time"), comparison)
    if not times.empty:
        caution = "The paper gives no unit or hardware, and our baselines are not its programs: compare ranks at most."
        items.append(_side_by_side("running_time", "Running time", times, names, 2, caution))
    if set(comparison.ranked) == set(METHOD_TITLES) and comparison.can_test:
        averages = printed("average_rank").copy()
        averages["measured"] = [
            comparison.ranks(m)[method].mean() for m, method in zip(averages["metric"], averages["method"], strict=True)
        ]
        sets = f"The paper ranks {N_RANKED_DATASETS} data sets and names 8; we rank {len(comparison.datasets)}."
        items += [
            _side_by_side("average_ranks", "Average ranks", averages, names, 2, f"{sets} {note}"),
            _friedman(comparison, sets),
        ]
    return items


def _with_measured(cells: pd.DataFrame, comparison: Comparison) -> pd.DataFrame:
    cells = cells[cells["dataset"].isin(comparison.datasets) & cells["method"].isin(comparison.ranked)].copy()
    means = {metric: comparison.summary(metric) for metric in cells["metric"].unique()}
    places = {metric: comparison.ranks(metric) for metric in means}
    for column, source in (("measured", means), ("measured_rank", places)):
        cells[column] = [source[cell.metric].at[cell.dataset, cell.method] for cell in cells.itertuples()]
    return cells


def _side_by_side(name: str, title: str, cells: pd.DataFrame, names: Names, digits: int, note: str) -> Table:
    keys, rows = [key for key in ("dataset", "metric") if key in cells], []
    for key, group in cells.groupby(keys, sort=False):
        for side in ("printed", "measured"):
            places = group.get(f"{side}_rank", [np.nan] * len(group))
            values = [ranked_cell(f"{value:.{digits}f}", rank) for value, rank in zip(group[side], places, strict=True)]
            rows.append([*(names.all[part] for part in key), side, *values])
    header = [*(["Data set", "Metric"][-len(keys) :]), "Source", *map(names.method, cells["method"].unique())]
    caption = f"Printed rows are the paper's, and measured rows are ours. {note}"
    return Table(
        f"printed_vs_measured_{name}",
        f"{title}: printed against measured",
        caption,
        cells,
        header,
        rows,
        len(keys) + 1,
    )


def _friedman(comparison: Comparison, note: str) -> Table:
    rows = []
    for cell in printed("friedman").itertuples():
        theirs = ranks.friedman(printed_average_ranks().loc[cell.metric].to_numpy(), N_RANKED_DATASETS)
        ours = ranks.friedman(comparison.ranks(cell.metric).mean().to_numpy(), len(comparison.datasets))
        rows.append(
            (
                cell.metric,
                cell.printed,
                theirs.chi_square,
                theirs.f_statistic,
                ours.chi_square,
                ours.f_statistic,
                ours.f_p,
            )
        )
    columns = [
        "metric",
        "printed",
        "chi_square_from_printed_ranks",
        "F_from_printed_ranks",
        "measured_chi_square",
        "measured_F",
        "measured_p",
    ]
    caption = (
        "F is Iman and Davenport's F_F. The paper labels its statistic F_F; compare it with the next two "
        f"columns. {note}"
    )
    titles = {metric: metric_title(metric) for metric in METRICS}
    return Table.of(
        "printed_vs_measured_friedman",
        "Friedman statistics: printed against measured",
        caption,
        pd.DataFrame(rows, columns=columns),
        titles,
    )


def _references_against_printed(comparison: Comparison, names: Names) -> Table:
    cells = printed("results")[printed("results")["dataset"].isin(comparison.datasets)]
    sign = {metric: -1 if HIGHER_IS_BETTER[metric] else 1 for metric in METRICS}
    means = {metric: comparison.summary(metric) for metric in METRICS}
    rows = []
    for method in comparison.methods:
        wins = cells.assign(
            win=[sign[c.metric] * (c.printed - means[c.metric].at[c.dataset, method]) > 0 for c in cells.itertuples()]
        )
        own = wins[wins["method"] == "cdl_ld"]
        rows.append(
            (
                method,
                int(own["win"].sum()),
                len(own),
                int(wins.groupby("dataset")["win"].all().sum()),
                wins["dataset"].nunique(),
            )
        )
    columns = [
        "measured_method",
        "cells_better_than_printed_CDL-LD",
        "of_cells",
        "sets_better_than_every_printed_value",
        "of_sets",
    ]
    caption = (
        "Our means against the printed ones. The splits differ, so a small margin means little. Baselines are "
        "given the noisy true background."
    )
    return Table.of(
        "printed_vs_measured_wins",
        "How often a measured score beats a printed one",
        caption,
        pd.DataFrame(rows, columns=columns),
        names.methods,
    )


def _scatter(cells: pd.DataFrame) -> Figure:
    canvas, grid = panels(1, len(METRICS), 2.45, 2.9)
    for axes, metric in zip(grid[0], METRICS, strict=True):
        group = cells[cells["metric"] == metric]
        points = group[["printed", "measured"]].to_numpy()
        points = 1 - points if metric == "cosine" else points
        limits, is_paper_method = (
            (points.min() / 1.4, points.max() * 1.4),
            (group["method"] == "cdl_ld").to_numpy(),
        )
        axes.plot(limits, limits, color=GREY, linewidth=0.8)
        axes.scatter(*points[~is_paper_method].T, s=12, color=BLUE, alpha=0.6, linewidths=0, label="Baselines")
        axes.scatter(*points[is_paper_method].T, s=18, color=RED, marker="D", linewidths=0, label="CDL-LD")
        axes.set(
            xscale="log",
            yscale="log",
            xlim=limits,
            ylim=limits,
            aspect="equal",
            xlabel="Printed in the paper",
        )
        axes.set_title("1 − cosine" if metric == "cosine" else metric_title(metric))
        for axis in (axes.xaxis, axes.yaxis):
            plain_log_ticks(axis)
    grid[0, 0].set_ylabel("Measured here")
    grid[0, 0].legend(loc="upper left", handletextpad=0, borderaxespad=0)
    caption = "One point for each data set and method. Points below the diagonal did better here than in the paper."
    return Figure("printed_vs_measured", "Printed against measured", caption, canvas)
