"""Compose the Hydra configuration, and cut it down to what the experiment uses."""

import json
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import hydra
import yaml
from hydra.core.config_store import ConfigStore
from hydra.errors import HydraException, OverrideParseException
from omegaconf import DictConfig, OmegaConf

from cdlearn import conf
from cdlearn.conf import Entry
from cdlearn.datasets.public.downloads import SUPPLY_ADVICE, unavailable
from cdlearn.datasets.public.registry import KNOWN_DATASETS
from cdlearn.errors import SWEEP_ADVICE, InputError, listing, suggestion
from cdlearn.experiment import checks
from cdlearn.experiment.checks import (
    refuse_unknown,
    settle_studies,
    studied_datasets,
    varied_methods,
)
from cdlearn.experiment.overrides import compose_as_meant, key_of
from cdlearn.experiment.protocols import build_protocol, traits_of
from cdlearn.experiment.settings import DatasetSource
from cdlearn.metrics import METRICS, OPTIONAL_METRICS

Config = dict[str, Any]

# Overriding one of these makes an experiment's description untrue.
_DESCRIBED = {
    "datasets",
    "add_datasets",
    "dataset",
    "methods",
    "add_methods",
    "method",
    "protocol",
    "folds",
}


def compose(overrides: Sequence[str]) -> Config:
    """The configuration in its stored form, for `Experiment.from_config`."""
    with conf.plain_errors(), _plain_hydra_errors():
        config = _with_catalogues(compose_as_meant(overrides, _ask_hydra))
    keys = [override.split("=")[0] for override in overrides]
    for kind in conf.KINDS:
        # Defining one on the command line is enough to add it.
        defined = [
            key.split(".")[1] for key in keys if key.startswith(f"+{kind}.") and key.count(".") == 1
        ]
        if defined and isinstance(config[f"add_{kind}s"], list):
            config[f"add_{kind}s"] = _union(config[f"add_{kind}s"], defined)
    conf.validate(
        {key: value for key, value in config.items() if not isinstance(value, conf.Catalogue)}
    )
    _select_protocol(config, overrides)
    checks.check_experiment(config, overrides)
    catalogues = {kind: config[kind] for kind in conf.KINDS}
    added_methods = config["add_methods"]
    named_methods = _named(config, overrides, "methods", "references")
    config["named_datasets"] = _union(
        _named(config, overrides, "datasets"), studied_datasets(config)
    )
    _drop_what_needs_a_background(config)
    _select_datasets_and_methods(config)
    settle_studies(config)
    _select_tuning_metrics(config)
    _select_metrics(config)
    checks.check_entries(config, catalogues, overrides)
    checks.check_methods(config, catalogues["method"], [*named_methods, *varied_methods(config)])
    _check_table_ids(config)
    _choose_control(config, added_methods)
    if (picture := config["showcase"]["picture"]) is not None and not Path(picture).is_file():
        raise InputError(f"showcase.picture is {picture}, which does not exist.")
    _describe_changes(config, dict(zip(overrides, keys, strict=True)))
    return config | {"missing": []}


def as_yaml(overrides: Sequence[str]) -> str:
    """Return the composed settings for a reader, without the keys that derive from others."""
    derived = ("missing", "named_datasets", "protocol_traits")
    shown = {key: value for key, value in compose(overrides).items() if key not in derived}
    return yaml.safe_dump(json.loads(json.dumps(shown)), sort_keys=False, allow_unicode=True)


def without_datasets(config: Config, missing: Collection[str]) -> Config:
    """Return the configuration without the data sets that cannot be had.

    Their titles go under `missing`.
    """
    kept = [name for name in config["datasets"] if name not in missing]
    curve = config["anchor_curve"]
    return config | {
        "datasets": kept,
        "dataset": {name: config["dataset"][name] for name in kept},
        "anchor_curve": curve | {"datasets": [name for name in curve["datasets"] if name in kept]},
        "missing": [config["dataset"][name]["title"] for name in missing],
    }


def _ask_hydra(found: dict[str, Any], overrides: Sequence[str]) -> DictConfig:
    ConfigStore.instance().store(group="catalogue", name="found", node=found, package="_global_")
    bundled, *own = conf.conf_folders()
    if own:
        for path in own[0].glob("experiment/*.yaml"):
            twin = bundled / "experiment" / path.name
            if twin.exists() and twin.read_bytes() != path.read_bytes():
                raise InputError(f"{path} has the name of a built-in experiment. Give it another.")
        overrides = [*overrides, "hydra.searchpath=['file://conf']"]
    with hydra.initialize_config_dir(str(bundled), version_base="1.3"):
        return hydra.compose("config", [*overrides, *conf.WITHOUT_LOGGING])


