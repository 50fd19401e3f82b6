"""Snakemake deletes a job's outputs before it starts the job.

Make sure first that none of them is a user's file.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from cdlearn._utils.files import is_model_file
from cdlearn.benchmark import checksums
from cdlearn.errors import InputError, listing
from cdlearn.experiment.layout import Layout


def claim_outputs(
    layout: Layout, outputs: Sequence[Path], logs: Sequence[Path], models: Sequence[Path]
) -> None:
    """Note the run's outputs as ours, or refuse it if it would replace somebody else's file.

    Parameters
    ----------
    layout : the experiment's files.
    outputs, logs, models : what the jobs that are due will write.
    """
    if _has_our_settings(layout) and not checksums.is_claimed(layout.settings):
        # The records are lost, or the folder was copied without them. Models are known by their
        # content.
        found = (
            path
            for folder in (layout.root, layout.processed)
            for path in folder.rglob("*")
            if path.is_file()
        )
        checksums.claim([layout.settings, *(path for path in found if path.suffix != ".cdl")])
    # No log has a record of its own.
    unrecorded_logs = [] if checksums.is_claimed(layout.root) else logs
    theirs = [
        path
        for path in (*outputs, *unrecorded_logs, *models)
        if path.exists() and not _is_ours(path)
    ]
    if theirs:
        raise InputError(
            f"This run would replace what cdlearn did not write: {listing(sorted(theirs), 5)}. "
            "Move that away, or give the experiment another folder with name=NAME."
        )
    # The lock marks the folder, even if only logs are written to it.
    checksums.claim([*outputs, layout.lock])


def _has_our_settings(layout: Layout) -> bool:
    for path in (layout.settings, layout.experiment):
        try:
            if {"format_version", "config"} <= set(json.loads(path.read_bytes())):
                return True
        except (OSError, ValueError, TypeError):
            continue
    return False


def _is_ours(path: Path) -> bool:
    if checksums.is_claimed(path):
        return True
    if path.suffix == ".cdl":
        return is_model_file(path)
    try:
        # A data set may outlive both its experiment's folder and the records.
        with ZipFile(path) as arrays:
            return "about.npy" in arrays.namelist()
    except (OSError, BadZipFile):
        return False
