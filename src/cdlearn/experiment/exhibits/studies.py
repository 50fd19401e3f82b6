"""Tables and figures of the studies, and of convergence."""

from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from cdlearn._utils.arrays import Array
from cdlearn.comparison.design import SCORE_COLUMNS, TableStyle
from cdlearn.comparison.scores import Comparison, equal_scores_note, summarise
from cdlearn.comparison.tables import counts, one_metric
from cdlearn.errors import counted, in_a_sentence
from cdlearn.experiment.results import Results, StudyScores
from cdlearn.experiment.studies import UNDAMAGED
from cdlearn.render.colours import BLUE, COLOURS, FURTHER_COLOURS, SKY
from cdlearn.render.figure import Figure, column_panels, panels, plain_log_ticks, title_panel
from cdlearn.render.table import Best, Table, number

# The ablation table: a method beside variants of it.


def ablation_table(results: Results, name: str) -> Table:
    """Tabulate the lead metric of each variant, tested against the full method.

    The CSV has every main metric, with its spread.
    """
    ablation = StudyScores(results, name)
    comparison = _comparison(ablation)
    shown = one_metric(comparison, comparison.lead_metric, spreads=False)
    title = f"Ablation of {comparison.titles.method(comparison.control)}: {shown.title}"
    return replace(shown, title=title, data=ablation.tidy())


def ablation_findings(results: Results, name: str) -> str:
    """Say on how many data sets the full method beats each variant."""
    comparison = _comparison(StudyScores(results, name))
    titles = comparison.titles
    outcomes = [
        f"against ‘{titles.method(variant)}’ it wins on {win}, ties on {tie} and loses on {loss}"
        for variant, win, tie, loss in counts(comparison, comparison.lead_metric).itertuples()
    ]
    return (
        f"We test the full method's {titles.metric(comparison.lead_metric)} on "
        f"{counted(len(comparison.datasets), 'data set')}: {'; '.join(outcomes)}. "
        f"{equal_scores_note(comparison.scores, titles.methods)}"
    ).strip()


def _comparison(ablation: StudyScores) -> Comparison:
    results = ablation.results
    full, *variants = ablation.study.variants
    method = results.titles.method(full.method)
    titles = {full.id: method} | {variant.id: variant.labels["variant"] for variant in variants}
    design = replace(
        results.design,
        datasets=list(ablation.study.datasets),
        ranked=ablation.study.ids,
        references=[],
        control=full.id,
        paired_test=results.design.interval_test,
        titles=replace(results.titles, methods=titles),
        style=TableStyle(digits=results.design.style.digits),
    )
    scores = ablation.scores[SCORE_COLUMNS]
    fractions = ablation.scores.groupby("dataset")["test_fraction"].mean()
    changes = "; ".join(
        f"‘{titles[variant.id]}’ has "
        + ", ".join(f"{key} = {value}" for key, value in variant.changes.items())
        for variant in variants
    )
    notes = [
        f"The variants, each tuned anew: {changes}.",
        equal_scores_note(scores, titles),
        ablation.reuse_note,
    ]
    return Comparison(
        **vars(design),
        scores=scores,
        summaries=summarise(scores, design),
        test_fractions={key: None if pd.isna(value) else value for key, value in fractions.items()},
        note=" ".join(filter(None, notes)),
    )


# How the scores change when the training data is damaged.

_AXES = {
    "noise": "Noise in the training labels",
    "missing": "Share of missing degrees",
    "fraction": "Share of the training rows",
}
_HEADINGS = {"noise": "Noise", "missing": "Missing", "fraction": "Rows"}
_DEFINITIONS = {
    "noise": (
        "Gaussian noise of this standard deviation is added to each training degree, and each row "
        "is then replaced by the nearest distribution."
    ),
    "missing": (
        "Each training degree is set to 0 with this probability. A method that takes the mask of "
        "those degrees gets it; for the others, each row is renormalised."
    ),
    "fraction": "A random share of the training rows is kept.",
}
_FOR_ALL = "All methods get the same damaged rows, and are tuned on them. Test rows stay clean."
_MARKERS = "os^vD<>pPX"


