"""Run local jobs in forks of one process that has imported the heavy libraries already.

Importing Lightning takes longer than most fits. Snakemake still starts one command a job, but that
command hands its output streams to this server and waits. A fork imports cdlearn and the user's code
afresh, so only libraries are shared. With no server, as on a cluster, the command does the job itself.
"""

import gc
import json
import os
import select
import signal
import socket
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path

ADDRESS_VARIABLE = "CDLEARN_FORKSERVER"
_HEADER_BYTES = 256
_ALWAYS = ("pandas", "scipy.io", "scipy.stats", "sklearn.cluster", "sklearn.model_selection", "hydra.utils")


def delegate(argument: str, libraries: list[str]) -> int | None:
    """Have the server run a job, and return its exit status. None if there is no server."""
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(os.environ[ADDRESS_VARIABLE])
        except (KeyError, OSError):
            return None
        socket.send_fds(
            connection, [" ".join(libraries).encode().ljust(_HEADER_BYTES)], [sys.stdout.fileno(), sys.stderr.fileno()]
        )
        connection.sendall(json.dumps([argument, dict(os.environ)]).encode() + b"\n")
        status = connection.recv(1)
    if not status:
        print("The job's process ended without a result. It may have run out of memory.", file=sys.stderr)
    return status[0] if status else 1


def serve(listener: socket.socket, run: Callable[[str], int]) -> None:
    """Serve until standard input closes, which it does however Snakemake ends."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.disable()  # collecting while modules load costs a second, and unshares pages in every fork
    _preload(_ALWAYS)
    while listener in select.select([listener, sys.stdin], [], [])[0]:
        connection, _ = listener.accept()
        with connection:
            header, streams, *_ = socket.recv_fds(connection, _HEADER_BYTES, 2)
            _preload(header.decode().split())
            if header and os.fork() == 0:
                listener.close()
                _work(connection, streams, run)
            for stream in streams:
                os.close(stream)
        _reap(os.WNOHANG)
    address = Path(listener.getsockname())
    address.unlink()
    address.parent.rmdir()
    _reap(0)


def _preload(modules: Sequence[str]) -> None:
    for module in modules:
        with suppress(ImportError):  # the job will meet the same error, and log it
            import_module(module)
    gc.freeze()


def _reap(options: int) -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, options)[0]:
            pass


def _work(connection: socket.socket, streams: list[int], run: Callable[[str], int]) -> None:
    status = 1
    try:
        gc.enable()
        os.dup2(streams[0], 1)
        os.dup2(streams[1], 2)
        argument, environment = json.loads(connection.makefile("rb").readline())
        os.environ.clear()
        os.environ.update(environment)
        threading.Thread(target=_stop_with_client, args=(connection,), daemon=True).start()
        status = run(argument)
    finally:
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
        with suppress(OSError):
            connection.sendall(bytes([status]))
        os._exit(status)


def _stop_with_client(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.recv(1)
    os._exit(1)
