"""How much of the training mean's error each method leaves.

That can be compared across data sets.
"""

import pandas as pd

from cdlearn.comparison.scores import Comparison
from cdlearn.experiment.settings import Experiment
from cdlearn.render.colours import BLUE, GREY, INK
from cdlearn.render.figure import Figure, panels, title_panel
from cdlearn.render.table import Table

_TITLE = "KL as a share of the training mean's"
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
    medians = ", ".join(f"{by_count[count].median():.2f} with {count}" for count in counts)
    wins = ", ".join(f"{(by_count[count] < 1).sum()} with {count}" for count in counts)
    return [
        "By the number of anchors, the same model's median KL as a share of the training mean's "
        f"is {medians}. Of the {len(shares)} data sets, it beats that mean on {wins}."
    ]


def table(comparison: Comparison) -> Table:
    """Tabulate each method's KL as a share of the training mean's."""
    shares = _shares(comparison)
    titles = comparison.titles
    shown = Table.of(
        _TITLE, f"{_CAPTION} {comparison.note}", shares.reset_index(), titles.datasets, digits=2
    )
    shown.header = ["Data set", *map(titles.method, shares.columns)]
    return shown


def figure(comparison: Comparison) -> Figure:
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
    canvas.supxlabel(f"{_TITLE} (lower is better)", fontsize=9)
    return Figure(
        _TITLE,
        f"{_CAPTION} Ranked methods are blue, and bars end at 1.25. {comparison.note}",
        canvas,
    )
