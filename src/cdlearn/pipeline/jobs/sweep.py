"""The audit's sweep: CDL-LD's background and generalisation gap against epochs and weight decay."""

from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
from scipy.special import softmax

from cdlearn._files import write_text
from cdlearn._types import Array
from cdlearn.datasets.dataset import read_dataset
from cdlearn.evaluation.bound import expected_loss
from cdlearn.evaluation.protocol import TrainingView, training_view, truth
from cdlearn.evaluation.records import read_splits
from cdlearn.evaluation.scoring import score
from cdlearn.evaluation.training import fit_all
from cdlearn.layout import Layout
from cdlearn.pipeline.building import Recipe

_WEIGHT_DECAYS = (0.0, 1e-5, 1e-3, 0.1, 1.0)
_EPOCHS = (1, 5, 20, 100, 500, 2000)
_MOST_ROWS_SEEN = 1_000_000  # rows times epochs: 2000 epochs of SJA_c, 500 of a yeast set


def run(layout: Layout, dataset: str, settings: dict[str, Any]) -> list[Path]:
    data, splits = read_dataset(layout.dataset(dataset)), read_splits(layout.splits(dataset))
    recipe, rows = Recipe(settings), []

    def view(seed: int) -> TrainingView:
        return training_view(data, splits[seed], seed, anchors=0)

    affordable = [epochs for epochs in _EPOCHS if epochs * len(splits[0].train) <= _MOST_ROWS_SEEN]
    for weight_decay, epochs in product(_WEIGHT_DECAYS, affordable):
        build = partial(recipe.build, weight_decay=weight_decay, epochs=epochs)
        for seed, fit in enumerate(fit_all(build, {}, view, range(len(splits)))):
            test = splits[seed].test
            prediction = fit.model.predict_concentration(data.X[test])
            rows.append(
                {
                    "weight_decay": weight_decay,
                    "epochs": epochs,
                    "seed": seed,
                    "mean_background": prediction[:, -1].mean(),
                    "background_sd": prediction[:, -1].std(),
                    "train_loss": _loss(fit.model, view(seed).X, view(seed).D),
                    "test_loss": _loss(fit.model, data.X[test], data.D[test]),
                    **score(truth(data)[test], prediction),
                }
            )
        print(f"weight decay {weight_decay:g}, {epochs} epochs", flush=True)
    return [write_text(layout.sweep(dataset), pd.DataFrame(rows).to_csv(index=False))]


def _loss(model: Any, X: Array, D: Array) -> float:
    """The loss that the model was trained on."""
    targets = softmax(D, axis=1) if model.targets == "softmax" else D
    return float(expected_loss(model.predict_evidence(X) + 1, targets).total.mean())
