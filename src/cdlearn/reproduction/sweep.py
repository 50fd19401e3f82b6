"""The audit's sweep: CDL-LD over epochs and weight decays. It stores predictions, which are scored later."""

import json
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax

from cdlearn._files import atomic
from cdlearn._types import Array
from cdlearn.datasets.dataset import Dataset
from cdlearn.evaluation.recipe import Recipe, Settings
from cdlearn.evaluation.splits import Split
from cdlearn.evaluation.training import fit_all
from cdlearn.evaluation.views import training_view
from cdlearn.reproduction.bound import expected_loss

_WEIGHT_DECAYS = (0.0, 1e-5, 1e-3, 0.1, 1.0)
_EPOCHS = (1, 5, 20, 100, 500, 2000)
_MOST_ROWS_SEEN = 1_000_000  # rows times epochs: 2000 epochs of SJA_c, 500 of a yeast set


def write_sweep(data: Dataset, splits: Sequence[Split], settings: Settings, path: Path) -> None:
    views = [training_view(data, split, seed, anchors=0) for seed, split in enumerate(splits)]
    affordable = [epochs for epochs in _EPOCHS if epochs * len(splits[0].train) <= _MOST_ROWS_SEEN]
    runs, predictions = [], []
    for weight_decay, epochs in product(_WEIGHT_DECAYS, affordable):
        point = {"weight_decay": weight_decay, "epochs": epochs}
        for seed, fit in enumerate(fit_all(Recipe({**settings, **point}), views.__getitem__, range(len(splits)))):
            X, D = data.X[splits[seed].test], data.D[splits[seed].test]
            gap = _loss(fit.model, X, D) - _loss(fit.model, views[seed].X, views[seed].D)
            runs.append(point | {"seed": seed, "gap": gap})
            predictions.append(fit.model.predict_concentration(X))
        print(f"weight decay {weight_decay:g}, {epochs} epochs", flush=True)
    with atomic(path) as scratch:
        np.savez(scratch, *predictions, runs=json.dumps(runs))


def read_sweep(path: Path) -> Iterator[tuple[dict[str, Any], Array]]:
    """Each fit's weight_decay, epochs, seed and gap (test loss minus training loss), and its test predictions."""
    with np.load(path) as stored:
        for number, run in enumerate(json.loads(str(stored["runs"]))):
            yield run, stored[f"arr_{number}"]


def _loss(model: Any, X: Array, D: Array) -> float:
    """The loss that the model was trained on."""
    targets = softmax(D, axis=1) if model.targets == "softmax" else D
    return float(expected_loss(model.predict_evidence(X) + 1, targets).total.mean())
