"""Settle what runs when some public files cannot be had.

This only asks for them: the `fetch` rule gets them.
"""

import sys
from collections.abc import Sequence
from typing import NamedTuple

from cdlearn.datasets.downloads.obtain import SUPPLY_ADVICE, unavailable
from cdlearn.errors import InputError, listing
from cdlearn.experiment.compose import Config, compose, without_datasets
from cdlearn.experiment.settings import DatasetSource


class Available(NamedTuple):
    """The configuration that can really be run."""

    config: Config
    overrides: list[str]  # these give the configuration again
    missing: list[str]  # once the data sets with these ids are taken out


def what_is_available(overrides: Sequence[str]) -> Available:
    """Compose the configuration, and take out the data sets that cannot be had.

    Only a built-in experiment's own list may lose some. With none left, use the demo.
    """
    config = compose(overrides)
    files = {
        name: DatasetSource.from_entry(entry).public_files
        for name, entry in config["dataset"].items()
    }
    reasons = unavailable(sorted({path for paths in files.values() for path in paths}))
    missing = [name for name, paths in files.items() if any(path.name in reasons for path in paths)]
    if not missing:
        return Available(config, list(overrides), [])
    causes = "".join(f"  {reason}.\n" for reason in reasons.values())
    message = f"Cannot get the data of {listing(missing)}:\n{causes}{SUPPLY_ADVICE}"
    is_chosen = any(override.startswith(("experiment=", "name=")) for override in overrides)
    none_left = len(missing) == len(files)
    if set(missing) & set(config["named_datasets"]):
        raise InputError(f"{message}\nOr take them out of the data sets that you named.")
    if config["strict"] or (is_chosen and none_left):
        raise InputError(message)
    if none_left:
        print(f"{message}\nRunning the demo instead, into results/demo.\n", file=sys.stderr)
        return what_is_available([*overrides, "experiment=demo"])
    print(f"{message}\nGoing on without them.\n", file=sys.stderr)
    return Available(without_datasets(config, missing), list(overrides), missing)
