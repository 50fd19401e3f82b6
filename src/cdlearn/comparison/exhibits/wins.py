"""The tables of a label distribution learning paper: one for each metric, and the control's wins,
ties and losses.
"""

from dataclasses import replace

import pandas as pd

from cdlearn.comparison.exhibits.score_tables import by_which_test, ranked_cell, scores, shown_of
from cdlearn.comparison.scores import Comparison
from cdlearn.render.table import Table

_OUTCOMES = ["win", "tie", "loss"]


def counts(comparison: Comparison, metric: str) -> pd.DataFrame:
    """A row for each of the control's rivals, and a column for each outcome."""
    verdicts = comparison.verdicts(metric)
    return pd.DataFrame({outcome: (verdicts == outcome).sum() for outcome in _OUTCOMES})


def as_text(counted: pd.Series) -> str:
    """Write the counts of wins, ties and losses as 5/2/1."""
    return "/".join(map(str, counted))


def win_tie_loss(comparison: Comparison) -> Table:
    """Tabulate on how many data sets the control wins, ties and loses against each rival."""
    titles = comparison.titles
    style = comparison.style
    metrics = shown_of(comparison.main_metrics, style.metrics)
    rivals = shown_of(comparison.rivals, style.methods)
    by_metric = {metric: counts(comparison, metric).loc[rivals] for metric in metrics}
    data = pd.concat(by_metric, names=["metric", "method"])
    columns = [*by_metric.values(), data.groupby("method").sum()]
    rows = [
        [titles.method(rival), *(as_text(column.loc[rival]) for column in columns)]
        for rival in rivals
    ]
    caption = (
        f"On how many of {len(comparison.datasets)} data sets {titles.method(comparison.control)} "
        "wins, ties and loses against each method. A win or a loss is a difference "
        f"{by_which_test(comparison)} {comparison.note}"
    )
    data = data.reset_index().assign(control=comparison.control, test=comparison.paired_test)
    title = f"Win/tie/loss of {titles.method(comparison.control)}"
    return Table(title, caption, data, ["Against", *map(titles.metric, metrics), "All"], rows)


def one_metric(comparison: Comparison, metric: str, spreads: bool = True) -> Table:
    """A row for each data set, and then the average ranks and the counts."""
    table = scores(
        comparison, comparison.titles.metric(metric), [metric], spreads=spreads, shows_ranks=False
    )
    methods = shown_of(comparison.methods, comparison.style.methods)
    averages = comparison.ranks(metric).mean()
    best = averages.reindex(methods).min()
    counted = counts(comparison, metric)
    ranks = [
        ranked_cell(f"{averages[name]:.2f}", averages[name], best, shows_rank=False)
        if name in averages
        else "–"
        for name in methods
    ]
    outcomes = [as_text(counted.loc[name]) if name in counted.index else "–" for name in methods]
    rows = [
        *([row[0], *row[2:]] for row in table.rows),
        ["Average rank", *ranks],
        [f"Win/tie/loss of {comparison.titles.method(comparison.control)}", *outcomes],
    ]
    summary = (
        counted.astype("Int64")
        .add_prefix("control_")
        .join(averages.rename("average_rank"), how="outer")
    )
    direction = "higher" if comparison.higher_is_better[metric] else "lower"
    return replace(
        table,
        title=f"{table.title} ({direction} is better)",
        data=table.data.merge(summary, how="left", left_on="method", right_index=True),
        header=[table.header[0], *table.header[2:]],
        rows=rows,
        n_text_columns=1,
        n_summary_rows=2,
    )
