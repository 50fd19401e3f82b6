"""Figures and tables on the predicted background itself."""

import numpy as np
import pandas as pd
from matplotlib.image import imread

from cdlearn.evaluation.protocol import HIDDEN_NOTE
from cdlearn.evaluation.results import Results
from cdlearn.evaluation.scoring import score, spearman
from cdlearn.reporting.figure import BLUE, COLOURS, GREY, INK, Figure, panels, title_panel
from cdlearn.reporting.names import Names, metric_title
from cdlearn.reporting.sections import Items
from cdlearn.reporting.table import Table

_MOST_POINTS = 1200


def background_items(results: Results, names: Names) -> Items:
    config, items = results.config, list[Table | Figure]()
    dataset = (
        config["showcase"]["dataset"] if config["showcase"]["dataset"] in config["datasets"] else config["datasets"][0]
    )
    methods = [method for method in config["showcase"]["methods"] if method in results.methods] or results.methods[:1]
    items += [
        example_figure(results, dataset, methods, names),
        scatter_figure("background", results, [dataset], methods, names),
    ]
    others = [name for name in config["datasets"] if name != dataset and HIDDEN_NOTE not in results.data(name).notes]
    if others:
        items.append(scatter_figure("background_other_sets", results, others[:6], methods, names))
    if config["anchor_curve"]["datasets"] and config["anchor_curve"]["methods"]:
        items += anchor_curve(results, names)
    return items + coverage_table(results, names)


