"""How a run's processes know, watch and end each other.

Every job's command imports this, so psutil is imported late.
"""

from contextlib import suppress

# Environment variables. A step that is typed by hand has none of them.
STARTED = "CDLEARN_STARTED"  # when the run began, in seconds since the epoch
RUN_PROCESS = "CDLEARN_RUN_PROCESS"  # Snakemake's process id, if jobs run on its machine
JOB_SERVER = "CDLEARN_JOB_SERVER"  # its address, if there is one
NO_FORK = "CDLEARN_NO_FORK"  # a user sets it to have workers started as on macOS

# The exit status of a step's process that has finished. It is not 0, which a method can end the
# process with too.
FINISHED = 99


def is_alive(pid: int) -> bool:
    """Tell whether the process exists and is no zombie."""
    import psutil

    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def kill_with_children(pid: int) -> None:
    """Kill a process and all that it has started."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        for process in (*parent.children(recursive=True), parent):
            with suppress(psutil.NoSuchProcess):
                process.kill()
