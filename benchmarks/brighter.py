"""BRIGHTER's English emotion intensities, scored as in SemEval-2025 task 11: Pearson's r, averaged
over the labels.

Every model has its default settings, and sees the official training and development files. The test
file only scores.
"""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import pearsonr

from cdlearn import AnchoredCDL, FineTuned, datasets
from cdlearn._utils.files import write_text


def main():
    start = time.perf_counter()
    data = datasets.load("brighter_eng")
    train, test, texts = ~data.test_rows, data.test_rows, data.raw[:, 0]
    true = (data.D * (1 - data.background[:, None]) * data.D.shape[1] * data.scale[1]).round()[test]
    rows = []

    def score(name, ratings):
        whole, unrounded = (
            pearsonr(values, true, axis=0).statistic for values in (np.round(ratings), ratings)
        )
        minutes = (time.perf_counter() - start) / 60
        by_label = dict(zip(data.label_names, whole, strict=True))
        rows.append(
            {"model": name, "rounded": whole.mean(), "unrounded": unrounded.mean(), **by_label}
        )
        rows[-1]["minutes_since_start"] = minutes
        print(f"{name}: {whole.mean():.4f} after rounding, at {minutes:.1f} minutes", flush=True)
        return ratings

    def predicted(kind, X):
        model = kind(scale=data.scale, random_state=0).fit(
            X[train], data.D[train], data.background[train]
        )
        return model.predict_ratings(X[test])

    frozen = score("anchored_all", predicted(AnchoredCDL, data.X))
    tuned = score("finetuned", predicted(FineTuned, texts))
    score("their mean", (frozen + tuned) / 2)
    table = pd.DataFrame(rows).to_csv(index=False, float_format="%.4f")
    write_text(Path(__file__).parent / "results/brighter.csv", table)


if __name__ == "__main__":
    main()
