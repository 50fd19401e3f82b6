"""Keep each split's result as soon as it is there, and its checkpoints until then.

Snakemake deletes a job's output before it starts the job again. Without these files, a failure in
the last split, a kill or one more seed would cost all the others.
"""

import json
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from cdlearn._utils.files import sha256, write_text
from cdlearn._utils.splitting import Split
from cdlearn.benchmark import imports
from cdlearn.benchmark.code_digest import digest
from cdlearn.experiment.records import FitRecord, read_fits, write_fits
from cdlearn.methods._context import Checkpoints


class FinishedSplits:
    """The results that one job has reached, in this run or an earlier one.

    A step that is typed by hand is there to be watched, so it neither takes nor leaves any.
    """

    def __init__(
        self, folder: Path | None, dataset: Path, splits: Sequence[Split], *settings: object
    ) -> None:
        """`settings` are all else that decides a result, with a digest of the code among them."""
        self._folder = folder if imports.is_in_a_run() else None
        self._splits = splits
        self._job = digest(sha256(dataset).encode(), repr(settings).encode())

    def get(self, seed: int) -> list[FitRecord] | None:
        """Return this split's records, if fitting it again would give the same."""
        if self._folder is None:
            return None
        path = self._folder / self._name(seed)
        with suppress(OSError, BadZipFile, EOFError, KeyError, ValueError):  # it is fitted again
            with np.load(path) as stored:
                made_with = json.loads(str(stored["imports"]))
            if imports.are_unchanged(made_with):
                records = read_fits(path)
                imports.adopt(made_with)
                return records
        return None

    def add(self, seed: int, records: Sequence[FitRecord]) -> None:
        """Keep this split's records, in place of any that other settings gave."""
        if self._folder is None:
            return
        made_with = json.dumps(imports.of_this_job())
        for earlier in self._folder.glob(f"seed{seed}-*.npz"):
            earlier.unlink()
        write_fits(records, self._folder / self._name(seed), imports=made_with)
        remove_checkpoints(self._folder, seed)

    def checkpoints(self, seed: int, users_folder: Path) -> Checkpoints | None:
        """Return where this split's fits are saved. What other settings or code left there goes."""
        if self._folder is None:
            return None
        folder = self._folder / self._name(seed).removesuffix(".npz")
        made_with = folder / "imports.json"
        is_current = made_with.exists() and imports.are_unchanged(
            json.loads(made_with.read_bytes())
        )
        remove_checkpoints(self._folder, seed, but=folder if is_current else None)
        return Checkpoints(
            folder / "last.ckpt",
            lambda: write_text(made_with, json.dumps(imports.of_this_job())),
            users_folder,
        )

    def _name(self, seed: int) -> str:
        rows = (part.astype("<i8").tobytes() for part in self._splits[seed])
        return f"seed{seed}-{digest(self._job.encode(), *rows)}.npz"


def remove_checkpoints(job_folder: Path, seed: int | str = "*", but: Path | None = None) -> None:
    """Remove the checkpoints of one split, or of all."""
    for folder in job_folder.glob(f"seed{seed}-*"):
        if folder.is_dir() and folder != but:
            shutil.rmtree(folder)
