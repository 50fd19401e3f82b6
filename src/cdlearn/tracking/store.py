"""Open the local MLflow store, or the server that MLFLOW_TRACKING_URI names."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from cdlearn._files import atomic
from cdlearn.errors import InputError
from cdlearn.layout import LOCAL_STORE, RESULTS

_ARTIFACTS = Path("mlartifacts")


class TrackingError(InputError):
    """MLflow could not be written to."""


def tracking_uri() -> str:
    """Empty for the local store."""
    return os.environ.get("MLFLOW_TRACKING_URI", "")


def where_to_look() -> str:
    if tracking_uri():
        return (
            f"Runs are logged at {_without_password(tracking_uri())}. If any are gone, `cdlearn track` restores them."
        )
    return "Browse the runs with `mlflow ui`, from this folder. If any are gone, `cdlearn track` restores them."


@contextmanager
def open_experiment(name: str) -> Iterator[tuple[Any, str]]:
    """The client and the experiment's id, for one writer at a time."""
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"  # read when MLflow is imported
    os.environ["MLFLOW_MODEL_CATALOG_URI"] = ""
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")  # the default waits for minutes
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR", "1")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")
    from mlflow import MlflowClient

    uri = tracking_uri()
    with FileLock(RESULTS / ".mlflow.lock"):  # two processes that create one store collide
        try:
            if not uri and not LOCAL_STORE.exists():
                _create_local_store(MlflowClient)
            client = MlflowClient(uri or f"sqlite:///{LOCAL_STORE}")
            yield client, _experiment_id(client, name, is_local=not uri)
        except Exception as error:  # from requests, SQLAlchemy or MLflow itself, depending on the store
            unreachable = re.search(r"Max retries exceeded|timed out", str(error))
            cause = "the server cannot be reached" if unreachable else str(error).strip().split("\n")[0][:300]
            message = f"Warning: could not log to MLflow at {uri or LOCAL_STORE}: {cause}."
            raise TrackingError(_without_password(message)) from error


def _create_local_store(client_class: Any) -> None:
    for leftover in Path().glob(f".partial-*-{LOCAL_STORE}*"):
        leftover.unlink()
    for note in RESULTS.glob("*/tracking/**/*.logged"):
        if note.stat().st_size == 0:  # it says that the runs are in a store which is gone
            note.unlink()
    with atomic(LOCAL_STORE) as scratch:  # MLflow cannot open a store that is half made
        client_class(f"sqlite:///{scratch}")


def _without_password(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def _experiment_id(client: Any, name: str, is_local: bool) -> str:
    location = (_ARTIFACTS / name).resolve().as_uri() if is_local else None
    found = client.get_experiment_by_name(name)
    if found is None:
        return client.create_experiment(name, location, {"mlflow.experimentKind": "custom_model_development"})
    if found.lifecycle_stage == "deleted":
        client.restore_experiment(found.experiment_id)
    old = found.artifact_location
    if location and old != location and old.endswith(f"/{_ARTIFACTS}/{name}"):
        _follow_moved_folder(found.experiment_id, old, location)
    return found.experiment_id


def _follow_moved_folder(experiment_id: str, old: str, new: str) -> None:
    """The only use of SQL. MLflow stores absolute paths, and its client cannot change them.

    Logging everything anew would lose the runs' ids, and the notes and artifacts that people added.
    """
    with closing(sqlite3.connect(LOCAL_STORE)) as store, store:
        for table, column in (("experiments", "artifact_location"), ("runs", "artifact_uri")):
            change = f"UPDATE {table} SET {column} = replace({column}, ?, ?) WHERE experiment_id = ?"
            store.execute(change, [old, new, experiment_id])
