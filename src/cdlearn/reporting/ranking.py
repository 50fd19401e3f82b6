"""The tables of a comparison: scores with ranks, and the tests on those ranks."""

from collections.abc import Sequence
from dataclasses import asdict

import pandas as pd

from cdlearn.evaluation import ranks
from cdlearn.evaluation.comparison import Comparison
from cdlearn.reporting.names import Names, metric_title
from cdlearn.reporting.table import Best, Table, number, p_value

TIES = "Rank 1 is best, and equal means share their mean rank."
_RULES = {
    "bonferroni_dunn": "Each method against the control; the test says nothing about two other methods.",
    "nemenyi": "All pairs, by the studentised range with infinite degrees of freedom.",
    "wilcoxon_holm": "All pairs, by exact signed-rank tests on the mean scores, with Holm's step-down correction. "
    "Tied differences share a rank; zero differences are ranked and split evenly between the signs.",
}


def ranked_cell(text: str, rank: float) -> str:
    return text if pd.isna(rank) else f"{text}({rank:g})"


def score_table(
    comparison: Comparison, name: str, title: str, metrics: Sequence[str], note: str, digits: int = 4
) -> Table:
    """mean±std(rank), with the best ranked method in bold."""
    names, records, rows = Names.of(comparison), [], []
    tables = {m: (comparison.summary(m), comparison.summary(m, "std"), comparison.ranks(m)) for m in metrics}
    for dataset in comparison.datasets:
        for metric, (means, spreads, places) in tables.items():
            row = [
                names.dataset(dataset),
                metric_title(metric, comparison.higher_is_better.get(metric, False)),
            ]
            for method in comparison.methods:
                mean, spread = means.at[dataset, method], spreads.at[dataset, method]
                rank = places.loc[dataset].get(method, float("nan"))
                records.append((dataset, metric, method, mean, spread, rank))
                text = number(mean, digits) + (
                    "" if pd.isna(spread) else "±" + f"{spread:.{digits}f}".removeprefix("0")
                )
                row.append((Best if rank == places.loc[dataset].min() else str)(ranked_cell(text, rank)))
            rows.append(row)
    n_seeds = comparison.scores["seed"].nunique()
    caption = f"Mean ± standard deviation over {n_seeds} seeds" if n_seeds > 1 else "Scores"
    caption += f", with the rank in brackets and the best in bold. {TIES}" if comparison.ranked else "."
    if comparison.ranked and comparison.references:
        caption += " Methods without a rank are references."
    data = pd.DataFrame(records, columns=["dataset", "metric", "method", "mean", "std", "rank"])
    return Table(
        name,
        title,
        f"{caption} {note}".strip(),
        data,
        ["Data set", "Metric", *map(names.method, comparison.methods)],
        rows,
        2,
    )


def average_rank_table(comparison: Comparison, note: str) -> Table:
    averages = pd.DataFrame({metric: comparison.ranks(metric).mean() for metric in comparison.metrics}).T
    caption = f"The mean rank over {len(comparison.datasets)} data sets, and in brackets its own rank. {TIES} {note}"
    return table_of_averages("average_ranks", "Average ranks", caption, averages, Names.of(comparison))


def table_of_averages(name: str, title: str, caption: str, averages: pd.DataFrame, names: Names) -> Table:
    places = ranks.rank(averages, higher_is_better=False)
    rows = [
        [metric_title(metric)]
        + [
            (Best if rank == places.loc[metric].min() else str)(ranked_cell(f"{average:.2f}", rank))
            for average, rank in zip(averages.loc[metric], places.loc[metric], strict=True)
        ]
        for metric in averages.index
    ]
    data = averages.rename_axis(index="metric", columns="method").stack().reset_index(name="average_rank")
    return Table(name, title, caption.strip(), data, ["Metric", *map(names.method, averages.columns)], rows)


