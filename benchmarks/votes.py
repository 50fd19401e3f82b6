"""Absolute ratings from votes and 20 anchors, over the error of the same model given all ratings.

On six rated sets the votes are simulated in three ways. On two more they come from real raters.
The splits are those of the experiment `ratings`, cut to 600 training rows. Test rows only score.
"""

import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from rating_targets import fitted, load, our_ratings, ratings_of, split

import cdlearn
from cdlearn._utils.arrays import normalise
from cdlearn._utils.files import write_text
from cdlearn.datasets.dataset import label_schema
from cdlearn.datasets.public.pins import RAW
from cdlearn.datasets.public.substances import single_answers
from cdlearn.methods.anchored.base import item_estimates_of

SETS = ["cs_norms", "modality_norms", "omi_faces", "sbu_c", "water_quality", "keller"]
N_VOTES = 20
N_ANCHORS = 20
N_SPLITS = 3
N_DRAWS = 2
MOST_ROWS = 600


def exact_shares(data, rng):
    return data.D


def proportional_votes(data, rng):
    return rng.multinomial(N_VOTES, data.D)


def strongest_label_votes(data, rng):
    """Each voter picks their strongest label, with noise of the labels' mean spread."""
    ratings = ratings_of(data)
    felt = ratings + rng.normal(0, ratings.std(axis=0).mean(), (N_VOTES, *ratings.shape))
    return np.eye(ratings.shape[1])[felt.argmax(axis=2)].sum(axis=0)


def strongest_odours(data, rng):
    """Each person's strongest descriptor is their vote. Those who smelled nothing have none."""
    answers = single_answers(RAW / "dream_TrainSet.txt")
    strongest = answers.eq(answers.max(axis=1), axis=0) & (answers > 0)
    one_each = strongest & (strongest.cumsum(axis=1) == 1)
    return one_each.groupby(level=[0, 1]).sum().to_numpy()


def chosen_emotions(data, rng):
    """Each writer chose the one emotion that describes them best."""
    chosen = pd.read_csv(RAW / "rwwd_full.csv")["chosen_emotion"].str.lower()
    return chosen.to_numpy(dtype=str)[:, None] == np.array(data.label_names)


def with_votes(data, votes, train, test, seed, rng):
    """Return the error, the anchors' mean's error and the coverage, for both kinds of item."""
    is_anchor = np.isin(train, rng.permutation(train)[:N_ANCHORS])
    D = np.where(is_anchor[:, None], data.D[train], normalise(votes[train])[0])
    background = np.where(is_anchor, data.background[train], np.nan)
    groups = None if data.groups is None else data.groups[train]
    estimator = cdlearn.AnchoredCDL(scale=data.scale, random_state=seed)
    estimator.fit(data.X[train], D, background, groups, votes=votes[train])
    items = item_estimates_of(estimator)
    margins = items.margins(0.9)
    own = np.array([items.values, items.values - margins, items.values + margins])[:, ~is_anchor]
    new = [
        estimator.predict_concentration(data.X[test]),
        *estimator.concentration_limits(data.X[test], 0.9),
    ]
    ratings = ratings_of(data)
    scores = {}
    for kind, values, true in (
        ("new", new, ratings[test]),
        ("own", own, ratings[train[~is_anchor]]),
    ):
        predicted, low, high = label_schema(data).in_units(np.array(values)[:, :, :-1])
        scores[kind] = np.abs(predicted - true).mean()
        scores[f"{kind}_anchors_mean"] = np.abs(
            ratings[train[is_anchor]].mean(axis=0) - true
        ).mean()
        scores[f"{kind}_coverage"] = np.mean((low - 1e-9 <= true) & (true <= high + 1e-9))
    return scores


def measure(name, kinds, splitter=split):
    data = load(name)
    rows = []
    for seed in range(N_SPLITS):
        train, test = splitter(data, seed, MOST_ROWS)
        with_all = our_ratings(data, fitted(data, train, seed), test)
        yardstick = np.abs(with_all - ratings_of(data)[test]).mean()
        for votes_of, draw in product(kinds, range(N_DRAWS)):
            rng = np.random.default_rng([seed, draw])
            scores = with_votes(data, votes_of(data, rng).astype(float), train, test, seed, rng)
            rows.append(
                {"dataset": name, "votes": votes_of.__name__, "simulated": votes_of in SIMULATED}
                | {
                    key: value if "coverage" in key else value / yardstick
                    for key, value in scores.items()
                }
            )
    means = pd.DataFrame(rows).groupby(["dataset", "votes", "simulated"], sort=False).mean()
    print(means.round(3).to_string(), flush=True)
    return means


SIMULATED = [exact_shares, proportional_votes, strongest_label_votes]


def main():
    warnings.simplefilter("ignore", cdlearn.BackgroundWarning)
    tables = [measure(name, SIMULATED) for name in SETS]
    tables += [measure("keller", [strongest_odours]), measure("worry_text", [chosen_emotions])]
    text = pd.concat(tables).to_csv(float_format="%.4f")
    write_text(Path(__file__).parent / "results/votes.csv", text)


if __name__ == "__main__":
    main()
