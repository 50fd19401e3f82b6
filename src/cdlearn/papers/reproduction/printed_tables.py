"""The paper's printed values by themselves: redrawn as they stand, and checked against
each other.
"""

import pandas as pd
from scipy import stats

from cdlearn import metrics
from cdlearn.comparison import ranks
from cdlearn.comparison.exhibits.diagrams import critical_difference_diagram
from cdlearn.comparison.exhibits.score_tables import ranked_cell, table_of_averages
from cdlearn.papers.reproduction.printed import (
    METHODS,
    N_RANKED_DATASETS,
    PAPER_METRICS,
    printed,
    printed_average_ranks,
)
from cdlearn.papers.reproduction.titles import TITLES
from cdlearn.render.figure import Figure
from cdlearn.render.table import Table

_SOURCE = "Printed in the slides of Tang and Jia (2025), not measured here."


def scores() -> Table:
    """Redraw the printed scores."""
    return _redrawn("results", "Printed results", digits=4)


def running_time() -> Table:
    """Redraw the printed running times."""
    return _redrawn("running_time", "Printed running times", digits=2)


def _redrawn(table: str, title: str, digits: int) -> Table:
    rows = []
    for (dataset, metric), cells in printed(table).groupby(["dataset", "metric"], sort=False):
        row = [TITLES.dataset(dataset), TITLES.metric(metric)]
        for cell in cells.itertuples():
            spread = f"±{cell.printed_std:.4f}".replace("±0", "±") if table == "results" else ""
            row.append(ranked_cell(f"{cell.printed:.{digits}f}{spread}", cell.printed_rank, best=1))
        rows.append(row)
    return Table(
        title, _SOURCE, printed(table), ["Data set", "Metric", *TITLES.methods.values()], rows, 2
    )


def average_ranks() -> Table:
    """Redraw the printed average ranks."""
    table = table_of_averages(
        "Printed average ranks", _SOURCE, printed_average_ranks(), TITLES, list(METHODS)
    )
    table.data = table.data.rename(columns={"average_rank": "printed_average_rank"})
    return table


def diagram(metric: str) -> Figure:
    """Draw a critical-difference diagram from the printed average ranks."""
    result = ranks.rank_test(
        "bonferroni_dunn", printed_average_ranks().loc[metric], N_RANKED_DATASETS, 0.05, "cdl_ld"
    )
    return critical_difference_diagram(
        f"{TITLES.metric(metric)}, from the printed ranks", result, TITLES
    )


def printed_friedman(metric: str) -> ranks.Friedman:
    """Compute the Friedman test from the printed average ranks."""
    return ranks.friedman(printed_average_ranks().loc[metric].to_numpy(), N_RANKED_DATASETS)


def _ranks_of_printed_means(metric: str) -> pd.DataFrame:
    cells = printed("results").query("metric == @metric")
    means = cells.pivot(index="dataset", columns="method", values="printed")
    return ranks.rank(means, metrics.METRICS[metric].higher_is_better)


def friedman_check() -> Table:
    """Tabulate the printed Friedman statistics beside recomputed ones."""
    rows = []
    for cell in printed("friedman").itertuples():
        test = printed_friedman(cell.metric)
        shown = _ranks_of_printed_means(cell.metric)
        on_shown = ranks.friedman(shown.mean().to_numpy(), len(shown))
        recomputed = test.chi_square, test.f_statistic, test.f_p, on_shown.f_statistic, on_shown.f_p
        rows.append((cell.metric, cell.printed, *recomputed))
    columns = [
        "metric",
        "printed_as_F",
        "chi_square",
        "F",
        "p",
        "F_on_the_8_shown_sets",
        "p_on_the_8_shown_sets",
    ]
    caption = (
        "Recomputed from the printed average ranks over 12 data sets, and from the printed "
        "means. F is Iman and Davenport's F_F."
    )
    return Table.of(
        "The Friedman statistics", caption, pd.DataFrame(rows, columns=columns), TITLES.metrics
    )


def constants_check() -> Table:
    """Tabulate the printed critical values beside recomputed ones."""
    k = len(TITLES.methods)
    n = N_RANKED_DATASETS
    difference, critical = (
        printed(name)["printed"].item() for name in ("critical_difference", "critical_value")
    )
    df = k - 1, (k - 1) * (n - 1)
    rows = [
        (
            "Bonferroni-Dunn critical difference",
            difference,
            ranks.critical_difference("bonferroni_dunn", k, n),
        ),
        (
            f"Critical value of F_F, which has {df[0]} and {df[1]} degrees of freedom",
            critical,
            stats.f.isf(0.05, *df),
        ),
        (f"The same with {k} and {n} degrees of freedom", critical, stats.f.isf(0.05, k, n)),
    ]
    data = pd.DataFrame(rows, columns=["quantity", "printed", "recomputed"])
    return Table.of(
        "The critical values", f"For {k} methods and {n} data sets, at level 0.05.", data
    )


def rank_check() -> Table:
    """Tabulate the printed ranks that do not follow from the printed means."""
    cells = printed("results").drop(columns="printed_std").astype({"printed_rank": int})
    places = {metric: _ranks_of_printed_means(metric) for metric in PAPER_METRICS}
    cells["rank_from_printed_means"] = [
        int(places[c.metric].at[c.dataset, c.method]) for c in cells.itertuples()
    ]
    odd = cells[cells["printed_rank"] != cells["rank_from_printed_means"]]
    caption = (
        f"{len(cells) - len(odd)} of the {len(cells)} printed ranks follow from the printed "
        "means. These do not."
    )
    return Table.of("The printed ranks", caption, odd, TITLES.all)
