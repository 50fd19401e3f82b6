from pathlib import Path
from typing import Annotated

from typer import Argument

from cdlearn.experiment.records import Experiment
from cdlearn.workflow.checks import check_code
from cdlearn.workflow.packing import unpack
from cdlearn.workflow.targets import Targets


def run(packed: Annotated[str, Argument(help="The settings, and the data set and method of each fit.")]) -> list[Path]:
    """Build the methods that are about to be fitted. It belongs to no rule: a run does this before its first job."""
    config, fits = unpack(packed)
    experiment = Experiment.from_config(config)
    check_code(experiment, Targets(experiment).methods, fits)
    return []
