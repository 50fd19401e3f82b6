"""Run local jobs in forks of one process that has imported the heavy libraries already.

Importing Lightning takes longer than most fits. Snakemake still starts one command a job, but that
command hands its output streams to this server and waits. Only a fork imports the user's code, and
ends after that job.
"""

import gc
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path

from cdlearn._utils.processes import kill_with_children
from cdlearn.workflow.jobs.variables import FINISHED, FORK_SERVER
from cdlearn.workflow.jobs.worker import Request, work

_ALWAYS = [
    "pandas",
    "scipy.stats",
    "hydra.utils",
    "typer._adapters",
    "cdlearn.workflow.jobs.runner",
]
_MLFLOW = [
    "mlflow",
    "mlflow.store.tracking.sqlalchemy_store",
    "mlflow.pyfunc",
    "mlflow.models",
    "cffi",
]
_MATPLOTLIB = [
    f"matplotlib.backends.{name}" for name in ("backend_agg", "backend_pdf", "_backend_pdf_ps")
]
_BY_STEP = {
    "track_fits": _MLFLOW,
    "render": [*_MATPLOTLIB, "jinja2"],
    "split": ["sklearn.model_selection"],
}
# These steps need the same libraries as another.
_SHARED_WORKERS = {"track": "track_fits", "rank": "render", "report": "render", "check": "fit"}
_ENVIRONMENT = {
    **dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1"),
    "MLFLOW_DISABLE_TELEMETRY": "true",
    # Or merely asking whether there is a card would spoil CUDA for every fork.
    "PYTORCH_NVML_BASED_CUDA_CHECK": "1",
    # glibc would hand each large temporary array back to the system, and fault its pages in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(128 * 2**20),
}


def start(with_lightning: bool) -> subprocess.Popen[bytes] | None:
    """Start the server, which stops its jobs and ends when this process does.

    None where there can be no server.
    """
    # Other systems' libraries are not safe to fork.
    if sys.platform != "linux" or not hasattr(socket, "AF_UNIX"):
        return None
    with suppress(OSError), socket.socket(socket.AF_UNIX) as listener:
        # A folder that only this user can enter.
        address = str(Path(tempfile.mkdtemp(prefix="cdlearn-"), "jobs"))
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
            command,
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            env=os.environ | _ENVIRONMENT,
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
    _Dispatcher(listener).serve()
    shutil.rmtree(Path(listener.getsockname()).parent)


@dataclass
class _Worker:
    pid: int
    step: str
    connection: socket.socket
    client: socket.socket | None = None  # the command whose job it is running


class _Dispatcher:
    """Gives each job to an idle worker of its step, or to a new one, and tells the job's command
    how it ended.
    """

    def __init__(self, listener: socket.socket) -> None:
        self.listener = listener
        self.workers: list[_Worker] = []
        self.child_ended, self.alarm = socket.socketpair()
        self.alarm.setblocking(False)
        signal.set_wakeup_fd(self.alarm.fileno(), warn_on_full_buffer=False)
        # Only a signal that has a handler sets off the alarm.
        signal.signal(signal.SIGCHLD, lambda *_: None)

    def serve(self) -> None:
        ready: list[object] = []
        while sys.stdin not in ready:
            if self.child_ended in ready:
                self.child_ended.recv(4096)
            for worker in list(self.workers):
                self._attend_to(worker, ready)
            if self.listener in ready:
                with suppress(ConnectionError, EOFError):  # the command was stopped while it waited
                    self._start_job(self.listener.accept()[0])
            busy = [
                end
                for worker in self.workers
                if worker.client
                for end in (worker.client, worker.connection)
            ]
            ready = select.select([self.listener, sys.stdin, self.child_ended, *busy], [], [])[0]
        for worker in self.workers:
            kill_with_children(worker.pid)
            os.waitpid(worker.pid, 0)

    def _attend_to(self, worker: _Worker, ready: list[object]) -> None:
        # A command sends nothing after its request, so it has gone.
        is_ending = worker.client in ready
        if is_ending:
            kill_with_children(worker.pid)
        elif worker.connection in ready:
            with suppress(ConnectionError):
                if worker.connection.recv(1):
                    _answer(worker, FINISHED)
                    return
            is_ending = True
        ended, status = os.waitpid(worker.pid, 0 if is_ending else os.WNOHANG)
        if ended:
            self.workers.remove(worker)
            worker.connection.close()
            _answer(worker, os.waitstatus_to_exitcode(status))

    def _start_job(self, client: socket.socket) -> None:
        request = Request.receive(client)
        step = _SHARED_WORKERS.get(request.arguments[0], request.arguments[0])
        if idle := next(
            (worker for worker in self.workers if worker.step == step and not worker.client), None
        ):
            idle.client = client
            request.send(idle.connection)
        else:
            _prepare_for(step)
            ours, theirs = socket.socketpair()
            if (pid := os.fork()) == 0:
                inherited = [
                    end
                    for worker in self.workers
                    for end in (worker.client, worker.connection)
                    if end
                ]
                for connection in (ours, client, self.listener, self.child_ended, *inherited):
                    connection.close()
                work(theirs, request)
            theirs.close()
            self.workers.append(_Worker(pid, step, ours, client))
        request.close()


def _answer(worker: _Worker, status: int) -> None:
    client = worker.client
    worker.client = None
    if client:
        with client, suppress(OSError):
            client.sendall(b"%d\n" % status)


def _load_lightning() -> None:
    """No fork can use CUDA once this process has started it.

    So a trial fit is made only if no card can be seen.
    """
    _preload(["cdlearn.methods._lightning", "sklearn.cluster", "sklearn.model_selection"])
    if os.environ.get("CUDA_VISIBLE_DEVICES") == "":
        import_module("cdlearn.methods.iterative").warm_up_lightning()


@cache
def _prepare_for(step: str) -> None:
    """Do once what every job of this step would do first."""
    _preload([*_BY_STEP.get(step, []), f"cdlearn.workflow.steps.{step}"])
    with suppress(Exception):  # the job will meet the same error, and log it
        if step in ("fit", "score"):
            import_module("cdlearn.experiment.provenance").provenance()
        if step == "track_fits":
            import_module("sqlalchemy.orm").configure_mappers()
    gc.freeze()


def _preload(modules: list[str]) -> None:
    for module in modules:
        with suppress(Exception):  # a job that needs it will meet the same error, and log it
            import_module(module)
    gc.freeze()


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])), "--lightning" in sys.argv)
    os._exit(0)
