"""A fork of the fork server. It runs a job, and further jobs of its kind for as long as it is as
good as new.

A new fork copies every page that it touches and fills its libraries' caches again, which outlasts
most tables.
"""

import gc
import marshal
import os
import signal
import socket
import sys
import warnings
from pathlib import Path
from typing import NamedTuple, NoReturn

import psutil

from cdlearn.workflow.jobs.variables import FINISHED

_MOST_GROWTH_BYTES = 400e6


class Request(NamedTuple):
    """A job, as its command hands it to the server, and the server to a worker."""

    streams: list[int]  # standard output and standard error
    arguments: list[str]
    environment: dict[str, str]

    @classmethod
    def receive(cls, connection: socket.socket) -> "Request":
        """Read one from a socket."""
        streams = socket.recv_fds(connection, 1, 2)[1]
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


def work(server: socket.socket, request: Request) -> NoReturn:
    """After each job, either tell the server that it has finished and wait for the next, or exit
    with its status.
    """
    status = 1
    try:
        gc.enable()
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGINT, signal.SIGCHLD):
            signal.signal(number, signal.SIG_DFL)
        packages = _packages()
        memory = _memory()
        while (status := _run(request)) == FINISHED and _is_as_new(packages, memory):
            status = 1
            server.sendall(b"\n")
            request = Request.receive(server)
    finally:
        os._exit(status)  # unloading PyTorch takes over a second


def _run(request: Request) -> int:
    from cdlearn.workflow.jobs.runner import run

    os.dup2(request.streams[0], sys.stdout.fileno())
    os.dup2(request.streams[1], sys.stderr.fileno())
    request.close()
    os.environ.clear()
    os.environ.update(request.environment)
    with warnings.catch_warnings():  # so that each job's log has its own
        status = run(request.arguments)
    sys.stdout.flush()
    with Path(os.devnull).open("wb") as nowhere:
        for stream in (sys.stdout, sys.stderr):  # Snakemake may wait for the job's streams to close
            os.dup2(nowhere.fileno(), stream.fileno())
    return status or FINISHED


def _is_as_new(packages: set[str], memory: int) -> bool:
    """A user's code, or a library that it brings, may change anything.

    A GPU's memory must be given back.
    """
    torch = sys.modules.get("torch")
    holds_gpu = torch is not None and torch.cuda.is_initialized()
    return _packages() <= packages and not holds_gpu and _memory() - memory < _MOST_GROWTH_BYTES


def _packages() -> set[str]:
    return {name for name in sys.modules if "." not in name} - sys.stdlib_module_names


def _memory() -> int:
    return psutil.Process().memory_info().rss
