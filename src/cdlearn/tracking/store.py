"""Open MLflow's local store or its server, and say where this folder's runs are."""

import getpass
import json
import os
import platform
import re
import textwrap
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from filelock import FileLock

from cdlearn._utils.compat import connect_to_a_database_only_once, move_artifacts
from cdlearn._utils.files import atomic, write_text
from cdlearn.errors import InputError
from cdlearn.experiment.layout import LOCAL_STORE, OWNER, RESULTS, Layout
from cdlearn.tracking import tags

# Who a working folder is to MLflow.
#
# Experiment names are global to a server, so each run says whose it is.

LOCAL_OWNER = "local"  # in the folder's own store, which moves and is copied with it


def user() -> str:
    """Return the name of whoever is logged in."""
    with suppress(KeyError, OSError):  # in a container, the user may have no name
        return getpass.getuser()
    return "unknown"


def known_owner() -> str | None:
    """A folder that has moved keeps its id.

    A copy does not, or it would replace the original's runs.
    """
    with suppress(OSError, ValueError, KeyError):
        stored = json.loads(OWNER.read_bytes())
        has_moved = stored["host"] == platform.node() and not os.path.lexists(stored["folder"])
        if has_moved or stored["folder"] == str(Path.cwd()):
            return stored["id"]
    return None


def owner() -> str:
    """Return this folder's id, and give it one if it has none."""
    name = known_owner() or uuid.uuid4().hex[:12]
    write_text(OWNER, json.dumps({"id": name, "host": platform.node(), "folder": str(Path.cwd())}))
    return name


# Open the local MLflow store, or the server that MLFLOW_TRACKING_URI names.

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
    """Tell whether the store or the experiment was deleted, or restored, since it was logged."""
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


# Addresses within MLflow's pages, which open on the runs.

DEFAULT_PORT = 5000


def runs_page(experiment_id: str, view: str) -> str:
    """Return the address of a saved view within MLflow's pages.

    Without the workflow type, a new browser opens an empty page about language models.
    """
    query = urlencode(
        {"workflowType": "machine_learning", "viewStateShareKey": view}, quote_via=quote
    )
    return f"#/experiments/{experiment_id}/runs?{query}"


def server() -> str | None:
    """Return the tracking server's address, if the runs go to one that has pages of its own."""
    if tracking_uri().startswith(("http://", "https://")):
        return without_password(tracking_uri()).rstrip("/")
    return None


def link(layout: Layout, port: int = DEFAULT_PORT) -> str:
    """Return the address of an experiment's runs."""
    page = layout.link.read_text(encoding="utf-8") if layout.link.exists() else "#/experiments"
    return f"{server() or f'http://127.0.0.1:{port}'}/{page}"


def where_to_look(layout: Layout) -> str:
    """Say how to see an experiment's runs."""
    if server():
        how = "The runs are at"
    else:
        how = "To browse the runs, start `cdlearn ui` (or `make ui`) and open"
    return f"{how}\n  {link(layout)}"
