"""A protocol under which much of the printed table comes out, and the search for its numbers."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import softmax

from cdlearn._utils.arrays import Array
from cdlearn._utils.distances import chebyshev, clark, cosine, kl, paired_rows
from cdlearn._utils.files import atomic
from cdlearn._utils.splitting import Split
from cdlearn.datasets.dataset import Dataset
from cdlearn.experiment.records import FitRecord
from cdlearn.methods.adapters.foreign import fit_together
from cdlearn.training.specification import MethodSpec, Settings
from cdlearn.training.views import training_view, truth

# A protocol under which much of the printed table comes out, and how its free numbers are fitted to
# the print.
#
# It is inferred from numbers alone, and says nothing of what the authors ran or meant. This is the
# one place where anything is fitted to printed values, so no score from here is a method's
# performance.

NOISE_SCALES = (1, 2, 3, 4, 5)
# Their printed KL is about 2.3 times the others'.
POSITIVE_TERMS_METHODS = ("ldllc", "lclr", "ldlf")
TOLERANCE = 0.1
ALL_FOUR = "none"  # as the metric that a choice holds out

_NOISE_STREAM = 3  # the anchors have stream 1, and the stated protocol's noise 2


def complete(D: Array, true_background: Array, seed: int, scale: float) -> Array:
    """softmax([p, g + s z]), where z is standard normal."""
    noise = np.random.default_rng([seed, _NOISE_STREAM]).standard_normal(len(D))
    return softmax(np.column_stack([D, true_background + scale * noise]), axis=1)


def positive_terms_kl(truth: Array, prediction: Array) -> float:
    """sum d max(0, ln(d / p))."""
    d, p = paired_rows(truth, prediction, clip=True)
    return float((d * np.log(d / p).clip(min=0)).sum(axis=1).mean())


def four_scores(truth: Array, prediction: Array) -> dict[str, float]:
    """Return the four metrics that the paper prints."""
    return {metric.__name__: metric(truth, prediction) for metric in (chebyshev, clark, kl, cosine)}


def as_distances(values: ArrayLike, metrics: ArrayLike) -> Array:
    """Cosine is judged on 1 - cosine, since all cosines are within 10% of each other."""
    return np.where(np.asarray(metrics) == "cosine", 1 - np.asarray(values), values)


def choose(candidates: pd.DataFrame, printed_row: pd.Series) -> dict[str, float]:
    """Return the candidate nearest to the print, with each metric held out in turn and with none.

    Nearness is the sum of absolute log ratios, so that one misprint does not pull the choice far.
    """
    metrics = list(printed_row.index)
    ratios = as_distances(candidates[metrics].to_numpy(), metrics) / as_distances(
        printed_row.to_numpy(), metrics
    )
    misses = pd.DataFrame(np.abs(np.log(ratios.clip(min=1e-12))), candidates.index, metrics)
    return {
        held: float(misses.drop(columns=held, errors="ignore").sum(axis=1).idxmin())
        for held in [*metrics, ALL_FOUR]
    }


def relative_errors(cells: pd.DataFrame, column: str) -> pd.Series:
    """Return by what share each cell of this column is off the printed value."""
    ours, theirs = (as_distances(cells[side], cells["metric"]) for side in (column, "printed"))
    return pd.Series(ours / theirs - 1, cells.index)


def agrees(cells: pd.DataFrame, column: str) -> pd.Series:
    """Mark the cells of this column that are within the tolerance of the printed value."""
    return relative_errors(cells, column).abs() <= TOLERANCE


# Search CDL-LD's weight decay twice: to match the printed row, and honestly on training rows.

# Tuning tries the middle one of each three, and then the two beside the best.
TUNED_DECAYS = (1e-6, 3e-6, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3)
MATCHED_DECAYS = (
    *(float(f"{step}e{power}") for power in range(-6, 0) for step in (1, 1.5, 2, 3, 5, 7)),
    1.0,
)


@dataclass(frozen=True, eq=False)
class DecaySearch:
    """Predictions are for the test rows, one array a seed."""

    tuned_decays: list[float]  # for each seed
    tuned: list[Array]
    matched_decays: dict[str, float]  # by the metric held out; empty where the paper prints no row
    matched: dict[float, list[Array]]

    def by_seed(self) -> list[list[FitRecord]]:
        """Return each seed's records: the tuned fit's, and then those of the matched decays."""

        def record(prediction: Array, decay: float) -> FitRecord:
            settings = {"weight_decay": decay, "matched_decays": self.matched_decays}
            return FitRecord(
                prediction=prediction, anchor_mean=np.nan, provenance={}, settings=settings
            )

        return [
            [
                record(self.tuned[place], tuned_decay),
                *(record(self.matched[decay][place], decay) for decay in self.matched),
            ]
            for place, tuned_decay in enumerate(self.tuned_decays)
        ]

    @classmethod
    def from_seeds(cls, by_seed: Sequence[Sequence[FitRecord]]) -> Self:
        """Undo `by_seed`."""
        tuned, *matched = zip(*by_seed, strict=True)
        return cls(
            [record.settings["weight_decay"] for record in tuned],
            [record.prediction for record in tuned],
            tuned[0].settings["matched_decays"],
            {
                records[0].settings["weight_decay"]: [record.prediction for record in records]
                for records in matched
            },
        )

    def write(self, path: Path) -> None:
        """Write it as a .npz file."""
        arrays = [
            *self.tuned,
            *(prediction for predictions in self.matched.values() for prediction in predictions),
        ]
        with atomic(path) as scratch:
            np.savez(
                scratch,
                *arrays,
                about=json.dumps([self.tuned_decays, self.matched_decays, list(self.matched)]),
            )

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read what `write` wrote."""
        with np.load(path) as stored:
            tuned_decays, matched_decays, decays = json.loads(str(stored["about"]))
            arrays = (stored[f"arr_{number}"] for number in range(len(stored) - 1))
            tuned, *matched = ([next(arrays) for _ in tuned_decays] for _ in range(1 + len(decays)))
        return cls(tuned_decays, tuned, matched_decays, dict(zip(decays, matched, strict=True)))


