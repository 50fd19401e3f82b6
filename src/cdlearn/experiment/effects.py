"""Refuse a setting that can have no effect.

It would give the same scores as without it, and those would be taken for a finding. What a built-in
experiment brings along passes, so that each runs under any protocol and on any data sets.
"""

import json
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from omegaconf import OmegaConf

from cdlearn import conf
from cdlearn.errors import InputError
from cdlearn.experiment.overrides import key_of
from cdlearn.experiment.protocols import protocol_class
from cdlearn.experiment.studies import studies_of
from cdlearn.experiment.study_checks import refuse_unknown
from cdlearn.metrics import METRICS

Config = dict[str, Any]

# A method's keys that need a background, each with the value that asks for nothing.
_OF_A_BACKGROUND = {"anchors": 0, "choose_anchors": False, "with_background": False}


def check_experiment(config: Config, overrides: Sequence[str]) -> None:
    """Check the keys of conf/config.yaml, before anything is dropped from them."""
    typed = set(map(key_of, overrides))
    defaults = OmegaConf.load(conf.conf_folders()[0] / "config.yaml")
    protocol = config["protocol"]
    kind = protocol_class(protocol["name"])
    for key in kind.ignores:
        is_brought_along = key == "anchors" and "protocol.anchors" not in typed
        if protocol[key] != defaults.protocol[key] and not is_brought_along:
            raise _no_effect(f"protocol.{key}", config, "Leave it out.")
    if config["folds"] and config["test_fraction"] != defaults.test_fraction:
        raise InputError(
            "test_fraction has no effect in a cross-validation. Leave it out, or add folds=null."
        )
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
    kind = protocol_class(config["protocol"]["name"])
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
