"""Figures of the predicted background itself."""

import math

import numpy as np
from matplotlib.image import imread

from cdlearn.experiment.results import Results
from cdlearn.metrics import background_spearman
from cdlearn.render.colours import COLOURS, GREY, LIGHT_GREY
from cdlearn.render.figure import Figure, panels, title_panel

_MOST_POINTS = 1200
_MOST_DATASETS = 6
_MOST_HIDDEN = 3


def example(results: Results) -> Figure:
    """The paper's Figure 4, for an item chosen by rule rather than by eye."""
    showcase = results.experiment.showcase
    titles = results.titles
    outcomes = [next(results.outcomes(showcase.dataset, method)) for method in showcase.methods]
    errors = np.abs(outcomes[0].truth - outcomes[0].prediction).max(axis=1)
    item = np.argsort(errors, kind="stable")[len(errors) // 2]
    bars = [(outcomes[0].truth[item], LIGHT_GREY)]
    bars += [
        (outcome.prediction[item], colour)
        for outcome, colour in zip(outcomes, COLOURS, strict=False)
    ]
    n_labels = outcomes[0].truth.shape[1] - 1
    if showcase.picture:
        (canvas, grid) = panels(1, 2, 4.2, 2.7, width_ratios=[1, 2.6])
    else:
        (canvas, grid) = panels(1, 1, 6.6, 2.7)
    if showcase.picture:
        grid[0, 0].imshow(imread(showcase.picture), cmap="gray")
        grid[0, 0].set_axis_off()
    axes = grid[0, -1]
    width = 0.84 / len(bars)
    drawn = [
        axes.bar(
            np.arange(n_labels + 1) + (place - (len(bars) - 1) / 2) * width,
            values,
            width,
            color=colour,
        )
        for place, (values, colour) in enumerate(bars)
    ]
    labels = results.data(showcase.dataset).label_names or [
        str(label + 1) for label in range(n_labels)
    ]
    slant = {"rotation": 30, "ha": "right"} if n_labels > 7 else {}
    axes.set_xticks(range(n_labels + 1), [*labels, "background"], **slant)
    subject = f"{titles.dataset(showcase.dataset)}, row {outcomes[0].rows[item] + 1}"
    axes.set(ylabel="Concentration", title=subject)
    axes.legend(drawn, ["Truth", *map(titles.method, showcase.methods)][: len(drawn)])
    caption = (
        f"{subject} (counting from 1): the test item of the first split on which "
        f"{titles.method(showcase.methods[0])} has its median Chebyshev error."
    )
    if showcase.picture:
        caption += " The picture was supplied by the user."
    return Figure("One item", caption, canvas)


def showcase_scatter(results: Results) -> Figure:
    """Draw the predicted background against the true one, on the showcase's data set."""
    return _scatters(
        results, "Predicted against true background", [results.experiment.showcase.dataset]
    )


def other_scatters(results: Results) -> Figure:
    """Draw the predicted background against the true one, on the other data sets.

    Sets whose background is only a hidden label are shown if there are no others.
    """
    others = [
        name for name in results.design.datasets if name != results.experiment.showcase.dataset
    ]
    if genuine := [name for name in others if not results.data(name).label_hidden]:
        return _scatters(
            results, "Predicted against true background: other sets", genuine[:_MOST_DATASETS]
        )
    return _scatters(
        results, "Predicted background against the hidden label: other sets", others[-_MOST_HIDDEN:]
    )


def _scatters(results: Results, title: str, datasets: list[str]) -> Figure:
    methods = results.experiment.showcase.methods
    titles = results.titles
    shape = (1, len(methods)) if len(datasets) == 1 else (len(methods), len(datasets))
    size = 3.3 if len(datasets) == 1 else 2.7
    canvas, grid = panels(*shape, size, size + 0.25)
    for dataset, column in zip(datasets, grid if len(datasets) == 1 else grid.T, strict=True):
        outcomes = [list(results.outcomes(dataset, method)) for method in methods]
        pooled = [
            np.hstack([(split.truth[:, -1], split.prediction[:, -1]) for split in splits])
            for splits in outcomes
        ]
        limits = np.min(pooled) - 0.02, np.max(pooled) + 0.02
        for axes, method, splits, points, colour in zip(
            column, methods, outcomes, pooled, COLOURS, strict=False
        ):
            axes.plot(limits, limits, color=GREY, linewidth=0.8, zorder=0)
            stride = math.ceil(points.shape[1] / _MOST_POINTS)
            axes.scatter(*points[:, ::stride], s=7, color=colour, alpha=0.4, linewidths=0)
            correlation = np.mean(
                [background_spearman(split.truth, split.prediction) for split in splits]
            )
            summary = (
                f"Spearman {correlation:z.2f}, mean error "
                f"{np.abs(points[0] - points[1]).mean():.3f}"
            )
            axes.set(xlim=limits, ylim=limits, xlabel="True background")
            title_panel(axes, f"{titles.method(method)} on {titles.dataset(dataset)}", summary)
    for axes in grid[:, 0]:
        axes.set_ylabel("Predicted background")
    caption = (
        f"Test rows of all splits, thinned evenly to at most {_MOST_POINTS}; a perfect model lies "
        "on the diagonal. The correlation is the mean over splits."
    )
    return Figure(title, caption, canvas)
