"""Our scores in the layout of the paper's own tables, under the stated protocol or the inferred
one.
"""

from dataclasses import replace

import pandas as pd

from cdlearn.comparison import ranks
from cdlearn.comparison.design import SECONDS, Titles
from cdlearn.comparison.exhibits import diagrams, score_tables
from cdlearn.comparison.scores import Comparison, summarise
from cdlearn.experiment.facts import Facts
from cdlearn.experiment.results import Results, read_csv
from cdlearn.papers.reproduction.contents import paper_design
from cdlearn.papers.reproduction.printed import PAPER_METRICS, printed
from cdlearn.papers.reproduction.titles import SHORT_NAMES
from cdlearn.render.figure import Figure
from cdlearn.render.table import Table, number, p_value

FITTED = (
    "FITTED TO THE PRINT, so not a measure of any method. Each baseline's row is softmax([p, g + "
    "s z]), with the true background g and standard normal z; s and CDL-LD's weight decay are "
    "chosen to match the printed row, and LDLLC, LCLR and LDLFs sum only the positive terms of "
    "KL. Sets with no printed row keep s = 1 and our guessed decay. This is our inference from "
    "numbers, not the authors' account."
)
_PROTOCOLS = {"stated": "stated protocol", "inferred": "inferred protocol, fitted to the print"}


def _comparison(results: Results, protocol: str) -> Comparison:
    """The paper's methods, ranked among themselves, under their short names."""
    design = paper_design(results.experiment)
    facts = Facts.stored(results.layout)
    scores = results.scores if protocol == "stated" else read_csv(results.layout.inferred_scores)
    scores = scores[scores["dataset"].isin(design.datasets) & scores["method"].isin(design.ranked)]
    design = replace(design, titles=design.titles.renamed(SHORT_NAMES | design.style.short_names))
    baselines = [design.titles.method(method) for method in design.ranked if method != "cdl_ld"]
    stated = [
        results.experiment.protocol.caption(baselines),
        *(facts.caveats[method] for method in design.ranked),
    ]
    stated.append(
        "The released program names CDL-LD's weight decay for SJA_c, Yeast alpha and Natural "
        "Scene only."
    )
    note = " ".join(filter(None, stated)) if protocol == "stated" else FITTED
    summaries = summarise(scores, design)
    return Comparison(
        **vars(design),
        scores=scores,
        summaries=summaries,
        test_fractions=facts.test_fractions,
        note=note,
        clocks=facts.clocks,
    )


def _printed_sets(comparison: Comparison, table: str) -> list[str]:
    return [name for name in printed(table)["dataset"].unique() if name in comparison.datasets]


def scores(results: Results, protocol: str) -> Table:
    """Tabulate our scores as the paper's main table does."""
    comparison = _comparison(results, protocol)
    shown = replace(comparison, datasets=_printed_sets(comparison, "results"))
    table = score_tables.scores(
        shown, f"Results ({_PROTOCOLS[protocol]})", PAPER_METRICS, arrows=False
    )
    return replace(table, header=["Set", *table.header[1:]])


def running_time(results: Results, protocol: str) -> Table:
    """Tabulate our running times as the paper does."""
    comparison = _comparison(results, protocol)
    shown = replace(
        comparison,
        datasets=_printed_sets(comparison, "running_time") or _printed_sets(comparison, "results"),
    )
    shared = "Both protocols share the baselines' fits, so the times are the same under both."
    shown = replace(shown, note=f"{score_tables.timing_note(shown)} {shared}")
    title = f"Running time in seconds ({protocol} protocol)"
    table = score_tables.scores(shown, title, [SECONDS], least_digits=2, spreads=False)
    without_metric = [[row[0], *row[2:]] for row in (["Set", *table.header[1:]], *table.rows)]
    return replace(table, header=without_metric[0], rows=without_metric[1:], n_text_columns=1)


def average_ranks(results: Results, protocol: str) -> Table:
    """Tabulate the average ranks among the paper's methods."""
    table = score_tables.average_ranks(_comparison(results, protocol))
    return replace(table, title=f"Average ranks ({_PROTOCOLS[protocol]})")


def friedman(results: Results, protocol: str) -> Table:
    """Tabulate the Friedman statistics as the paper does."""
    comparison = _comparison(results, protocol)
    n_datasets = len(comparison.datasets)
    tests = [
        ranks.friedman(comparison.ranks(metric).mean().to_numpy(), n_datasets, comparison.alpha)
        for metric in PAPER_METRICS
    ]
    fields = ("f_statistic", "f_critical", "f_p", "chi_square", "chi_square_critical")
    data = pd.DataFrame(
        {
            "metric": PAPER_METRICS,
            **{field: [getattr(test, field) for test in tests] for field in fields},
        }
    )
    data["f_p"] = [ranks.friedman_p(comparison.ranks(metric))[0] for metric in PAPER_METRICS]
    rows = [
        ["Iman-Davenport F_F", number(tests[0].f_critical), *map(number, data["f_statistic"])],
        ["Its p", "", *map(p_value, data["f_p"])],
        ["Friedman χ²", number(tests[0].chi_square_critical), *map(number, data["chi_square"])],
    ]
    caption = (
        f"{len(comparison.ranked)} methods on {n_datasets} data sets, at level "
        f"{comparison.alpha:g}. The values that the paper prints as F_F are to be compared with "
        f"χ². {comparison.note}"
    )
    header = ["Statistic", "Critical value", *map(Titles().metric, PAPER_METRICS)]
    return Table(f"Friedman statistics ({_PROTOCOLS[protocol]})", caption, data, header, rows)


def inferred_diagram(results: Results, metric: str) -> Figure:
    """Draw one metric's critical-difference diagram under the inferred protocol."""
    comparison = _comparison(results, "inferred")
    title = f"{Titles().metric(metric)}: inferred protocol, fitted to the print"
    figure = diagrams.critical_difference_diagram(
        title, comparison.post_hoc(metric, comparison.test), comparison.titles
    )
    return replace(figure, caption=f"{figure.caption} {FITTED}")
