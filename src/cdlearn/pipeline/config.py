"""Compose the Hydra configuration once, check it, and hand plain values inward."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from hydra import compose, initialize_config_dir
from hydra.core.config_store import ConfigStore
from hydra.errors import HydraException
from jsonschema import Draft202012Validator
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from cdlearn._files import workflow_home
from cdlearn.errors import InputError, suggestion
from cdlearn.sources import KNOWN_DATASETS

Config = dict[str, Any]


def load_config(overrides: Sequence[str]) -> Config:
    """The checked configuration, with `method` and `dataset` cut down to the entries in use."""
    try:
        config = _compose(overrides)
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        reason = str(error).split("Config search path")[0].split("See https://")[0].strip()
        raise InputError(f"The configuration is wrong. {reason or error.__cause__}") from None
    for kind in ("dataset", "method"):
        # Defining one on the command line is enough to add it.
        keys = [override.split("=")[0].split(".") for override in overrides]
        defined = [key[1] for key in keys if key[0] == f"+{kind}" and len(key) == 2]
        if defined and isinstance(config[f"add_{kind}s"], list):
            config[f"add_{kind}s"] = _union(config[f"add_{kind}s"], defined)
    _validate(config)
    config["datasets"] = _union(config["datasets"], config.pop("add_datasets"))
    config["methods"] = _union(config["methods"], config.pop("add_methods"))
    config["references"] = [name for name in config["references"] if name not in config["methods"]]
    curve = config["anchor_curve"]
    curve["datasets"] = [name for name in curve["datasets"] if name in config["datasets"]]
    shown = [*config["methods"], *config["references"]]
    if not config["datasets"] or not shown:
        raise InputError("The experiment needs at least one data set and one method.")
    public = {name: {"title": entry.title, "known": name} for name, entry in KNOWN_DATASETS.items()}
    entries = public | config["dataset"]
    config["dataset"] = {name: _dataset(name, entries) for name in config["datasets"]}
    in_use = _union(shown, curve["methods"] if curve["datasets"] else [])
    config["method"] = {name: _method(name, config["method"]) for name in in_use}
    _check_references(config, overrides)
    return config


def _compose(overrides: Sequence[str]) -> Config:
    bundled, own = workflow_home() / "conf", Path.cwd() / "conf"
    folders = [bundled, own] if own.is_dir() and own.resolve() != bundled else [bundled]
    catalogue = {
        kind: {path.stem: _entry(path) for folder in folders for path in sorted((folder / kind).glob("[!.]*.y*ml"))}
        for kind in ("method", "dataset")
    }
    ConfigStore.instance().store(group="catalogue", name="found", node=catalogue, package="_global_")
    if len(folders) > 1:
        for path in (own / "experiment").glob("*.yaml"):
            twin = bundled / "experiment" / path.name
            if twin.exists() and twin.read_bytes() != path.read_bytes():
                raise InputError(f"{path} has the name of a built-in experiment. Give it another.")
        overrides = [*overrides, "hydra.searchpath=['file://conf']"]
    with initialize_config_dir(str(bundled), version_base="1.3"):
        composed = compose("config", [*overrides, "hydra/job_logging=none", "hydra/hydra_logging=none"])
    plain: Any = OmegaConf.to_container(composed, resolve=True, throw_on_missing=True)
    return plain


def _entry(path: Path) -> Any:
    entry = OmegaConf.load(path)
    if not isinstance(entry, DictConfig):
        raise InputError(f"{path} must hold lines of the form key: value.")
    return OmegaConf.to_container(entry)


def _validate(config: Config) -> None:
    schema = yaml.safe_load((workflow_home() / "workflow/schemas/config.schema.yaml").read_text(encoding="utf-8"))
    for error in Draft202012Validator(schema).iter_errors(config):
        where = ".".join(map(str, error.absolute_path)) or "the top level"
        about: Any = error.schema
        hint = f" ({about['description']})" if error.validator in ("pattern", "anyOf") else ""
        raise InputError(f"The configuration is wrong at {where}: {error.message}{hint}.")


def _union(first: Sequence[str], second: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([*first, *second]))


def _inherit(kind: str, name: str, entries: Config, seen: tuple[str, ...] = ()) -> Config:
    if name not in entries:
        raise InputError(f"Unknown {kind} '{name}'. {suggestion(name, entries)}")
    if name in seen:
        raise InputError(f"The {kind} '{name}' is `like` itself.")
    entry = dict(entries[name])
    parent = _inherit(kind, entry.pop("like"), entries, (*seen, name)) if "like" in entry else {}
    return parent | {"title": name} | entry


def _dataset(name: str, entries: Config) -> Config:
    entry = _inherit("data set", name, entries)
    if ("file" in entry) == ("known" in entry):
        raise InputError(f"The data set '{name}' needs either `file`, or `like` with the id of a known set.")
    if "known" in entry and (extra := set(entry) - {"known", "title", "split"}):
        raise InputError(f"The data set '{name}' is a known one, so `{min(extra)}` would have no effect.")
    for key in ("file", "features"):
        if key in entry and not Path(entry[key]).is_file():
            raise InputError(f"The data set '{name}' names {entry[key]}, which does not exist.")
    return entry


def _method(name: str, entries: Config) -> Config:
    entry = _inherit("method", name, entries)
    if ("_target_" in entry) == ("predictions" in entry):
        raise InputError(f"The method '{name}' needs either `_target_` (a class) or `predictions` (a folder).")
    return entry


def _check_references(config: Config, overrides: Sequence[str]) -> None:
    statistics, picture = config["statistics"], config["showcase"]["picture"]
    if config["methods"] and statistics["control"] not in config["methods"]:
        if any(override.startswith("statistics.control=") for override in overrides):
            raise InputError(
                f"statistics.control is not a ranked method. {suggestion(statistics['control'], config['methods'])}"
            )
        statistics["control"] = config["methods"][0]
    if picture is not None and not Path(picture).is_file():
        raise InputError(f"showcase.picture is {picture}, which does not exist.")
