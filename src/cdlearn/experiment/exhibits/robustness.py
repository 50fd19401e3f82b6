"""How the scores change when the training data is damaged."""

from itertools import cycle

from cdlearn.experiment.results import Results
from cdlearn.experiment.studies import UNDAMAGED
from cdlearn.experiment.study_scores import StudyScores
from cdlearn.render.colours import COLOURS, FURTHER_COLOURS
from cdlearn.render.figure import Figure, column_panels
from cdlearn.render.table import Best, Table, number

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


def figure(results: Results, name: str, kind: str) -> Figure:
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
            axes.plot(
                levels,
                [robustness.mean(variant, datasets) for variant in own],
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
        all_axes[0].lines,
        [results.titles.method(method) for method in _control_first(results, methods)],
        loc="outside upper center",
        ncols=3,
        fontsize=7,
        columnspacing=1,
        labelspacing=0.25,
    )
    mean = robustness.describe_mean(len(robustness.panels) < len(robustness.study.datasets))
    return Figure(_AXES[kind], f"{mean}. {_DEFINITIONS[kind]} {_FOR_ALL}", canvas)


def _control_first(results: Results, methods: list[str]) -> list[str]:
    return sorted(methods, key=lambda method: method != results.design.control)


def table(results: Results, name: str) -> Table:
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
