"""Mirror an experiment's results in MLflow: one run a fit, and a summary run with the tables and figures.

Each run carries a digest of what it holds. An unchanged run is left alone; a changed or half-written one
is moved to MLflow's bin and logged anew. So nothing is counted twice, and runs made by others are not touched.
"""

import hashlib
import json
import os
import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from cdlearn._files import atomic, sha256
from cdlearn.errors import InputError
from cdlearn.evaluation.results import Results
from cdlearn.layout import LOCAL_STORE

_ARTIFACTS = Path("mlartifacts")
_CURVE_POINTS = 32
_DIGEST, _KIND = "cdlearn.digest", "cdlearn.kind"


class TrackingError(InputError):
    """MLflow could not be written to."""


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


def where_to_look() -> str:
    uri = os.environ.get("MLFLOW_TRACKING_URI")
    return (
        f"Runs are logged at {_without_password(uri)}."
        if uri
        else "Browse the runs with `mlflow ui`, from this folder."
    )


def track_fits(results: Results, dataset: str) -> None:
    runs = list(_fit_runs(results, dataset))
    with _store(results) as (client, experiment):
        _synchronise(client, experiment, "fit", runs, results.layout.root, [f"tags.dataset = '{dataset}'"])


def track_summary(results: Results) -> str:
    """Log the summary run and return its id. Fits on data sets that have left the experiment go to the bin."""
    summary, root = _summary_run(results), results.layout.root
    with _store(results) as (client, experiment):
        _synchronise(
            client, experiment, "fit", [], root, [f"tags.dataset != '{d}'" for d in results.config["datasets"]]
        )
        return _synchronise(client, experiment, "summary", [summary], root, [])[0]


@contextmanager
def _store(results: Results) -> Iterator[tuple[Any, str]]:
    """The client and the experiment's id, for one writer at a time."""
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"  # read when MLflow is imported
    os.environ["MLFLOW_MODEL_CATALOG_URI"] = ""
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")  # the default waits for minutes
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR", "1")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")
    from mlflow import MlflowClient

    uri = os.environ.get("MLFLOW_TRACKING_URI")
    with FileLock(results.layout.root.parent / ".mlflow.lock"):  # two processes that create one store collide
        try:
            if not uri and not LOCAL_STORE.exists():
                for leftover in Path().glob(f".partial-*-{LOCAL_STORE}*"):
                    leftover.unlink()
                with atomic(LOCAL_STORE) as scratch:  # MLflow cannot open a store whose creation was cut short
                    MlflowClient(f"sqlite:///{scratch}")
            client = MlflowClient(uri or f"sqlite:///{LOCAL_STORE}")
            yield client, _experiment(client, results.layout.name, is_local=not uri)
        except Exception as error:  # from requests, SQLAlchemy or MLflow itself, depending on the store
            unreachable = re.search(r"Max retries exceeded|timed out", str(error))
            cause = "the server cannot be reached" if unreachable else str(error).strip().split("\n")[0][:300]
            raise TrackingError(
                _without_password(f"Warning: could not log to MLflow at {uri or LOCAL_STORE}: {cause}.")
            ) from error