def _with_catalogues(composed: DictConfig) -> Config:
    """Return plain values, but for the entries, which are resolved only if they are used."""
    catalogues = {
        kind: conf.Catalogue(composed, kind)
        for kind in conf.KINDS
        if OmegaConf.is_dict(composed[kind])
    }
    return {
        key: catalogues[key] if key in catalogues else conf.resolved(composed[key])
        for key in map(str, composed)
    }


def _union(first: Sequence[str], second: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([*first, *second]))


def _named(config: Config, overrides: Sequence[str], key: str, *more: str) -> list[str]:
    """Return the ids in these lists that the user chose, and not a built-in experiment."""
    typed = set(map(key_of, overrides))
    named = config[f"add_{key}"]
    for own in (key, *more):
        if own in typed or config[own] not in conf.built_in_lists(own):
            named = _union(named, config[own])
    return named


def _select_protocol(config: Config, overrides: Sequence[str]) -> None:
    """Add what the protocol's file holds, under what the experiment and the overrides say."""
    usual = conf.resolved(OmegaConf.load(conf.conf_folders()[0] / "config.yaml").protocol)
    typed = set(map(key_of, overrides))
    asked = {
        key: value
        for key, value in config["protocol"].items()
        if key not in usual or key == "name" or value != usual[key] or f"protocol.{key}" in typed
    }
    config["protocol"] = usual | conf.protocol_entry(asked["name"]) | asked
    conf.validate({"protocol": config["protocol"]})
    config["protocol_traits"] = traits_of(build_protocol(config["protocol"]))


def _select_tuning_metrics(config: Config) -> None:
    usual = config.pop("tuning_metric")
    has_background = config["protocol_traits"]["has_background"]
    for name, entry in config["method"].items():
        entry = config["method"][name] = conf.with_tuning_metric(entry, usual, config["metric"])
        if entry.get("tuning_metric", {}).get("needs_background") and not has_background:
            raise InputError("tuning_metric needs a background, which this protocol does not have.")


def _drop_what_needs_a_background(config: Config) -> None:
    """Drop the sections and metrics that need a background."""
    if config["protocol_traits"]["has_background"]:
        return
    config["sections"] = [name for name in config["sections"] if name == "literature"]
    config["anchor_curve"]["datasets"] = []
    statistics = config["statistics"]
    kept = [
        name
        for name in statistics["metrics"]
        if name not in METRICS or not METRICS[name].needs_background
    ]
    statistics["metrics"] = kept or statistics["metrics"]


def _select_datasets_and_methods(config: Config) -> None:
    config["datasets"] = _union(config["datasets"], config.pop("add_datasets"))
    config["methods"] = _union(config["methods"], config.pop("add_methods"))
    config["references"] = [name for name in config["references"] if name not in config["methods"]]
    shown = [*config["methods"], *config["references"]]
    if not config["datasets"] or not shown:
        raise InputError("The experiment needs at least one data set and one method.")
    curve = config["anchor_curve"]
    curve["datasets"] = [name for name in curve["datasets"] if name in config["datasets"]]
    in_use = _union(shown, curve["methods"] if curve["datasets"] else [])
    in_use = _union(in_use, varied_methods(config))
    config["dataset"] = {
        name: _dataset_entry(name, config["dataset"]) for name in config["datasets"]
    }
    config["method"] = {name: conf.method_entry(name, config["method"]) for name in in_use}
    _title_by_algorithm(config["method"])


def _title_by_algorithm(entries: dict[str, Any]) -> None:
    """Give a method of PyLDL that has no title the name of its class, unless that is taken."""
    for name, entry in entries.items():
        if entry.get("_target_") == "cdlearn.methods.pyldl.PyLDL" and entry["title"] == name:
            title = str(entry.get("algorithm", name)).replace("_", "-")
            taken = [other["title"] for other in entries.values()]
            entry["title"] = f"{title} ({name})" if title in taken else title


def _select_metrics(config: Config) -> None:
    """An added metric is a main one, with a column in the main table and a diagram."""
    built_in = config["protocol_traits"]["metrics"]
    defined = config["metric"]
    main = config["statistics"]["metrics"] = _union(
        config["statistics"]["metrics"], config.pop("add_metrics")
    )
    for name in main:
        if name in built_in and name in defined:
            raise InputError(f"'{name}' is the id of a built-in metric. Give yours another.")
        if name in METRICS and name not in built_in:
            raise InputError(
                f"The metric '{name}' needs a background, which this protocol does not have."
            )
        if name not in (known := [*built_in, *OPTIONAL_METRICS, *defined]):
            raise InputError(f"Unknown metric '{name}'. {suggestion(name, known)}")
    config["metric"] = {name: defined[name] for name in main if name in defined}


