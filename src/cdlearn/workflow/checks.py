"""Find bad settings before any job starts."""

import json
import sys
from collections.abc import Iterable, Mapping

from cdlearn._importing import locate
from cdlearn.errors import InputError
from cdlearn.evaluation.recipe import Recipe
from cdlearn.experiment.records import Experiment, Method


def check_settings(experiment: Experiment) -> None:
    """What can be checked without importing any method."""
    for name, method in experiment.methods.items():
        method.settings_on("default")
        for dataset in experiment.datasets:
            files = method.prediction_files(dataset, experiment.seeds) if name in experiment.methods_on(dataset) else []
            if absent := [path for path in files if not path.is_file()]:
                raise InputError(f"The method '{name}' has no predictions in {absent[0]}. See `cdlearn export --help`.")


def check_code(experiment: Experiment, methods: Mapping[str, Method], fits: Iterable[tuple[str, str]]) -> None:
    """Importing scikit-learn takes seconds, so a real run checks only the methods that are about to be fitted."""
    sys.dont_write_bytecode = True  # a dry run leaves no __pycache__ beside the user's code
    distinct = {(name, json.dumps(methods[name].settings_on(dataset))) for dataset, name in fits}
    for name, settings in sorted(distinct):
        try:
            if methods[name].settings:
                Recipe(json.loads(settings)).check()
        except InputError as error:
            raise InputError(f"Method '{name}': {error}") from None
    for metric in experiment.user_metrics:
        locate(metric.settings["_target_"])
