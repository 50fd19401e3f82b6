"""Mirror an experiment's results in MLflow: one run a fit, and a summary run with the tables and figures.

Each run carries a digest of what it holds. An unchanged run is left alone; a changed or half-written one
is moved to MLflow's bin and logged anew. So nothing is counted twice, and runs made by others are not touched.
"""

import hashlib
import json
import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cdlearn._files import sha256
from cdlearn.experiment.records import Experiment
from cdlearn.experiment.results import Results
from cdlearn.tracking.store import open_experiment

_CURVE_POINTS = 32
_DIGEST, _KIND = "cdlearn.digest", "cdlearn.kind"


@dataclass
class _Run:
    name: str
    tags: dict[str, str]
    params: dict[str, str]
    metrics: list[tuple[str, float, int]] = field(default_factory=list)
    artifacts: dict[str, str] = field(default_factory=dict)  # path within the results, and its hash

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(vars(self), sort_keys=True).encode()).hexdigest()


def track_fits(results: Results, dataset: str, scores: pd.DataFrame) -> None:
    runs = list(_fit_runs(results, dataset, scores[scores["dataset"] == dataset]))
    with open_experiment(results.experiment.name) as (client, experiment_id):
        _synchronise(client, experiment_id, "fit", runs, results.layout.root, [f"tags.dataset = '{dataset}'"])


def track_summary(experiment: Experiment, files: Iterable[Path]) -> None:
    """Log the files as artifacts. Fits on data sets that have left the experiment go to the bin."""
    summary, root = _summary_run(experiment, files), experiment.layout.root
    with open_experiment(experiment.name) as (client, experiment_id):
        _synchronise(client, experiment_id, "fit", [], root, [f"tags.dataset != '{d}'" for d in experiment.datasets])
        _synchronise(client, experiment_id, "summary", [summary], root, [])


def _synchronise(client: Any, experiment: str, kind: str, wanted: list[_Run], root: Path, filters: list[str]) -> None:
    to_log = {run.digest: run for run in wanted}
    for stored in list(_stored_runs(client, experiment, " AND ".join([f"tags.`{_KIND}` = '{kind}'", *filters]))):
        digest, run_id = stored.data.tags.get(_DIGEST), stored.info.run_id
        is_current = digest in to_log and stored.info.status == "FINISHED"
        if is_current and (not to_log[digest].artifacts or client.list_artifacts(run_id)):
            del to_log[digest]
        else:
            client.delete_run(run_id)
    for digest, run in to_log.items():
        _log(client, experiment, run, {_KIND: kind, _DIGEST: digest}, root)


def _stored_runs(client: Any, experiment: str, query: str) -> Iterator[Any]:
    token = None
    while True:
        page = client.search_runs([experiment], query, max_results=1000, page_token=token)
        yield from page
        if not (token := page.token):
            return


def _log(client: Any, experiment: str, run: _Run, marks: dict[str, str], root: Path) -> None:
    from mlflow.entities import Metric, Param

    run_id = client.create_run(experiment, tags=run.tags | marks, run_name=run.name).info.run_id
    now = int(time.time() * 1000)
    params = [Param(re.sub(r"[^\w-]", "_", key)[:200], value[:5000]) for key, value in run.params.items()]
    client.log_batch(run_id, [Metric(key, value, now, step) for key, value, step in run.metrics], params)
    for path in map(Path, run.artifacts):
        client.log_artifact(run_id, str(root / path), str(path.parent) if path.parent.name else None)
    client.set_terminated(run_id)


def _fit_runs(results: Results, dataset: str, scores: pd.DataFrame) -> Iterator[_Run]:
    for (method, seed), values in scores.groupby(["method", "seed"], sort=False):
        record = results.fits(dataset, method)[seed]
        identity = {"dataset": dataset, "method": method, "seed": str(seed)}
        tags = identity | record.provenance | {"mlflow.source.git.commit": record.provenance["git_commit"]}
        params = {key.strip("_"): str(value) for key, value in record.settings.items()}
        params |= identity | {"protocol": results.experiment.protocol.name}
        metrics = [(metric, value, 0) for metric, value in zip(values["metric"], values["value"], strict=True)]
        metrics.append(("tuning_seconds", record.tuning_seconds, 0))
        curve = record.loss_curve
        steps = np.unique(np.linspace(0, len(curve) - 1, min(len(curve), _CURVE_POINTS)).round())
        metrics += [("loss", float(curve[step]), step) for step in map(int, steps)]
        yield _Run(f"{dataset}/{method}/{seed}", tags, params, metrics)


def _summary_run(experiment: Experiment, files: Iterable[Path]) -> _Run:
    params = {
        "datasets": experiment.design.datasets,
        "missing": experiment.missing,
        "methods": experiment.design.ranked,
        "references": experiment.design.references,
        "seeds": experiment.seeds,
        "test_fraction": experiment.test_fraction,
        "protocol": experiment.protocol.name,
    }
    artifacts = {path.relative_to(experiment.layout.root).as_posix(): sha256(path) for path in files if path.is_file()}
    return _Run("summary", {}, {key: str(value) for key, value in params.items()}, artifacts=artifacts)
