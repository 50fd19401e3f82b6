"""Snakemake notes a job's code and data as they were when the run began, so a job must not use a
later version.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from cdlearn.errors import InputError
from cdlearn.workflow.jobs.variables import STARTED


def refuse_if_edited(paths: Iterable[Path]) -> None:
    """Call this after reading the files.

    It goes by the time of change, which also shows an edit that was undone.
    """
    for path in paths if STARTED in os.environ else ():
        status = path.stat()
        if (status.st_ctime if os.name == "posix" else status.st_mtime) > float(
            os.environ[STARTED]
        ):
            raise InputError(
                f"{path} was changed during the run, so this result is not kept. Run again."
            )
