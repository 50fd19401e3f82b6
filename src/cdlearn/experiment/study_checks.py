"""Check the settings of an experiment's studies, and fill in what they leave out."""

import math
from collections.abc import Collection, Iterator
from typing import Any

from cdlearn import conf
from cdlearn.errors import InputError, suggestion
from cdlearn.experiment.studies import ABLATION, FULL, ROBUSTNESS, UNDAMAGED

_MOST_POINTS = 100


def varied_methods(config: dict[str, Any]) -> list[str]:
    """Return the methods that the studies name."""
    named = [study["method"] for _, study in _studies_of_one_method(config)]
    return [*named, *(config[ROBUSTNESS] or {}).get("methods", [])]


def studied_datasets(config: dict[str, Any]) -> list[str]:
    """Return the data sets that a study, or a table, names."""
    parts = [study for _, study in _studies_of_one_method(config)]
    parts += [config[ROBUSTNESS] or {}, config["convergence"], config["tables"]]
    return [name for part in parts for name in part.get("datasets", [])]


def settle_studies(config: dict[str, Any]) -> None:
    """Refuse a study that cannot be run, and say which methods `robustness` is of."""
    shown = [*config["methods"], *config["references"]]
    for key, study in _studies_of_one_method(config):
        _refuse_predictions(key, [study["method"]], config)
        refuse_unknown(f"{key}.datasets", study.get("datasets", []), config["datasets"])
    if sweep := config["sweep"]:
        _check_grid("sweep", {sweep["setting"]: sweep["values"]})
    for name, sweep in config["sweeps"].items():
        _check_grid(f"sweeps.{name}", sweep["grid"])
    if ablation := config[ABLATION]:
        _check_variants(ablation["variants"])
    if (robustness := config[ROBUSTNESS]) is not None:
        if UNDAMAGED.keys().isdisjoint(robustness):
            raise InputError("robustness needs the levels of noise, missing or fraction.")
        refuse_unknown("robustness.datasets", robustness.get("datasets", []), config["datasets"])
        _refuse_predictions(ROBUSTNESS, robustness.get("methods", []), config)
        fitted_here = [name for name in shown if "predictions" not in config["method"][name]]
        robustness["methods"] = robustness.get("methods") or fitted_here
        _refuse_predictions(ROBUSTNESS, robustness["methods"] or shown, config)
    refuse_unknown("convergence.methods", config["convergence"]["methods"], shown)
    refuse_unknown("convergence.datasets", config["convergence"]["datasets"], config["datasets"])


def _studies_of_one_method(config: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    yield from ((key, config[key]) for key in ("sweep", ABLATION) if config[key])
    yield from ((f"sweeps.{name}", sweep) for name, sweep in config["sweeps"].items())


def _check_grid(key: str, grid: dict[str, list[Any]]) -> None:
    if (count := math.prod(map(len, grid.values()))) > _MOST_POINTS:
        raise InputError(f"{key} has {count} points, and the limit is {_MOST_POINTS}.")
    for value in grid.get("anchors", []):
        conf.validate({"protocol": {"anchors": value}})


def _check_variants(variants: dict[str, dict[str, Any]]) -> None:
    if FULL in variants:
        raise InputError(
            f"ablation.variants.{FULL}: the unchanged method is always in the table, under that "
            "name. Leave it out, or give it another name."
        )
    for changes in variants.values():
        conf.validate({"protocol": {"anchors": changes.get("anchors", 0)}})


def _refuse_predictions(key: str, methods: list[str], config: dict[str, Any]) -> None:
    for name in methods:
        if "predictions" in config["method"][name]:
            raise InputError(
                f"{key}: '{name}' is a folder of predictions, so it cannot be swept or fitted anew."
            )


def refuse_unknown(key: str, names: list[str], known: Collection[str]) -> None:
    """Refuse the ids under this key that are not in the experiment."""
    if unknown := [name for name in names if name not in known]:
        advice = suggestion(unknown[0], known)
        raise InputError(f"{key} names '{unknown[0]}', which is not in this experiment. {advice}")
