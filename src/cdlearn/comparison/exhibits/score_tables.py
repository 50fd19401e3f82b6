"""Tables of scores and ranks."""

import math
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from cdlearn.comparison.design import PAIRED_TESTS, SECONDS, Titles
from cdlearn.comparison.ranks import rank
from cdlearn.comparison.scores import Comparison
from cdlearn.errors import listing
from cdlearn.render.table import MARKS, Best, Table, number

_MOST_DIGITS = 9
_TIES = "Rank 1 is best, and equal means share their mean rank."


def ranked_cell(
    text: str, rank: float, best: float | None = None, mark: str = "", shows_rank: bool = True
) -> str:
    """Return a cell with its rank in brackets. It is bold if the rank is the `best`."""
    cell = f"{text}({rank:g}){mark}" if shows_rank and pd.notna(rank) else text + mark
    return Best(cell) if rank == best else cell


def main_scores(comparison: Comparison) -> Table:
    """Tabulate the main metrics."""
    return scores(comparison, "Results", comparison.style.metrics or comparison.main_metrics)


def other_scores(comparison: Comparison) -> Table:
    """Tabulate the metrics that the main table leaves out."""
    return scores(comparison, "Further metrics", comparison.other_metrics)


def running_time(comparison: Comparison) -> Table:
    """Tabulate the mean seconds of the fits that were timed, to three digits."""
    titles = comparison.titles
    times = comparison.summaries[comparison.summaries["metric"] == SECONDS]
    means = comparison.summary(SECONDS).dropna(how="all").dropna(how="all", axis="columns")
    methods = shown_of(list(means.columns), comparison.style.methods)
    datasets = shown_of(list(means.index), comparison.style.datasets)
    rows = [
        [titles.dataset(dataset), *map(_seconds, means.loc[dataset, methods])]
        for dataset in datasets
    ]
    data = times[times["dataset"].isin(datasets) & times["method"].isin(methods)]
    timed_only = replace(comparison, ranked=methods, references=[])
    header = ["Data set", *map(titles.method, methods)]
    return Table("Running time", timing_note(timed_only), data, header, rows)


def _seconds(value: float) -> str:
    decimals = 2 - math.floor(math.log10(value)) if value >= 0.1 else 3
    return "<0.001" if value < 0.0005 else number(value, max(decimals, 0))


def timing_note(comparison: Comparison) -> str:
    """What the times of the fits mean."""
    by_wall = [method for method in comparison.methods if comparison.clocks.get(method) != "cpu"]
    if len(by_wall) == len(comparison.methods):
        clock = "Seconds of wall time"
    elif by_wall:
        clock = (
            "Seconds of CPU time (wall time for "
            f"{listing(map(comparison.titles.method, by_wall))}, on a GPU)"
        )
    else:
        clock = "Seconds of CPU time"
    note = (
        f"{clock} for the final fit with the chosen settings; the search for them is not counted."
    )
    if "cdl_ld" in comparison.methods:
        note += " Seeds of an untuned CDL-LD train as one model and share its time."
    if comparison.has_reused_scores:
        note += " Methods whose scores were reused ran on another machine, and have no time here."
    return note


def shown_of(ids: Sequence[str], wished: Sequence[str]) -> list[str]:
    """The wished ones, in their order.

    A wish that names nothing in this table does not empty it.
    """
    return [name for name in wished if name in ids] or list(ids)


def scores(
    comparison: Comparison,
    title: str,
    metrics: Sequence[str],
    least_digits: int = 4,
    arrows: bool = True,
    spreads: bool = True,
    shows_ranks: bool = True,
) -> Table:
    """mean±std(rank), with the best ranked method in bold."""
    titles = comparison.titles
    style = comparison.style
    keys = ["dataset", "metric", "method"]
    methods = shown_of(comparison.methods, style.methods)
    shown = [
        shown_of(comparison.datasets, style.datasets),
        shown_of(metrics, style.metrics),
        methods,
    ]
    summaries = comparison.summaries.set_index(keys)
    data = summaries.reindex(pd.MultiIndex.from_product(shown, names=keys)).reset_index()
    best = data.groupby(["dataset", "metric"])["rank"].min()
    verdicts = {
        metric: comparison.verdicts(metric).to_dict("index")
        for metric in shown[1]
        if _is_tested(comparison, metric)
    }
    if verdicts:
        data["control_has"] = [
            verdicts[metric][name].get(method) if metric in verdicts else None
            for name, metric, method in data[keys].to_numpy()
        ]
    rows = []
    some_print_alike = False
    for (dataset, metric), cells in data.groupby(["dataset", "metric"], sort=False):
        digits = _digits(cells, least_digits) if style.digits is None else style.digits
        some_print_alike |= not _tells_apart(cells, digits)
        direction = comparison.higher_is_better.get(metric, False) if arrows else None
        row = [titles.dataset(dataset), titles.metric(metric, direction)]
        for cell in cells.itertuples():
            if spreads and pd.notna(cell.std):
                spread = f"±{cell.std:.{digits}f}".replace("±0.", "±.")
            else:
                spread = ""
            text = number(cell.mean, digits) + spread
            mark = MARKS.get(getattr(cell, "control_has", ""), "")
            row.append(ranked_cell(text, cell.rank, best[dataset, metric], mark, shows_ranks))
        rows.append(row)
    n_seeds = comparison.scores["seed"].nunique()
    over = comparison.describe_splits(n_seeds)
    caption = (
        f"Mean{' ± standard deviation' if spreads else ''} over {over}" if n_seeds > 1 else "Scores"
    )
    if comparison.ranked:
        caption += (
            f", with {'the rank in brackets and ' if shows_ranks else ''}the best in bold. {_TIES}"
        )
    else:
        caption += "."
    if verdicts:
        caption += (
            f" • and ◦: {titles.method(comparison.control)} is better or worse, "
            f"{by_which_test(comparison)}"
        )
    if some_print_alike:
        caption += (
            " Ranks and bold come from the unrounded means, so cells that print alike can differ "
            "in them."
        )
    if comparison.ranked and not set(methods) <= set(comparison.ranked):
        caption += " Methods without a rank are references."
    caption += _hidden_note(comparison, methods)
    return Table(
        title,
        f"{caption} {comparison.note}",
        data,
        ["Data set", "Metric", *map(titles.method, methods)],
        rows,
        2,
    )


