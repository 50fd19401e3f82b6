"""Score the stored predictions a second time, under the inferred protocol."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from cdlearn._utils.arrays import Array
from cdlearn.comparison.design import SCORE_COLUMNS, SECONDS
from cdlearn.comparison.scores import summarise
from cdlearn.experiment.results import Results
from cdlearn.paper import inferred
from cdlearn.paper.design import paper_design
from cdlearn.paper.inferred import DecaySearch
from cdlearn.paper.printed import PAPER_METRICS, printed_average_ranks, printed_row
from cdlearn.training.views import truth

Scores: TypeAlias = pd.DataFrame  # a row a seed, and a column a metric


class Rescored(NamedTuple):
    """The three tables that the inferred protocol gives."""

    scores: pd.DataFrame  # the columns of scores.csv
    cells: pd.DataFrame  # each printed cell, with our value at each level of fitting
    rank_variants: pd.DataFrame


class _Row(NamedTuple):
    """One method on one data set."""

    stated: Scores
    unfitted: Scores
    fitted: Scores
    cells: list[dict[str, object]]


def rescore(results: Results) -> Rescored:
    """Score the paper's methods under the inferred protocol, at each level of fitting."""
    design = paper_design(results.experiment)
    rows: dict[tuple[str, str], _Row] = {}
    stand_ins: dict[str, dict[str, Scores]] = {
        "as released or guessed": {},
        "tuned": {},
        "a uniform guess instead": {},
    }
    for dataset in design.datasets:
        search = DecaySearch.read(results.layout.decay_search(dataset))
        for method in design.ranked:
            rows[dataset, method] = _rescore_row(results, dataset, method, search)
        uniform = [np.full_like(prediction, 1 / prediction.shape[1]) for prediction in search.tuned]
        variants = (
            rows[dataset, "cdl_ld"].stated,
            *(_scores(results, dataset, each) for each in (search.tuned, uniform)),
        )
        for by_dataset, scores in zip(stand_ins.values(), variants, strict=True):
            by_dataset[dataset] = scores

    def average_rank(scores: dict[tuple[str, str], Scores]) -> list[float]:
        summaries = summarise(_long(scores), design).query("method == 'cdl_ld'")
        return list(summaries.groupby("metric")["rank"].mean()[PAPER_METRICS])

    variants_ranks = []
    for protocol, field in (("stated", "stated"), ("inferred, s = 1", "unfitted")):
        baselines = {key: getattr(row, field) for key, row in rows.items()}
        for decay, by_dataset in stand_ins.items():
            swapped = baselines | {
                (dataset, "cdl_ld"): scores for dataset, scores in by_dataset.items()
            }
            variants_ranks.append((protocol, decay, *average_rank(swapped)))
    fitted = {key: row.fitted for key, row in rows.items()}
    variants_ranks.append(
        ("inferred, fitted to the print", "fitted to the print", *average_rank(fitted))
    )
    variants_ranks.append(("printed in the paper", "unknown", *printed_average_ranks()["cdl_ld"]))
    stored = results.scores
    times = stored[
        (stored["metric"] == SECONDS)
        & stored["dataset"].isin(design.datasets)
        & stored["method"].isin(design.ranked)
    ]
    return Rescored(
        pd.concat([_long(fitted), times]),
        pd.DataFrame([cell for row in rows.values() for cell in row.cells]),
        pd.DataFrame(variants_ranks, columns=["protocol", "weight_decay", *PAPER_METRICS]),
    )


def _scores(results: Results, dataset: str, predictions: Sequence[Array]) -> Scores:
    true = truth(results.data(dataset))
    pairs = [
        (true[split.test], rows)
        for split, rows in zip(results.splits(dataset), predictions, strict=True)
    ]
    return pd.DataFrame(
        inferred.four_scores(*pair) | {"second_kl": inferred.positive_terms_kl(*pair)}
        for pair in pairs
    )


def _rescore_row(results: Results, dataset: str, method: str, search: DecaySearch) -> _Row:
    """A baseline's free number is its noise scale, and CDL-LD's its weight decay."""
    stated = _scores(
        results, dataset, [outcome.prediction for outcome in results.outcomes(dataset, method)]
    )
    background = truth(results.data(dataset))[:, -1]

    @cache
    def ordinary(number: float) -> Scores:
        if method == "cdl_ld":
            return _scores(results, dataset, search.matched[number])
        fits = enumerate(zip(results.fits(dataset, method), results.splits(dataset), strict=True))
        completed = [
            inferred.complete(fit.prediction, background[test], seed, number)
            for seed, (fit, (_, test)) in fits
        ]
        return _scores(results, dataset, completed)

    def with_second_kl(number: float) -> Scores:
        scores = ordinary(number)
        if method in inferred.POSITIVE_TERMS_METHODS:
            return scores.assign(kl=scores["second_kl"])
        return scores

    unfitted = stated if method == "cdl_ld" else ordinary(1)
    if (printed := printed_row(dataset, method)) is None:
        return _Row(stated, unfitted, stated if method == "cdl_ld" else with_second_kl(1), [])
    first = second = search.matched_decays
    if method != "cdl_ld":
        scales = inferred.NOISE_SCALES
        first, second = (
            inferred.choose(
                pd.DataFrame([scored(scale).mean() for scale in scales], scales), printed
            )
            for scored in (ordinary, with_second_kl)
        )
    fitted = with_second_kl(second[inferred.ALL_FOUR])
    cells = [
        {
            "dataset": dataset,
            "method": method,
            "metric": metric,
            "printed": printed[metric],
            "stated": stated[metric].mean(),
            "nothing_fitted": unfitted[metric].mean(),
            "held_out": ordinary(first[metric])[metric].mean(),
            "held_out_second_kl": with_second_kl(second[metric])[metric].mean(),
            "fitted_to_print": fitted[metric].mean(),
            "number_fitted_to_print": second[inferred.ALL_FOUR],
        }
        for metric in PAPER_METRICS
    ]
    return _Row(stated, unfitted, fitted, cells)


def _long(scores: dict[tuple[str, str], Scores]) -> pd.DataFrame:
    wide = pd.concat(scores, names=SCORE_COLUMNS[:3])[PAPER_METRICS]
    return wide.rename_axis(columns="metric").stack().reset_index(name="value")