def _check_table_ids(config: Config) -> None:
    known = {
        "datasets": config["datasets"],
        "methods": [*config["methods"], *config["references"]],
        "metrics": [
            *config["protocol_traits"]["metrics"],
            *config["statistics"]["metrics"],
        ],
    }
    known["short_names"] = known["latex_titles"] = [
        name for names in known.values() for name in names
    ]
    for key, names in known.items():
        refuse_unknown(f"tables.{key}", list(config["tables"][key]), names)


def _choose_control(config: Config, added: Sequence[str]) -> None:
    """Unless the control is given, it is the user's own method, or else the experiment's usual."""
    statistics = config["statistics"]
    usual = statistics.pop("usual_control")
    ranked = config["methods"]
    if control := statistics["control"]:
        if ranked and control not in ranked:
            raise InputError(
                f"statistics.control is not a ranked method. {suggestion(control, ranked)}"
            )
        return
    ownership = {name: _ownership(name, config["method"][name]) for name in _union(added, ranked)}
    if any(ownership.values()):
        statistics["control"] = max(ownership, key=ownership.__getitem__)
    else:
        statistics["control"] = usual if usual in ranked or not ranked else ranked[0]


def _ownership(name: str, entry: Entry) -> int:
    """Return 0 for a built-in method, 1 for another library's, and 2 for the user's own."""
    target = entry.get("_target_", "")
    if target.startswith(("cdlearn.methods.pyldl.", "sklearn.")):
        return 1
    return 0 if name in conf.BUILT_IN_METHODS and target.startswith("cdlearn.") else 2


def _describe_changes(config: Config, keys: dict[str, str]) -> None:
    """Drop a built-in experiment's description if its data, methods or protocol differ."""
    chosen = [override.split("=")[1] for override, key in keys.items() if key == "experiment"]
    base = chosen[-1] if chosen else "paper"
    changes = [
        override for override, key in keys.items() if key.lstrip("+~").split(".")[0] in _DESCRIBED
    ]
    if not changes or not (conf.conf_folders()[0] / "experiment" / f"{base}.yaml").exists():
        return
    given = {key.lstrip("+") for key in keys.values()}
    if "title" not in given:
        config["title"] = (
            f"{config['title']} (modified)" if config["name"] == base else config["name"]
        )
    if "about" not in given:
        config["about"] = (
            f"The settings of the experiment '{base}', changed by {' '.join(changes)}."
        )


def _dataset_entry(name: str, entries: Entry) -> Entry:
    known = {key: {"title": dataset.title, "known": key} for key, dataset in KNOWN_DATASETS.items()}

    def with_known(key: str) -> Entry:
        own = entries.get(key, {})
        # An entry with a known id and no source of its own only changes that set's title, split or
        # encoder.
        return own if {"file", "like"} & set(own) else known.get(key, {}) | dict(own)

    entry = conf.inherit("data set", name, [*known, *entries], with_known)
    if ("file" in entry) == ("known" in entry):
        raise InputError(
            f"The data set '{name}' needs either `file`, or `like` with the id of a known set."
        )
    if "known" in entry and (extra := set(entry) - {"known", "title", "split", "encoder"}):
        raise InputError(
            f"The data set '{name}' is a known one, so `{min(extra)}` would have no effect."
        )
    if "encoder" in entry and not DatasetSource.from_entry(entry).needs_encoding:
        raise InputError(
            f"The data set '{name}' has an `encoder`, but no `text` or `image` to encode."
        )
    for key in ("file", "features", "anchors"):
        if key in entry and not Path(entry[key]).is_file():
            raise InputError(f"The data set '{name}' names {entry[key]}, which does not exist.")
    return entry


@contextmanager
def _plain_hydra_errors() -> Iterator[None]:
    """Say in our own words what Hydra refuses."""
    try:
        yield
    except OverrideParseException as error:
        raise InputError(
            f"Cannot read the setting {error.override}. Write KEY=VALUE. Put a name that has "
            "accents or signs in single quotes, and the whole setting in double quotes, as in "
            "\"dataset.taste.labels=['süß',sauer]\"."
        ) from None
    except HydraException as error:
        raise InputError(
            SWEEP_ADVICE if "multirun" in str(error) else conf.in_our_words(error)
        ) from None


# Settle what runs when some public files cannot be had.
#
# This only asks for them: the `fetch` rule gets them.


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
