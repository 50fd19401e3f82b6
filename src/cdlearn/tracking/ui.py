"""`cdlearn ui`: serve MLflow's pages on loopback, and say where the runs are."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from http.client import HTTPConnection, HTTPException

from cdlearn._utils.processes import kill_with_children
from cdlearn.errors import InputError
from cdlearn.experiment.layout import LOCAL_STORE, RESULTS, Layout
from cdlearn.tracking.store import (
    OFFLINE,
    TrackingError,
    connected,
    link,
    local_uri,
    server,
    tracking_uri,
)

_HOST = "127.0.0.1"
# MLflow keeps both of these in the browser, where no link or tag reaches them.
_HINTS = """
If a page is empty or speaks of traces, click "Model training" at the top left, \
once for each browser.
Back and reload drop a view's columns of scores. To keep them, first click "Override saved view"."""


def serve(port: int) -> None:
    """Serve MLflow's pages until Ctrl-C.

    A tracking server has pages of its own, so then only print the links.
    """
    if server():
        _print_links(port)
        return
    if not tracking_uri() and not LOCAL_STORE.exists():
        raise InputError(
            f"There is no {LOCAL_STORE} in this folder. Run an experiment, or `cdlearn track` "
            "after one."
        )
    try:
        socket.create_server((_HOST, port)).close()
    except OSError as error:
        raise InputError(
            f"Cannot use port {port}: {os.strerror(error.errno or 0)}. Choose another with --port."
        ) from None
    # Named outright, or MLflow would take an old ./mlruns for the store. In the environment, as it
    # may hold a password.
    store = {"MLFLOW_BACKEND_STORE_URI": tracking_uri() or local_uri()}
    command = [
        sys.executable,
        "-Pm",
        "mlflow",
        "ui",
        "--host",
        _HOST,
        "--port",
        str(port),
        "--workers",
        "1",
    ]
    environment = (
        os.environ
        | OFFLINE
        | store
        | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "PYTHONWARNINGS": "ignore"}
    )
    print("Starting MLflow. Ctrl-C stops it.", flush=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    mlflow = subprocess.Popen([*command, "--uvicorn-opts", "--log-level warning"], env=environment)
    try:
        while mlflow.poll() is None and not _answers(port):
            time.sleep(0.2)
        if mlflow.poll() is None:
            _print_links(port)
        if mlflow.wait():
            raise InputError(_why_it_ended(mlflow.returncode))
    except KeyboardInterrupt:
        kill_with_children(mlflow.pid)


def _why_it_ended(status: int) -> str:
    try:
        with connected():
            return f"MLflow ended with status {status}."
    except TrackingError as error:
        return str(error).replace("Warning: could not log to MLflow at", "MLflow cannot open")


def _answers(port: int) -> bool:
    with suppress(OSError, HTTPException):
        connection = HTTPConnection(_HOST, port, timeout=2)
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False


def _print_links(port: int) -> None:
    names = sorted(path.parents[1].name for path in RESULTS.glob("*/tracking/link.txt"))
    for name in names:
        print(f"{name}: {link(Layout(name), port)}", flush=True)
    if not names:
        print(
            f"{link(Layout(''), port)}\nFor links to each experiment's runs, run `cdlearn track`.",
            flush=True,
        )
    print(_HINTS, flush=True)
