"""`reuse=published`: take a fit's scores from the published `ldl`, where it would be the same fit.

Two fingerprints decide that, and ids play no part. One is of the method: its settings and its code.
The other is of what the method is given: the data and every split.
"""

import csv
import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cdlearn._utils.files import workflow_home
from cdlearn.datasets.dataset import Dataset, content_hash
from cdlearn.experiment.fit_records import FitRecord
from cdlearn.experiment.layout import PUBLISHED, Layout
from cdlearn.selection.specification import MethodSpec
from cdlearn.selection.splits import Split
from cdlearn.workflow.guards.code_digest import digest, method_code_digest

BENCHMARK = "ldl"


class PublishedFit(NamedTuple):
    """A row of fingerprints.csv: one method on all splits of one data set."""

    dataset: str
    method: str
    method_fingerprint: str
    input_fingerprint: str
    chosen: str  # as JSON: what tuning chose on each split
    remarks: str  # as JSON: what the fits warned of

    @classmethod
    def of(
        cls,
        dataset: str,
        method: str,
        fingerprints: tuple[str, str],
        records: Sequence[FitRecord],
    ) -> "PublishedFit":
        """Describe a finished job."""
        chosen = [{name: record.settings[name] for name in record.tuned} for record in records]
        remarks = sorted({remark for record in records for remark in record.remarks})
        return cls(dataset, method, *fingerprints, json.dumps(chosen), json.dumps(remarks))

    def scores(self, seed: int) -> dict[str, float]:
        """Return one split's scores, by metric. The time is not among them."""
        return _published_scores(published_layout().scores)[self.dataset, self.method, seed]

    def records(self, data: Dataset) -> Iterator[FitRecord]:
        """Yield a record for each split, with scores in place of predictions."""
        provenance = json.loads(published_layout().experiment.read_bytes())["provenance"]
        provenance["data_sha256"] = content_hash(data)
        for seed, chosen in enumerate(json.loads(self.chosen)):
            yield FitRecord(
                prediction=np.empty((0, data.D.shape[1])),
                reused_scores=self.scores(seed),
                anchor_mean=np.nan,
                provenance=provenance,
                settings=chosen,
                tuned=list(chosen),
                remarks=json.loads(self.remarks),
                reads_anchors=False,
            )


def published_layout() -> Layout:
    """Return where the published benchmark lies, in a checkout or in the installed package."""
    return Layout(BENCHMARK, workflow_home() / PUBLISHED / BENCHMARK)


def published_fits() -> list[PublishedFit]:
    """Return every fit of the published benchmark."""
    return _read_fits(published_layout().fingerprints)


def published_titles() -> dict[str, str]:
    """Return the titles of the published methods, by their ids."""
    methods = json.loads(published_layout().experiment.read_bytes())["config"]["method"]
    return {name: entry["title"] for name, entry in methods.items()}


def method_fingerprint(spec: MethodSpec) -> str:
    """Return a hash of a method's settings on one data set, and of its code."""
    # The order of the grid is that of the search, so it counts.
    settings = json.dumps([spec.settings, list(spec.grid)], sort_keys=True)
    return digest(settings.encode(), method_code_digest(spec.settings).encode())


def input_fingerprint(data: Dataset, splits: Sequence[Split], by_groups: bool) -> str:
    """Return a hash of all that a method is given."""
    rows = hashlib.sha256()
    for split in splits:
        for part in split:
            rows.update(part.astype("<i8").tobytes() + b"|")
    # In a user's own table, twins count as groups.
    sees_groups = by_groups or data.reading is not None
    return digest(content_hash(data).encode(), rows.digest(), bytes([sees_groups]))


def fits_of(spec: MethodSpec) -> dict[str, PublishedFit]:
    """Return the published fits of this very method, by the fingerprint of their input."""
    if not str(spec.settings.get("_target_")).startswith("cdlearn."):
        return {}
    wanted = method_fingerprint(spec)
    return {
        fit.input_fingerprint: fit for fit in published_fits() if fit.method_fingerprint == wanted
    }


@cache
def _read_fits(path: Path) -> list[PublishedFit]:
    if not path.is_file():
        return []
    with path.open(encoding="utf-8", newline="") as lines:
        return [PublishedFit(**row) for row in csv.DictReader(lines)]


@cache
def _published_scores(path: Path) -> dict[tuple[str, str, int], dict[str, float]]:
    scores: dict[tuple[str, str, int], dict[str, float]] = defaultdict(dict)
    with path.open(encoding="utf-8", newline="") as lines:
        for row in csv.DictReader(lines):
            if row["metric"] != "fit_seconds":
                split = row["dataset"], row["method"], int(row["seed"])
                scores[split][row["metric"]] = float(row["value"])
    return dict(scores)
