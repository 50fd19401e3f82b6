"""`reuse=published`: take a fit's scores from the published `ldl`, if it is the same fit.

That takes the same protocol, settings, data and splits, whatever their ids, and code that behaves
as the published code did. Unless the code is known to, the rule `probe` finds out.
"""

import csv
import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cdlearn._utils.files import workflow_home
from cdlearn._utils.splitting import Split
from cdlearn.benchmark.code_digest import digest
from cdlearn.datasets.dataset import Dataset, content_hash
from cdlearn.experiment.layout import PUBLISHED, Layout
from cdlearn.experiment.records import FitRecord
from cdlearn.migrations.results import read_json
from cdlearn.training.specification import MethodSpec

BENCHMARK = "ldl"
_content_hash = lru_cache(maxsize=1)(content_hash)  # a job asks twice, and Movie has 116 MB


class PublishedFit(NamedTuple):
    """A row of fingerprints.csv: one method on all splits of one data set."""

    dataset: str
    method: str
    input_fingerprint: str
    chosen: str  # as JSON: what tuning chose on each split
    remarks: str  # as JSON: what the fits warned of

    @classmethod
    def of(
        cls, dataset: str, method: str, fingerprint: str, records: Sequence[FitRecord]
    ) -> "PublishedFit":
        """Describe a finished job."""
        chosen = [{name: record.settings[name] for name in record.tuned} for record in records]
        remarks = sorted({remark for record in records for remark in record.remarks})
        return cls(dataset, method, fingerprint, json.dumps(chosen), json.dumps(remarks))

    def scores(self, seed: int) -> dict[str, float]:
        """Return one split's scores, by metric, and its time."""
        return _published_scores(published_layout().scores)[self.dataset, self.method, seed]

    def records(self, data: Dataset) -> Iterator[FitRecord]:
        """Yield a record for each split, with scores in place of predictions."""
        provenance = json.loads(published_layout().experiment.read_bytes())["provenance"]
        provenance["data_sha256"] = _content_hash(data)
        for seed, chosen in enumerate(json.loads(self.chosen)):
            yield FitRecord(
                prediction=np.empty((0, data.D.shape[1])),
                reused_scores=self.scores(seed),
                seconds=self.scores(seed).get("fit_seconds"),
                clock="cpu",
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
    return [PublishedFit(**row) for row in _rows(published_layout().fingerprints)]


def input_fingerprint(data: Dataset, splits: Sequence[Split], by_groups: bool) -> str:
    """Return a hash of all that a method is given."""
    rows = hashlib.sha256()
    for split in splits:
        for part in split:
            rows.update(part.astype("<i8").tobytes() + b"|")
    # In a user's own table, twins count as groups.
    sees_groups = by_groups or data.reading is not None
    return digest(_content_hash(data).encode(), rows.digest(), bytes([sees_groups]))


def is_built_in(spec: MethodSpec) -> bool:
    """Tell whether a method's code comes with cdlearn, and so is there to be probed."""
    return str(spec.settings.get("_target_")).startswith("cdlearn.")


def fits_of(spec: MethodSpec) -> dict[str, PublishedFit]:
    """Return the published fits with these very settings, by the fingerprint of their input."""
    return _fits_by_settings(published_layout().root).get(_spelt(spec), {})


def _spelt(spec: MethodSpec) -> str:
    # The order of the grid is that of the search, so it counts.
    return json.dumps([spec.settings, list(spec.grid)], sort_keys=True)


@cache
def _fits_by_settings(root: Path) -> dict[str, dict[str, PublishedFit]]:
    entries = read_json(published_layout().experiment)["config"]["method"]
    fits: dict[str, dict[str, PublishedFit]] = defaultdict(dict)
    for fit in published_fits():
        spec = MethodSpec.from_entry(entries[fit.method]).on_dataset(fit.dataset)
        if is_built_in(spec):
            fits[_spelt(spec)][fit.input_fingerprint] = fit
    return dict(fits)


def _rows(path: Path) -> Iterator[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as lines:
        yield from csv.DictReader(lines)


@cache
def _published_scores(path: Path) -> dict[tuple[str, str, int], dict[str, float]]:
    scores: dict[tuple[str, str, int], dict[str, float]] = defaultdict(dict)
    for row in _rows(path):
        split = row["dataset"], row["method"], int(row["seed"])
        scores[split][row["metric"]] = float(row["value"])
    return dict(scores)
