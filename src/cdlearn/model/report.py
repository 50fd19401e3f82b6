"""One page on a fitted model."""

import math
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from cdlearn._utils.arrays import Array
from cdlearn.datasets.dataset import filled_from, known_backgrounds, label_names
from cdlearn.datasets.description import size_in_words
from cdlearn.errors import InputError, counted, listing
from cdlearn.features.scaling import standardised
from cdlearn.features.schema import indicator_names
from cdlearn.io.outputs import Output
from cdlearn.methods.adapters.foreign import adapted, unwrapped
from cdlearn.methods.anchored.calibration import anchors_needed, groups_needed
from cdlearn.model import validation_tables
from cdlearn.model.findings import on_coverage, scores_of_labels
from cdlearn.model.own_items import OwnItems
from cdlearn.model.predictor import Predictor
from cdlearn.model.storage import ModelCard
from cdlearn.model.validation import LEVEL, Fold, Validation
from cdlearn.render.colours import BLUE, GREY, INK, LIGHT_GREY, RED
from cdlearn.render.figure import Figure, panels, styled, title_panel
from cdlearn.render.page import render_page, render_paragraphs, unfolded, write_item
from cdlearn.render.table import Table, number
from cdlearn.training.fitting import use_raw_inputs

# Which columns a model relies on, found by shuffling each among the held-out rows.

MOST_SHUFFLED = 60
SHUFFLED_ROWS = 300


