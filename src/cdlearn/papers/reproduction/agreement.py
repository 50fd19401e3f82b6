"""How much of the printed table the inferred protocol explains, and what it leaves."""

import pandas as pd

from cdlearn.experiment.results import Results, read_csv
from cdlearn.papers.reproduction.decay_search import MATCHED_DECAYS, TUNED_DECAYS
from cdlearn.papers.reproduction.inferred import (
    NOISE_SCALES,
    TOLERANCE,
    agrees,
    as_distances,
    relative_errors,
)
from cdlearn.papers.reproduction.paper_tables import FITTED
from cdlearn.papers.reproduction.printed import PAPER_METRICS
from cdlearn.papers.reproduction.titles import TITLES
from cdlearn.render.colours import BLUE, GREY, RED
from cdlearn.render.figure import Figure, panels, plain_log_ticks
from cdlearn.render.table import Table

_HELD_OUT = "held_out_second_kl"
_LEVELS = {
    "stated": "The stated protocol",
    "nothing_fitted": "Inferred, with nothing fitted (s = 1)",
    "held_out": "Inferred, each cell predicted from the other three of its row",
    _HELD_OUT: "The same, with the second KL formula",
    "fitted_to_print": "Fitted to all four cells (no prediction)",
}
_WITHIN = f"within {TOLERANCE:.0%} of the printed value; cosine is judged on 1 − cosine"


def _cells(results: Results) -> pd.DataFrame:
    return read_csv(results.layout.inferred_cells)


def findings(results: Results) -> list[str]:
    """Say how many printed cells come out, and how CDL-LD ranks under each protocol."""
    cells = _cells(results)
    count = {level: agrees(cells, level).sum() for level in _LEVELS}
    ranks = read_csv(results.layout.rank_variants).set_index(["protocol", "weight_decay"])["kl"]
    printed = ranks["printed in the paper"].item()
    fitted = ranks["inferred, fitted to the print"].item()
    stated = ranks["stated", "as released or guessed"]
    inferred = ranks["inferred, s = 1"]
    return [
        f"Under the protocol that the paper states, {count['stated']} of {len(cells)} printed "
        f"cells come out within {TOLERANCE:.0%}. Under one that we inferred from the printed "
        f"numbers, {count['nothing_fitted']} do with nothing fitted. {count[_HELD_OUT]} do with a "
        "second KL formula and one number a row, fitted to the row's other three cells.",
        f"The paper prints an average rank of {printed:.2f} on KL for CDL-LD. With the released "
        f"weight decays, ours is {stated:.2f} under the stated protocol, and "
        f"{inferred['as released or guessed']:.2f} under the inferred one with nothing fitted. "
        f"There, a tuned decay ranks {inferred['tuned']:.2f} and a uniform guess "
        f"{inferred['a uniform guess instead']:.2f}. Fitted to the print, as in the section on "
        f"the inferred protocol, it ranks {fitted:.2f}.",
    ]


def levels(results: Results) -> Table:
    """Tabulate how many printed cells come out at each level of fitting."""
    cells = _cells(results)
    is_cdl_ld = cells["method"] == "cdl_ld"
    rows = []
    for level, description in _LEVELS.items():
        within = agrees(cells, level)
        rows.append(
            (
                description,
                within[~is_cdl_ld].sum(),
                within[is_cdl_ld].sum(),
                within.sum(),
                len(cells),
            )
        )
    caption = (
        f"Cells {_WITHIN}. Of them, {is_cdl_ld.sum()} are CDL-LD's. The protocol's form, and "
        "which methods get the second KL formula, were found by looking at the same printed "
        f"table, and no level holds that out. {FITTED}"
    )
    data = pd.DataFrame(rows, columns=["level", "baselines", "CDL-LD", "all", "of_cells"])
    return Table.of("How many printed cells come out", caption, data)


def every_cell(results: Results) -> Table:
    """Tabulate each printed cell beside our values."""
    caption = f"Our value at each level of fitting. The last three columns are {FITTED}"
    return Table.of(
        "Every printed cell",
        caption,
        _cells(results).drop(columns="number_fitted_to_print"),
        TITLES.all,
    )


