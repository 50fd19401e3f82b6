"""How often AnchoredCDL's 90% intervals hold the truth, averaged over splits.

One split proves nothing.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from rating_targets import has_too_few_groups
from scipy.stats import spearmanr

from cdlearn import AnchoredCDL, datasets
from cdlearn._utils.files import write_text
from cdlearn._utils.splitting import holdout
from cdlearn.training import tuning
from cdlearn.training.fitting import hide_unchosen_anchors
from cdlearn.training.views import training_view, truth


def simulated(seed, n_rows, n_groups=None, zero_share=0.0, noise_by=None):
    """Four ratings from 0 to 10, which five features and perhaps a group explain in part."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    noise = rng.normal(0, 0.4, (n_rows, 4)) + rng.normal(0, 0.3, (n_rows, 1))
    ratings = 4.5 + 1.2 * X[:, :4] + X[:, 4:] + noise * (noise_by(X)[:, None] if noise_by else 1)
    groups = None if n_groups is None else np.arange(n_rows) % n_groups
    if groups is not None:
        X = X + rng.normal(0, 0.5, (n_groups, 5))[groups]
        ratings += rng.normal(0, 0.5, (n_groups, 1))[groups]
    ratings[X[:, 4] < np.quantile(X[:, 4], zero_share)] = 0
    return replace(datasets.from_ratings(X, ratings.clip(0, 10), (0, 10)), groups=groups)


def quiet_when_unusual(X):
    """The worst case for chosen anchors, since those are unusual rows."""
    return 4 * np.exp(-0.3 * (X**2).sum(axis=1))


def known(name):
    data = datasets.load(name)
    return lambda seed: data


# The function that gives each repeat's data, whether whole groups are held out, and the number of
# repeats.
def cases(real):
    yield "150 rows", partial(simulated, n_rows=150), False, 60
    yield "35% all-zero rows", partial(simulated, n_rows=400, zero_share=0.35), False, 40
    yield (
        "uneven noise",
        partial(simulated, n_rows=400, noise_by=lambda X: np.exp(0.7 * X[:, 0])),
        False,
        40,
    )
    yield (
        "least noise in unusual rows",
        partial(simulated, n_rows=400, noise_by=quiet_when_unusual),
        False,
        40,
    )
    yield "new groups, of 13", partial(simulated, n_rows=390, n_groups=13), True, 60
    yield "new groups, of 50", partial(simulated, n_rows=400, n_groups=50), True, 40
    for name in ("synthetic_faces", "synthetic_survey", "synthetic_odours", "digits"):
        yield name, known(name), False, 20 if name == "digits" else 40
    yield "synthetic_faces, new people", known("synthetic_faces"), True, 40
    if real:
        for name, repeats in (("sja_c", 40), ("sbu_c", 20), ("worry_c", 20)):
            yield name, known(name), False, repeats
        # SJA_c has eight people to train on, and a 90% interval for a new one takes nine.
        yield "sbu_c, new people", known("sbu_c"), True, 20


def measure(data, seed, anchors, is_chosen, by_groups):
    split = holdout(len(data.X), seed, groups=data.groups if by_groups else None)
    model = AnchoredCDL(scale=data.scale, random_state=seed)
    shown = hide_unchosen_anchors(data, split, anchors) if is_chosen else data
    tuning.fit_on(model, training_view(shown, split, seed, anchors, by_groups))
    X, true = data.X[split.test], truth(data)[split.test]
    if has_too_few_groups(model):
        return {"refused": 1.0}
    low, high = model.concentration_limits(X, 0.9, of_labels=True)
    inside, widths = (low <= true + 1e-9) & (true <= high + 1e-9), (high - low)[:, -1]
    errors = np.abs(model.predict_concentration(X) - true)[:, -1]
    return {
        "background": inside[:, -1].mean(),
        "labels": inside[:, :-1].mean(),
        "width": widths.mean(),
        "width_follows_error": spearmanr(widths, errors).statistic,
        "refused": 0.0,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument(
        "--no-real", action="store_true", help="leave out the sets that need a download"
    )
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "results/intervals.csv")
    options = parser.parse_args()
    rows = []
    for name, make, by_groups, repeats in cases(real=not options.no_real):
        for anchors, is_chosen in (
            (20, False),
            (50, False),
            ("all", False),
            (20, True),
            (50, True),
        ):
            seeds = range(options.first_seed, options.first_seed + repeats)
            runs = pd.DataFrame(
                [measure(make(seed), seed, anchors, is_chosen, by_groups) for seed in seeds],
                columns=["background", "labels", "width", "width_follows_error", "refused"],
            )
            error = runs["background"].sem()
            rows.append({"data": name, "anchors": anchors, "chosen": is_chosen, "repeats": repeats})
            rows[-1] |= {**runs.mean(), "standard_error": error}
            print(
                *(
                    f"{value:.3f}" if isinstance(value, float) else value
                    for value in rows[-1].values()
                ),
                flush=True,
            )
    write_text(options.out, pd.DataFrame(rows).to_csv(index=False, float_format="%.3f"))


if __name__ == "__main__":
    main()
