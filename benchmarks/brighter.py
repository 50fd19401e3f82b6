"""BRIGHTER's English emotion intensities, scored as in SemEval-2025 task 11: Pearson's r, averaged
over the labels.

Every model has its default settings, and sees the official training and development files. The test
file only scores.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import pearsonr

from cdlearn import AnchoredCDL, FineTuned, datasets
from cdlearn._utils.files import write_text

MODELS = {"anchored_all": AnchoredCDL, "finetuned": FineTuned}
RESULTS = Path(__file__).parent / "results/brighter.csv"


def scores(kind, data):
    train, test = ~data.test_rows, data.test_rows
    X = data.raw[:, 0] if kind is FineTuned else data.X
    true = (data.D * (1 - data.background[:, None]) * data.D.shape[1] * data.scale[1]).round()[test]
    start = time.perf_counter()
    model = kind(scale=data.scale, random_state=0)
    ratings = model.fit(X[train], data.D[train], data.background[train]).predict_ratings(X[test])
    whole, unrounded = (
        pearsonr(values, true, axis=0).statistic for values in (np.round(ratings), ratings)
    )
    return {
        "rounded": whole.mean(),
        "unrounded": unrounded.mean(),
        **dict(zip(data.label_names, whole, strict=True)),
        "minutes": (time.perf_counter() - start) / 60,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=MODELS, help="Keep the other model's row as it is.")
    only = parser.parse_args().only
    data = datasets.load("brighter_eng")
    rows = pd.read_csv(RESULTS, index_col="model").to_dict("index") if only else {}
    for name in [only] if only else MODELS:
        rows[name] = scores(MODELS[name], data)
    table = pd.DataFrame(rows).T
    print(table.to_string())
    write_text(RESULTS, table.to_csv(index_label="model", float_format="%.4f"))


if __name__ == "__main__":
    main()
