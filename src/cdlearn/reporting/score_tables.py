"""Tables of scores and ranks."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from cdlearn.evaluation.comparison import Comparison
from cdlearn.evaluation.design import Titles
from cdlearn.evaluation.ranks import rank
from cdlearn.evaluation.scoring import SECONDS
from cdlearn.reporting.table import Best, Table, number

_TIES = "Rank 1 is best, and equal means share their mean rank."


def ranked_cell(text: str, rank: float, best: float | None = None) -> str:
    """In bold if `rank` is the `best`."""
    cell = text if pd.isna(rank) else f"{text}({rank:g})"
    return Best(cell) if rank == best else cell


def main_scores(comparison: Comparison) -> Table:
    return _scores(comparison, "Results", comparison.main_metrics)


def other_scores(comparison: Comparison) -> Table:
    return _scores(comparison, "Further metrics", comparison.other_metrics)


def running_time(comparison: Comparison) -> Table:
    timed = set(comparison.summaries.loc[comparison.summaries["metric"] == SECONDS, "method"])
    timed_only = replace(
        comparison,
        ranked=[method for method in comparison.ranked if method in timed],
        references=[method for method in comparison.references if method in timed],
        note="Seconds on one thread for the final fit with the chosen settings; the search for them is not counted. "
        "Seeds of an untuned CDL-LD train as one model and share its time.",
    )
    return _scores(timed_only, "Running time", [SECONDS], digits=3)


def _scores(comparison: Comparison, title: str, metrics: Sequence[str], digits: int = 4) -> Table:
    """mean±std(rank), with the best ranked method in bold."""
    titles, keys = comparison.titles, ["dataset", "metric", "method"]
    order = pd.MultiIndex.from_product([comparison.datasets, metrics, comparison.methods], names=keys)
    data = comparison.summaries.set_index(keys).reindex(order).reset_index()
    rows = []
    for (dataset, metric), cells in data.groupby(["dataset", "metric"], sort=False):
        row = [titles.dataset(dataset), titles.metric(metric, comparison.higher_is_better.get(metric, False))]
        for cell in cells.itertuples():
            spread = "" if pd.isna(cell.std) else "±" + f"{cell.std:.{digits}f}".removeprefix("0")
            row.append(ranked_cell(number(cell.mean, digits) + spread, cell.rank, cells["rank"].min()))
        rows.append(row)
    n_seeds = comparison.scores["seed"].nunique()
    caption = f"Mean ± standard deviation over {n_seeds} seeds" if n_seeds > 1 else "Scores"
    caption += f", with the rank in brackets and the best in bold. {_TIES}" if comparison.ranked else "."
    if comparison.ranked and comparison.references:
        caption += " Methods without a rank are references."
    header = ["Data set", "Metric", *map(titles.method, comparison.methods)]
    return Table(title, f"{caption} {comparison.note}", data, header, rows, 2)


def average_ranks(comparison: Comparison) -> Table:
    averages = pd.DataFrame({metric: comparison.ranks(metric).mean() for metric in comparison.metrics}).T
    caption = f"The mean rank over {len(comparison.datasets)} data sets, and in brackets its own rank. {_TIES}"
    return table_of_averages("Average ranks", f"{caption} {comparison.note}", averages, comparison.titles)


def table_of_averages(title: str, caption: str, averages: pd.DataFrame, titles: Titles) -> Table:
    rows = []
    for metric, places in rank(averages, higher_is_better=False).iterrows():
        cells = [
            ranked_cell(f"{averages.at[metric, method]:.2f}", place, places.min()) for method, place in places.items()
        ]
        rows.append([titles.metric(metric), *cells])
    data = averages.rename_axis(index="metric", columns="method").stack().reset_index(name="average_rank")
    return Table(title, caption, data, ["Metric", *map(titles.method, averages.columns)], rows)


def headline(comparison: Comparison) -> Table:
    """For the terminal."""
    titles, columns = comparison.titles, []
    for metric in comparison.main_metrics:
        means, places = comparison.summary(metric).mean(), comparison.ranks(metric).mean()
        brackets = {method: f" ({place:.2f})" for method, place in places.items()}
        columns.append([number(means[method]) + brackets.get(method, " " * 7) for method in comparison.methods])
    rows = list(zip(map(titles.method, comparison.methods), *columns, strict=True))
    header = ["Method", *(titles.metric(metric).ljust(13) for metric in comparison.main_metrics)]
    title = f"Mean score (average rank) over {len(comparison.datasets)} data sets"
    return Table(title, "", pd.DataFrame(), header, rows, len(header))
