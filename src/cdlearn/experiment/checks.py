"""Refuse settings that can have no effect, and check those of the studies."""

import json
import math
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from omegaconf import OmegaConf

from cdlearn import conf
from cdlearn.errors import InputError, suggestion
from cdlearn.experiment.overrides import key_of
from cdlearn.experiment.protocols import protocol_class
from cdlearn.experiment.studies import (
    ABLATION,
    FULL,
    ROBUSTNESS,
    UNDAMAGED,
    readable_ids,
    studies_of,
)
from cdlearn.metrics import METRICS

# Refuse a setting that can have no effect.
#
# It would give the same scores as without it, and those would be taken for a finding. What a built-
# in experiment brings along passes, so that each runs under any protocol and on any data sets.

Config = dict[str, Any]

# A method's keys that need a background, each with the value that asks for nothing.
_OF_A_BACKGROUND = {"anchors": 0, "choose_anchors": False, "with_background": False}


def check_experiment(config: Config, overrides: Sequence[str]) -> None:
    """Check the keys of conf/config.yaml, before anything is dropped from them."""
    typed = set(map(key_of, overrides))
    defaults = OmegaConf.load(conf.conf_folders()[0] / "config.yaml")
    protocol = config["protocol"]
    kind = protocol_class(protocol)
    for key in kind.ignores:
        is_brought_along = key == "anchors" and "protocol.anchors" not in typed
        if protocol[key] != defaults.protocol[key] and not is_brought_along:
            raise _no_effect(f"protocol.{key}", config, "Leave it out.")
    if config["folds"] and config["test_fraction"] != defaults.test_fraction:
        raise InputError(
            "test_fraction has no effect in a cross-validation. Leave it out, or add folds=null."
        )
    if kind.recovers:
        for key in ("folds", "test_fraction", ROBUSTNESS):
            if config[key] != getattr(defaults, key):
                raise _no_effect(key, config, "Every row is shown, with its logical labels.")
    if kind.has_background:
        return
    needing = {
        "sections": set(config["sections"]) - {"literature"},
        "anchor_curve.datasets": config["anchor_curve"]["datasets"],
        "anchor_curve.methods": config["anchor_curve"]["methods"],
        "statistics.metrics": [
            name
            for name in config["statistics"]["metrics"]
            if name in METRICS and METRICS[name].needs_background
        ],
    }
    for key, names in needing.items():
        if names and key in typed:
            raise _no_effect(f"'{min(names)}' in {key}", config, "It needs a background.")


def check_entries(config: Config, catalogues: Config, overrides: Sequence[str]) -> None:
    """Check that each entry, or id, that an override names is one that the experiment uses."""
    for key in map(key_of, overrides):
        kind, _, rest = key.partition(".")
        name = rest.partition(".")[0]
        if kind in conf.KINDS and name and name not in _in_use(kind, config, catalogues):
            raise InputError(
                f"{key} has no effect, since '{name}' is not in this experiment. Leave it out, or "
                f"give add_{kind}s=[{name}]."
            )
        if key == "showcase.dataset":
            refuse_unknown(key, [config["showcase"]["dataset"]], config["datasets"])
        if key == "showcase.methods":
            shown = [*config["methods"], *config["references"]]
            refuse_unknown(key, config["showcase"]["methods"], shown)


def check_methods(config: Config, catalogue: conf.Catalogue, named: Collection[str]) -> None:
    """Check the methods' keys, and those that a study varies, against the protocol.

    `named` are the methods that the user chose.
    """
    kind = protocol_class(config["protocol"])
    for name, entry in config["method"].items():
        is_brought_along = name not in named and name not in conf.BUILT_IN_METHODS
        if "append" in entry and "append" in kind.ignores and not is_brought_along:
            raise _no_effect(f"`append` of the method '{name}'", config, "Leave it out.")
        for key in () if kind.has_background else _asked_of_a_background(name, entry, catalogue):
            if name in named or _is_changed(name, key, catalogue):
                nothing = json.dumps(_OF_A_BACKGROUND[key])
                advice = f"There is no background, so give method.{name}.{key}={nothing}."
                raise _no_effect(f"`{key}` of the method '{name}'", config, advice)
    for title, study in () if kind.has_background else studies_of(config).items():
        for variant in study.variants:
            if varied := _OF_A_BACKGROUND.keys() & variant.changes.keys():
                raise _no_effect(f"`{min(varied)}` in {title}", config, "There is no background.")


def _asked_of_a_background(
    name: str, entry: conf.Entry, catalogue: conf.Catalogue
) -> Iterator[str]:
    for key, nothing in _OF_A_BACKGROUND.items():
        value = entry.get(key, nothing)
        # The training mean, for one, takes all the anchors that there are, which may be none.
        is_ours = name in conf.BUILT_IN_METHODS or key not in catalogue[name]
        if value != nothing and not (value == "all" and is_ours):
            yield key


def _is_changed(name: str, key: str, catalogue: conf.Catalogue) -> bool:
    """Tell whether an experiment or an override has set this key over the method's file."""
    return catalogue[name].get(key) != conf.read_entries("method").get(name, {}).get(key)


def _in_use(kind: str, config: Config, catalogues: Config) -> set[str]:
    """Return the entries of the experiment, and those that they take something from."""
    entries = catalogues[kind].unresolved()
    used = {*config[kind], *(name for own in config[kind] for name in conf.lineage(own, entries))}
    text = repr([entries.get(name) for name in used])
    return used | {name for name in entries if f"${{{kind}.{name}." in text}


def _no_effect(subject: str, config: Config, advice: str) -> InputError:
    return InputError(f"{subject} has no effect under `{config['protocol']['name']}`. {advice}")


# Check the settings of an experiment's studies, and fill in what they leave out.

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
        ablation["ids"] = readable_ids(ablation["method"], list(ablation["variants"]))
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
