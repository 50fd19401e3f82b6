"""Run local jobs in workers that have imported the heavy libraries already.

Importing Lightning takes longer than most fits. Snakemake still starts one command a job, but that
command hands its output streams to this server and waits. On Linux a new worker is a fork of the
server, so the libraries are imported once. Elsewhere they are not safe to fork, so a worker is a
new program, which imports them for its first job.
"""

import gc
import os
import re
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from cdlearn._utils.processes import FINISHED, JOB_SERVER, NO_FORK, kill_with_children
from cdlearn.benchmark import imports
from cdlearn.workflow.worker import Request, work

_PRELOADED = [
    "pandas",
    "scipy.stats",
    "hydra.utils",
    "sklearn.model_selection",
    "typer._adapters",
    "cdlearn.workflow.runner",
    "cdlearn.workflow.steps.training",
]
# Steps that need the same libraries share their workers. Others do not, since a result counts as
# made with all that its worker has imported.
_SHARED_WORKERS = {
    **dict.fromkeys(["fetch", "construct", "split"], "data"),
    **dict.fromkeys(["fit", "probe", "search_decay"], "training"),
    **dict.fromkeys(["configure", "score", "score_study", "infer"], "scores"),
    **dict.fromkeys(["rank", "render", "report"], "exhibits"),
    **dict.fromkeys(["track_fits", "track"], "tracking"),
}
_MOST_IDLE_WORKERS = 10
_ENVIRONMENT = {
    **dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1"),
    "MLFLOW_DISABLE_TELEMETRY": "true",
    # Or merely asking whether there is a card would spoil CUDA for every fork.
    "PYTORCH_NVML_BASED_CUDA_CHECK": "1",
}


def start(with_lightning: bool) -> subprocess.Popen[bytes] | None:
    """Start the server, which stops its jobs and ends when this process does.

    None where there can be no server.
    """
    may_fork = sys.platform == "linux" and not os.environ.get(NO_FORK)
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
            *(["--fork"] if may_fork else []),
            *(["--lightning"] if with_lightning else []),
        ]
        server = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            env=os.environ | _ENVIRONMENT,
        )
        os.environ[JOB_SERVER] = address
        return server
    return None


def _serve(listener: socket.socket, may_fork: bool, with_lightning: bool) -> None:
    """Serve until standard input closes, which it does however Snakemake ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Snakemake answers Ctrl-C, and then ends
    listener.set_inheritable(False)
    if may_fork:
        gc.disable()  # collecting while modules load costs a second, and unshares a fork's pages
        with suppress(Exception):  # the jobs will meet the same error, and log it
            _preload(with_lightning)
        gc.freeze()
    _Dispatcher(listener, may_fork).serve()
    shutil.rmtree(Path(listener.getsockname()).parent)


@dataclass
class _Worker:
    pid: int
    kind: tuple[str, ...]  # of the jobs that it takes
    connection: socket.socket
    client: socket.socket | None = None  # the command whose job it is running


class _Dispatcher:
    """Gives each job to a worker, and tells the job's command how it ended."""

    def __init__(self, listener: socket.socket, may_fork: bool) -> None:
        self.may_fork = may_fork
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
        for worker in list(self.workers):
            self._retire(worker)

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
        kind = _kind_of(request.arguments)
        idle = [worker for worker in self.workers if not worker.client]
        worker = next((worker for worker in idle if worker.kind == kind), None)
        if worker is None:
            if len(idle) >= _MOST_IDLE_WORKERS:
                self._retire(idle[0])
            worker = self._new_worker(kind, client, request)
            self.workers.append(worker)
        worker.client = client
        try:
            request.send(worker.connection)
        finally:
            request.close()

    def _new_worker(
        self, kind: tuple[str, ...], client: socket.socket, request: Request
    ) -> _Worker:
        ours, theirs = socket.socketpair()
        if not self.may_fork:
            theirs.set_inheritable(True)
            command = [sys.executable, "-Pm", work.__module__, str(theirs.fileno())]
            pid = os.posix_spawn(sys.executable, command, os.environ)
        elif (pid := os.fork()) == 0:
            of_others = [end for other in self.workers for end in (other.client, other.connection)]
            for inherited in (request, ours, client, self.listener, self.child_ended, *of_others):
                if inherited:
                    inherited.close()
            work(theirs, is_a_fork=True)
        theirs.close()
        return _Worker(pid, kind, ours)

    def _retire(self, worker: _Worker) -> None:
        kill_with_children(worker.pid)
        os.waitpid(worker.pid, 0)
        worker.connection.close()
        self.workers.remove(worker)


def _kind_of(arguments: list[str]) -> tuple[str, ...]:
    """Return the job's group of steps, with the foreign classes that it names.

    Such a class may change anything in its process, so it shares that with no other method.
    """
    foreign = re.findall(r'"(?:_target_|algorithm)": "(?!cdlearn\.)(.*?)"', " ".join(arguments))
    return _SHARED_WORKERS.get(arguments[0], arguments[0]), *foreign


def _answer(worker: _Worker, status: int) -> None:
    client = worker.client
    worker.client = None
    if client:
        with client, suppress(OSError):
            client.sendall(b"%d\n" % status)


def _preload(with_lightning: bool) -> None:
    """Do once what most jobs would do first."""
    imports.start_job()
    for module in _PRELOADED:
        with suppress(ImportError):  # an older library may lack it
            import_module(module)
    import_module("cdlearn.experiment.records").provenance()
    if with_lightning:
        import_module("cdlearn.methods._lightning")
        import_module("sklearn.cluster")
        # No fork can use CUDA once this process has started it, as a fit might.
        if os.environ.get("CUDA_VISIBLE_DEVICES") == "":
            import_module("cdlearn.methods.iterative").warm_up_lightning()
    imports.of_this_job()


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])), "--fork" in sys.argv, "--lightning" in sys.argv)
    os._exit(0)
