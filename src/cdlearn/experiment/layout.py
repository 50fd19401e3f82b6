"""Where files lie, relative to the working folder."""

import re
from pathlib import Path

RESULTS = Path("results")
PUBLISHED = RESULTS / "published"
PROCESSED = Path("data/processed")
WRITTEN_BY_RUNS = (RESULTS, PROCESSED, Path("data/raw"))
DECAY_SEARCH = "_decay_search"  # in place of a method's id, which cannot start so
LOCAL_STORE = Path("mlflow.db")  # where plain `mlflow ui` looks
OWNER = Path(".mlflow-owner.json")  # who this folder is to a tracking server


def experiments_here() -> list[str]:
    """Return the names of the experiments that have been started in this folder."""
    return sorted(
        {
            path.parent.name
            for file in ("settings", "experiment")
            for path in RESULTS.glob(f"*/{file}.json")
        }
    )


def model_of_seed(first: Path, seed: int) -> Path:
    """Return the path of a seed's kept model, given that of the first seed's."""
    return first.with_suffix(f".seed{seed}.cdl") if seed else first


def first_model(path: Path) -> Path:
    """Undo `model_of_seed`."""
    return path.with_name(re.sub(r"\.seed\d+\.cdl$", ".cdl", path.name))


class Layout:
    """The files of one experiment."""

    def __init__(self, name: str, root: Path | None = None) -> None:
        """`root` is the folder of a copy, such as an unpacked archive."""
        self.root = root or RESULTS / name
        # A folder of its own, so that two experiments can run at once.
        self.processed = PROCESSED / name
        self.lock = self.root / ".lock"
        self.settings = self.root / "settings.json"  # what the latest run asked for
        self.experiment = self.root / "experiment.json"  # what the scores were made with
        self.scores = self.root / "scores.csv"
        self.ranks = self.root / "ranks.csv"
        self.inferred_scores = self.root / "inferred_scores.csv"
        self.inferred_cells = self.root / "inferred/cells.csv"
        self.rank_variants = self.root / "inferred/rank_variants.csv"
        self.report = self.root / "report.html"
        self.section = self.root / "experiments_section.tex"
        self.appendix = self.root / "experiments_appendix.tex"
        self.bibliography = self.root / "references.bib"
        self.trials = self.root / "trials.csv"
        # In a published copy: what shows that a fit would be the same as a published one.
        self.fingerprints = self.root / "fingerprints.csv"
        self.probe_scores = self.root / "probe_scores.csv"
        self.probed_with = self.root / "probed_with.json"  # code that is known to give those
        # In an archive: the tables that were made from the data or the fits.
        self.stored_tables = self.root / "stored_tables.json"
        self.headline = self.root / "headline.txt"
        self.link = self.root / "tracking/link.txt"  # to the runs, within MLflow's pages

    def dataset(self, dataset: str) -> Path:
        """Return the path of a data set as the protocol has prepared it."""
        return self.processed / f"{dataset}.npz"

    def unencoded(self, dataset: str) -> Path:
        """Return the path of a data set whose texts or pictures have no features yet."""
        return self.processed / "unencoded" / f"{dataset}.npz"

    def splits(self, dataset: str) -> Path:
        """Return the path of the splits that all methods share."""
        return self.root / "splits" / f"{dataset}.csv"

    def predictions(self, dataset: str, method: str) -> Path:
        """Return the path of one method's predictions for all splits."""
        return self.root / "predictions" / dataset / f"{method}.npz"

    def finished_splits(self, dataset: str, method: str) -> Path:
        """Return the folder in which a job keeps each split until, and after, it has them all."""
        return self.root / "finished_splits" / dataset / method

    def users_checkpoints(self, dataset: str, method: str, seed: int) -> Path:
        """Return the `default_root_dir` of a network's Trainer."""
        return self.root / "lightning" / dataset / method / f"seed{seed}"

    def probe(self, method: str) -> Path:
        """Return the path of the file that says if a published method behaves as it did."""
        return self.root / "probes" / f"{method}.txt"

    def study_scores(self, study: str) -> Path:
        """Return the path of the scores of a study's variants."""
        return self.root / "studies" / f"{study}.csv"

    def model(self, dataset: str, method: str, seed: int = 0) -> Path:
        """Return the path of a kept model."""
        return model_of_seed(self.root / "models" / dataset / f"{method}.cdl", seed)

    def fit_log(self, dataset: str, method: str) -> Path:
        """Return the path of a fit job's log."""
        return self.root / "logs/fit" / dataset / f"{method}.log"

    def progress(self, dataset: str, method: str) -> Path:
        """Return the path of the file that is there while a fit runs, and after it has failed."""
        return self.root / "tracking/progress" / dataset / f"{method}.json"

    def decay_search(self, dataset: str) -> Path:
        """Return the path of the search for CDL-LD's weight decay."""
        return self.root / "inferred/decays" / f"{dataset}.npz"

    def fragment(self, kind: str, name: str) -> Path:
        """A table or a figure with its caption, as a piece of the report."""
        return self.root / "fragments" / f"{kind}s" / f"{name}.html"

    def tracked(self, dataset: str | None = None) -> Path:
        """Written once a data set's fits, or the summary, went to MLflow.

        It is empty unless that failed.
        """
        return self.root / "tracking" / (f"fits/{dataset}.logged" if dataset else "summary.logged")
