"""Snakemake notes a job's code and data as they were when the run began, so a job must not use a
later version.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from cdlearn.errors import InputError
from cdlearn.workflow.jobs.variables import STARTED


def is_in_a_run() -> bool:
    """Tell a job of a run from a step that was typed by hand."""
    return STARTED in os.environ


def is_edited(path: Path) -> bool:
    """Tell by its time of change, which also shows an edit that was undone, whether it is new."""
    return is_in_a_run() and path.stat().st_ctime > float(os.environ[STARTED])


def refuse_if_edited(paths: Iterable[Path]) -> None:
    """Call this after reading the files."""
    for path in filter(is_edited, paths):
        raise InputError(
            f"{path} was changed during the run, so this result is not kept. Run again."
        )
