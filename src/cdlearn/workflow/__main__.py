"""The command of every rule: python -m cdlearn.workflow STEP ...

In a run, the step gets a process of its own, so that this one can say how it ended. This one starts
once a job, so it imports little.
"""

import marshal
import os
import socket
import sys

from cdlearn._utils.processes import (
    FINISHED,
    JOB_SERVER,
    RUN_PROCESS,
    STARTED,
    is_alive,
    kill_with_children,
)


def main(arguments: list[str]) -> int:
    """Run a step, and return the exit status."""
    if STARTED not in os.environ:
        from cdlearn.workflow.runner import run

        return run(arguments)
    status = _run_in_worker(arguments) if JOB_SERVER in os.environ else _run_in_child(arguments)
    if status == FINISHED:
        return 0
    if status < 0:
        import signal

        print(f"Stopped: its process was ended by {signal.Signals(-status).name}.", file=sys.stderr)
    else:
        print(
            f"Stopped: its process exited with status {status} before the step had finished.",
            file=sys.stderr,
        )
    return 1


def _run_in_worker(arguments: list[str]) -> int:
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(os.environ[JOB_SERVER])
        socket.send_fds(server, [b"\n"], [sys.stdout.fileno(), sys.stderr.fileno()])
        server.sendall(marshal.dumps([arguments, dict(os.environ)]))
        return int(server.recv(16) or sys.exit("Stopped: the job server ended first."))


def _run_in_child(arguments: list[str]) -> int:
    import subprocess

    program = (
        "import sys; from cdlearn.workflow.runner import run; sys.exit(run(sys.argv[1:]) or "
        f"{FINISHED})"
    )
    child = subprocess.Popen([sys.executable, "-Pc", program, *arguments])
    while True:
        try:
            return child.wait(timeout=0.5)
        except subprocess.TimeoutExpired:
            if RUN_PROCESS in os.environ and not is_alive(int(os.environ[RUN_PROCESS])):
                kill_with_children(child.pid)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