def search(
    data: Dataset,
    splits: Sequence[Split],
    settings: Settings,
    printed_row: pd.Series | None,
    seeds: Sequence[int] | None = None,
    matched_decays: dict[str, float] | None = None,
) -> DecaySearch:
    """Search the decay that matches the print, and the one that tuning chooses.

    Tuning uses KL on each split's training rows, with their true backgrounds, which favours CDL-LD.

    Matching uses the first split's test rows. Its choices are then fitted on every split. To add
    to an earlier search, give the further `seeds` and its `matched_decays`.
    """
    true = truth(data)
    seeds = seeds or range(len(splits))
    views = [training_view(data, split, seed, anchors=0) for seed, split in enumerate(splits)]
    models: dict[tuple[float, int], Any] = {}

    def fit(wanted: list[tuple[float, int]]) -> None:
        # Neighbours with one seed share their rows, and so their products.
        by_seed = sorted((key for key in wanted if key not in models), key=lambda key: key[1])
        new = {
            key: MethodSpec({**settings, "weight_decay": key[0]}).build(key[1]) for key in by_seed
        }
        if stack := list(new.values()):
            fit_together(stack, ((views[seed].X, views[seed].D) for _, seed in new))
        models.update(new)

    def predicted(decay: float, seed: int, rows: Array) -> Array:
        return models[decay, seed].predict_concentration(data.X[rows])

    def best_on_training_rows(decays: Sequence[float], seed: int) -> float:
        train = splits[seed].train
        return min(decays, key=lambda decay: kl(true[train], predicted(decay, seed, train)))

    coarse = TUNED_DECAYS[1::3]
    fine = MATCHED_DECAYS if printed_row is not None and not matched_decays else ()
    fit([(decay, seed) for seed in seeds for decay in coarse] + [(decay, 0) for decay in fine])
    places = {seed: TUNED_DECAYS.index(best_on_training_rows(coarse, seed)) for seed in seeds}
    nearby = {seed: TUNED_DECAYS[place - 1 : place + 2] for seed, place in places.items()}
    matched_decays = matched_decays or {}
    if fine:
        test = splits[0].test
        candidates = pd.DataFrame(
            [four_scores(true[test], predicted(decay, 0, test)) for decay in fine], fine
        )
        matched_decays = choose(candidates, printed_row)
    fit([(decay, seed) for seed in seeds for decay in (*nearby[seed], *matched_decays.values())])
    tuned_decays = [best_on_training_rows(nearby[seed], seed) for seed in seeds]
    return DecaySearch(
        tuned_decays,
        [
            predicted(decay, seed, splits[seed].test)
            for seed, decay in zip(seeds, tuned_decays, strict=True)
        ],
        matched_decays,
        {
            decay: [predicted(decay, seed, splits[seed].test) for seed in seeds]
            for decay in matched_decays.values()
        },
    )
