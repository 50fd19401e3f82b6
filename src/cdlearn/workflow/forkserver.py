"""Run local jobs in forks of one process that has imported the heavy libraries already.

Importing Lightning takes longer than most fits. Snakemake still starts one command a job, but that command hands
its output streams to this server and waits. A fork imports the step and the user's code afresh.
"""

import gc
import json
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from cdlearn.workflow.processes import kill_with_children
from cdlearn.workflow.variables import FINISHED, FORK_SERVER

_ALWAYS = ["pandas", "scipy.io", "scipy.stats", "sklearn.cluster", "sklearn.model_selection", "hydra.utils"]
_ALWAYS += ["typer._adapters", "cdlearn.workflow.runner"]
_MLFLOW = ["mlflow", "mlflow.store.tracking.sqlalchemy_store", "mlflow.pyfunc", "mlflow.models"]
_MATPLOTLIB = [f"matplotlib.backends.{name}" for name in ("backend_agg", "backend_pdf", "_backend_pdf_ps")]
_BY_STEP = {"track_fits": _MLFLOW, "track": _MLFLOW, "render": [*_MATPLOTLIB, "jinja2"]}
_ENVIRONMENT = {
    **dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1"),
    "MLFLOW_DISABLE_TELEMETRY": "true",
    # glibc would hand each large temporary array back to the system, and fault its pages in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(128 * 2**20),
}


def start(with_lightning: bool) -> subprocess.Popen[bytes] | None:
    """Start the server, which stops its jobs and ends when this process does. None where there can be no server."""
    if sys.platform != "linux" or not hasattr(socket, "AF_UNIX"):  # other systems' libraries are not safe to fork
        return None
    with suppress(OSError), socket.socket(socket.AF_UNIX) as listener:
        address = str(Path(tempfile.mkdtemp(prefix="cdlearn-"), "jobs"))  # a folder that only this user can enter
        listener.bind(address)
        listener.listen(socket.SOMAXCONN)
        command = [
            sys.executable,
            "-Pm",
            __name__,
            str(listener.fileno()),
            *(["--lightning"] if with_lightning else []),
        ]
        server = subprocess.Popen(
            command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()], env=os.environ | _ENVIRONMENT
        )
        os.environ[FORK_SERVER] = address
        return server
    return None


def _serve(listener: socket.socket, with_lightning: bool) -> None:
    """Serve until standard input closes, which it does however Snakemake ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Snakemake answers Ctrl-C, and then ends
    gc.disable()  # collecting while modules load costs a second, and unshares pages in every fork
    _preload(_ALWAYS)
    if with_lightning:
        with suppress(Exception):  # the jobs will meet the same error, and log it
            _load_lightning()
    jobs: dict[socket.socket, int] = {}
    ready: list[object] = []
    while sys.stdin not in ready:
        for client, pid in list(jobs.items()):
            if client in ready:  # it sends nothing after its request, so it has gone
                kill_with_children(pid)
            ended, status = os.waitpid(pid, os.WNOHANG)
            if ended:
                del jobs[client]
                with client, suppress(OSError):
                    client.sendall(b"%d\n" % os.waitstatus_to_exitcode(status))
        if listener in ready:
            client = listener.accept()[0]
            with suppress(ConnectionError, json.JSONDecodeError):  # it was stopped while it waited
                jobs[client] = _fork(client, others=[listener, *jobs])
        ready = select.select([listener, sys.stdin, *jobs], [], [], 0.01)[0]
    for pid in jobs.values():
        kill_with_children(pid)
    shutil.rmtree(Path(listener.getsockname()).parent)


def _load_lightning() -> None:
    """No fork can use CUDA once this process has started it. So a trial fit is made only if no card can be seen."""
    from cdlearn._devices import confined_to
    from cdlearn.methods._iterative import warm_up_lightning

    with confined_to("cpu"):
        import_module("cdlearn.methods._lightning")
    if os.environ.get("CUDA_VISIBLE_DEVICES") == "":
        warm_up_lightning()


def _preload(modules: list[str]) -> None:
    for module in modules:
        with suppress(ImportError):  # a job that needs it will meet the same error, and log it
            import_module(module)
    gc.freeze()


def _fork(client: socket.socket, others: list[socket.socket]) -> int:
    streams = socket.recv_fds(client, 1, 2)[1]
    with client.makefile("rb") as request:
        arguments, environment = json.loads(request.readline())
    _preload(_BY_STEP.get(arguments[0], []))
    pid = os.fork()
    if pid == 0:
        for connection in (client, *others):
            connection.close()
        _work(streams, arguments, environment)
    for stream in streams:
        os.close(stream)
    return pid


def _work(streams: list[int], arguments: list[str], environment: dict[str, str]) -> NoReturn:
    status = 1
    try:
        from cdlearn.workflow.runner import run

        gc.enable()
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.dup2(streams[0], sys.stdout.fileno())
        os.dup2(streams[1], sys.stderr.fileno())
        os.environ.clear()
        os.environ.update(environment)
        status = run(arguments) or FINISHED
        sys.stdout.flush()
    finally:
        os._exit(status)  # unloading PyTorch takes over a second


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])), "--lightning" in sys.argv)
    os._exit(0)
