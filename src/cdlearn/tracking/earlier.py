"""Runs that were logged with results of format 1 do not say whose they are.

Find ours, and mark them.
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cdlearn.comparison.design import SECONDS
from cdlearn.experiment.results import read_csv
from cdlearn.migrations.results import format_1_scores
from cdlearn.tracking import tags
from cdlearn.tracking.store import LOCAL_OWNER
from cdlearn.tracking.synchroniser import Synchroniser, our_name


def claim(synchroniser: Synchroniser, dataset: str) -> None:
    """Mark this folder's runs of format 1 on one data set as its own.

    On a server, a fit is ours only if it took exactly as long as ours did. Scores can be the same
    for everybody.
    """
    is_local = synchroniser.owner == LOCAL_OWNER
    path = format_1_scores(synchroniser.layout.scores)
    if not is_local and not path.exists():
        return
    if unowned := _unowned(synchroniser, {tags.KIND: "fit", "dataset": dataset}):
        rows = [] if is_local else read_csv(path).query(f"metric == '{SECONDS}'").itertuples()
        times = {(f"{row.dataset}/{row.method}/{row.seed}", row.value) for row in rows}
        for run in unowned:
            if is_local or (our_name(run), run.data.metrics.get(SECONDS)) in times:
                synchroniser.client.set_tag(run.info.run_id, tags.OWNER, synchroniser.owner)


def claim_summary(synchroniser: Synchroniser) -> list[str]:
    """Return the data sets that it had."""
    datasets = []
    for run in _unowned(synchroniser, {tags.KIND: "summary"}):
        if synchroniser.owner == LOCAL_OWNER or _holds_our_scores(synchroniser, run.info.run_id):
            synchroniser.client.set_tag(run.info.run_id, tags.OWNER, synchroniser.owner)
            datasets += [
                name.strip("' ")
                for name in run.data.params.get("datasets", "").strip("[]").split(",")
            ]
    return datasets


def _unowned(synchroniser: Synchroniser, wanted: dict[str, str]) -> list[Any]:
    return [run for run in synchroniser.search(wanted) if tags.OWNER not in run.data.tags]


def _holds_our_scores(synchroniser: Synchroniser, run_id: str) -> bool:
    ours = format_1_scores(synchroniser.layout.scores)
    if not ours.exists() or "scores.csv" not in {
        item.path for item in synchroniser.client.list_artifacts(run_id)
    }:
        return False
    with TemporaryDirectory() as folder:
        return (
            Path(synchroniser.client.download_artifacts(run_id, "scores.csv", folder)).read_bytes()
            == ours.read_bytes()
        )
