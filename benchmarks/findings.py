"""Whether intervals hold: those of `analyse`, and those of new items by level and by panel.

Each part writes one file of benchmarks/results.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from language_models import SIZES, encoded, items_of, run
from rating_targets import fitted, load, ratings_of, split
from votes import N_ANCHORS, strongest_label_votes

import cdlearn
from cdlearn._utils.arrays import normalise
from cdlearn.datasets.dataset import label_schema, panels_of
from cdlearn.datasets.public.pins import RAW
from cdlearn.datasets.public.substances import single_answers
from cdlearn.methods.anchored.base import item_estimates_of

N_RATED = 100
MEASURED = ["sja_c", "sbu_c", "keller", "water_quality", "emotion6_votes"]


def summary(results, true):
    """How often each kind of interval holds the truth, and the width over the rated items' own."""
    found = pd.DataFrame(results)
    row = {"draws": len(found), "true": true, "estimate": found["estimate"].mean()}
    row["naive_estimate"] = found["naive_estimate"].mean()
    for kind in ("", "rated_", "naive_"):
        row[f"{kind}coverage"] = (
            (found[f"{kind}low"] < true) & (true < found[f"{kind}high"])
        ).mean()
    widths = (found["high"] - found["low"]) / (found["rated_high"] - found["rated_low"])
    return row | {"width": widths.mean()}


def simulated_words(seed, is_skewed, n_groups):
    """A thousand items. The guesses shrink, and their errors follow another regressor."""
    rng = np.random.default_rng(seed)
    length, valence, noise, error = rng.normal(size=(4, 1000))
    table = pd.DataFrame({"length": length, "kind": rng.choice(["a", "b"], 1000)})
    if is_skewed:
        valence = rng.exponential(size=1000) - 1
    if n_groups:
        table["group"] = np.arange(1000) * n_groups // 1000
        valence = 0.7 * (valence + rng.normal(size=n_groups)[table["group"]])
    valence = valence + 0.5 * (table["kind"] == "b")
    table["rt"] = 0.7 * valence + 0.3 * length + 0.6 * noise
    table["valence_predicted"] = 1 + 0.6 * valence + 0.2 * length + 0.4 * error
    return table.assign(valence=valence[:N_RATED])


def simulated_analyses():
    questions = [
        ("valence ~ 1", "Intercept", 0.25),
        ("valence ~ kind", "kind[T.b]", 0.5),
        ("rt ~ valence + length", "valence", 0.7),
    ]
    cases = {"normal": (False, 0), "skewed": (True, 0), "groups of 4": (False, 250)}
    for case, settings in cases.items():
        for formula, term, true in questions:
            results = answers(
                (simulated_words(seed, *settings) for seed in range(300)), formula, term
            )
            yield {"data": case, "formula": formula} | summary(results, true)


def answers(tables, formula, term):
    results = []
    for table in tables:
        try:
            results.append(cdlearn.analyse(table, formula).loc[term])
        except cdlearn.InputError as refusal:  # `draws` shows how many were left
            print(refusal)
    return results


def real_analyses():
    """A hundred random words keep their ratings. The truth is the result from all ratings."""
    table, scale = items_of("modality_norms")
    labels = list(table.columns[2:])
    table = table.assign(length=table["text"].str.len(), id=table.index)
    table["is_long"] = table["length"] > table["length"].median()
    options = {"labels": labels, "scale": scale, "id": "id", "text": "text", "keep_unrated": True}
    tables = []
    for seed in range(100):
        shown = table.drop(columns="group")
        shown.loc[np.random.default_rng(seed).permutation(len(table))[N_RATED:], labels] = np.nan
        model = cdlearn.fit(cdlearn.datasets.read(shown, **options), seed=seed)
        tables.append([model.item_ratings(None), table[["id", "length", "is_long"]]])
    whole = table.drop(columns="group").join(table[labels].add_suffix("_predicted"))
    for label in labels:
        for formula in (f"{label} ~ 1", f"{label} ~ is_long", f"length ~ {label}"):
            true = cdlearn.analyse(whole, formula)["estimate"]
            results = answers(tables, formula, true.index[-1])
            yield {"data": "modality_norms", "formula": formula} | summary(results, true.iloc[-1])


