"""The command of the rule `configure`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cdlearn._utils.files import write_text
from cdlearn.conf import conf_folders
from cdlearn.experiment.compose import compose, without_datasets
from cdlearn.experiment.stored_settings import FORMAT_VERSION
from cdlearn.workflow.guards.edits import refuse_if_edited


def run(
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
