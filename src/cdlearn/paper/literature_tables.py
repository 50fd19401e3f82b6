"""Tables that set our scores beside printed ones. They are an outside check, and no ranking."""

from collections.abc import Iterable

import pandas as pd

from cdlearn.comparison.scores import Comparison
from cdlearn.metrics import DISTRIBUTION_METRICS
from cdlearn.paper.literature import SOURCES, printed_for
from cdlearn.render.table import Best, Table, number

_TOLERANCE = 0.1
_MEASURE = (
    "The gap is ours / theirs − 1, on 1 − score for cosine and intersection; below 0, ours is "
    "better."
)


def _printed_scores(datasets: Iterable[str]) -> pd.DataFrame:
    texts = pd.DataFrame(printed_for(list(datasets))).set_index(["source", "dataset", "method"])
    return texts.apply(pd.to_numeric).reset_index()


def _our_scores(comparison: Comparison) -> pd.DataFrame:
    return comparison.summaries[["dataset", "method", "metric", "mean"]].rename(
        columns={"mean": "ours"}
    )


def paired_cells(comparison: Comparison, datasets: Iterable[str]) -> pd.DataFrame:
    """Pair each printed score of a method that we ran with ours."""
    printed = _printed_scores(datasets).melt(
        ["source", "dataset", "method"], var_name="metric", value_name="theirs"
    )
    cells = _our_scores(comparison).merge(printed.dropna())
    is_similarity = cells["metric"].map(comparison.higher_is_better)
    losses = cells[["ours", "theirs"]].mask(is_similarity, 1 - cells[["ours", "theirs"]], axis=0)
    cells["gap"] = losses["ours"] / losses["theirs"] - 1
    cells["disagrees"] = cells["gap"].abs() > _TOLERANCE
    cells["their_protocol"] = [SOURCES[source][0] for source in cells["source"]]
    return cells


def side_by_side(comparison: Comparison, *datasets: str) -> Table:
    """Tabulate our scores above those that papers print for the same method."""
    cells = paired_cells(comparison, datasets)
    titles = comparison.titles
    rows = []
    for (dataset, method), of_method in cells.groupby(["dataset", "method"], sort=False):
        means = comparison.summaries.query("dataset == @dataset and method == @method").set_index(
            "metric"
        )["mean"]
        key = [titles.dataset(dataset), titles.method(method)]
        rows.append(
            [
                *key,
                "ours",
                _our_protocol(comparison),
                *(number(means[name]) for name in DISTRIBUTION_METRICS),
            ]
        )
        for source, printed in of_method.groupby("source", sort=False):
            texts = {
                c.metric: (Best if c.disagrees else str)(f"{c.theirs:g}")
                for c in printed.itertuples()
            }
            rows.append(
                [
                    key[0],
                    "",
                    source,
                    SOURCES[source][0],
                    *(texts.get(m, "–") for m in DISTRIBUTION_METRICS),
                ]
            )
    caption = (
        "Rows that name a source are that paper's printed values, in bold where the gap to ours "
        f"is over {_TOLERANCE:.0%}. {_MEASURE} {_cited(cells['source'])}"
    )
    header = ["Data set", "Method", "Source", "Protocol", *map(titles.metric, DISTRIBUTION_METRICS)]
    # The page shows every one of our scores, whether or not a paper prints that metric.
    ours = _our_scores(comparison)
    ours = ours[ours["metric"].isin(list(DISTRIBUTION_METRICS))].merge(
        cells[["dataset", "method"]].drop_duplicates()
    )
    data = ours.merge(cells, how="left").assign(our_protocol=_our_protocol(comparison))
    return Table("Our scores and printed ones", caption, data, header, rows, 4)


def disagreements(comparison: Comparison, *datasets: str) -> Table:
    """Tabulate the printed scores that are far from ours."""
    cells = paired_cells(comparison, datasets)
    titles = comparison.titles
    rows = []
    apart = cells[cells["disagrees"]].sort_values("method", kind="stable")
    for (method, dataset, source), found in apart.groupby(
        ["method", "dataset", "source"], sort=False
    ):
        gaps = ", ".join(
            f"{titles.metric(cell.metric)} {cell.gap:+.0%}" for cell in found.itertuples()
        )
        rows.append([titles.method(method), titles.dataset(dataset), source, gaps])
    caption = (
        f"The {len(apart)} of {len(cells)} printed scores that are over {_TOLERANCE:.0%} from "
        f"ours. Ours is the better in {(apart['gap'] < 0).sum()} of them. {_MEASURE} "
        f"{_cited(apart['source'])}"
    )
    return Table(
        "Disagreements with print",
        caption,
        apart,
        ["Method", "Data set", "Source", "Gaps"],
        rows,
        4,
    )


def best_kl(comparison: Comparison, *datasets: str) -> Table:
    """Tabulate our lowest KL on each data set beside the lowest in print."""
    printed = _printed_scores(datasets).dropna(subset="kl")
    ours = comparison.summary("kl")
    titles = comparison.titles
    best = printed.loc[
        printed.groupby("dataset")["kl"].idxmin(), ["dataset", "method", "source", "kl"]
    ]
    data = (
        ours.idxmin(axis=1).reset_index(name="our_best").assign(our_kl=ours.min(axis=1).to_numpy())
    )
    data = data.merge(best.rename(columns={"method": "their_best", "kl": "their_kl"}))
    rows = [
        [
            *(
                titles.dataset(row.dataset),
                titles.method(row.our_best),
                titles.method(row.their_best),
                row.source,
            ),
            *(number(row.our_kl), f"{row.their_kl:g}"),
        ]
        for row in data.itertuples()
    ]
    caption = (
        "The lowest KL among our methods, and the lowest that these papers print. Splits and "
        "tuning differ, the papers disagree among themselves, and none is later than 2023, so "
        f"this is no state of the art. {_cited(data['source'])}"
    )
    header = ["Data set", "Our best", "Their best", "Source", "Our KL", "Their KL"]
    return Table("The best KL, here and in print", caption, data, header, rows, 4)


def _our_protocol(comparison: Comparison) -> str:
    return comparison.describe_splits(comparison.scores["seed"].nunique())


def _cited(sources: Iterable[str]) -> str:
    used = set(sources)
    return " ".join(f"{name}: {where}." for name, (_, where) in SOURCES.items() if name in used)