def _is_tested(comparison: Comparison, metric: str) -> bool:
    return bool(comparison.paired_test and comparison.rivals) and metric != SECONDS


def by_which_test(comparison: Comparison) -> str:
    """The end of a sentence."""
    text = f"at level {comparison.alpha:g} (two-sided, for each comparison alone), by "
    text += f"{PAIRED_TESTS[comparison.interval_test]}."
    if fixed := [name for name in comparison.datasets if comparison.test_fractions[name] is None]:
        text += (
            " Not tested, for having only one set of test rows: "
            f"{listing(map(comparison.titles.dataset, fixed))}."
        )
    return text


def _hidden_note(comparison: Comparison, shown: Sequence[str]) -> str:
    hidden = [
        comparison.titles.method(method) for method in comparison.ranked if method not in shown
    ]
    if not hidden:
        return ""
    return f" Ranked but not shown: {', '.join(hidden)}. Bold is the best of those shown."


def _digits(cells: pd.DataFrame, least: int) -> int:
    """Return enough decimals for two digits of the smallest mean, and more where that parts means
    beyond noise.
    """
    sizes = cells["mean"].abs()
    smallest = sizes[sizes > 10.0**-_MOST_DIGITS].min()
    enough = least if pd.isna(smallest) else max(least, 1 - math.floor(math.log10(smallest)))
    for digits in range(enough, _MOST_DIGITS + 1):
        if _tells_apart(cells, digits):
            return digits
        if cells["std"].max() > 10.0**-digits:
            break
    return enough


def _tells_apart(cells: pd.DataFrame, digits: int) -> bool:
    distinct = cells.dropna(subset="rank").drop_duplicates("rank")["mean"]
    return len({number(mean, digits) for mean in distinct}) == len(distinct)


def average_ranks(comparison: Comparison) -> Table:
    """Tabulate each method's mean rank over the data sets."""
    metrics = shown_of(comparison.metrics, comparison.style.metrics)
    methods = shown_of(comparison.ranked, comparison.style.methods)
    averages = pd.DataFrame({metric: comparison.ranks(metric).mean() for metric in metrics}).T
    caption = (
        f"The mean rank over {len(comparison.datasets)} data sets, and in brackets its own rank. "
        f"{_TIES}"
    )
    caption += f"{_hidden_note(comparison, methods)} {comparison.note}"
    return table_of_averages("Average ranks", caption, averages, comparison.titles, methods)


def table_of_averages(
    title: str, caption: str, averages: pd.DataFrame, titles: Titles, shown: list[str]
) -> Table:
    """Tabulate given average ranks, which have a row for each metric and a column for
    each method.
    """
    rows = []
    for metric, places in rank(averages, higher_is_better=False).iterrows():
        cells = [
            ranked_cell(f"{averages.at[metric, method]:.2f}", places[method], places[shown].min())
            for method in shown
        ]
        rows.append([titles.metric(metric), *cells])
    data = (
        averages[shown]
        .rename_axis(index="metric", columns="method")
        .stack()
        .reset_index(name="average_rank")
    )
    return Table(title, caption, data, ["Metric", *map(titles.method, shown)], rows)


def headline(comparison: Comparison) -> Table:
    """Tabulate each method's mean score and average rank, for the terminal."""
    titles = comparison.titles
    columns = []
    for metric in comparison.main_metrics:
        means = comparison.summary(metric).mean()
        places = comparison.ranks(metric).mean()
        brackets = {method: f" ({place:.2f})" for method, place in places.items()}
        columns.append(
            [number(means[method]) + brackets.get(method, " " * 7) for method in comparison.methods]
        )
    rows = list(zip(map(titles.method, comparison.methods), *columns, strict=True))
    header = ["Method", *(titles.metric(metric).ljust(13) for metric in comparison.main_metrics)]
    title = f"Mean score (average rank) over {len(comparison.datasets)} data sets"
    return Table(title, "", pd.DataFrame(), header, rows, len(header))