def unexplained(results: Results) -> Table:
    """Tabulate the printed cells that do not come out."""
    cells = _cells(results)
    data = cells[["dataset", "method", "metric", "printed"]].assign(
        predicted=cells[_HELD_OUT], relative_error=relative_errors(cells, _HELD_OUT)
    )
    caption = (
        f"Cells that, predicted from the other three of their row, are not {_WITHIN}. {FITTED}"
    )
    return Table.of(
        "What remains unexplained", caption, data[~agrees(cells, _HELD_OUT)], TITLES.all
    )


def fitted_numbers(results: Results) -> Table:
    """Tabulate the weight decays and noise scales that were fitted to the print."""
    data = _cells(results)[["dataset", "method", "number_fitted_to_print"]].drop_duplicates()
    by_dataset = data.groupby("dataset", sort=False)["number_fitted_to_print"]
    rows = [
        [TITLES.dataset(dataset), *map("{:g}".format, numbers)] for dataset, numbers in by_dataset
    ]
    caption = (
        "CDL-LD's weight decay, and each baseline's noise scale s. The grids are "
        f"{len(MATCHED_DECAYS)} decays from {MATCHED_DECAYS[0]:g} to {MATCHED_DECAYS[-1]:g}, "
        f"judged on the first split, and s in {', '.join(map(str, NOISE_SCALES))}. {FITTED}"
    )
    header = ["Data set", *map(TITLES.method, data["method"].unique())]
    return Table("The numbers fitted to the print", caption, data, header, rows)


def rank_variants(results: Results) -> Table:
    """Tabulate CDL-LD's average rank under each protocol and weight decay."""
    caption = (
        "Only what is appended to the baselines, and CDL-LD's weight decay, change from row to "
        "row. The released program names a decay for three sets; the rest are our guess. Tuned "
        f"is a coarse and then a fine search from {TUNED_DECAYS[0]:g} to {TUNED_DECAYS[-1]:g}, by "
        "KL on each split's training rows with their true backgrounds, which favours CDL-LD. "
        "Only the row that says so is fitted to the print, and uses the second KL formula."
    )
    return Table.of(
        "CDL-LD's average rank", caption, read_csv(results.layout.rank_variants), digits=2
    )


def figure(results: Results) -> Figure:
    """Draw our values against the printed ones, under the stated protocol and the inferred one."""
    cells = _cells(results)
    sides = {
        "stated": "The stated protocol",
        _HELD_OUT: "An inferred protocol, fitted to the print",
    }
    values = {side: as_distances(cells[side], cells["metric"]) for side in ("printed", *sides)}
    limits = min(map(min, values.values())) / 1.4, max(map(max, values.values())) * 1.4
    canvas, grid = panels(1, 2, 4.2, 3.7, sharey=True)
    for axes, (side, title) in zip(grid[0], sides.items(), strict=True):
        low, high = (
            [limit * factor for limit in limits] for factor in (1 - TOLERANCE, 1 + TOLERANCE)
        )
        axes.fill_between(
            limits, low, high, color=GREY, alpha=0.35, linewidth=0, label=f"Within {TOLERANCE:.0%}"
        )
        for metric, marker in zip(PAPER_METRICS, "os^v", strict=True):
            for is_cdl_ld, colour in ((False, BLUE), (True, RED)):
                chosen = (cells["metric"] == metric) & ((cells["method"] == "cdl_ld") == is_cdl_ld)
                points = values["printed"][chosen], values[side][chosen]
                axes.scatter(*points, s=16, marker=marker, color=colour, alpha=0.7, linewidths=0)
            name = "1 − cosine" if metric == "cosine" else TITLES.metric(metric)
            axes.scatter([], [], s=16, marker=marker, color=GREY, label=name)
        for name, colour in (("Baselines", BLUE), ("CDL-LD", RED)):
            axes.plot([], [], color=colour, linewidth=5, label=name)
        axes.set(
            xscale="log", yscale="log", xlim=limits, ylim=limits, xlabel="Printed in the paper"
        )
        axes.set_title(
            f"{title}\n{agrees(cells, side).sum()} of {len(cells)} cells within {TOLERANCE:.0%}"
        )
        for axis in (axes.xaxis, axes.yaxis):
            plain_log_ticks(axis)
    grid[0, 0].set_ylabel("Regenerated here")
    canvas.legend(
        *grid[0, 0].get_legend_handles_labels(), loc="outside right center", handlelength=1.2
    )
    caption = (
        "Every printed cell against ours. On the right, each is predicted from the other three "
        "of its row, with the second KL formula. That side is fitted to the print, so it "
        "measures no method."
    )
    return Figure("Printed against regenerated", caption, canvas)
