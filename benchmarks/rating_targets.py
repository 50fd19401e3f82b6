"""AnchoredCDL as a predictor of ratings, on the twelve sets of the experiment `ratings`.

Each part writes one file of benchmarks/results. The splits are those of that experiment, cut to
1,000 training rows so that the rivals can be tuned in minutes. Test rows only score.
"""

import argparse
import string
import warnings
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.svm import SVR

import cdlearn
from cdlearn._utils.arrays import with_background
from cdlearn._utils.files import write_text
from cdlearn._utils.splitting import holdout, validation_split
from cdlearn.datasets.dataset import label_schema, labels_filled_from
from cdlearn.features.embeddings.embed import embed
from cdlearn.features.scaling import standardisation
from cdlearn.methods.anchored.calibration import groups_needed
from cdlearn.methods.references import ridge_predictions
from cdlearn.model.familiarity import Familiarity
from cdlearn.model.folds import Grouping

TEXTS = ["cs_norms", "modality_norms", "brighter_eng", "brighter_deu", "worry_text", "usda_foods"]
SETS = ["sja_c", "sbu_c", "omi_faces", "emotion6_votes", "keller", "water_quality", *TEXTS]
MOST_ROWS = 1000

load = cache(cdlearn.datasets.load)


def split(data, seed, most_rows=MOST_ROWS):
    train, test = holdout(len(data.X), seed, groups=data.groups)
    rng = np.random.default_rng(seed)
    return tuple(np.sort(rng.permutation(rows)[:most_rows]) for rows in (train, test))


def ratings_of(data):
    return label_schema(data).in_units(with_background(data.D, data.background)[:, :-1])


def fitted(data, rows, seed):
    data = labels_filled_from(data, rows)
    groups, gaps = (None if part is None else part[rows] for part in (data.groups, data.label_gaps))
    estimator = cdlearn.AnchoredCDL(scale=data.scale, random_state=seed)
    return estimator.fit(data.X[rows], data.D[rows], data.background[rows], groups, gaps)


def rmse(predicted, true):
    return np.sqrt(np.square(predicted - true).mean())


def our_ratings(data, estimator, rows):
    return label_schema(data).in_units(estimator.predict_concentration(data.X[rows])[:, :-1])


def svr(X, Y, groups, new):
    """Search the kernel's width and C for each label, by three folds."""
    centre, spread = Y.mean(axis=0), Y.std(axis=0) + 1e-9
    squared = euclidean_distances(np.vstack([X, new]), X, squared=True)
    kernels = [np.exp(-rate * squared / squared[: len(X)].mean()) for rate in (0.25, 1, 4)]
    columns = []
    for y in ((Y - centre) / spread).T:
        search = {"param_grid": {"C": [0.3, 1, 3, 10]}, "scoring": "neg_mean_squared_error"}
        tried = [
            GridSearchCV(SVR(kernel="precomputed"), cv=GroupKFold(3), **search).fit(
                kernel[: len(X)], y, groups=groups
            )
            for kernel in kernels
        ]
        best = np.argmax([search.best_score_ for search in tried])
        columns.append(tried[best].predict(kernels[best][len(X) :]))
    return centre + spread * np.column_stack(columns)


def extra_trees(X, Y, groups, new):
    """Choose the size of the leaves and the features to a split, on a fifth of the groups."""
    train, test = validation_split(len(X), 0, groups)

    def forest(n_trees, leaf, share):
        return ExtraTreesRegressor(
            n_trees, min_samples_leaf=leaf, max_features=share, random_state=0
        )

    def error(settings):
        return rmse(forest(30, *settings).fit(X[train], Y[train]).predict(X[test]), Y[test])

    best = min(((leaf, share) for leaf in (1, 5) for share in ("sqrt", 0.3)), key=error)
    return forest(150, *best).fit(X, Y).predict(new)


def boosting(X, Y, groups, new):
    """Choose the number of trees for each label, on a fifth of the groups."""
    train, test = validation_split(len(X), 0, groups)
    settings = {"max_leaf_nodes": 8, "max_bins": 31, "max_features": 0.3, "random_state": 0}
    columns = []
    for y in Y.T:
        trial = HistGradientBoostingRegressor(max_iter=150, **settings).fit(X[train], y[train])
        errors = [rmse(predicted, y[test]) for predicted in trial.staged_predict(X[test])]
        final = HistGradientBoostingRegressor(max_iter=int(np.argmin(errors)) + 1, **settings)
        columns.append(final.fit(X, y).predict(new))
    return np.column_stack(columns)


def direct_regression(name, seed):
    """RMSE in rating points, beside regressions straight on the ratings."""
    data = load(name)
    train, test = split(data, seed)
    true = ratings_of(data)
    centre, factors = standardisation(data.X[train])
    X = (data.X - centre) * factors
    groups = Grouping.of(data).numbers(len(X))[train]
    errors = {"anchored_all": rmse(our_ratings(data, fitted(data, train, seed), test), true[test])}
    rivals = {
        "ridge": ridge_predictions,
        "svr": svr,
        "extra_trees": extra_trees,
        "boosting": boosting,
    }
    for rival, predict in rivals.items():
        predicted = predict(X[train], true[train], groups, X[test])
        errors[rival] = rmse(predicted.clip(*(data.scale or (0, data.whole))), true[test])
    return errors | {"training_mean": rmse(true[train].mean(axis=0), true[test])}


