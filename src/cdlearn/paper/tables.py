"""The paper's tables: as printed, as measured, and how far the two agree."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats

from cdlearn import metrics
from cdlearn.comparison import diagrams, ranks, tables
from cdlearn.comparison.design import SECONDS, Titles
from cdlearn.comparison.diagrams import critical_difference_diagram
from cdlearn.comparison.scores import Comparison, summarise
from cdlearn.comparison.tables import ranked_cell, table_of_averages
from cdlearn.experiment.facts import Facts
from cdlearn.experiment.results import Results, read_csv
from cdlearn.paper.design import paper_design
from cdlearn.paper.inferred import (
    MATCHED_DECAYS,
    NOISE_SCALES,
    TOLERANCE,
    TUNED_DECAYS,
    agrees,
    as_distances,
    relative_errors,
)
from cdlearn.paper.printed import (
    METHODS,
    N_RANKED_DATASETS,
    PAPER_METRICS,
    SHORT_NAMES,
    TITLES,
    printed,
    printed_average_ranks,
    printed_cells,
)
from cdlearn.render.colours import BLUE, GREY, RED
from cdlearn.render.figure import Figure, panels, plain_log_ticks
from cdlearn.render.page import SourceLink
from cdlearn.render.table import Table, number, p_value

# The paper's printed values by themselves: redrawn as they stand, and checked against each other.

_SOURCE = "Printed in the slides of Tang and Jia (2025), not measured here."


def redrawn_scores() -> Table:
    """Redraw the printed scores."""
    return _redrawn("results", "Printed results", digits=4)


def redrawn_running_time() -> Table:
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


def redrawn_average_ranks() -> Table:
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


# Our scores in the layout of the paper's own tables, under the stated protocol or the inferred one.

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
    table = tables.scores(shown, f"Results ({_PROTOCOLS[protocol]})", PAPER_METRICS)
    caption = f"{table.caption} {_key(results, shown)}"
    return replace(table, header=["Set", *table.header[1:]], caption=caption)


def _key(results: Results, shown: Comparison) -> str:
    names = {shown.titles.dataset(name): results.titles.dataset(name) for name in shown.datasets}
    pairs = [f"{short} is {whole}" for short, whole in names.items() if short != whole]
    return f"{', '.join(pairs)}." if pairs else ""


def running_time(results: Results, protocol: str) -> Table:
    """Tabulate our running times as the paper does."""
    comparison = _comparison(results, protocol)
    shown = replace(
        comparison,
        datasets=_printed_sets(comparison, "running_time") or _printed_sets(comparison, "results"),
    )
    shared = "Both protocols share the baselines' fits, so the times are the same under both."
    shown = replace(shown, note=f"{tables.timing_note(shown)} {shared}")
    title = f"Running time in seconds ({protocol} protocol)"
    table = tables.scores(shown, title, [SECONDS], least_digits=2, spreads=False)
    without_metric = [[row[0], *row[2:]] for row in (["Set", *table.header[1:]], *table.rows)]
    return replace(table, header=without_metric[0], rows=without_metric[1:], n_text_columns=1)


def average_ranks(results: Results, protocol: str) -> Table:
    """Tabulate the average ranks among the paper's methods."""
    table = tables.average_ranks(_comparison(results, protocol))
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


# The paper's printed values, set beside ours.


def compared_scores(comparison: Comparison) -> Table:
    """Tabulate the printed scores above the measured ones."""
    return _side_by_side(
        "Results", _with_measured("results", comparison), comparison.titles, 4, comparison.note
    )


def compared_running_time(comparison: Comparison) -> Table:
    """Tabulate the printed running times above the measured ones."""
    caution = (
        "The paper gives no unit or hardware, and our baselines are not its programs: compare "
        "ranks at most."
    )
    return _side_by_side(
        "Running time", _with_measured("running_time", comparison), comparison.titles, 2, caution
    )


def compared_average_ranks(comparison: Comparison) -> Table:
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


def compared_friedman(comparison: Comparison) -> Table:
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


# How much of the printed table the inferred protocol explains, and what it leaves.

_HELD_OUT = "held_out_second_kl"
_LEVELS = {
    "stated": "The stated protocol",
    "nothing_fitted": "Inferred, with nothing fitted (s = 1)",
    "held_out": "Inferred, each cell predicted from the other three of its row",
    _HELD_OUT: "The same, with the second KL formula",
    "fitted_to_print": "Fitted to all four cells (no prediction)",
}
_WITHIN = f"within {TOLERANCE:.0%} of the printed value; cosine is judged on 1 − cosine"


