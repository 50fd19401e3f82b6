"""The steps that prepare a run: fetch, configure, check and probe."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cdlearn._utils.files import write_text
from cdlearn.benchmark.imports import refuse_if_edited
from cdlearn.benchmark.preflight import check_code
from cdlearn.benchmark.targets import Targets
from cdlearn.conf import conf_folders
from cdlearn.datasets.public.downloads import SUPPLY_ADVICE, obtain
from cdlearn.datasets.public.pins import pinned_files
from cdlearn.errors import InputError
from cdlearn.experiment.compose import compose, without_datasets
from cdlearn.experiment.settings import Experiment
from cdlearn.migrations.results import FORMAT_VERSION
from cdlearn.workflow.messages import unpack


def fetch(file: Path) -> list[Path]:
    """Copy a public file from the mirror, or download it, and check its hash."""
    try:
        return pinned_files(obtain(file))
    except InputError as error:
        raise InputError(
            f"{error}.\n{SUPPLY_ADVICE}\nTo go on without it, leave it out of `datasets`."
        ) from error


def configure(
    out: Annotated[Path, Option()],
    overrides: Annotated[list[str] | None, Argument()] = None,
    without: Annotated[list[str] | None, Option(help="A data set that cannot be had.")] = None,
) -> list[Path]:
    """Store the settings that Hydra's overrides give, for the steps after the fits."""
    config = without_datasets(compose(overrides or []), without or [])
    refuse_if_edited(path for folder in conf_folders() for path in folder.glob("**/[!.]*.y*ml"))
    return [
        write_text(
            out, json.dumps({"format_version": FORMAT_VERSION, "config": config}, indent=1) + "\n"
        )
    ]


def check(
    packed: Annotated[str, Argument(help="The settings, and the data set and method of each fit.")],
) -> list[Path]:
    """Build the methods that are about to be fitted.

    It belongs to no rule: a run does this before its first job.
    """
    config, fits = unpack(packed)
    experiment = Experiment.from_config(config)
    check_code(experiment, Targets(experiment).methods, fits)
    return []


def probe(
    method: Annotated[str, Argument(help="The id of a method of the published benchmark.")],
    out: Annotated[Path, Option()],
) -> list[Path]:
    """Write how the method now behaves differently. The file is empty if it does not."""
    from cdlearn.benchmark.probe import difference  # which loads scikit-learn

    found = difference(method)
    print(found or "It behaves as it was published.")
    return [write_text(out, found)]