def friedman_table(comparison: Comparison, note: str) -> Table:
    records, rows = [], []
    for metric in comparison.metrics:
        places = comparison.ranks(metric)
        test = ranks.friedman(places.mean().to_numpy(), len(places), comparison.alpha)
        corrected = ranks.friedman(
            places.mean().to_numpy(), len(places), tie_factor=ranks.tie_factor(places)
        ).chi_square
        fields = asdict(test)
        fields["f_df1"], fields["f_df2"] = fields.pop("f_df")
        records.append({"metric": metric, **fields, "chi_square_tie_corrected": corrected})
        rows.append(
            [
                metric_title(metric),
                *(
                    number(test.chi_square),
                    str(test.chi_square_df),
                    number(test.chi_square_critical),
                    p_value(test.chi_square_p),
                ),
                *(
                    number(test.f_statistic),
                    "{}, {}".format(*test.f_df),
                    number(test.f_critical),
                    p_value(test.f_p),
                ),
                "yes" if test.f_p < comparison.alpha else "no",
            ]
        )
    caption = (
        f"{len(comparison.ranked)} methods on {len(comparison.datasets)} data sets, at level "
        f"{comparison.alpha:g}. Each data "
        "set is one block. χ² is Friedman's statistic, not corrected for ties; F_F is Iman and Davenport's, and "
        f"decides. {note}"
    )
    header = [
        "Metric",
        "Friedman χ²",
        "df",
        "Critical",
        "p",
        "Iman-Davenport F_F",
        "df",
        "Critical",
        "p",
        "Methods differ",
    ]
    return Table("friedman", "Friedman tests", caption.strip(), pd.DataFrame(records), header, rows)


def post_hoc_table(comparison: Comparison, test: str) -> Table:
    names, results = (
        Names.of(comparison),
        {metric: comparison.post_hoc(metric, test) for metric in comparison.main_metrics},
    )
    first = next(iter(results.values()))
    rows = [
        [names.method(a), names.method(b)] for a, b in zip(first.pairs["first"], first.pairs["second"], strict=True)
    ]
    for result in results.values():
        for row, pair in zip(rows, result.pairs.itertuples(), strict=True):
            row.append((Best if pair.differs else str)(f"{p_value(pair.adjusted_p)} ({pair.rank_difference:+z.2f})"))
    data = pd.concat({metric: result.pairs for metric, result in results.items()}, names=["metric", None])
    data = data.reset_index("metric").assign(critical_difference=first.critical_difference)
    caption = (
        f"Adjusted two-sided p over {first.n_datasets} data sets, in bold where it is below {first.alpha:g}. In "
        "brackets, by "
        f"how much the first method's average rank is better. {_RULES[test]}"
    )
    if first.critical_difference is not None:
        caption += f" The critical difference is {first.critical_difference:.4f}."
    return Table(
        test,
        f"{ranks.TESTS[test]} test",
        caption,
        data,
        ["First", "Second", *map(metric_title, results)],
        rows,
        2,
    )


def paired_table(comparison: Comparison) -> Table:
    names, by_metric = (
        Names.of(comparison),
        {metric: comparison.paired(metric) for metric in comparison.main_metrics},
    )
    first = next(iter(by_metric.values()))
    rows = [[names.dataset(d), names.method(m)] for d, m in zip(first["dataset"], first["method"], strict=True)]
    for differences in by_metric.values():
        for row, pair in zip(rows, differences.itertuples(), strict=True):
            text = f"{pair.difference:+z.4f}" + ("" if pd.isna(pair.low) else f" [{pair.low:+z.4f}, {pair.high:+z.4f}]")
            row.append((Best if pair.low > 0 or pair.high < 0 else str)(text))
    data = pd.concat(by_metric, names=["metric", None]).reset_index("metric").assign(control=comparison.control)
    caption = (
        f"Each method's score minus that of {names.method(comparison.control)} on the same splits, with a "
        f"{1 - comparison.alpha:.0%} interval by Nadeau and Bengio's corrected t, which allows for overlapping splits. "
        "Bold where it excludes 0. The intervals are not adjusted for their number, and one seed gives none."
    )
    header = ["Data set", "Method", *(metric_title(m, comparison.higher_is_better[m]) for m in by_metric)]
    return Table("paired_differences", "Paired differences", caption, data, header, rows, 2)
