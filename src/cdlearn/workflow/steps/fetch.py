"""The command of the rule `fetch`."""

from pathlib import Path

from cdlearn.datasets.downloads.obtain import SUPPLY_ADVICE, obtain
from cdlearn.datasets.downloads.pins import pinned_files
from cdlearn.errors import InputError


def run(file: Path) -> list[Path]:
    """Copy a public file from the mirror, or download it, and check its hash."""
    try:
        return pinned_files(obtain(file))
    except InputError as error:
        raise InputError(
            f"{error}.\n{SUPPLY_ADVICE}\nTo go on without it, leave it out of `datasets`."
        ) from error