def example_figure(results: Results, dataset: str, methods: list[str], names: Names) -> Figure:
    """The paper's Figure 4, for an item chosen by rule rather than by eye."""
    outcomes = [next(results.outcomes(dataset, method)) for method in methods]
    errors = np.abs(outcomes[0].truth - outcomes[0].prediction).max(axis=1)
    item = np.argsort(errors, kind="stable")[len(errors) // 2]
    bars = [("Truth", outcomes[0].truth[item], "#BDBDBD")]
    bars += [
        (names.method(m), o.prediction[item], colour) for m, o, colour in zip(methods, outcomes, COLOURS, strict=False)
    ]
    n_labels, picture = len(bars[0][1]) - 1, results.config["showcase"]["picture"]
    canvas, grid = panels(1, 2, 4.2, 2.7, width_ratios=[1, 2.6]) if picture else panels(1, 1, 6.6, 2.7)
    if picture:
        grid[0, 0].imshow(imread(picture), cmap="gray")
        grid[0, 0].set_axis_off()
    axes, width = grid[0, -1], 0.84 / len(bars)
    drawn = [
        axes.bar(np.arange(n_labels + 1) + (place - (len(bars) - 1) / 2) * width, values, width, color=colour)
        for place, (_, values, colour) in enumerate(bars)
    ]
    labels = results.data(dataset).label_names or [str(label + 1) for label in range(n_labels)]
    slant = {"rotation": 30, "ha": "right"} if n_labels > 7 else {}
    axes.set_xticks(range(n_labels + 1), [*labels, "background"], **slant)
    subject = f"{names.dataset(dataset)}, row {outcomes[0].rows[item] + 1}"
    axes.set(ylabel="Concentration", title=subject)
    axes.legend(drawn, [label for label, *_ in bars])
    caption = (
        f"{subject} (counting from 1): the test item of the first split on which {bars[1][0]} has its median "
        "Chebyshev error."
    )
    return Figure(
        "example", "One item", caption + (" The picture was supplied by the user." if picture else ""), canvas
    )


def scatter_figure(name: str, results: Results, datasets: list[str], methods: list[str], names: Names) -> Figure:
    shape = (1, len(methods)) if len(datasets) == 1 else (len(methods), len(datasets))
    size = 3.3 if len(datasets) == 1 else 2.7
    canvas, grid = panels(*shape, size, size + 0.25)
    for dataset, column in zip(datasets, grid if len(datasets) == 1 else grid.T, strict=True):
        pairs = [
            [(o.truth[:, -1], o.prediction[:, -1]) for o in results.outcomes(dataset, method)] for method in methods
        ]
        pooled = [np.hstack(splits) for splits in pairs]
        limits = np.min(pooled) - 0.02, np.max(pooled) + 0.02
        for axes, method, splits, points, colour in zip(column, methods, pairs, pooled, COLOURS, strict=False):
            axes.plot(limits, limits, color=GREY, linewidth=0.8, zorder=0)
            axes.scatter(*points[:, :: -(-points.shape[1] // _MOST_POINTS)], s=7, color=colour, alpha=0.4, linewidths=0)
            correlation = np.mean([spearman(*split) for split in splits])
            summary = f"Spearman {correlation:z.2f}, mean error {np.abs(points[0] - points[1]).mean():.3f}"
            axes.set(xlim=limits, ylim=limits, xlabel="True background")
            title_panel(axes, f"{names.method(method)} on {names.dataset(dataset)}", summary)
    for axes in grid[:, 0]:
        axes.set_ylabel("Predicted background")
    caption = (
        f"Test rows of all splits, thinned evenly to at most {_MOST_POINTS}; a perfect model lies on the diagonal. "
        "The correlation is the mean over splits."
    )
    return Figure(
        name,
        "Predicted against true background" + ("" if len(datasets) == 1 else ": other sets"),
        caption,
        canvas,
    )


def anchor_curve(results: Results, names: Names) -> Items:
    config, metrics = results.config, ["kl", "background_mae", "background_spearman"]
    datasets, methods = config["anchor_curve"]["datasets"], config["anchor_curve"]["methods"]
    counts = [str(config["method"][method].get("anchors", config["protocol"]["anchors"])) for method in methods]
    summary = results.score(datasets, methods).groupby(["dataset", "metric", "method"])["value"].agg(["mean", "std"])
    canvas, grid = panels(len(metrics), len(datasets), 2.3 + 0.8 / len(datasets), 1.7, sharex=True)
    for dataset, column in zip(datasets, grid.T, strict=True):
        title_panel(column[0], names.dataset(dataset))
        column[-1].set_xlabel("Anchors")
        for axes, metric in zip(column, metrics, strict=True):
            curve = summary.loc[dataset, metric].loc[methods]
            axes.errorbar(
                counts,
                curve["mean"],
                curve["std"].fillna(0),
                color=BLUE,
                marker="o",
                markersize=3.5,
                elinewidth=0.8,
            )
            if "train_mean" in results.methods and metric != "background_spearman":
                constant = np.mean(
                    [score(o.truth, o.prediction)[metric] for o in results.outcomes(dataset, "train_mean")]
                )
                axes.axhline(constant, color=INK, linestyle=":", linewidth=1, label=names.method("train_mean"))
            axes.set_ylim(bottom=min(0, curve["mean"].min()))
    for axes, metric in zip(grid[:, 0], metrics, strict=True):
        axes.set_ylabel(metric_title(metric).replace(" ", "\n"))
    if "train_mean" in results.methods:
        canvas.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper right")
    rows = [
        (
            dataset,
            count,
            *(summary.at[(dataset, metric, method), "mean"] for metric in ["chebyshev", *metrics]),
        )
        for dataset in datasets
        for method, count in zip(methods, counts, strict=True)
    ]
    data = pd.DataFrame(rows, columns=["dataset", "anchors", "chebyshev", *metrics])
    title, sees = (
        "Error against the number of anchors",
        "The model sees the rating scale and that many training backgrounds.",
    )
    return [
        Figure("anchor_curve", title, f"Mean ± standard deviation over splits. {sees}", canvas),
        Table.of("anchor_curve", title, f"Mean over splits. {sees}", data, names.datasets),
    ]


def coverage_table(results: Results, names: Names) -> Items:
    rows, curve = [], results.config["anchor_curve"]
    for dataset in results.config["datasets"]:
        for method in results.config["method"] if dataset in curve["datasets"] else results.methods:
            if all(record.interval.size for record in results.fits(dataset, method)):
                low, high, true = np.vstack(
                    [np.c_[o.interval, o.truth[:, -1]] for o in results.outcomes(dataset, method)]
                ).T
                rows.append((dataset, method, np.mean((low <= true) & (true <= high)), np.mean(high - low)))
    caption = (
        "The share of test rows whose true background lies in its 90% interval. Fewer than 20 anchors give no interval."
    )
    data = pd.DataFrame(rows, columns=["dataset", "method", "coverage", "mean_width"])
    return [Table.of("interval_coverage", "Intervals for the background", caption, data, names.all, 3)] if rows else []
