"""A stand-in for `python` that has imported the libraries already.

Most of a small Snakemake run is imports, in three processes. Here each of those is a fork of one
process that has made them. Everything else is as in a real run, but that killing the stand-in does
not kill the fork. So tests of kills, of imports and of the environment launch a real Python.
"""

import marshal
import os
import socket
import sys

LIBRARIES = [
    *("snakemake.cli", "snakemake.api", "snakemake.workflow", "hydra", "jsonschema", "typer", "pandas"),
    *("scipy.stats", "scipy.io", "sklearn.model_selection", "sklearn.cluster", "pytorch_lightning", "torch._dynamo"),
    *("matplotlib.figure", "matplotlib.backends.backend_pdf", "matplotlib.backends.backend_agg", "fontTools.subset"),
    *("mlflow.tracking", "mlflow.pyfunc", "mlflow.models", "mlflow.store.tracking.sqlalchemy_store"),
]


def ask(address, arguments):
    """Hand this process's files, folder and environment to a fork, and return its exit status."""
    files = [number for number in range(64) if is_open(number)]
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        socket.send_fds(server, [b"\n"], files)
        server.sendall(marshal.dumps([files, arguments, os.getcwd(), dict(os.environ)]))  # noqa: PTH109
        for number in files[3:]:
            os.close(number)
        return int(server.recv(16) or 1)


def is_open(number):
    try:
        return bool(os.fstat(number))
    except OSError:
        return False


def serve(address, stand_in):
    """Fork for each request, until standard input closes."""
    import gc
    import select
    import signal

    listener = socket.socket(socket.AF_UNIX)
    listener.bind(address)
    listener.listen()
    gc.disable()
    warm_up()
    gc.freeze()
    gc.enable()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as client:
            if os.fork() == 0:
                listener.close()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                sys.executable = stand_in
                answer(client)


def warm_up():
    from importlib import import_module

    from cdlearn.benchmark import code_digest, imports
    from cdlearn.experiment.compose import compose
    from cdlearn.workflow.steps import MODULE_OF

    for library in LIBRARIES:
        import_module(library)
    for module in MODULE_OF.values():
        import_module(module)
    compose([])
    import_module("sqlalchemy.orm").configure_mappers()
    code_digest.code_digest(*MODULE_OF.values(), "cdlearn.cli")
    imports.of_this_job()


def answer(client):
    import atexit
    import fcntl
    import runpy
    import subprocess
    import traceback

    def out_of_the_way(number):
        moved = fcntl.fcntl(number, fcntl.F_DUPFD_CLOEXEC, 100)
        os.close(number)
        return moved

    received = list(map(out_of_the_way, socket.recv_fds(client, 1, 64)[1]))
    with client.makefile("rb") as message:
        numbers, (flag, *arguments), folder, environment = marshal.load(message)
    reply = out_of_the_way(client.detach())
    for file, number in zip(received, numbers, strict=True):
        os.dup2(file, number)
        os.close(file)
    sys.stdin, sys.stdout, sys.stderr = (
        os.fdopen(number, mode, buffering=1, closefd=False) for number, mode in enumerate("rww")
    )
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = arguments if flag in ("-m", "-Pm") else [flag, *arguments]
    module = sys.argv[0]
    sys.path[:0] = [] if flag == "-Pm" else [folder]
    if not hasattr(sys.modules.get(module), "__path__"):  # a module is run anew, and a package's __main__ too
        sys.modules.pop(module, None)
    end, process = os._exit, os.getpid()

    def report_and_end(status):
        if os.getpid() == process:
            os.write(reply, b"%d" % status)
        end(status)

    os._exit = report_and_end
    os.execv = lambda program, command: sys.exit(subprocess.call(command))
    status = 0
    try:
        if flag in ("-", "-c"):
            exec(arguments[0] if flag == "-c" else sys.stdin.read(), {"__name__": "__main__"})
        else:
            runpy.run_module(module, run_name="__main__", alter_sys=True)
    except SystemExit as stop:
        if isinstance(stop.code, str):
            print(stop.code, file=sys.stderr)
        status = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    except BaseException:
        traceback.print_exc()
        status = 1
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    report_and_end(status)


if __name__ == "__main__":
    action, address, *rest = sys.argv[1:]
    sys.exit(serve(address, *rest) if action == "serve" else ask(address, rest))
