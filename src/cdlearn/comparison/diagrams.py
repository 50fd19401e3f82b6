"""Figures of a comparison: critical-difference diagrams, average ranks and paired differences."""

import math
import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.figure import Figure as Canvas

from cdlearn.comparison.design import TESTS, Titles
from cdlearn.comparison.ranks import PostHoc
from cdlearn.comparison.scores import Comparison
from cdlearn.errors import listing
from cdlearn.render.colours import BLUE, GREY, INK, LIGHT_GREY, RED
from cdlearn.render.figure import Figure, panels, title_panel

_MOST_PANELS_IN_A_ROW = 5


def diagram(comparison: Comparison, metric: str) -> Figure:
    """Draw the critical-difference diagram of one metric."""
    result = comparison.post_hoc(metric, comparison.test)
    return critical_difference_diagram(comparison.titles.metric(metric), result, comparison.titles)


def critical_difference_diagram(title: str, result: PostHoc, titles: Titles) -> Figure:
    """Draw the average ranks on one axis, with bars that show the post-hoc test (Demšar 2006)."""
    order = result.average_ranks.sort_values(kind="stable")
    k = len(order)
    bars = result.bars()
    half = math.ceil(k / 2)
    top = 0.9 + 0.45 * max(len(bars), 1)
    bottom = top + half - 0.4
    canvas = Canvas(figsize=(max(3.4, 0.3 * k), 0.21 * (bottom + 3.4)))
    axes = canvas.add_axes((0, 0, 1, 1), xlim=(1, k), ylim=(bottom, -3.4))
    axes.set_axis_off()

    def line(x: Any, y: Any, **style: Any) -> None:
        style = {"color": INK, "linewidth": 0.9, **style}
        axes.plot(x, y, clip_on=False, **style)

    line([1, k], [0, 0])
    for tick in range(1, k + 1):
        line([tick, tick], [0, -0.25])
        axes.text(tick, -0.4, str(tick), ha="center", va="bottom")
    differing = set(result.pairs["second"][result.pairs["differs"]]) if result.control else set()
    for place, (method, rank) in enumerate(order.items()):
        on_left = place < half
        y = top + (place if on_left else k - 1 - place)
        edge = 1 - 0.03 * k if on_left else 1.03 * k
        colour = RED if method in differing else INK
        line([rank, rank, edge], [0, y, y], color=colour)
        name = titles.method(str(method))
        label = f"{name}  {rank:.2f} " if on_left else f" {rank:.2f}  {name}"
        weight = "bold" if method == result.control else "normal"
        axes.text(
            edge,
            y,
            label,
            ha="right" if on_left else "left",
            va="center",
            color=colour,
            weight=weight,
        )
    thick = {"color": BLUE, "linewidth": 3.2, "solid_capstyle": "round"}
    for level, bar in enumerate(bars):
        line([order[bar[0]] - 0.03, order[bar[-1]] + 0.03], [0.55 + 0.45 * level] * 2, **thick)

    details = f"{TESTS[result.test]}, α = {result.alpha:g}, {result.n_datasets} data sets"
    if (width := result.critical_difference) is not None:
        details += f", CD = {width:.4f}"
        if result.control is not None:
            line(
                np.clip([order[result.control] - width, order[result.control] + width], 1, k),
                [0.55] * 2,
                **thick,
            )
        if width <= k - 1:
            line([1, 1 + width], [-1.55] * 2, marker="|", markersize=5)
            axes.text(1 + width, -1.55, "  CD", va="center", fontsize=8)
    axes.text((1 + k) / 2, -3.1, title, ha="center", va="bottom", weight="bold")
    axes.text((1 + k) / 2, -2.25, details, ha="center", va="bottom", fontsize=8)
    if result.control:
        reading = (
            "The bar reaches one critical difference either side of "
            f"{titles.method(result.control)}. Methods in orange differ from it."
        )
    else:
        reading = "A bar joins methods among which no two differ significantly."
    if unjoined := listing(
        (" and ".join(map(titles.method, pair)) for pair in result.unjoined()), 6
    ):
        remark = f"No bar can show it, but these do not differ either: {unjoined}."
        axes.text(
            (1 + k) / 2,
            bottom + 0.3,
            textwrap.fill(remark, 80),
            ha="center",
            va="top",
            fontsize=7.5,
        )
        reading += f" {remark}"
    caption = f"Average ranks, best on the left. {details}. {reading}"
    return Figure(f"Critical-difference diagram for {title}", caption, canvas)


