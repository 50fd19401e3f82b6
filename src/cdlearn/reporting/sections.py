"""The sections that any comparison gets, whether from an experiment or from a user's table of scores."""

from cdlearn.evaluation.comparison import Comparison
from cdlearn.evaluation.ranks import TESTS
from cdlearn.reporting import diagrams, ranking
from cdlearn.reporting.escaping import file_name
from cdlearn.reporting.figure import Figure
from cdlearn.reporting.names import Names, metric_title
from cdlearn.reporting.table import Table

Items = list[Table | Figure]


def comparison_sections(comparison: Comparison, note: str = "", with_pairs: bool = False) -> dict[str, Items]:
    """`note` says what the methods were allowed to see."""
    main, others = comparison.main_metrics, comparison.metrics[len(comparison.main_metrics) :]
    scores: Items = [ranking.score_table(comparison, "results", "Results", main, note)]
    if others:
        scores.append(ranking.score_table(comparison, "more_results", "Further metrics", others, note))
    ranks: Items = []
    if comparison.ranked:
        ranks += [ranking.average_rank_table(comparison, note), diagrams.average_rank_figure(comparison)]
    tests: Items = []
    if comparison.can_test:
        tests.append(ranking.friedman_table(comparison, note))
        stems = [f"cd_{file_name(metric)}" for metric in main]
        for place, (stem, metric) in enumerate(zip(stems, main, strict=True)):
            name = f"{stem}_{place + 1}" if stems.count(stem) > 1 else stem
            result = comparison.post_hoc(metric, comparison.test)
            tests.append(diagrams.critical_difference_diagram(name, metric_title(metric), result, Names.of(comparison)))
        for test in sorted(TESTS, key=lambda test: test != comparison.test):
            tests.append(table := ranking.post_hoc_table(comparison, test))
            table.caption = f"{table.caption} {note}".strip()
    pairs: Items = []
    if comparison.ranked and len(comparison.methods) > 1 and (with_pairs or not comparison.can_test):
        pairs = [
            diagrams.paired_figure(comparison, "kl" if "kl" in main else main[0]),
            ranking.paired_table(comparison),
        ]
        pairs[1].caption = f"{pairs[1].caption} {note}".strip()
    return {"Ranks": ranks, "Scores": scores, "Significance": tests, "Paired differences": pairs}