def robustness_figure(results: Results, name: str, kind: str) -> Figure:
    """Draw each method's lead metric against the level of one kind of damage."""
    robustness = StudyScores(results, name)
    variants = [one for one in robustness.study.variants if one.labels["damage"] == kind]
    methods = list(dict.fromkeys(variant.method for variant in variants))
    legend_inches = 0.15 * (len(methods) // 3 + 1)
    canvas, all_axes = column_panels(len(robustness.panels), 1.4, legend_inches)
    for axes, (title, datasets) in zip(all_axes, robustness.panels.items(), strict=True):
        looks = zip(cycle([*COLOURS, *FURTHER_COLOURS]), cycle(_MARKERS))
        for method, (colour, marker) in zip(_control_first(results, methods), looks, strict=False):
            own = [variant for variant in variants if variant.method == method]
            levels = [variant.labels["level"] for variant in own]
            is_control = method == results.design.control
            axes.errorbar(
                levels,
                [robustness.mean(variant, datasets) for variant in own],
                [robustness.spread(variant, datasets) for variant in own],
                elinewidth=0.6,
                capsize=1.5,
                color=colour,
                marker=marker,
                markersize=3,
                linewidth=1.6 if is_control else 0.8,
                zorder=3 if is_control else 2,
            )
        axes.set_xticks(levels, [f"{level:g}" for level in levels])
        axes.ticklabel_format(axis="y", useOffset=False)
        axes.set_title(title, fontsize=8, wrap=True)
    canvas.supxlabel(_AXES[kind], fontsize=8)
    canvas.supylabel(robustness.metric_title, fontsize=8)
    canvas.legend(
        all_axes[0].containers,
        [results.titles.method(method) for method in _control_first(results, methods)],
        loc="outside upper center",
        ncols=3,
        fontsize=7,
        columnspacing=1,
        labelspacing=0.25,
    )
    mean = robustness.describe_mean(len(robustness.panels) < len(robustness.study.datasets))
    return Figure(
        _AXES[kind],
        f"{mean}. Bars are one standard deviation over the splits. {_DEFINITIONS[kind]} {_FOR_ALL}",
        canvas,
    )


def robustness_findings(results: Results, name: str) -> str:
    """Say for each kind of damage what its worst level does to the control, and who is best."""
    robustness = StudyScores(results, name)
    design = results.design
    datasets = list(robustness.study.datasets)
    best_of = max if design.higher_is_better[design.lead_metric] else min
    sentences = []
    for kind in robustness.study.values_of("damage"):
        variants = [one for one in robustness.study.variants if one.labels["damage"] == kind]
        means: dict[float, dict[str, float]] = {}
        for variant in variants:
            at_level = means.setdefault(variant.labels["level"], {})
            at_level[variant.method] = robustness.mean(variant, datasets)
        levels = sorted(means, key=lambda level: abs(level - UNDAMAGED[kind]))
        mildest, worst = means[levels[0]], means[levels[-1]]
        method = _control_first(results, list(worst))[0]
        best = best_of(worst, key=worst.__getitem__)
        score = f"the {design.titles.metric(design.lead_metric)} of {design.titles.method(method)}"
        if len(levels) > 1:
            sentence = (
                f"As the {_AXES[kind].lower()} goes from {levels[0]:g} to {levels[-1]:g}, {score} "
                f"goes from {number(mildest[method])} to {number(worst[method])}"
            )
        else:
            sentence = (
                f"With the {_AXES[kind].lower()} at {levels[0]:g}, {score} is "
                f"{number(worst[method])}"
            )
        if best != method:
            sentence += f", where {design.titles.method(best)} is best, at {number(worst[best])}"
        elif len(worst) > 1:
            sentence += f", which is the best of the {len(worst)} methods"
        sentences.append(f"{sentence}.")
    return " ".join(sentences)


def sweep_findings(results: Results, name: str) -> str:
    """Say between which scores a sweep runs, and at which points."""
    sweep = StudyScores(results, name)
    design = results.design
    datasets = list(sweep.study.datasets)
    ordered = sorted(sweep.study.variants, key=lambda variant: sweep.mean(variant, datasets))
    low, high = (
        f"{number(sweep.mean(variant, datasets))} at "
        + in_a_sentence([f"{key} = {shown_value(value)}" for key, value in variant.changes.items()])
        for variant in (ordered[0], ordered[-1])
    )
    over = f", over {len(datasets)} data sets," if len(datasets) > 1 else ""
    return f"Its {design.titles.metric(design.lead_metric)}{over} runs from {low} to {high}."


def _control_first(results: Results, methods: list[str]) -> list[str]:
    return sorted(methods, key=lambda method: method != results.design.control)


def robustness_table(results: Results, name: str) -> Table:
    """Tabulate the lead metric, averaged over the data sets. The CSV has every set and metric."""
    robustness = StudyScores(results, name)
    datasets = list(robustness.study.datasets)
    columns: dict[str, dict[str, float]] = {"Clean": {}}
    for variant in robustness.study.variants:
        kind, level = variant.labels["damage"], variant.labels["level"]
        heading = "Clean" if level == UNDAMAGED[kind] else f"{_HEADINGS[kind]} {level:g}"
        columns.setdefault(heading, {})[variant.method] = robustness.mean(variant, datasets)
    columns = {heading: means for heading, means in columns.items() if means}
    best_of = max if results.design.higher_is_better[results.design.lead_metric] else min
    rows = []
    for method in next(iter(columns.values())):
        row = [results.titles.method(method)]
        for means in columns.values():
            cell = number(means[method])
            row.append(Best(cell) if means[method] == best_of(means.values()) else cell)
        rows.append(row)
    definitions = [
        f"{_HEADINGS[kind]}: {_DEFINITIONS[kind]}" for kind in robustness.study.values_of("damage")
    ]
    lead = f"{robustness.describe_mean(len(datasets) > 1)}, with the best in bold."
    caption = " ".join([lead, *definitions, _FOR_ALL, robustness.reuse_note])
    return Table("Robustness", caption, robustness.tidy(), ["Method", *columns], rows)


# The sweeps of `sweeps`, sized for a column: a curve for one setting, and a heat map for two.

_MOST_NUMBERED_COLUMNS = 6


def sensitivity_figure(results: Results, name: str) -> Figure:
    """Draw the lead metric at each point of a sweep. The values are evenly spaced."""
    sweep = StudyScores(results, name)
    settings = list(sweep.study.variants[0].changes)
    ticks = [list(map(shown_value, sweep.study.values_of(setting))) for setting in settings]
    is_map = len(settings) == 2
    canvas, all_axes = column_panels(len(sweep.panels), 1.45 if is_map else 1.25, 0.2)
    for axes, (title, datasets) in zip(all_axes, sweep.panels.items(), strict=True):
        means = np.array([sweep.mean(variant, datasets) for variant in sweep.study.variants])
        if is_map:
            is_better_high = results.design.higher_is_better[results.design.lead_metric]
            _heat_map(axes, means.reshape(len(ticks[0]), -1), is_better_high, len(all_axes) == 1)
            axes.set_yticks(range(len(ticks[0])), ticks[0])
        else:
            axes.plot(means, color=BLUE, marker="o", markersize=3)
            axes.ticklabel_format(axis="y", useOffset=False)
        is_crowded = len("".join(ticks[-1])) > (40 if len(all_axes) == 1 else 12)
        axes.set_xticks(range(len(ticks[-1])), ticks[-1], rotation=90 if is_crowded else 0)
        axes.set_title(title, fontsize=8, wrap=True)
    canvas.supxlabel(settings[-1], fontsize=8)
    canvas.supylabel(settings[0] if is_map else sweep.metric_title, fontsize=8)
    caption = sweep.describe_mean(len(sweep.panels) < len(sweep.study.datasets))
    caption += ". Lighter is better." if is_map else "."
    return Figure(_title(sweep), f"{caption} {_caveats(sweep)}", canvas)


def _heat_map(axes: Any, means: Array, is_better_high: bool, is_wide: bool) -> None:
    """Write the scores in the cells where there is room, and else give a colour bar."""
    image = axes.imshow(
        means, cmap="viridis" if is_better_high else "viridis_r", aspect="auto", origin="lower"
    )
    axes.spines[:].set_visible(False)
    if not is_wide or max(means.shape) > _MOST_NUMBERED_COLUMNS:
        bar = axes.figure.colorbar(image, ax=axes, aspect=15, pad=0.03, format="%.3g")
        bar.ax.tick_params(labelsize=7, length=2, pad=1)
        bar.outline.set_visible(False)
        return
    for (row, column), mean in np.ndenumerate(means):
        is_light = image.to_rgba(mean)[1] > 0.6
        ink = "black" if is_light else "white"
        axes.text(column, row, number(mean), ha="center", va="center", fontsize=7, color=ink)


def sensitivity_table(results: Results, name: str) -> Table:
    """Tabulate what the figure shows. The CSV has every data set and main metric."""
    sweep = StudyScores(results, name)
    settings = list(sweep.study.variants[0].changes)
    rows = [
        [
            *map(shown_value, variant.changes.values()),
            *(number(sweep.mean(variant, datasets)) for datasets in sweep.panels.values()),
        ]
        for variant in sweep.study.variants
    ]
    caption = sweep.describe_mean(len(sweep.panels) < len(sweep.study.datasets))
    header = [*settings, *sweep.panels]
    return Table(
        _title(sweep), f"{caption}. {_caveats(sweep)}", sweep.tidy(), header, rows, len(settings)
    )


def _title(sweep: StudyScores) -> str:
    first = sweep.study.variants[0]
    method = sweep.results.titles.method(first.method)
    return f"{method} at each value of {' and '.join(first.changes)}"


def _caveats(sweep: StudyScores) -> str:
    return f"These are test scores. {sweep.equal_points_note}".strip()


# How the scores depend on the one setting of `sweep`, for every data set and main metric.

_CAVEAT = (
    "These are test scores, so do not choose the setting from them: tuning chooses on training "
    "rows."
)


def _summary(results: Results, name: str) -> tuple[str, str, list[Any], pd.DataFrame]:
    """Return a sweep's title, its setting, that setting's values, and its summarised scores."""
    sweep = StudyScores(results, name)
    first = sweep.study.variants[0]
    (setting,) = first.changes
    summary = (
        sweep.scores.groupby(["dataset", "metric", "method"], sort=False)["value"]
        .agg(["mean", "std"])
        .droplevel(2)
    )
    title = f"{results.titles.method(first.method)} at each value of {setting}"
    return title, setting, sweep.study.values_of(setting), summary


def _sweep_curve(summary: pd.DataFrame, dataset: str, metric: str) -> pd.DataFrame:
    return summary[summary.index.isin([(dataset, metric)])]


def sweep_figure(results: Results, name: str) -> Figure:
    """Draw each main metric against the swept setting."""
    title, setting, values, summary = _summary(results, name)
    design = results.design
    is_numeric = all(type(value) in (int, float) for value in values)
    places = np.array(values if is_numeric else range(len(values)), dtype=float)
    order = np.argsort(places)
    positive = places[places > 0]
    is_logarithmic = (
        is_numeric
        and places.min() >= 0
        and len(positive) > 1
        and positive.max() >= 20 * positive.min()
    )
    canvas, grid = panels(
        len(design.datasets), len(design.main_metrics), 1.9 + 1 / len(design.main_metrics), 1.7
    )
    for dataset, row in zip(design.datasets, grid, strict=True):
        row[0].set_ylabel(results.titles.dataset(dataset), wrap=True)
        for metric, axes in zip(design.main_metrics, row, strict=True):
            mean, spread = _sweep_curve(summary, dataset, metric).fillna(0).to_numpy()[order].T
            axes.fill_between(
                places[order], mean - spread, mean + spread, color=BLUE, alpha=0.18, linewidth=0
            )
            axes.plot(places[order], mean, color=BLUE, marker="o", markersize=3.5)
            axes.ticklabel_format(axis="y", useOffset=False)
            if is_logarithmic and places.min() > 0:
                axes.set_xscale("log")
                plain_log_ticks(axes.xaxis)
            elif is_logarithmic or not is_numeric:
                if is_logarithmic:  # with room for zero
                    axes.set_xscale("symlog", linthresh=positive.min())
                    axes.set_xlim(-0.3 * positive.min(), 1.5 * positive.max())
                axes.set_xticks(
                    places, list(map(shown_value, values)), rotation=45 if len(values) > 4 else 0
                )
                axes.minorticks_off()
    for metric, column in zip(design.main_metrics, grid.T, strict=True):
        title_panel(column[0], results.titles.metric(metric, design.higher_is_better[metric]))
        column[-1].set_xlabel(setting)
    return Figure(
        title, f"The mean over splits, in a band of one standard deviation. {_CAVEAT}", canvas
    )


def sweep_table(results: Results, name: str) -> Table:
    """Tabulate each main metric at each value of the swept setting."""
    title, setting, values, summary = _summary(results, name)
    design = results.design
    titles = results.titles
    digits = results.design.style.digits
    records = []
    rows = []
    for dataset in design.datasets:
        curves = {
            metric: _sweep_curve(summary, dataset, metric).to_numpy()
            for metric in design.main_metrics
        }
        for place, value in enumerate(values):
            records += [
                (dataset, setting, shown_value(value), metric, *curve[place])
                for metric, curve in curves.items()
            ]
            cells = [
                [number(x, 4 if digits is None else digits) for x in c[place] if pd.notna(x)]
                for c in curves.values()
            ]
            rows.append([titles.dataset(dataset), shown_value(value), *map(" ± ".join, cells)])
    data = pd.DataFrame(records, columns=["dataset", "setting", "value", "metric", "mean", "std"])
    header = [
        "Data set",
        setting,
        *(titles.metric(m, design.higher_is_better[m]) for m in design.main_metrics),
    ]
    equal = StudyScores(results, name).equal_points_note
    caption = f"Mean ± standard deviation over splits. {_CAVEAT} {equal}".strip()
    return Table(title, caption, data, header, rows, 2)


def shown_value(value: Any) -> str:
    """Write a setting's value for a table or an axis."""
    return f"{value:.12g}" if isinstance(value, float) else str(value)


# Training curves, sized for a column.

CONVERGENCE_TITLE = "Convergence"


def convergence_figure(results: Results) -> Figure:
    """Draw the training loss of each split's final fit."""
    panels = results.drawn_curves()
    canvas, all_axes = column_panels(max(len(panels), 1), 1.2 if panels else 0.3, 0.2)
    if not panels:
        all_axes[0].set_axis_off()
        all_axes[0].text(0.5, 0.5, "No fit has a training curve.", ha="center", va="center")
        advice = (
            "A method has one if it keeps a `loss_curve_`, or is a LightningModule. Reused "
            "scores have none."
        )
        return Figure("No training curves", advice, canvas)
    titles = results.titles
    methods = list(dict.fromkeys(method for _, method in panels))
    for axes, (dataset, method) in zip(all_axes, panels, strict=True):
        first, *others = (record.loss_by_step for record in results.fits(dataset, method))
        for curve in filter(len, others):
            axes.plot(*curve.T, color=SKY, linewidth=0.5, alpha=0.6)
        axes.plot(*first.T, color=BLUE, linewidth=1.2)
        axes.ticklabel_format(axis="y", useOffset=False)
        axes.xaxis.get_major_locator().set_params(integer=True, nbins=4)
        whose = f"{titles.method(method)}\n" if len(methods) > 1 else ""
        axes.set_title(whose + titles.dataset(dataset), fontsize=8, wrap=True)
    canvas.supxlabel("Iteration or epoch", fontsize=8)
    canvas.supylabel("Training loss", fontsize=8)
    caption = (
        f"The training loss of {', '.join(map(titles.method, methods))} with the chosen settings. "
        "The dark line is the first split, and the light ones are the others."
    )
    n_shown = len({dataset for dataset, _ in panels})
    if n_shown < len(results.design.datasets):
        caption += f" It shows {n_shown} of the {len(results.design.datasets)} data sets."
    return Figure(CONVERGENCE_TITLE, caption, canvas)
