"""Exhibits on the background: its predictions, what anchors buy, and errors in ratings."""

import math

import numpy as np
import pandas as pd
from matplotlib.image import imread

from cdlearn.comparison.scores import Comparison
from cdlearn.datasets.dataset import label_schema
from cdlearn.experiment.results import Results
from cdlearn.experiment.settings import Experiment
from cdlearn.features.schema import LabelSchema
from cdlearn.metrics import background_spearman, kl
from cdlearn.render.colours import BLUE, COLOURS, GREY, INK, LIGHT_GREY
from cdlearn.render.figure import Figure, panels, title_panel
from cdlearn.render.table import Table

# Figures of the predicted background itself.

_MOST_POINTS = 1200
_MOST_DATASETS = 12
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
        title = "Predicted against true background: other sets"
        shown = genuine[:_MOST_DATASETS]
    else:
        title = "Predicted background against the hidden label: other sets"
        shown = others[-_MOST_HIDDEN:]
    figure = _scatters(results, title, shown)
    if len(shown) < len(others):
        figure.caption += f" It shows {len(shown)} of the {len(others)} other data sets."
    return figure


def _scatters(results: Results, title: str, datasets: list[str]) -> Figure:
    methods = results.experiment.showcase.methods
    titles = results.titles
    size = 3.3 if len(datasets) == 1 else 2.7
    canvas, grid = panels(len(datasets), len(methods), size, size + 0.25)
    for dataset, row in zip(datasets, grid, strict=True):
        outcomes = [list(results.outcomes(dataset, method)) for method in methods]
        pooled = [
            np.hstack([(split.truth[:, -1], split.prediction[:, -1]) for split in splits])
            for splits in outcomes
        ]
        limits = np.min(pooled) - 0.02, np.max(pooled) + 0.02
        for axes, method, splits, points, colour in zip(
            row, methods, outcomes, pooled, COLOURS, strict=False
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


# What anchors buy: error against their number, and intervals.

_TITLE = "Error against the number of anchors"
_SEES = "The model sees the rating scale and that many training backgrounds."
_METRICS = ["kl", "background_mae", "background_spearman"]


def _summary(results: Results, methods: list[str]) -> pd.DataFrame:
    scores = results.score(results.experiment.anchor_curve.datasets, methods)
    return scores.groupby(["dataset", "metric", "method"])["value"].agg(["mean", "std"])


def _anchor_counts(results: Results) -> dict[str, str]:
    experiment = results.experiment
    methods = {name: experiment.methods[name] for name in experiment.anchor_curve.ids}
    return {
        name: f"{own.protocol.anchors}{' chosen' if own.spec.choose_anchors else ''}"
        for name, own in methods.items()
    }


def curve_figure(results: Results) -> Figure:
    """Draw the errors against the number of anchors."""
    datasets = results.experiment.anchor_curve.datasets
    counts = _anchor_counts(results)
    titles = results.titles
    summary = _summary(results, list(counts))
    if "train_mean" in results.design.methods:
        constant = _summary(results, ["train_mean"])["mean"]
    else:
        constant = None
    canvas, grid = panels(len(_METRICS), len(datasets), 2.3 + 0.8 / len(datasets), 1.7, sharex=True)
    for dataset, column in zip(datasets, grid.T, strict=True):
        title_panel(column[0], titles.dataset(dataset))
        column[-1].set_xlabel("Anchors")
        for axes, metric in zip(column, _METRICS, strict=True):
            curve = summary.loc[dataset, metric].loc[list(counts)]
            style = {"color": BLUE, "marker": "o", "markersize": 3.5, "elinewidth": 0.8}
            axes.errorbar(list(counts.values()), curve["mean"], curve["std"].fillna(0), **style)
            if constant is not None and metric != "background_spearman":
                level = constant[dataset, metric, "train_mean"]
                axes.axhline(
                    level, color=INK, linestyle=":", linewidth=1, label=titles.method("train_mean")
                )
            axes.set_ylim(bottom=min(0, curve["mean"].min()))
    for axes, metric in zip(grid[:, 0], _METRICS, strict=True):
        axes.set_ylabel(titles.metric(metric).replace(" ", "\n"))
    if constant is not None:
        canvas.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper right")
    return Figure(_TITLE, f"Mean ± standard deviation over splits. {_SEES}", canvas)


def curve_table(results: Results) -> Table:
    """Tabulate the errors against the number of anchors."""
    counts = _anchor_counts(results)
    metrics = ["chebyshev", *_METRICS]
    means = _summary(results, list(counts))["mean"]
    rows = [
        (dataset, count, *(means[dataset, metric, method] for metric in metrics))
        for dataset in results.experiment.anchor_curve.datasets
        for method, count in counts.items()
    ]
    data = pd.DataFrame(rows, columns=["dataset", "anchors", *metrics])
    return Table.of(_TITLE, f"Mean over splits. {_SEES}", data, results.titles.datasets)


def coverage(results: Results) -> Table:
    """Tabulate how often the true background lies within its 90% interval."""
    rows = []
    for dataset in results.design.datasets:
        for method in results.experiment.methods_on(dataset):
            if all(record.interval.size for record in results.fits(dataset, method)):
                splits = [
                    np.c_[split.interval, split.truth[:, -1]]
                    for split in results.outcomes(dataset, method)
                ]
                low, high, true = np.vstack(splits).T
                rows.append(
                    (dataset, method, np.mean((low <= true) & (true <= high)), np.mean(high - low))
                )
    caption = (
        "The share of test rows whose true background lies in its 90% interval. Fewer than 20 "
        "anchors give no interval, and nor do anchors from fewer than 9 groups."
    )
    data = pd.DataFrame(rows, columns=["dataset", "method", "coverage", "mean_width"])
    return Table.of("Intervals for the background", caption, data, results.titles.all, 3)


# How much of the training mean's error each method leaves.
#
# That can be compared across data sets.

_GAIN_TITLE = "KL as a share of the training mean's"
_CAPTION = "Each is a ratio of means over splits. Below 1, a method has learned from the features."
_COLUMNS = 4
_FACES = ("sja_c", "sbu_c", "omi_faces", "sjaffe", "sbu_3dfe", "synthetic_faces")


def _shares(comparison: Comparison) -> pd.DataFrame:
    means = comparison.summary("kl")
    return means.drop(columns="train_mean").div(means["train_mean"], axis=0)


def findings(experiment: Experiment, comparison: Comparison) -> list[str]:
    """Whether the control learns on other things than faces, and what more anchors add."""
    if comparison.control not in comparison.ranked or comparison.control == "train_mean":
        return []
    return [*_beyond_faces(experiment, comparison), *_by_anchors(experiment, comparison)]


def on_the_background(comparison: Comparison) -> list[str]:
    """Say who predicts the background best, and who does better than a constant."""
    if "train_mean" not in comparison.methods or not comparison.ranked:
        return []
    errors = comparison.summary("background_mae")
    shares = errors[list(comparison.ranked)].div(errors["train_mean"], axis=0)
    best = shares.median().idxmin()
    title = comparison.titles.method
    beats = (shares < 1).sum()
    sentence = (
        f"{title(best)} predicts the background best. Its error is below the training mean's on "
        f"{beats[best]} of {len(shares)} data sets, and {shares[best].median():.2f} times that on "
        "the median one."
    )
    if "cdl_ld" in beats and best != "cdl_ld":
        sentence += f" The paper's {title('cdl_ld')} beats the training mean on {beats['cdl_ld']}."
    return [sentence]


def _beyond_faces(experiment: Experiment, comparison: Comparison) -> list[str]:
    others = [name for name, source in experiment.datasets.items() if source.known not in _FACES]
    if not others:
        return []
    shares = _shares(comparison).loc[others]
    control = comparison.control
    title = comparison.titles.method
    learns = (shares < 1).sum()
    leads = (comparison.ranks("kl").loc[others, control] == 1).sum()
    sentence = (
        f"Beyond faces, {title(control)} has a lower KL than the training mean on "
        f"{learns[control]} of {len(others)} data sets, and the lowest of the ranked methods on "
        f"{leads}."
    )
    if "cdl_ld" in learns and control != "cdl_ld":
        sentence += (
            f" The paper's {title('cdl_ld')} beats the training mean on {learns['cdl_ld']} of them."
        )
    return [sentence]


def _by_anchors(experiment: Experiment, comparison: Comparison) -> list[str]:
    control = experiment.methods[comparison.control]
    shares = _shares(comparison)
    by_count = {
        method.protocol.anchors: shares[name]
        for name, method in experiment.methods.items()
        if name in shares
        and method.spec.settings
        and method.spec.settings == control.spec.settings
        and not method.spec.choose_anchors
    }
    if len(by_count) < 2:
        return []
    counts = sorted(by_count, key=lambda count: float("inf") if count == "all" else count)
    medians = ", ".join(f"{by_count[count].median():.2f} with {count} anchors" for count in counts)
    wins = ", ".join(f"on {(by_count[count] < 1).sum()} with {count} anchors" for count in counts)
    return [
        f"As a share of the training mean's, the same model's median KL is {medians}. Of the "
        f"{len(shares)} data sets, it beats that mean {wins}."
    ]


def gain_table(comparison: Comparison) -> Table:
    """Tabulate each method's KL as a share of the training mean's."""
    shares = _shares(comparison)
    titles = comparison.titles
    shown = Table.of(
        _GAIN_TITLE,
        f"{_CAPTION} {comparison.note}",
        shares.reset_index(),
        titles.datasets,
        digits=2,
    )
    shown.header = ["Data set", *map(titles.method, shares.columns)]
    return shown


def gain_figure(comparison: Comparison) -> Figure:
    """Draw each method's KL as a share of the training mean's, with a panel for each data set."""
    shares = _shares(comparison)
    titles = comparison.titles
    columns = min(_COLUMNS, len(shares))
    places = range(shares.shape[1])
    n_rows = len(range(0, len(shares), columns))
    canvas, grid = panels(
        n_rows, columns, 1.9 + 1.3 / columns, 0.6 + 0.16 * len(places), sharex=True, sharey=True
    )
    colours = [BLUE if method in comparison.ranked else GREY for method in shares]
    for axes, (dataset, values) in zip(grid.flat, shares.iterrows(), strict=False):
        axes.barh(places, values, color=colours, height=0.7)
        axes.axvline(1, color=INK, linewidth=0.8, linestyle=":")
        for place, value in zip(places, values, strict=True):
            axes.text(0.02, place, f"{value:.2f}", color="white", fontsize=7, va="center_baseline")
        title_panel(axes, titles.dataset(dataset))
    grid[0, 0].set(xlim=(0, 1.25), ylim=(len(places) - 0.5, -0.5), xticks=[0, 0.5, 1])
    grid[0, 0].set_yticks(places, list(map(titles.method, shares.columns)))
    for axes in grid.flat[len(shares) :]:
        axes.set_axis_off()
    canvas.supxlabel(f"{_GAIN_TITLE} (lower is better)", fontsize=9)
    return Figure(
        _GAIN_TITLE,
        f"{_CAPTION} Ranked methods are blue, and bars end at 1.25. {comparison.note}",
        canvas,
    )


# Each method's error in the units of the data, which is what a user of the ratings asks for.


def rating_points_table(results: Results) -> Table:
    """Tabulate the RMSE of the labels, for each data set that has a scale or a whole."""
    methods = results.design.methods
    rows = []
    for dataset in results.design.datasets:
        units = label_schema(results.data(dataset))
        if units.has_units:
            errors = (_rmse(results, dataset, method, units) for method in methods)
            rows.append((dataset, units.scale_in_words(), *errors))
    data = pd.DataFrame(rows, columns=["dataset", "scale", *methods])
    caption = (
        "The root of the mean squared error over all labels, as a mean over splits. The methods "
        "see different numbers of anchors."
    )
    shown = Table.of("RMSE in rating points", caption, data, results.titles.datasets, digits=3)
    shown.header = ["Data set", "Scale", *map(results.titles.method, methods)]
    return shown


def _rmse(results: Results, dataset: str, method: str, units: LabelSchema) -> float:
    errors = [
        units.in_units(split.prediction[:, :-1]) - units.in_units(split.truth[:, :-1])
        for split in results.outcomes(dataset, method)
    ]
    return float(np.mean([np.sqrt(np.square(error).mean()) for error in errors]))


# Checks on SBU_c, whose ratings were recovered rather than published.

# Each person has 25 rows: six expressions at four rising intensities, and one neutral face.
_EXPRESSION_STARTS = (0, 4, 8, 12, 17, 21)
_NEUTRAL = 16


def intensity(results: Results) -> Figure:
    """Draw the recovered background against the posed intensity, which the recovery never saw."""
    by_person = np.reshape(np.asarray(results.data("sbu_c").background), (-1, 25))
    means = by_person.mean(axis=0)
    errors = by_person.std(axis=0, ddof=1) / np.sqrt(len(by_person))
    canvas, grid = panels(1, 1, 5.6, 3.1)
    axes = grid[0, 0]
    falling = 0
    for start, colour in zip(_EXPRESSION_STARTS, COLOURS, strict=False):
        run = slice(start, start + 4)
        label = f"Rows {start + 1} to {start + 4}"
        falling += int((np.diff(means[run]) < 0).sum())
        axes.errorbar(
            range(1, 5),
            means[run],
            errors[run],
            color=colour,
            marker="o",
            markersize=3.5,
            label=label,
        )
    axes.axhline(means[_NEUTRAL], color=INK, linestyle=":", label="Neutral face")
    axes.set(xlabel="Posed intensity", ylabel="Recovered background", xticks=range(1, 5))
    canvas.legend(loc="outside right center", title="Expression")
    caption = (
        f"Mean ± standard error over {len(by_person)} people. The recovery never sees the posed "
        f"intensity, yet the background falls at {falling} of 18 steps. The order of a person's "
        "25 rows is inferred, and the expressions' names are unknown."
    )
    return Figure("An independent check on SBU_c", caption, canvas)


def without_flagged_rows(results: Results) -> Table:
    """Tabulate the scores with and without the rows whose recovery is ambiguous."""
    certain = ~np.asarray(results.data("sbu_c").flagged)
    rows = []
    for method in results.design.methods:
        for split in results.outcomes("sbu_c", method):
            kept = certain[split.rows]
            row: dict[str, object] = {"method": method}
            for name, metric in {"KL": kl, "Spearman": background_spearman}.items():
                row[f"{name}_all"] = metric(split.truth, split.prediction)
                row[f"{name}_unflagged"] = metric(split.truth[kept], split.prediction[kept])
            rows.append(row)
    data = pd.DataFrame(rows).groupby("method", sort=False, as_index=False).mean()
    caption = (
        f"The same fits, scored on all test rows and without the {(~certain).sum()} rows whose "
        "recovery is ambiguous."
    )
    return Table.of("SBU_c without its flagged rows", caption, data, results.titles.methods)
