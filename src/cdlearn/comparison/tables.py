"""The tables of a comparison: scores, ranks, tests, and the control's wins."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace

import pandas as pd

from cdlearn.comparison import ranks
from cdlearn.comparison.design import PAIRED_TESTS, SECONDS, TESTS, Titles
from cdlearn.comparison.ranks import rank
from cdlearn.comparison.scores import Comparison
from cdlearn.errors import listing
from cdlearn.render.table import MARKS, Best, Table, number, p_value

# Tables of scores and ranks.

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
    note += " Any seeds that train as one model share its time."
    if comparison.has_reused_scores:
        note += " Reused scores have the times of the published run, on its own machine."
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
        direction = comparison.higher_is_better.get(metric, False)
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
    """Return enough decimals to part the means, with at least two digits of the smallest."""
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
    """Tabulate average ranks that are given by metric (rows) and method (columns)."""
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


# Tables of the tests on ranks, and of paired differences.

_RULES = {
    "bonferroni_dunn": (
        "Each method against the control; the test says nothing about two other methods."
    ),
    "nemenyi": "All pairs, by the studentised range with infinite degrees of freedom.",
    "wilcoxon_holm": (
        "All pairs, by exact signed-rank tests on the mean scores, with Holm's step-down "
        "correction. Tied differences share a rank; zero differences are ranked and split evenly "
        "between the signs."
    ),
}


def friedman(comparison: Comparison) -> Table:
    """Tabulate the Friedman test of each metric."""
    records = []
    rows = []
    for metric in comparison.metrics:
        places = comparison.ranks(metric)
        test = ranks.friedman(places.mean().to_numpy(), len(places), comparison.alpha)
        corrected = ranks.friedman(
            places.mean().to_numpy(), len(places), tie_factor=ranks.tie_factor(places)
        )
        p, is_exact = ranks.friedman_p(places)
        fields = asdict(test)
        fields["f_df1"], fields["f_df2"] = fields.pop("f_df")
        records.append(
            {"metric": metric, **fields, "chi_square_tie_corrected": corrected.chi_square}
        )
        records[-1] |= {"p": p, "p_is_exact": is_exact}
        row = [comparison.titles.metric(metric), number(test.chi_square), str(test.chi_square_df)]
        row += [number(test.chi_square_critical), p_value(test.chi_square_p)]
        row += [number(test.f_statistic), "{}, {}".format(*test.f_df), number(test.f_critical)]
        rows.append(
            [
                *row,
                p_value(p) + (" (exact)" if is_exact else ""),
                "yes" if p < comparison.alpha else "no",
            ]
        )
    caption = (
        f"{len(comparison.ranked)} methods on {len(comparison.datasets)} data sets, at level "
        f"{comparison.alpha:g}. Each data set is one block. χ² is Friedman's statistic, not "
        "corrected for ties; F is Iman and Davenport's, and decides."
    )
    if any(record["p_is_exact"] for record in records):
        caption += (
            " Where there are few data sets and methods, or all rankings agree, its "
            "approximation fails, and the exact p over all permutations decides."
        )
    details = ["df", "Critical", "p"]
    header = ["Metric", "Friedman χ²", *details, "Iman-Davenport F", *details, "Methods differ"]
    return Table(
        "Friedman tests", f"{caption} {comparison.note}", pd.DataFrame(records), header, rows
    )


def post_hoc(comparison: Comparison, test: str) -> Table:
    """Tabulate the adjusted p-values of one post-hoc test."""
    titles = comparison.titles
    results = {metric: comparison.post_hoc(metric, test) for metric in comparison.main_metrics}
    first = next(iter(results.values()))
    rows = [
        [titles.method(pair.first), titles.method(pair.second)] for pair in first.pairs.itertuples()
    ]
    for result in results.values():
        for row, pair in zip(rows, result.pairs.itertuples(), strict=True):
            row.append(
                (Best if pair.differs else str)(
                    f"{p_value(pair.adjusted_p)} ({pair.rank_difference:+z.2f})"
                )
            )
    data = pd.concat(
        {metric: result.pairs for metric, result in results.items()}, names=["metric", None]
    )
    data = data.reset_index("metric").assign(critical_difference=first.critical_difference)
    caption = (
        f"Adjusted two-sided p over {first.n_datasets} data sets, in bold where it is below "
        f"{first.alpha:g}. In brackets, by how much the first method's average rank is better. "
        f"{_RULES[test]}"
    )
    if first.critical_difference is not None:
        caption += f" The critical difference is {first.critical_difference:.4f}."
    header = ["First", "Second", *map(titles.metric, results)]
    return Table(f"{TESTS[test]} test", f"{caption} {comparison.note}", data, header, rows, 2)


def paired_differences(comparison: Comparison) -> Table:
    """Tabulate each method's difference from the control on each data set, with its interval."""
    titles = comparison.titles
    by_metric = {metric: comparison.paired(metric) for metric in comparison.main_metrics}
    first = next(iter(by_metric.values()))
    rows = [
        [titles.dataset(pair.dataset), titles.method(pair.method)] for pair in first.itertuples()
    ]
    for differences in by_metric.values():
        for row, pair in zip(rows, differences.itertuples(), strict=True):
            text = f"{pair.difference:+z.4f}" + (
                "" if pd.isna(pair.low) else f" [{pair.low:+z.4f}, {pair.high:+z.4f}]"
            )
            row.append((Best if pair.low > 0 or pair.high < 0 else str)(text))
    data = (
        pd.concat(by_metric, names=["metric", None])
        .reset_index("metric")
        .assign(control=comparison.control)
    )
    caption = (
        f"Each method's score minus that of {titles.method(comparison.control)} on the same "
        f"splits, with a {1 - comparison.alpha:.0%} interval from "
        f"{PAIRED_TESTS[comparison.interval_test]}. Bold where it excludes 0. The intervals are "
        "not adjusted for their number. One set of test rows gives none."
    )
    columns = [titles.metric(metric, comparison.higher_is_better[metric]) for metric in by_metric]
    return Table(
        "Paired differences",
        f"{caption} {comparison.note}",
        data,
        ["Data set", "Method", *columns],
        rows,
        2,
    )