def _without_password(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def _experiment(client: Any, name: str, is_local: bool) -> str:
    location = (_ARTIFACTS / name).resolve().as_uri() if is_local else None
    found = client.get_experiment_by_name(name)
    if found is None:
        return client.create_experiment(name, location, {"mlflow.experimentKind": "custom_model_development"})
    if found.lifecycle_stage == "deleted":
        client.restore_experiment(found.experiment_id)
    old = found.artifact_location
    if is_local and old != location and old.endswith(f"/{_ARTIFACTS}/{name}"):
        # The folder was moved. MLflow stores absolute paths, and has no call that changes them.
        with closing(sqlite3.connect(LOCAL_STORE)) as store, store:
            for table, column in (("experiments", "artifact_location"), ("runs", "artifact_uri")):
                change = f"UPDATE {table} SET {column} = replace({column}, ?, ?) WHERE experiment_id = ?"
                store.execute(change, [old, location, found.experiment_id])
    return found.experiment_id


def _synchronise(
    client: Any, experiment: str, kind: str, wanted: list[_Run], root: Path, filters: list[str]
) -> list[str]:
    by_digest, kept = {run.digest: run for run in wanted}, dict[str, str]()
    for stored in list(_stored_runs(client, experiment, " AND ".join([f"tags.`{_KIND}` = '{kind}'", *filters]))):
        digest, run_id = stored.data.tags.get(_DIGEST), stored.info.run_id
        current = digest in by_digest and digest not in kept and stored.info.status == "FINISHED"
        if current and (not by_digest[digest].artifacts or client.list_artifacts(run_id)):
            kept[digest] = run_id
        else:
            client.delete_run(run_id)
    return [
        kept.get(digest) or _log(client, experiment, run, {_KIND: kind, _DIGEST: digest}, root)
        for digest, run in by_digest.items()
    ]


def _stored_runs(client: Any, experiment: str, query: str) -> Iterator[Any]:
    token = None
    while True:
        page = client.search_runs([experiment], query, max_results=1000, page_token=token)
        yield from page
        if not (token := page.token):
            return


def _log(client: Any, experiment: str, run: _Run, marks: dict[str, str], root: Path) -> str:
    from mlflow.entities import Metric, Param

    run_id = client.create_run(experiment, tags=run.tags | marks, run_name=run.name).info.run_id
    now = int(time.time() * 1000)
    params = [Param(re.sub(r"[^\w-]", "_", key)[:200], value[:5000]) for key, value in run.params.items()]
    client.log_batch(run_id, [Metric(key, value, now, step) for key, value, step in run.metrics], params)
    for path in map(Path, run.artifacts):
        client.log_artifact(run_id, str(root / path), str(path.parent) if path.parent.name else None)
    client.set_terminated(run_id)
    return run_id


def _fit_runs(results: Results, dataset: str) -> Iterator[_Run]:
    scores: dict[tuple[str, int], list[tuple[str, float, int]]] = {}
    for _, method, seed, metric, value in results.score([dataset], results.methods).itertuples(index=False):
        scores.setdefault((method, seed), []).append((metric, value, 0))
    for (method, seed), metrics in scores.items():
        record, identity = (
            results.fits(dataset, method)[seed],
            {"dataset": dataset, "method": method, "seed": str(seed)},
        )
        steps = np.unique(
            np.linspace(0, len(record.loss_curve) - 1, min(len(record.loss_curve), _CURVE_POINTS)).round()
        )
        curve = [("loss", float(record.loss_curve[step]), step) for step in map(int, steps)]
        origin = {
            ("mlflow.source.git.commit" if key == "git_commit" else key): value
            for key, value in record.provenance.items()
        }
        params = {key.strip("_"): str(value) for key, value in record.settings.items()}
        params |= identity | {"protocol": results.config["protocol"]["name"]}
        tags = identity | origin | {"git_commit": record.provenance["git_commit"]}
        yield _Run(
            f"{dataset}/{method}/{seed}",
            tags,
            params,
            [*metrics, ("tuning_seconds", record.tuning_seconds, 0), *curve],
        )


def _summary_run(results: Results) -> _Run:
    root, config = results.layout.root, results.config
    files = [
        root / "scores.csv",
        root / "report.html",
        root / "experiment.json",
        *root.glob("tables/[!.]*"),
        *root.glob("figures/[!.]*"),
    ]
    params = {
        key: str(config[key]) for key in ("datasets", "missing", "methods", "references", "seeds", "test_fraction")
    }
    artifacts = {path.relative_to(root).as_posix(): sha256(path) for path in files if path.is_file()}
    return _Run("summary", {}, params | {"protocol": config["protocol"]["name"]}, artifacts=artifacts)
