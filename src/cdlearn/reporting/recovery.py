"""Checks on SBU_c, whose ratings were recovered rather than published."""

import numpy as np
import pandas as pd

from cdlearn.evaluation.results import Results
from cdlearn.evaluation.scoring import score
from cdlearn.reporting.figure import COLOURS, INK, Figure, panels
from cdlearn.reporting.names import Names
from cdlearn.reporting.sections import Items
from cdlearn.reporting.table import Table

# Each person has 25 rows: six expressions at four rising intensities, and one neutral face.
_EXPRESSION_STARTS, _NEUTRAL = (0, 4, 8, 12, 17, 21), 16


def recovery_items(results: Results, names: Names) -> Items:
    if "sbu_c" not in results.config["datasets"]:
        return []
    return [_intensity_figure(results), _without_flagged_rows(results, names)]


def _intensity_figure(results: Results) -> Figure:
    by_person = np.reshape(np.asarray(results.data("sbu_c").background), (-1, 25))
    means, errors = by_person.mean(axis=0), by_person.std(axis=0, ddof=1) / np.sqrt(len(by_person))
    canvas, grid = panels(1, 1, 5.6, 3.1)
    axes, falling = grid[0, 0], 0
    for start, colour in zip(_EXPRESSION_STARTS, COLOURS, strict=False):
        run = slice(start, start + 4)
        falling += int((np.diff(means[run]) < 0).sum())
        axes.errorbar(
            range(1, 5),
            means[run],
            errors[run],
            color=colour,
            marker="o",
            markersize=3.5,
            label=f"Rows {start + 1} to {start + 4}",
        )
    axes.axhline(means[_NEUTRAL], color=INK, linestyle=":", label="Neutral face")
    axes.set(xlabel="Posed intensity", ylabel="Recovered background", xticks=range(1, 5))
    canvas.legend(loc="outside right center", title="Expression")
    caption = (
        f"Mean ± standard error over {len(by_person)} people. The recovery never sees the posed intensity, yet "
        "the background "
        f"falls at {falling} of 18 steps. The order of a person's 25 rows is inferred, and the expressions' names "
        "are unknown."
    )
    return Figure("sbu_c_intensity", "An independent check on SBU_c", caption, canvas)


def _without_flagged_rows(results: Results, names: Names) -> Table:
    flagged, rows = np.asarray(results.data("sbu_c").flagged), []
    for method in results.methods:
        outcomes = list(results.outcomes("sbu_c", method))
        everything = pd.DataFrame(score(o.truth, o.prediction) for o in outcomes).mean()
        certain = pd.DataFrame(
            score(o.truth[~flagged[o.rows]], o.prediction[~flagged[o.rows]]) for o in outcomes
        ).mean()
        rows.append(
            (
                method,
                *(side[metric] for metric in ("kl", "background_spearman") for side in (everything, certain)),
            )
        )
    data = pd.DataFrame(rows, columns=["method", "KL_all", "KL_unflagged", "Spearman_all", "Spearman_unflagged"])
    caption = (
        f"The same fits, scored on all test rows and without the {flagged.sum()} rows whose recovery is ambiguous."
    )
    return Table.of("sbu_c_unflagged", "SBU_c without its flagged rows", caption, data, names.methods)
