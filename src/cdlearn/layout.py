"""Where an experiment's files lie, relative to the working folder."""

from dataclasses import dataclass
from pathlib import Path

RESULTS = Path("results")
LOCAL_STORE = Path("mlflow.db")  # where plain `mlflow ui` looks


@dataclass(frozen=True)
class Layout:
    name: str

    @property
    def root(self) -> Path:
        return RESULTS / self.name

    @property
    def processed(self) -> Path:
        """One folder an experiment, so that two can run at once."""
        return Path("data/processed") / self.name

    def dataset(self, dataset: str) -> Path:
        return self.processed / f"{dataset}.npz"

    def splits(self, dataset: str) -> Path:
        return self.root / "splits" / f"{dataset}.csv"

    def predictions(self, dataset: str, method: str) -> Path:
        return self.root / "predictions" / dataset / f"{method}.npz"

    def sweep(self, dataset: str) -> Path:
        return self.root / "sweeps" / f"{dataset}.csv"

    def tracked(self, dataset: str) -> Path:
        return self.root / "receipts" / "track" / f"{dataset}.txt"
