"""Runs that were logged with results of format 1 do not say whose they are.

Find ours, and mark them.
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cdlearn.comparison.design import SECONDS
from cdlearn.experiment.results import read_csv
from cdlearn.tracking import tags
from cdlearn.tracking.additions import our_name
from cdlearn.tracking.mirror import Mirror
from cdlearn.tracking.owner import LOCAL_OWNER


def claim(mirror: Mirror, dataset: str) -> None:
    """Mark this folder's runs of format 1 on one data set as its own.

    On a server, a fit is ours only if it took exactly as long as ours did. Scores can be the same
    for everybody.
    """
    is_local = mirror.owner == LOCAL_OWNER
    path = mirror.layout.format_1_scores
    if not is_local and not path.exists():
        return
    if unowned := _unowned(mirror, {tags.KIND: "fit", "dataset": dataset}):
        rows = [] if is_local else read_csv(path).query(f"metric == '{SECONDS}'").itertuples()
        times = {(f"{row.dataset}/{row.method}/{row.seed}", row.value) for row in rows}
        for run in unowned:
            if is_local or (our_name(run), run.data.metrics.get(SECONDS)) in times:
                mirror.client.set_tag(run.info.run_id, tags.OWNER, mirror.owner)


def claim_summary(mirror: Mirror) -> list[str]:
    """Return the data sets that it had."""
    datasets = []
    for run in _unowned(mirror, {tags.KIND: "summary"}):
        if mirror.owner == LOCAL_OWNER or _holds_our_scores(mirror, run.info.run_id):
            mirror.client.set_tag(run.info.run_id, tags.OWNER, mirror.owner)
            datasets += [
                name.strip("' ")
                for name in run.data.params.get("datasets", "").strip("[]").split(",")
            ]
    return datasets


def _unowned(mirror: Mirror, wanted: dict[str, str]) -> list[Any]:
    return [run for run in mirror.search(wanted) if tags.OWNER not in run.data.tags]


def _holds_our_scores(mirror: Mirror, run_id: str) -> bool:
    ours = mirror.layout.format_1_scores
    if not ours.exists() or "scores.csv" not in {
        item.path for item in mirror.client.list_artifacts(run_id)
    }:
        return False
    with TemporaryDirectory() as folder:
        return (
            Path(mirror.client.download_artifacts(run_id, "scores.csv", folder)).read_bytes()
            == ours.read_bytes()
        )