def _cells(results: Results) -> pd.DataFrame:
    return read_csv(results.layout.inferred_cells)


SOURCE = SourceLink(
    "A rerun of the paper by Tang and Jia (ICML 2025),",
    "arXiv:2505.21576",
    "https://arxiv.org/abs/2505.21576",
    "We read the authors' slides and code, and have not read the paper's full text.",
)


def verdict(results: Results) -> list[str]:
    """Say, for an outsider, whether the printed results come out under the stated protocol."""
    comparison = _comparison(results, "stated")
    cells = _with_measured("results", comparison)
    n_agreeing = agrees(cells, "measured").sum()
    averages = comparison.ranks("kl").mean()
    place = int((averages < averages["cdl_ld"]).sum()) + 1
    comes = {1: "first", len(averages): "last"}.get(place, f"in place {place}")
    holds = [place == 1, n_agreeing > len(cells) / 2]
    how = "reproduce" if all(holds) else "reproduce in part" if any(holds) else "do not reproduce"
    return [
        f"The paper's results {how} under the protocol that its authors state. They rank their "
        f"method, CDL-LD, first. Here it comes {comes} of {len(averages)} methods by the error KL, "
        f"and {'' if holds[1] else 'only '}{n_agreeing} of the {len(cells)} scores in their main "
        f"table come out within {TOLERANCE:.0%}.",
        "The task is to predict how strongly each of several labels applies to an item, such as "
        "the emotions in a face, and a background that stands for what they leave over. An average "
        "rank of 1 would be first on every data set.",
    ]


def on_the_inferred_protocol(results: Results) -> list[str]:
    """Say how many printed cells come out under it, and how CDL-LD ranks there."""
    cells = _cells(results)
    count = {level: agrees(cells, level).sum() for level in _LEVELS}
    ranks = read_csv(results.layout.rank_variants).set_index(["protocol", "weight_decay"])["kl"]
    inferred = ranks["inferred, s = 1"]
    return [
        "We looked for another way of scoring that would give the printed numbers. It may explain "
        "them, but it is our guess, and no score in this section measures a method.",
        f"Under it, {count['nothing_fitted']} of the {len(cells)} printed scores come out with "
        f"nothing fitted. {count[_HELD_OUT]} come out if we also use a second formula for KL, and "
        "fit one number in each row to that row's other three scores.",
        f"CDL-LD's average rank on KL is then {inferred['as released or guessed']:.2f} with "
        f"nothing fitted, and {inferred['tuned']:.2f} once it is tuned. The paper prints "
        f"{ranks['printed in the paper'].item():.2f}. But a uniform guess, which ignores the data, "
        f"would rank {inferred['a uniform guess instead']:.2f} in its place.",
    ]


def levels(results: Results) -> Table:
    """Tabulate how many printed cells come out at each level of fitting."""
    cells = _cells(results)
    is_cdl_ld = cells["method"] == "cdl_ld"
    rows = []
    for level, description in _LEVELS.items():
        within = agrees(cells, level)
        rows.append(
            (
                description,
                within[~is_cdl_ld].sum(),
                within[is_cdl_ld].sum(),
                within.sum(),
                len(cells),
            )
        )
    caption = (
        f"Cells {_WITHIN}. Of them, {is_cdl_ld.sum()} are CDL-LD's. The protocol's form, and "
        "which methods get the second KL formula, were found by looking at the same printed "
        f"table, and no level holds that out. {FITTED}"
    )
    data = pd.DataFrame(rows, columns=["level", "baselines", "CDL-LD", "all", "of_cells"])
    return Table.of("How many printed cells come out", caption, data)


def every_cell(results: Results) -> Table:
    """Tabulate each printed cell beside our values."""
    caption = f"Our value at each level of fitting. The last three columns are {FITTED}"
    return Table.of(
        "Every printed cell",
        caption,
        _cells(results).drop(columns="number_fitted_to_print"),
        TITLES.all,
    )


def unexplained(results: Results) -> Table:
    """Tabulate the printed cells that do not come out."""
    cells = _cells(results)
    data = cells[["dataset", "method", "metric", "printed"]].assign(
        predicted=cells[_HELD_OUT], relative_error=relative_errors(cells, _HELD_OUT)
    )
    caption = (
        f"Cells that, predicted from the other three of their row, are not {_WITHIN}. {FITTED}"
    )
    return Table.of(
        "What remains unexplained", caption, data[~agrees(cells, _HELD_OUT)], TITLES.all
    )


