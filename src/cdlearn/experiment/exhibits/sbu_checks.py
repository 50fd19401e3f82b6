"""Checks on SBU_c, whose ratings were recovered rather than published."""

import numpy as np
import pandas as pd

from cdlearn.experiment.results import Results
from cdlearn.metrics import background_spearman, kl
from cdlearn.render.colours import COLOURS, INK
from cdlearn.render.figure import Figure, panels
from cdlearn.render.table import Table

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
