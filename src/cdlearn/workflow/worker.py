"""A process of the job server. It runs one job after another, while it is as good as new."""

import gc
import marshal
import os
import signal
import socket
import sys
import warnings
from importlib import import_module
from pathlib import Path
from typing import NamedTuple, NoReturn

import psutil

from cdlearn._utils.processes import FINISHED
from cdlearn.benchmark import imports

_MOST_BYTES = 1e9  # PyTorch and Lightning take half of it


class Request(NamedTuple):
    """A job, as its command hands it to the server, and the server to a worker."""

    streams: list[int]  # standard output and standard error
    arguments: list[str]
    environment: dict[str, str]

    @classmethod
    def receive(cls, connection: socket.socket) -> "Request":
        """Read one from a socket."""
        streams = socket.recv_fds(connection, 1, 2)[1]
        for stream in streams:  # or a worker that is started meanwhile would hold them open
            os.set_inheritable(stream, False)
        with connection.makefile("rb") as message:
            return cls(streams, *marshal.load(message))

    def send(self, connection: socket.socket) -> None:
        """Pass it on through a socket."""
        socket.send_fds(connection, [b"\n"], self.streams)
        connection.sendall(marshal.dumps([self.arguments, self.environment]))

    def close(self) -> None:
        """Close this process's copies of the job's streams."""
        for stream in self.streams:
            os.close(stream)


def work(server: socket.socket, is_a_fork: bool) -> NoReturn:
    """After each job, tell the server that it has finished, or else exit with the job's status."""
    status = 1
    try:
        gc.enable()
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGINT, signal.SIGCHLD):
            signal.signal(number, signal.SIG_DFL)
        # A `sitecustomize` is no library's either, but no job brought it.
        there_before = set(imports.users_files()), set(imports.users_modules())
        folder = Path.cwd()
        while (status := _run(Request.receive(server))) == FINISHED:
            os.chdir(folder)
            if _holds_too_much() or not _shed_users_code(*there_before, is_a_fork):
                break
            status = 1
            server.sendall(b"\n")
    finally:
        os._exit(status)  # unloading PyTorch takes over a second


def _run(request: Request) -> int:
    os.dup2(request.streams[0], sys.stdout.fileno())
    os.dup2(request.streams[1], sys.stderr.fileno())
    request.close()
    os.environ.clear()
    os.environ.update(request.environment)
    from cdlearn.workflow.runner import run

    n_modules = len(sys.modules)
    with warnings.catch_warnings():  # so that each job's log has its own
        status = run(request.arguments)
    sys.stdout.flush()
    with Path(os.devnull).open("wb") as nowhere:
        for stream in (sys.stdout, sys.stderr):  # Snakemake may wait for the job's streams to close
            os.dup2(nowhere.fileno(), stream.fileno())
    if len(sys.modules) > n_modules + 100:  # spare later collections a walk through the libraries
        gc.collect()
        gc.freeze()
    return status or FINISHED


def _holds_too_much() -> bool:
    torch = sys.modules.get("torch")
    holds_gpu = torch is not None and torch.cuda.is_initialized()
    return holds_gpu or psutil.Process().memory_info().rss > _MOST_BYTES


def _shed_users_code(files_before: set[Path], modules_before: set[str], is_a_fork: bool) -> bool:
    """Return whether the next job can meet the user's code as if nothing had run yet.

    A module may keep what it learned on one data set, so it is imported anew. A fork rather ends,
    since the next costs next to nothing.
    """
    if is_a_fork:
        return files_before.issuperset(imports.users_files())
    names = [name for name in imports.users_modules() if name not in modules_before]
    for name in names:
        del sys.modules[name]
    try:
        for name in names:
            import_module(name)
    except Exception:  # such as a library that lets nothing be registered twice
        return False
    return True


if __name__ == "__main__":
    work(socket.socket(fileno=int(sys.argv[1])), is_a_fork=False)
