"""Open the local MLflow store, or the server that MLFLOW_TRACKING_URI names."""

import os
import re
import sqlite3
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock

from cdlearn._utils.compat import connect_to_a_database_only_once, move_artifacts
from cdlearn._utils.files import atomic
from cdlearn.errors import InputError
from cdlearn.experiment.layout import LOCAL_STORE, RESULTS, Layout
from cdlearn.tracking import tags
from cdlearn.tracking.owner import LOCAL_OWNER, known_owner

_ARTIFACTS = Path("mlartifacts")
# Read when MLflow is imported.
OFFLINE = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}


class TrackingError(InputError):
    """MLflow could not be written to."""


def tracking_uri() -> str:
    """Return MLFLOW_TRACKING_URI, or nothing if that names the local store in any spelling."""
    uri = os.environ.get("MLFLOW_TRACKING_URI", "")
    is_local = (
        uri.startswith("sqlite:///")
        and Path(uri.removeprefix("sqlite:///")).resolve() == LOCAL_STORE.resolve()
    )
    return "" if is_local else uri


def local_uri() -> str:
    """The folder's own store.

    Its absolute path, unless SQLAlchemy would misread that: it has no way to quote a ?.
    """
    path = LOCAL_STORE.resolve()
    return f"sqlite:///{LOCAL_STORE if '?' in str(path) else path}"


def without_password(text: str) -> str:
    """Remove the user and the password from any address in this text."""
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


@contextmanager
def connected() -> Iterator[Any]:
    """MLflow's client. Whatever goes wrong inside the block is a `TrackingError`, and soon."""
    os.environ.update(OFFLINE)
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")  # the default waits for minutes
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR", "1")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    from mlflow import MlflowClient

    connect_to_a_database_only_once()
    uri = tracking_uri()
    try:
        if not uri and not LOCAL_STORE.exists():
            _create_local_store(MlflowClient)
        if not uri:
            _reuse_journal()
        yield MlflowClient(uri or local_uri())
    except Exception as error:  # from requests, SQLAlchemy or MLflow itself, depending on the store
        message = (
            f"Warning: could not log to MLflow at {uri or LOCAL_STORE}: "
            f"{_cause(error, is_local=not uri)}."
        )
        raise TrackingError(without_password(message)) from error


def _cause(error: Exception, is_local: bool) -> str:
    text = str(error).strip()
    if re.search(r"Max retries exceeded|timed out", text):
        return "the server cannot be reached"
    if "logged-models" in text and re.search(r"40[45]|ENDPOINT_NOT_FOUND", text):
        return "that server is too old to keep models. It needs MLflow 3.1 or newer"
    if re.search(r"out-of-date database schema|Can't locate revision", text):
        if is_local:
            (store, elsewhere) = (f"sqlite:///{LOCAL_STORE}", f"move {LOCAL_STORE} away")
        else:
            (store, elsewhere) = ("URI", "name another store")
        return (
            "another version of MLflow made that store. If it was an older one, run `mlflow db "
            f"upgrade {store}`. If it was a newer one, upgrade MLflow, or {elsewhere} and run "
            "`cdlearn track`, which rebuilds the runs from results/, but not what you added to "
            "them"
        )
    return textwrap.shorten(text.split("\n")[0], 300).rstrip(".")


@contextmanager
def open_experiment(name: str) -> Iterator[tuple[Any, Any]]:
    """The client and the experiment, for one writer at a time."""
    # Two processes that create one store collide.
    with FileLock(RESULTS / ".mlflow.lock"), connected() as client:
        yield client, _experiment(client, name, is_local=not tracking_uri())


def has_lost_runs(layout: Layout) -> bool:
    """Whether the store or the experiment was deleted since it was logged, or restored with its
    superseded runs.
    """
    if not tracking_uri() and not LOCAL_STORE.exists():
        return True
    if not layout.tracked().exists():
        return False
    if not tracking_uri() and LOCAL_STORE.stat().st_mtime <= layout.tracked().stat().st_mtime:
        return False  # asking takes seconds, and nobody has written to it
    ours = f"tags.`{tags.OWNER}` = '{known_owner() if tracking_uri() else LOCAL_OWNER}'"
    try:
        with connected() as client:
            found = client.get_experiment_by_name(layout.root.name)
            if found is None or found.lifecycle_stage == "deleted":
                return True
            summaries, superseded = (
                client.search_runs(
                    [found.experiment_id], f"{ours} AND tags.`{key}` = '{value}'", max_results=1
                )
                for key, value in ((tags.KIND, "summary"), (tags.SUPERSEDED, "true"))
            )
            return bool(superseded) or not summaries
    except TrackingError:
        return False


def _create_local_store(client_class: Any) -> None:
    for leftover in Path().glob(f".partial-*-{LOCAL_STORE}*"):
        leftover.unlink()
    for note in RESULTS.glob("*/tracking/**/*.logged"):
        if note.stat().st_size == 0:  # it says that the runs are in a store which is gone
            note.unlink()
    with atomic(LOCAL_STORE) as scratch:  # MLflow cannot open a store that is half made
        client_class(f"sqlite:///{scratch}")


@cache
def _reuse_journal() -> None:
    """SQLite would make and remove its journal six times a run, which takes a quarter of the time
    of logging.
    """
    from sqlalchemy import Engine, event

    def on_connect(connection: Any, record: Any) -> None:
        # MLflow does not hand out its engine, so this hears of every database that the process
        # opens.
        if isinstance(connection, sqlite3.Connection):
            _, _, file = connection.execute("PRAGMA database_list").fetchone()
            if Path(file) == LOCAL_STORE.resolve():
                connection.execute("PRAGMA journal_mode = TRUNCATE")

    event.listen(Engine, "connect", on_connect)


def _experiment(client: Any, name: str, is_local: bool) -> Any:
    location = (_ARTIFACTS / name).resolve().as_uri() if is_local else None
    found = client.get_experiment_by_name(name)
    if found is None:
        kind = {"mlflow.experimentKind": "custom_model_development"}
        return client.get_experiment(client.create_experiment(name, location, kind))
    if found.lifecycle_stage == "deleted":
        client.restore_experiment(found.experiment_id)
    old = found.artifact_location
    if location and old != location and old.endswith(f"/{_ARTIFACTS}/{name}"):
        move_artifacts(LOCAL_STORE, found.experiment_id, old, location)
    return found
