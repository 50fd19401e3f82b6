"""Write an experiment's splits for methods that run elsewhere. No test truth is written."""

from pathlib import Path

from scipy.io import savemat

from cdlearn._files import atomic
from cdlearn.evaluation.protocol import training_view
from cdlearn.evaluation.results import Results


def export_splits(experiment: str, out: Path) -> int:
    results = Results.open(experiment)
    config = results.config
    for dataset in config["datasets"]:
        data = results.data(dataset)
        for seed, split in enumerate(results.splits(dataset)):
            view = training_view(data, split, seed, config["protocol"]["anchors"])
            arrays = {
                "X_train": view.X,
                "D_train": view.D,
                "background_train": view.background,
                "X_test": data.X[split.test],
            }
            with atomic(out / dataset / f"seed{seed}.mat") as scratch:
                savemat(scratch, arrays, do_compression=True, oned_as="column")
    return len(config["datasets"]) * config["seeds"]
