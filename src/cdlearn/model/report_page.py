"""One page on a fitted model."""

import math
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from cdlearn._utils.files import write_text
from cdlearn.datasets.dataset import label_names
from cdlearn.datasets.description import size_in_words
from cdlearn.errors import InputError
from cdlearn.io.overwriting import output_file, refuse_to_replace
from cdlearn.model import validation_tables
from cdlearn.model.card import WARNING, ModelCard
from cdlearn.model.validation import LEVEL, MOST_SHUFFLED, Validation, correlation_of
from cdlearn.render.colours import BLUE, GREY, INK, LIGHT_GREY, RED
from cdlearn.render.figure import Figure, panels, styled, title_panel
from cdlearn.render.fragment import write_item
from cdlearn.render.page import render_page, unfolded
from cdlearn.render.table import Table, number

TITLE = "How good is the model?"
_MOST_PANELS = 40
_MOST_FEATURES = 15
_MOST_INTERVALS = 80


def report_file(out: Path, inputs: Iterable[str | Path | None] = (), force: bool = False) -> Path:
    """Return the file to write a report in, or say why this name will not do."""
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(
            f"The report is a web page. Name it {out.with_suffix('.html')}, for instance."
        )
    path = output_file(out, inputs, "report")
    refuse_to_replace(
        path, lambda page: f"<title>{TITLE} ".encode() in page.read_bytes(), "report", force
    )
    return path


def write_report(path: Path, validation: Validation, card: ModelCard) -> None:
    """Write the page. The findings that warn are set apart at its top."""
    method = card.method
    findings = card.origin.findings
    by_groups = "" if validation.data.groups is None else ", with whole groups held out"
    about = (
        f"The data has {size_in_words(len(validation.data.X), card.n_features, card.n_labels)}. "
        f"All figures come from a model that was trained on {len(validation.split.train)} of the "
        f"rows{by_groups}. The saved one is trained on all."
    )
    with styled(), TemporaryDirectory() as folder:

        def html(name: str, item: Table | Figure) -> str:
            return unfolded(write_item(item, name, Path(folder)))

        sections = {
            "Each label": html("labels", validation_tables.label_table(validation)),
            "Coverage of the intervals": html("intervals", _intervals(validation))
            if validation.limits is not None
            else "",
            "Items": html("worst_items", validation_tables.worst_items(validation)),
            "Features": html("features", _importance(validation)),
            "Metrics": html("metrics", validation_tables.metrics_table(validation, method)),
        }
        main_figure = html("predicted_against_true", _scatter(validation))
    page = render_page(
        title=TITLE,
        warning=" ".join(line for line in findings if line.startswith(WARNING)),
        findings=[
            _overall(validation, method),
            *(line for line in findings if not line.startswith(WARNING)),
            _coverage(validation),
        ],
        main_figure=main_figure,
        about=about,
        sections={title: body for title, body in sections.items() if body},
        footer=" ".join(validation.data.notes),
    )
    write_text(path, page)


def _overall(validation: Validation, method: str) -> str:
    values = validation.labels
    ours, constant = (
        number(np.abs(found - values.true).mean(), 3)
        for found in (values.predicted, values.training_mean)
    )
    return (
        f"On {len(values.rows)} items that it had not seen, {method} misses a label by {ours} on "
        f"average, in {validation.unit}. Always guessing the training mean misses by {constant}."
    )


def _coverage(validation: Validation) -> str:
    if (covered := validation.coverage()) is None:
        return (
            "Intervals were not checked. That needs AnchoredCDL, with 20 anchors to train on and "
            "more to test."
        )
    count = len(validation.anchors)
    chance = 2 * math.sqrt(LEVEL * (1 - LEVEL) / count)
    labels = f" and {covered[:-1].mean():.0%} of the labels" if validation.is_absolute else ""
    return (
        f"The {LEVEL:.0%} intervals hold {covered[-1]:.0%} of the true backgrounds{labels}. With "
        f"{count} items, chance alone moves such a share by {100 * chance:.0f} points or so."
    )


