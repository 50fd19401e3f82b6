"""What each part of AnchoredCDL adds, judged on validation rows inside the first split's training
rows.
"""

from pathlib import Path

import pandas as pd

from cdlearn import AnchoredCDL, datasets
from cdlearn._utils.files import write_text
from cdlearn._utils.splitting import Split, holdout
from cdlearn.metrics import score
from cdlearn.training.views import training_view, truth

VARIANTS = {
    "fixed kernel": {"n_steps": 0, "refine": False},
    "learned kernel": {"refine": False},
    "learned kernel and second stage": {},
}


def main():
    rows = []
    for name in ("sja_c", "sbu_c", "worry_c"):
        data = datasets.load(name)
        training = holdout(len(data.X), seed=0).train
        for seed in range(5):
            inner = Split(*(training[part] for part in holdout(len(training), seed)))
            view = training_view(data, inner, seed, anchors=10)
            for variant, settings in VARIANTS.items():
                model = AnchoredCDL(scale=data.scale, random_state=seed, **settings).fit(
                    view.X, view.D, view.background
                )
                scores = score(
                    truth(data)[inner.test], model.predict_concentration(data.X[inner.test])
                )
                rows.append({"dataset": name, "variant": variant, **scores})
    means = (
        pd.DataFrame(rows)
        .groupby(["dataset", "variant"], sort=False)[["chebyshev", "kl", "background_spearman"]]
        .mean()
    )
    write_text(
        Path(__file__).parent / "results/anchored_design.csv", means.to_csv(float_format="%.4f")
    )
    print(means)


if __name__ == "__main__":
    main()