def average_ranks(comparison: Comparison) -> Figure:
    """Draw each method's average rank as a bar, with a panel for each main metric."""
    titles = comparison.titles
    metrics = comparison.main_metrics
    k = len(comparison.ranked)
    names = list(map(titles.method, comparison.ranked))
    rows = math.ceil(len(metrics) / _MOST_PANELS_IN_A_ROW)
    columns = math.ceil(len(metrics) / rows)
    canvas, grid = panels(rows, columns, 2.0 + _room_for(names, 0.6) / columns, 0.8 + 0.26 * k)
    for axes in grid.flat[len(metrics) :]:
        axes.set_visible(False)
    for axes, metric in zip(grid.flat, metrics, strict=False):
        averages = comparison.ranks(metric).mean()
        colours = [
            BLUE if method == comparison.control else LIGHT_GREY for method in averages.index
        ]
        bars = axes.barh(range(k), averages, 0.7, color=colours)
        axes.bar_label(bars, fmt="%.2f", padding=2, fontsize=8)
        title_panel(axes, titles.metric(metric))
        axes.set(xlabel="Average rank", xlim=(0, 1.3 * k), xticks=range(1, k + 1, 1 + k // 8))
        # Shared ticks would take longer to draw than all else.
        axes.set(ylim=(k - 0.4, -0.6), yticks=[])
    for axes in grid[:, 0]:
        axes.set_yticks(range(k), names)
    caption = f"Over {len(comparison.datasets)} data sets; shorter is better. The control is blue."
    return Figure("Average ranks", caption, canvas)


def _room_for(names: Iterable[str], least: float) -> float:
    """Inches beside the axes."""
    return max(least, 0.08 * max(map(len, names), default=0) - 0.6)


def paired_differences(comparison: Comparison) -> Figure:
    """Draw each method's difference from the control, with its interval, on each data set."""
    metric = comparison.lead_metric
    titles = comparison.titles
    differences = comparison.paired(metric)
    # Far-off references would squeeze the differences that matter into a line.
    candidates = comparison.ranked if len(comparison.ranked) > 1 else comparison.methods
    shown = [method for method in candidates if method != comparison.control]
    columns = min(3, len(comparison.datasets))
    n_rows = math.ceil(len(comparison.datasets) / columns)
    canvas, grid = panels(
        n_rows,
        columns,
        2.4 + _room_for(map(titles.method, shown), 1.2) / columns,
        0.9 + 0.17 * len(shown),
        sharey=True,
    )
    for axes, dataset in zip(grid.flat, comparison.datasets, strict=False):
        rows = differences[differences["dataset"] == dataset].set_index("method").loc[shown]
        colours = np.where((rows["low"] > 0) | (rows["high"] < 0), BLUE, GREY)
        axes.axvline(0, color=INK, linewidth=0.8)
        axes.hlines(range(len(shown)), rows["low"], rows["high"], colors=colours)
        axes.scatter(rows["difference"], range(len(shown)), s=14, c=colours)
        title_panel(axes, titles.dataset(dataset))
        axes.set(ylim=(len(shown) - 0.5, -0.5))
        axes.locator_params(axis="x", nbins=4)
    grid[0, 0].set_yticks(range(len(shown)), list(map(titles.method, shown)))
    for axes in grid.flat[len(comparison.datasets) :]:
        axes.set_axis_off()
    label = (
        f"{titles.metric(metric, comparison.higher_is_better[metric])}: each method minus "
        f"{titles.method(comparison.control)}"
    )
    canvas.supxlabel(label, fontsize=9)
    kind = comparison.interval_test
    caption = (
        f"{label}, with {kind} {1 - comparison.alpha:.0%} intervals. Blue where the interval "
        "excludes 0."
    )
    return Figure("Paired differences", caption, canvas)
