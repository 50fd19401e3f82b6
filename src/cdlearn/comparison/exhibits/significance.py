"""Tables of the tests on ranks, and of paired differences."""

from dataclasses import asdict

import pandas as pd

from cdlearn.comparison import ranks
from cdlearn.comparison.design import PAIRED_TESTS, TESTS
from cdlearn.comparison.scores import Comparison
from cdlearn.render.table import Best, Table, number, p_value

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
