"""The check that a run makes before its first job."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from cdlearn.experiment.settings import Experiment
from cdlearn.workflow.jobs.packing import unpack
from cdlearn.workflow.preflight import check_code
from cdlearn.workflow.targets import Targets


def run(
    packed: Annotated[str, Argument(help="The settings, and the data set and method of each fit.")],
) -> list[Path]:
    """Build the methods that are about to be fitted.

    It belongs to no rule: a run does this before its first job.
    """
    config, fits = unpack(packed)
    experiment = Experiment.from_config(config)
    check_code(experiment, Targets(experiment).methods, fits)
    return []