def _scatter(validation: Validation) -> Figure:
    names = label_names(validation.data)
    labels = validation.labels
    pairs = list(zip(names, labels.true.T, labels.predicted.T, strict=True))[:_MOST_PANELS]
    if validation.background:
        pairs.append(
            ("background", validation.background.true[:, 0], validation.background.predicted[:, 0])
        )
    columns = min(len(pairs), 5 if len(pairs) != 6 else 3)
    canvas, grid = panels(math.ceil(len(pairs) / columns), columns, 2.1, 2.25)
    for axes, (name, true, predicted) in zip(grid.flat, pairs, strict=False):
        ends = min(true.min(), predicted.min()), max(true.max(), predicted.max())
        margin = 0.05 * (ends[1] - ends[0]) or 0.05
        limits = ends[0] - margin, ends[1] + margin
        axes.axline((ends[0], ends[0]), slope=1, color=GREY, linewidth=0.8)
        axes.scatter(
            true, predicted, s=10, color=BLUE, alpha=0.6, linewidths=0, rasterized=len(true) > 1000
        )
        axes.set(xlim=limits, ylim=limits, aspect="equal")
        axes.locator_params(nbins=4)
        title_panel(
            axes, name, f"r = {number(correlation_of(predicted[:, None], true[:, None]).item(), 2)}"
        )
    for axes in grid.flat[len(pairs) :]:
        axes.set_axis_off()
    canvas.supxlabel("True", fontsize=9)
    canvas.supylabel("Predicted", fontsize=9)
    caption = "Each point is a held-out item, which a perfect model would put on the line."
    caption += f" Labels are in {validation.unit}."
    if validation.background:
        caption += " The background runs from 0 to 1, and is what the labels leave unused."
    if len(names) > _MOST_PANELS:
        caption += f" The first {_MOST_PANELS} labels are shown."
    return Figure("Predicted against true", caption, canvas)


def _intervals(validation: Validation) -> Figure:
    assert validation.limits is not None and validation.background
    order = np.argsort(validation.background.predicted[:, 0])
    shown = order[:: math.ceil(len(order) / _MOST_INTERVALS)]
    low, high = validation.limits[:, shown, -1]
    true = validation.background.true[shown, 0]
    canvas, grid = panels(1, 1, 7, 2.4)
    axes = grid[0, 0]
    places = np.arange(len(shown))
    axes.vlines(places, low, high, color=LIGHT_GREY, linewidth=3)
    axes.scatter(
        places,
        true,
        s=10,
        c=np.where((low <= true + 1e-9) & (true <= high + 1e-9), INK, RED),
        zorder=2,
    )
    axes.set(
        xticks=[], xlabel="Held-out items, in order of predicted background", ylabel="Background"
    )
    caption = (
        f"{_coverage(validation)} Bars are intervals and points the truth, which is orange where "
        "it lies outside."
    )
    return Figure(f"{LEVEL:.0%} intervals for the background", caption, canvas)


def _importance(validation: Validation) -> Figure:
    growth = validation.importance()
    shown = growth.head(_MOST_FEATURES)
    canvas, grid = panels(1, 1, 6, 0.8 + 0.22 * len(shown))
    axes = grid[0, 0]
    axes.barh(range(len(shown)), shown, 0.7, color=BLUE)
    axes.set_yticks(
        range(len(shown)), [name if len(name) <= 40 else f"{name[:39]}…" for name in shown.index]
    )
    axes.invert_yaxis()
    axes.set_xlabel(f"Growth of the error, in {validation.unit}")
    caption = (
        "How much the labels' mean error grows when one column is shuffled among the held-out "
        "items. Columns that say the same thing share the credit, and none of this shows a cause."
    )
    if len(growth) == MOST_SHUFFLED:
        caption += f" The {MOST_SHUFFLED} columns that correlate most with a label were tried."
    return Figure("Which features matter", caption, canvas)
