"""Run one job: python -m cdlearn.pipeline JOB. A job's argument is the first line of its log."""

import json
import os
import socket
import sys
import time
import traceback
from contextlib import suppress
from importlib import import_module

from cdlearn.errors import InputError
from cdlearn.layout import Layout
from cdlearn.pipeline import forkserver
from cdlearn.pipeline.job import Job


def run(argument: str) -> int:
    job = Job(**json.loads(argument))
    print(argument, flush=True)
    before = time.process_time()
    try:
        rule = import_module(f"cdlearn.pipeline.jobs.{job.rule}")
        start = time.process_time()
        job.sign(rule.run(Layout(job.experiment), *job.wildcards, **job.settings))
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        with suppress(OSError):  # the disk may be what failed
            job.failure.parent.mkdir(parents=True, exist_ok=True)
            cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            job.failure.write_text(cause, encoding="utf-8")
        return 1
    print(f"Done in {time.process_time() - start:.2f} s of CPU time, after {start - before:.2f} s of imports.")
    return 0


def main() -> int:
    if sys.argv[1] == "--serve":
        forkserver.serve(socket.socket(fileno=int(sys.argv[2])), run)
        os._exit(0)  # unloading PyTorch takes over a second
    status = forkserver.delegate(sys.argv[1], json.loads(sys.argv[1])["libraries"])
    return run(sys.argv[1]) if status is None else status


if __name__ == "__main__":
    sys.exit(main())
