"""Write an experiment's splits for methods that run elsewhere. No test truth is written."""

from pathlib import Path

from scipy.io import savemat

from cdlearn.datasets.dataset import Dataset, content_hash
from cdlearn.errors import InputError
from cdlearn.experiment.results import Results
from cdlearn.io.outputs import Output
from cdlearn.migrations.results import encoding_of
from cdlearn.training.views import features_to_predict


def export_splits(name: str, out: Path, force: bool = False) -> int:
    """Return how many were written."""
    results = Results.finished(name)
    files = {
        (dataset, seed): Output(out / dataset / f"seed{seed}.mat", "split", force=force)
        for dataset in results.experiment.datasets
        for seed in range(results.experiment.n_splits)
    }
    protocol = results.experiment.protocol
    for dataset, source in results.experiment.datasets.items():
        if source.needs_encoding and not results.experiment.is_encoded(dataset):
            raise InputError(
                f"{source.title} has no features to export, since no method needed any. Run the "
                "experiment with one that does, such as add_methods=[ridge]."
            )
    for dataset in results.experiment.datasets:
        if results.layout.dataset(dataset).exists():
            data = results.data(dataset)
        else:
            data = _rebuilt(results, dataset)
        for seed, split in enumerate(results.splits(dataset)):
            view = protocol.training_view(data, split, seed, protocol.anchors)
            arrays = {"X_train": view.X, "D_train": view.D}
            if view.has_background:
                arrays |= {"background_train": view.background}
            arrays |= {} if view.blank_X is None else {"X_all_zero": view.blank_X}
            with files[dataset, seed].replacing() as scratch:
                savemat(
                    scratch,
                    arrays | {"X_test": features_to_predict(data, split)},
                    do_compression=True,
                    oned_as="column",
                )
    return len(files)


def _rebuilt(results: Results, dataset: str) -> Dataset:
    """Build a data set again, in memory.

    A new file would make every fit on it look out of date.
    """
    source = results.experiment.datasets[dataset]
    problem = f"{results.layout.dataset(dataset)} is missing"
    is_encoded = results.experiment.is_encoded(dataset)
    encoding = encoding_of(results.layout.experiment) if is_encoded else {}
    try:
        built = source.load(**encoding) if is_encoded else source.build()
    except (InputError, OSError) as error:
        raise InputError(
            f"{problem}, and cannot be built again until this is mended: {error}"
        ) from error
    data = results.experiment.protocol.prepare(built)
    if (
        content_hash(data)
        != results.fits(dataset, results.design.methods[0])[0].provenance["data_sha256"]
    ):
        raise InputError(
            f"{problem}, and its source now gives other data. Run the experiment again."
        )
    return data