def has_too_few_groups(estimator):
    """Say whether a 90% interval is refused, as it is for SJA_c's eight people to train on."""
    return 0 < estimator.calibration_["n_groups"] < groups_needed(0.9)


def coverage(data, estimator, rows, joint=False):
    if has_too_few_groups(estimator):
        return np.nan
    limits = estimator.concentration_limits(data.X[rows], 0.9, joint=joint)
    low, high = label_schema(data).in_units(limits[:, :, :-1])
    true = ratings_of(data)[rows]
    is_within = (low - 1e-9 <= true) & (true <= high + 1e-9)
    return is_within.all(axis=1).mean() if joint else is_within.mean()


def gaps_and_intervals(name, seed):
    """The cost of 30% empty cells, and how often 90% intervals hold in four situations."""
    data = load(name)
    train, test = split(data, seed)
    true = ratings_of(data)
    whole = fitted(data, train, seed)
    gaps = np.random.default_rng([seed, 1]).uniform(size=data.D.shape) < 0.3
    gappy = fitted(replace(data, label_gaps=gaps), train[~gaps[train].all(axis=1)], seed)
    # Every item comes twice. No groups are given, unless the set has its own.
    doubled = fitted(data, np.tile(train[: MOST_ROWS // 2], 2), seed)
    one_label = cdlearn.datasets.from_ratings(data.X, true[:, :1], data.scale or (0, data.whole))
    one_label = replace(one_label, groups=data.groups)
    errors = [rmse(our_ratings(data, model, test), true[test]) for model in (whole, gappy)]
    return {
        "rmse_ratio_with_gaps": errors[1] / errors[0],
        "coverage": coverage(data, whole, test),
        "with_twins": coverage(data, doubled, test),
        "with_gaps": coverage(data, gappy, test),
        "one_label": coverage(one_label, fitted(one_label, train, seed), test),
        "joint": coverage(data, whole, test, joint=True),
        "joint_with_gaps": coverage(data, gappy, test, joint=True),
    }


def inner_layers(name, seed):
    """KL and RMSE with inner layers, over those with the last alone, from all training rows."""
    data = load(name)
    train, test = split(data, seed, most_rows=None)
    true = with_background(data.D, data.background)[test]
    scores = []
    for version in (data, replace(data, X=data.X[:, data.raw_columns[0].n_added :])):
        estimator = fitted(version, train, seed)
        kl = cdlearn.metrics.kl(true, estimator.predict_concentration(version.X[test]))
        scores.append([kl, rmse(our_ratings(version, estimator, test), ratings_of(data)[test])])
    return dict(zip(["kl_ratio", "rmse_ratio"], np.divide(*scores), strict=True))


def made_up_texts(alphabets, seed):
    rng = np.random.default_rng([seed, 2])

    def word(alphabet):
        return "".join(rng.choice(list(alphabet), rng.integers(4, 10)))

    return [
        " ".join(word(alphabet) for _ in range(rng.integers(1, 10)))
        for alphabet in alphabets
        for _ in range(60 // len(alphabets))
    ]


def unusual_texts(name, seed):
    """The share of texts that `predict` would name as unusual."""
    data = load(name)
    train, test = split(data, seed, most_rows=None)
    known = replace(data, X=data.X[train], raw=data.raw[train])
    familiarity = Familiarity.of(known, Grouping.of(data).numbers(len(data.X))[train])

    def flagged(texts):
        embedded = embed(data.raw_columns[0], texts)
        is_unreadable = [remarks.is_unreadable for remarks in embedded.remarks]
        return np.mean(familiarity.is_unusual(embedded.X) | is_unreadable)

    starts = {"Greek": 0x3B1, "Cyrillic": 0x430, "Thai": 0xE01, "Ethiopic": 0x1200, "Han": 0x4E00}
    scripts = [[chr(start + step) for step in range(24)] for start in (*starts.values(), 0x1F600)]
    return {
        "ordinary": flagged(list(data.raw[test, 0])),
        "gibberish": flagged(made_up_texts([string.ascii_lowercase, "asdfghjkl"], seed)),
        "other_scripts": flagged(made_up_texts(scripts, seed)),
    }


# Each part's function, its data sets and its number of splits.
PARTS = {
    "direct_regression": (direct_regression, SETS, 2),
    "gaps_and_intervals": (gaps_and_intervals, SETS, 3),
    "inner_layers": (inner_layers, TEXTS, 3),
    "unusual_texts": (unusual_texts, TEXTS, 2),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=list(PARTS))
    warnings.simplefilter("ignore", cdlearn.BackgroundWarning)
    for part in parser.parse_args().only:
        measure, names, n_splits = PARTS[part]
        means = {}
        for name in names:
            means[name] = pd.DataFrame(measure(name, seed) for seed in range(n_splits)).mean()
            print(part, name, means[name].round(3).to_dict(), flush=True)
        table = pd.DataFrame(means).T.to_csv(index_label="dataset", float_format="%.4f")
        write_text(Path(__file__).parent / f"results/{part}.csv", table)


if __name__ == "__main__":
    main()