def fitted_numbers(results: Results) -> Table:
    """Tabulate the weight decays and noise scales that were fitted to the print."""
    data = _cells(results)[["dataset", "method", "number_fitted_to_print"]].drop_duplicates()
    by_dataset = data.groupby("dataset", sort=False)["number_fitted_to_print"]
    rows = [
        [TITLES.dataset(dataset), *map("{:g}".format, numbers)] for dataset, numbers in by_dataset
    ]
    caption = (
        "CDL-LD's weight decay, and each baseline's noise scale s. The grids are "
        f"{len(MATCHED_DECAYS)} decays from {MATCHED_DECAYS[0]:g} to {MATCHED_DECAYS[-1]:g}, "
        f"judged on the first split, and s in {', '.join(map(str, NOISE_SCALES))}. {FITTED}"
    )
    header = ["Data set", *map(TITLES.method, data["method"].unique())]
    return Table("The numbers fitted to the print", caption, data, header, rows)


def rank_variants(results: Results) -> Table:
    """Tabulate CDL-LD's average rank under each protocol and weight decay."""
    caption = (
        "Only what is appended to the baselines, and CDL-LD's weight decay, change from row to "
        "row. The released program names a decay for three sets; the rest are our guess. Tuned "
        f"is a coarse and then a fine search from {TUNED_DECAYS[0]:g} to {TUNED_DECAYS[-1]:g}, by "
        "KL on each split's training rows with their true backgrounds, which favours CDL-LD. "
        "Only the row that says so is fitted to the print, and uses the second KL formula."
    )
    return Table.of(
        "CDL-LD's average rank", caption, read_csv(results.layout.rank_variants), digits=2
    )


def figure(results: Results) -> Figure:
    """Draw our values against the printed ones, under the stated protocol and the inferred one."""
    cells = _cells(results)
    sides = {
        "stated": "The stated protocol",
        _HELD_OUT: "An inferred protocol, fitted to the print",
    }
    values = {side: as_distances(cells[side], cells["metric"]) for side in ("printed", *sides)}
    limits = min(map(min, values.values())) / 1.4, max(map(max, values.values())) * 1.4
    canvas, grid = panels(1, 2, 4.2, 3.7, sharey=True)
    for axes, (side, title) in zip(grid[0], sides.items(), strict=True):
        low, high = (
            [limit * factor for limit in limits] for factor in (1 - TOLERANCE, 1 + TOLERANCE)
        )
        axes.fill_between(
            limits, low, high, color=GREY, alpha=0.35, linewidth=0, label=f"Within {TOLERANCE:.0%}"
        )
        for metric, marker in zip(PAPER_METRICS, "os^v", strict=True):
            for is_cdl_ld, colour in ((False, BLUE), (True, RED)):
                chosen = (cells["metric"] == metric) & ((cells["method"] == "cdl_ld") == is_cdl_ld)
                points = values["printed"][chosen], values[side][chosen]
                axes.scatter(*points, s=16, marker=marker, color=colour, alpha=0.7, linewidths=0)
            name = "1 − cosine" if metric == "cosine" else TITLES.metric(metric)
            axes.scatter([], [], s=16, marker=marker, color=GREY, label=name)
        for name, colour in (("Baselines", BLUE), ("CDL-LD", RED)):
            axes.plot([], [], color=colour, linewidth=5, label=name)
        axes.set(
            xscale="log", yscale="log", xlim=limits, ylim=limits, xlabel="Printed in the paper"
        )
        axes.set_title(
            f"{title}\n{agrees(cells, side).sum()} of {len(cells)} cells within {TOLERANCE:.0%}"
        )
        for axis in (axes.xaxis, axes.yaxis):
            plain_log_ticks(axis)
    grid[0, 0].set_ylabel("Regenerated here")
    canvas.legend(
        *grid[0, 0].get_legend_handles_labels(), loc="outside right center", handlelength=1.2
    )
    caption = (
        "Every printed cell against ours. On the right, each is predicted from the other three "
        "of its row, with the second KL formula. That side is fitted to the print, so it "
        "measures no method."
    )
    return Figure("Printed against regenerated", caption, canvas)
