"""Training curves, sized for a column."""

import numpy as np

from cdlearn._utils.types import Array
from cdlearn.experiment.fit_records import FitRecord
from cdlearn.experiment.results import Results
from cdlearn.experiment.study_scores import MOST_PANELS
from cdlearn.render.colours import BLUE, SKY
from cdlearn.render.figure import Figure, column_panels

TITLE = "Convergence"


def drawn(results: Results) -> list[tuple[str, str]]:
    """Return the data set and the method of each panel. Fits without a curve have none."""
    wished = results.experiment.convergence
    design = results.design
    datasets = [name for name in wished.datasets if name in design.datasets]
    datasets = datasets or design.datasets[:MOST_PANELS]

    def panels_of(method: str) -> list[tuple[str, str]]:
        return [(name, method) for name in datasets if len(_curve(results.fits(name, method)[0]))]

    if wished.methods:
        return [panel for method in wished.methods for panel in panels_of(method)]
    candidates = sorted(design.methods, key=lambda method: method != design.control)
    return next(filter(None, map(panels_of, candidates)), [])


def figure(results: Results) -> Figure:
    """Draw the training loss of each split's final fit."""
    panels = drawn(results)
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
        first, *others = map(_curve, results.fits(dataset, method))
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
    return Figure(TITLE, caption, canvas)


def _curve(record: FitRecord) -> Array:
    """Return the steps and the losses, as two columns."""
    return np.array(record.curves.get("loss") or list(enumerate(record.loss_curve)))
