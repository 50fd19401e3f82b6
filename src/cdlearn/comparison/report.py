"""What a comparison found, and the page that holds its tables and figures."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from cdlearn._utils.files import write_text
from cdlearn.comparison import ranks
from cdlearn.comparison.contents import Exhibit, Sections
from cdlearn.comparison.design import TESTS, Design
from cdlearn.comparison.scores import Comparison
from cdlearn.comparison.tables import counts
from cdlearn.errors import counted, in_a_sentence, listing
from cdlearn.render.figure import styled
from cdlearn.render.page import render_page, unfolded, write_item
from cdlearn.render.table import Table, number

# What a comparison found, in a few sentences computed from its scores.


_CONSTANTS = {"train_mean": "the training mean", "uniform": "the uniform guess"}
_NEAR_TIE = 0.02  # of a score


def findings(comparison: Comparison) -> list[str]:
    """Say who leads, whether that is significant, and whether anybody beats the training mean."""
    if len(comparison.ranked) < 2 or not comparison.can_test:
        return [_best_score(comparison), *_losses_to_a_constant(comparison)]
    return [
        _leaders(comparison),
        _significance(comparison),
        *_wins(comparison),
        *_references(comparison),
        *_losses_to_a_constant(comparison),
        *_near_ties(comparison),
    ]


def _best_score(comparison: Comparison) -> str:
    metric = comparison.lead_metric
    titles = comparison.titles
    means = comparison.summary(metric).mean()
    best = means.max() if comparison.higher_is_better[metric] else means.min()
    first, *others = comparison.datasets
    where = f"the {len(comparison.datasets)} data sets" if others else titles.dataset(first)
    who = listing(map(titles.method, means.index[means == best]))
    return f"On {where}, the best mean {titles.metric(metric)} is {number(best)}, from {who}."


def _leaders(comparison: Comparison) -> str:
    titles = comparison.titles
    metrics_of: dict[str, list[str]] = {}
    for metric in comparison.main_metrics:
        averages = comparison.ranks(metric).mean()
        leaders = in_a_sentence(
            [titles.method(name) for name in averages.index[averages == averages.min()]]
        )
        metrics_of.setdefault(leaders, []).append(f"{titles.metric(metric)} ({averages.min():.2f})")
    parts = "; ".join(
        f"{leaders} on {in_a_sentence(metrics)}" for leaders, metrics in metrics_of.items()
    )
    field = f"{len(comparison.ranked)} methods on {len(comparison.datasets)} data sets"
    return f"Of {field}, the best average rank goes to {parts}."


def _significance(comparison: Comparison) -> str:
    metric = comparison.lead_metric
    titles = comparison.titles
    control = comparison.control
    averages = comparison.ranks(metric).mean()
    opening = (
        f"On {titles.metric(metric)}, {titles.method(control)} has an average rank of "
        f"{averages[control]:.2f}"
    )
    if ranks.friedman_p(comparison.ranks(metric))[0] >= comparison.alpha:
        return (
            f"{opening}. Friedman's test finds no difference among the methods at level "
            f"{comparison.alpha:g}."
        )
    pairs = comparison.post_hoc(metric, comparison.test).pairs.query("differs")
    others = [
        *pairs.loc[pairs["first"] == control, "second"],
        *pairs.loc[pairs["second"] == control, "first"],
    ]
    beaten = in_a_sentence(
        [titles.method(name) for name in others if averages[name] > averages[control]]
    )
    ahead = in_a_sentence(
        [titles.method(name) for name in others if averages[name] < averages[control]]
    )
    verdict = f"is better than {beaten or 'no other method'}, and worse than {ahead or 'none'}"
    if not others:
        verdict = "differs from no other method"
    return (
        f"{opening}. By the {TESTS[comparison.test]} test at level {comparison.alpha:g}, it "
        f"{verdict}."
    )


def _wins(comparison: Comparison) -> list[str]:
    if not comparison.paired_test:
        return []
    metric = comparison.lead_metric
    titles = comparison.titles
    rivals = [method for method in comparison.rivals if method in comparison.ranked]
    win, tie, loss = counts(comparison, metric).loc[rivals].sum()
    if not win + tie + loss:
        return []
    return [
        f"Set by set, against each other ranked method on {titles.metric(metric)}, "
        f"{titles.method(comparison.control)} wins {counted(win, 'comparison')}, ties {tie} and "
        f"loses {loss} by the {comparison.paired_test} paired t-test."
    ]


def _constant(comparison: Comparison) -> str | None:
    """Return the method that ignores the features, if one is shown."""
    return next((name for name in _CONSTANTS if name in comparison.rivals), None)


def _references(comparison: Comparison) -> list[str]:
    """Whether the ranked methods learned anything at all."""
    constant = _constant(comparison)
    if constant is None or constant not in comparison.references:
        return []
    metric = comparison.lead_metric
    titles = comparison.titles
    leader = comparison.ranks(metric).mean().idxmin()
    losses = comparison.summary(metric) * (-1 if comparison.higher_is_better[metric] else 1)
    wins = (losses[leader] < losses[constant]).sum()
    return [
        f"{titles.method(leader)}, with the best average rank on {titles.metric(metric)}, beats "
        f"{_CONSTANTS[constant]}, which ignores the features, on {wins} of "
        f"{len(comparison.datasets)} data sets."
    ]


def _losses_to_a_constant(comparison: Comparison) -> list[str]:
    """Name the data sets on which the control is worse than a guess that ignores the features."""
    if (constant := _constant(comparison)) is None:
        return []
    metric = comparison.lead_metric
    titles = comparison.titles
    losses = comparison.summary(metric) * (-1 if comparison.higher_is_better[metric] else 1)
    worse = losses.index[losses[comparison.control] > losses[constant]]
    if worse.empty:
        return []
    text = (
        f"{titles.method(comparison.control)} has a worse mean {titles.metric(metric)} than "
        f"{_CONSTANTS[constant]} on {in_a_sentence(list(map(titles.dataset, worse)))}"
    )
    verdicts = comparison.verdicts(metric).loc[worse, constant]
    if clear := list(map(titles.dataset, worse[verdicts == "loss"])):
        where = "" if len(clear) == len(worse) else f" on {in_a_sentence(clear)}"
        text += f", and significantly so{where}"
    elif (verdicts == "tie").all():
        text += ", though not significantly"
    return [f"{text}."]


def _near_ties(comparison: Comparison) -> list[str]:
    """Name the ranked methods that no data set tells apart."""
    metric = comparison.lead_metric
    means = comparison.summary(metric)
    groups: list[list[str]] = []
    for method in comparison.ranked:
        for group in groups:
            together = means[[*group, method]]
            gaps = together.max(axis=1) - together.min(axis=1)
            if (gaps <= _NEAR_TIE * together.abs().max(axis=1)).all():
                group.append(method)
                break
        else:
            groups.append([method])
    return [
        f"{in_a_sentence(list(map(comparison.titles.method, group)))} all but tie: on every data "
        f"set, their {comparison.titles.metric(metric)} is within {_NEAR_TIE:.0%} of each other's."
        for group in groups
        if len(group) > 1
    ]


# Write a comparison's tables and figures, the page that holds them all, and one LaTeX document of
# the tables.

_PREAMBLE = [
    r"\documentclass[twocolumn]{article}",
    r"\usepackage[textwidth=6.75in,textheight=9in,columnsep=0.25in]{geometry}",
    r"\usepackage{booktabs,graphicx}",
]
# The first of these that a report has stands under its findings.
_MAIN_FIGURES = ("sweep", "background_sweep", "average_ranks", "background")


def write_page(
    folder: Path,
    sections: Sections,
    fragments: Mapping[Exhibit, str],
    findings: list[str],
    opens_with: Sequence[Exhibit] = (),
    **texts: Any,
) -> list[Path]:
    """Write report.html and all_tables.tex.

    The exhibits that it `opens_with` stand unfolded under the findings. By default that is one
    figure. `texts` are as for `render_page`.
    """
    tables = [
        exhibit.name for exhibit, html in fragments.items() if exhibit.kind == "table" and html
    ]
    inputs = [rf"\input{{{name}}}\clearpage" for name in tables]
    document = "\n".join([*_PREAMBLE, r"\begin{document}", *inputs, r"\end{document}", ""])
    figures = {exhibit.name: exhibit for exhibit in fragments if exhibit.kind == "figure"}
    main = opens_with or [figures[name] for name in _MAIN_FIGURES if name in figures][:1]
    bodies = {
        title: "".join(fragments[item] for item in items if item not in main)
        for title, items in sections.items()
    }
    page = render_page(
        findings=findings,
        main_figure="".join(unfolded(fragments[item]) for item in main),
        sections={title: body for title, body in bodies.items() if body},
        **texts,
    )
    return [
        write_text(folder / "tables/all_tables.tex", document),
        write_text(folder / "report.html", page),
    ]


def incomplete(missing: list[str]) -> str:
    """Return the sentence that names the missing data sets, or nothing if there are none."""
    return f"Incomplete: missing {', '.join(missing)}." if missing else ""


def latex_titles(design: Design) -> dict[str, str]:
    """Return the LaTeX of the titles that were given as LaTeX, by their plain titles."""
    titles = design.titles.all
    given = design.style.latex_titles
    return {titles[name]: text for name, text in given.items() if name in titles}


def write_exhibit(
    exhibit: Exhibit, subject: object, folder: Path, design: Design, missing: list[str]
) -> str:
    """Every file names the `missing` data sets.

    Returns the HTML, which a table without rows does not get.
    """
    with styled():
        item = exhibit.make(subject)
        item.caption = f"{item.caption} {incomplete(missing)}".strip()
        if isinstance(item, Table) and missing:
            data = item.data if len(item.data) else item.data.reindex([0])
            item.data = data.assign(missing="; ".join(missing))
        return write_item(
            item,
            exhibit.name,
            folder,
            latex_titles(design),
            design.style.bare,
            footnote=incomplete(missing),
        )