def by_thirds(predicted, low, high, true):
    is_held = (low - 1e-9 <= true) & (true <= high + 1e-9)
    thirds = np.array_split(np.argsort(predicted.ravel(), kind="stable"), 3)
    return pd.Series([is_held.ravel()[third].mean() for third in thirds], ["low", "middle", "high"])


def limits_of(data, estimator, rows, raters=None):
    limits = estimator._concentration_with_limits(data.X[rows], 0.9, raters=raters)
    return label_schema(data).in_units(limits[:, :, :-1])


def coverage_by_level():
    """The share within 90% intervals, for each third of the predictions of all labels."""
    for name in [*MEASURED, *SIZES]:
        data = replace(load(name), groups=None) if name in MEASURED else encoded(name)
        true = ratings_of(data)
        shares = {"all rated": [], "votes, new items": [], "votes, own items": []}
        for seed in range(5):
            train, test = split(data, seed, most_rows=500)
            limits = limits_of(data, fitted(data, train, seed), test)
            shares["all rated"].append(by_thirds(*limits, true[test]))
            if data.scale is None:
                continue
            rng = np.random.default_rng(seed)
            votes = strongest_label_votes(data, rng)[train]
            is_anchor = np.isin(train, rng.permutation(train[~data.blank[train]])[:N_ANCHORS])
            D = np.where(is_anchor[:, None], data.D[train], normalise(votes)[0])
            background = np.where(is_anchor, data.background[train], np.nan)
            estimator = cdlearn.AnchoredCDL(scale=data.scale, random_state=seed)
            estimator.fit(data.X[train], D, background, votes=votes)
            limits = limits_of(data, estimator, test)
            shares["votes, new items"].append(by_thirds(*limits, true[test]))
            items = item_estimates_of(estimator)
            own = items.values + np.multiply.outer([0, -1, 1], items.margins(0.9))
            limits = label_schema(data).in_units(own[:, ~is_anchor, :-1])
            shares["votes, own items"].append(by_thirds(*limits, true[train[~is_anchor]]))
        for shown, splits in shares.items():
            if splits:
                yield {"dataset": name, "shown": shown, **pd.DataFrame(splits).mean()}


def coverage_by_panel():
    """Each of Keller's odours keeps 2 or 30 of its raters, and a new one is scored on as many."""
    whole = load("keller")
    of_odour = single_answers(RAW / "dream_TrainSet.txt").groupby(level=[0, 1])
    everyone = [answers.to_numpy() for _, answers in of_odour]
    rows = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        sizes = rng.choice([2, 30], len(everyone))
        panels = [rng.permutation(one)[:size] for one, size in zip(everyone, sizes, strict=True)]
        means = np.array([panel.mean(axis=0) for panel in panels])
        data = replace(
            cdlearn.datasets.from_ratings(whole.X, means, whole.scale),
            groups=whole.groups,
            n_raters=np.tile(sizes[:, None], means.shape[1]),
            rater_sd=np.array([panel.std(axis=0, ddof=1) for panel in panels]),
        )
        train, test = split(data, seed)
        for is_told in (True, False):
            estimator = cdlearn.AnchoredCDL(scale=data.scale, random_state=seed).fit(
                *(part[train] for part in (data.X, data.D, data.background, data.groups)),
                panels=panels_of(data, train) if is_told else None,
            )
            row = {"knows_the_raters": is_told}
            for size in (2, 30):
                own = test[sizes[test] == size]
                limits = limits_of(data, estimator, own, size)
                row[f"coverage_of_{size}"] = by_thirds(*limits, means[own]).mean()
            errors = limits_of(data, estimator, test)[0] - ratings_of(whole)[test]
            rows.append(row | {"rmse_against_all_raters": np.sqrt(np.mean(errors**2))})
    return pd.DataFrame(rows).groupby("knows_the_raters", as_index=False).mean().to_dict("records")


if __name__ == "__main__":
    run([simulated_analyses, real_analyses, coverage_by_level, coverage_by_panel], __doc__)