# The tables of a label distribution learning paper: one for each metric, and the control's wins,
# ties and losses.

_OUTCOMES = ["win", "tie", "loss"]


def counts(comparison: Comparison, metric: str) -> pd.DataFrame:
    """A row for each of the control's rivals, and a column for each outcome."""
    verdicts = comparison.verdicts(metric)
    return pd.DataFrame({outcome: (verdicts == outcome).sum() for outcome in _OUTCOMES})


def as_text(counted: pd.Series) -> str:
    """Write the counts of wins, ties and losses as 5/2/1."""
    return "/".join(map(str, counted))


def win_tie_loss(comparison: Comparison) -> Table:
    """Tabulate on how many data sets the control wins, ties and loses against each rival."""
    titles = comparison.titles
    style = comparison.style
    metrics = shown_of(comparison.main_metrics, style.metrics)
    rivals = shown_of(comparison.rivals, style.methods)
    by_metric = {metric: counts(comparison, metric).loc[rivals] for metric in metrics}
    data = pd.concat(by_metric, names=["metric", "method"])
    columns = [*by_metric.values(), data.groupby("method").sum()]
    rows = [
        [titles.method(rival), *(as_text(column.loc[rival]) for column in columns)]
        for rival in rivals
    ]
    caption = (
        f"On how many of {len(comparison.datasets)} data sets {titles.method(comparison.control)} "
        "wins, ties and loses against each method. A win or a loss is a difference "
        f"{by_which_test(comparison)} {comparison.note}"
    )
    data = data.reset_index().assign(control=comparison.control, test=comparison.paired_test)
    title = f"Win/tie/loss of {titles.method(comparison.control)}"
    return Table(title, caption, data, ["Against", *map(titles.metric, metrics), "All"], rows)


def one_metric(comparison: Comparison, metric: str, spreads: bool = True) -> Table:
    """A row for each data set, and then the average ranks and the counts."""
    table = scores(
        comparison, comparison.titles.metric(metric), [metric], spreads=spreads, shows_ranks=False
    )
    methods = shown_of(comparison.methods, comparison.style.methods)
    averages = comparison.ranks(metric).mean()
    best = averages.reindex(methods).min()
    counted = counts(comparison, metric)
    ranks = [
        ranked_cell(f"{averages[name]:.2f}", averages[name], best, shows_rank=False)
        if name in averages
        else "–"
        for name in methods
    ]
    outcomes = [as_text(counted.loc[name]) if name in counted.index else "–" for name in methods]
    rows = [
        *([row[0], *row[2:]] for row in table.rows),
        ["Average rank", *ranks],
    ]
    if comparison.paired_test:
        rows.append([f"Win/tie/loss of {comparison.titles.method(comparison.control)}", *outcomes])
    summary = (
        counted.astype("Int64")
        .add_prefix("control_")
        .join(averages.rename("average_rank"), how="outer")
    )
    direction = "higher" if comparison.higher_is_better[metric] else "lower"
    return replace(
        table,
        title=f"{table.title} ({direction} is better)",
        data=table.data.merge(summary, how="left", left_on="method", right_index=True),
        header=[table.header[0], *table.header[2:]],
        rows=rows,
        n_text_columns=1,
        n_summary_rows=len(rows) - len(table.rows),
    )