def importance(validation: Validation) -> pd.Series:
    """Return how much the labels' mean error grows when a column is shuffled, largest first.

    It is empty if there is only one column.
    """
    folds = [(fold, fold.predictor) for fold in validation.folds if fold.predictor]
    columns = _columns_to_shuffle(validation, validation.folds[0])
    if len(columns) < 2:
        return pd.Series(dtype=float)
    rng = np.random.default_rng(0)
    values = validation.labels
    growths = defaultdict(list)
    for fold, predictor in folds:
        places = np.flatnonzero(np.isin(values.rows, fold.split.test))
        places = rng.permutation(places)[:SHUFFLED_ROWS]
        if not len(places):
            continue
        X = predictor.inputs_of(filled_from(validation.data, fold.split.train))
        places = np.tile(places, max(1, SHUFFLED_ROWS // len(folds) // len(places)))
        true = values.true[places]
        unshuffled_errors = np.abs(values.predicted[places] - true)
        for name, features in columns.items():
            shuffled = X[values.rows[places]]
            shuffled[:, features] = rng.permutation(shuffled[:, features])
            errors = np.abs(_predict(validation, predictor, shuffled) - true)
            growths[name].append(errors - unshuffled_errors)
    means = {name: np.nanmean(np.concatenate(parts)) for name, parts in growths.items()}
    return pd.Series(means, dtype=float).sort_values(ascending=False, kind="stable")


def _predict(validation: Validation, predictor: Predictor, X: Array) -> Array:
    if not validation.is_absolute:
        return predictor.shares(X)
    return validation.units.in_units(predictor.concentrations(X)[:, :-1])


def _columns_to_shuffle(validation: Validation, fold: Fold) -> dict[str, list[int]]:
    """Return the features behind each column.

    Of very many, those that correlate most with a label in training.
    """
    data = validation.data
    takes_raw_inputs = validation.first_predictor.estimator.abilities.takes_raw_inputs
    if takes_raw_inputs:
        data = use_raw_inputs(data, fold.split)
    column_of = {feature: raw.name for raw in data.raw_columns for feature in raw.feature_names}
    for name, levels in (data.categories or {}).items():
        column_of |= dict.fromkeys(indicator_names(name, levels), name)
    features_of = defaultdict(list)
    for place, feature in enumerate(
        data.feature_names or [f"x{n + 1}" for n in range(data.X.shape[1])]
    ):
        features_of[column_of.get(feature, feature)].append(place)
    if takes_raw_inputs:  # texts have no correlation, and come last
        names = list(features_of)[-MOST_SHUFFLED:]
    else:
        rows = fold.split.train
        targets = np.column_stack([data.D, np.nan_to_num(known_backgrounds(data))])[rows]
        strength = np.abs(standardised(data.X[rows]).T @ standardised(targets)).max(axis=1)
        names = sorted(features_of, key=lambda name: -strength[features_of[name]].max())
    return {name: features_of[name] for name in names[:MOST_SHUFFLED]}


TITLE = "How good is the model?"
_MOST_PANELS = 40
_MOST_FEATURES = 15
_MOST_INTERVALS = 50
_PAGE_WIDTH = 10.6  # inches


def report_output(
    path: str | Path, inputs: Iterable[str | Path | None] = (), force: bool = False
) -> Output:
    """Return the file to write a report in, or say why this name will not do."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(
            f"The report is a web page. Name it {Path(path).with_suffix('.html')}, for instance."
        )
    title = f"<title>{TITLE} ".encode()
    return Output(path, "report", inputs, force, is_ours=lambda page: title in page.read_bytes())


def write_report(
    output: Output, validation: Validation | None, items: OwnItems | None, card: ModelCard
) -> None:
    """Write the page. The findings that warn are set apart at its top."""
    checked = validation or items
    assert checked
    data = checked.data
    findings = card.origin.findings
    about = f"The data has {size_in_words(len(data.X), data.X.shape[1], card.n_labels)}."
    if validation:
        about += (
            f" The figures for new items come from {validation.scheme}, so no item was predicted "
            "by a model that had seen it. The saved model is trained on all items."
        )
    with styled(), TemporaryDirectory() as folder:

        def html(name: str, item: Table | Figure | None) -> str:
            return "" if item is None else unfolded(write_item(item, name, Path(folder)))

        sections = {}
        if validation:
            sections["Each label"] = html("labels", validation_tables.label_table(validation))
            sections["Each label"] += html(
                "yardsticks", validation_tables.yardstick_table(validation)
            )
        if items and items.was_checked:
            sections["Your own items"] = html("own_items", validation_tables.own_items_table(items))
        methods = [card.origin.methods_paragraph, *card.origin.references]
        sections["Methods, for your paper"] = render_paragraphs(methods)
        if data.raters:
            sections["Raters"] = html("raters", validation_tables.raters_table(data))
        if validation:
            intervals = html("intervals", _intervals(validation))
            sections |= {
                "Intervals": intervals or render_paragraphs([_why_no_intervals(validation)]),
                "Items": html("worst_items", validation_tables.worst_items(validation)),
                "Features": html("features", _importance(validation)),
                "For researchers of label distributions": write_item(
                    validation_tables.metrics_table(validation, "This model"),
                    "metrics",
                    Path(folder),
                ),
            }
        main_figure = html("predicted_against_true", _scatter(validation)) if validation else ""
    overall = [_overall(validation)] if validation else []
    page = render_page(
        title=TITLE,
        warning=" ".join(note.line for note in findings if note.is_warning),
        findings=[*overall, *(note for note in findings if not note.is_warning)],
        main_figure=main_figure,
        about=about,
        sections={title: body for title, body in sections.items() if body},
        footer=" ".join(note for note in data.notes if not note.is_warning),
    )
    output.write(page.encode())


def _overall(validation: Validation) -> str:
    means = scores_of_labels(validation).mean(numeric_only=True)
    data = validation.data
    source = f" in {data.source}" if data.source else ""
    scale = ""
    if validation.is_absolute and validation.units.scale:
        scale = f", on a scale from {validation.units.scale_in_words()}"
    return (
        f"The model predicts {listing(label_names(data), 8)}{source}{scale}. "
        f"On {counted(len(validation.labels.rows), 'item')} that it had not seen, it misses "
        f"a label by {means['mae']:.3g} on average, in {validation.unit}, and its predictions "
        f"correlate {number(means['correlation'], 2)} with the truth. Always guessing the training "
        f"mean misses by {means['training_mean_mae']:.3g}."
    )


def _why_no_intervals(validation: Validation) -> str:
    estimator = validation.first_predictor.estimator
    regressor = getattr(unwrapped(estimator), "regressor_", None)
    if regressor is None or not adapted(regressor).abilities.gives_held_out_errors:
        return "This method gives no intervals. The default one does."
    if not validation.units.has_units:
        return (
            on_coverage(validation) or "Without a scale or a whole there are no ratings to bound."
        )
    needed = anchors_needed(LEVEL)
    return (
        f"{LEVEL:.0%} intervals take {needed} rated items, from {groups_needed(LEVEL)} groups if "
        "there are groups. Some of the fits that checked the model had fewer, so intervals were "
        "not checked. The saved model gives them if it has that many."
    )


def _label_panels(validation: Validation, height: float, width: float) -> tuple[Any, list[Any]]:
    """Return a canvas, and axes for each label that is shown."""
    count = min(validation.labels.true.shape[1], _MOST_PANELS)
    n_rows = math.ceil(count / (_PAGE_WIDTH // width))
    canvas, grid = panels(n_rows, math.ceil(count / n_rows), width, height)
    for axes in grid.flat[count:]:
        axes.set_axis_off()
    return canvas, list(grid.flat[:count])


def _scatter(validation: Validation) -> Figure:
    labels = validation.labels
    scores = scores_of_labels(validation)
    canvas, all_axes = _label_panels(validation, height=2.35, width=2.1)
    for place, axes in enumerate(all_axes):
        true, predicted = labels.true[:, place], labels.predicted[:, place]
        ends = np.nanmin([true, predicted]), np.nanmax([true, predicted])
        margin = 0.05 * (ends[1] - ends[0]) or 0.05
        limits = ends[0] - margin, ends[1] + margin
        is_crowded = len(true) > 500
        axes.axline((ends[0], ends[0]), slope=1, color=GREY, linewidth=0.8)
        axes.scatter(
            true,
            predicted,
            s=5 if is_crowded else 10,
            color=BLUE,
            alpha=0.35 if is_crowded else 0.6,
            linewidths=0,
            rasterized=is_crowded,
        )
        axes.set(xlim=limits, ylim=limits, aspect="equal")
        axes.locator_params(nbins=4)
        title_panel(
            axes, scores.at[place, "label"], f"r = {number(scores.at[place, 'correlation'], 2)}"
        )
    canvas.supxlabel(f"True, in {validation.unit}", fontsize=9)
    canvas.supylabel("Predicted", fontsize=9)
    caption = (
        "Each point is a held-out item, which a perfect model would put on the line. A cloud that "
        "is flatter than the line shows how the predictions shrink towards the mean."
    )
    if len(scores) > _MOST_PANELS:
        caption += f" The first {_MOST_PANELS} labels are shown."
    return Figure("Predicted against true", caption, canvas)


def _intervals(validation: Validation) -> Figure | None:
    if validation.limits is None or validation.hits is None:
        return None
    labels = validation.labels
    scores = scores_of_labels(validation)
    canvas, all_axes = _label_panels(validation, height=2.1, width=3.4)
    for place, axes in enumerate(all_axes):
        known = np.flatnonzero(np.isfinite(labels.true[:, place]))
        order = known[np.argsort(labels.predicted[known, place])]
        shown = order[:: max(1, math.ceil(len(order) / _MOST_INTERVALS))]
        places = np.arange(len(shown))
        axes.vlines(places, *validation.limits[shown, :, place].T, color=LIGHT_GREY, linewidth=2.5)
        axes.plot(places, labels.predicted[shown, place], color=BLUE, linewidth=1)
        colours = np.where(validation.hits[shown, place] == 1, INK, RED)
        axes.scatter(places, labels.true[shown, place], s=6, c=colours, zorder=3)
        axes.set_xticks([])
        title_panel(axes, f"{scores.at[place, 'label']}: {scores.at[place, 'coverage']:.0%} within")
    canvas.supxlabel("Held-out items, in the order of their predictions", fontsize=9)
    canvas.supylabel(validation.unit.capitalize(), fontsize=9)
    caption = (
        f"{on_coverage(validation)} Bars are intervals, the line is the prediction, and points are "
        f"the truth, in orange where it lies outside. At most {_MOST_INTERVALS} items are drawn, "
        "at even steps. The shares count all."
    )
    return Figure(f"{LEVEL:.0%} intervals for the ratings", caption, canvas)


def _importance(validation: Validation) -> Figure | None:
    growth = importance(validation)
    if growth.empty:
        return None
    shown = growth.head(_MOST_FEATURES)
    canvas, grid = panels(1, 1, 6, 0.8 + 0.22 * len(shown))
    axes = grid[0, 0]
    axes.barh(range(len(shown)), shown, 0.7, color=BLUE)
    axes.set_yticks(
        range(len(shown)), [name if len(name) <= 40 else f"{name[:39]}…" for name in shown.index]
    )
    axes.invert_yaxis()
    axes.set_xlabel(f"Growth of the mean absolute error, in {validation.unit}")
    caption = (
        "How much the labels' mean error grows when one column is shuffled among the held-out "
        "items. A category, a text or a picture is one column, however many features it gives. "
        "Columns that say the same thing share the credit, and none of this shows a cause."
    )
    if len(growth) > len(shown):
        caption += f" The {len(shown)} that matter most are shown."
    if len(growth) == MOST_SHUFFLED:
        caption += f" The {MOST_SHUFFLED} columns that correlate most with a label were tried."
    return Figure("Which features matter", caption, canvas)
