"""The files of conf/method, conf/dataset and conf/metric: ours, and those in the working folder."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from hydra.errors import HydraException, OverrideParseException
from jsonschema import Draft202012Validator
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from cdlearn._utils.files import workflow_home
from cdlearn.datasets.registry import KNOWN_DATASETS
from cdlearn.errors import SWEEP_ADVICE, InputError, suggestion
from cdlearn.experiment.protocols import protocol_class
from cdlearn.experiment.settings import DatasetSource, Entry, Method

KINDS = ("method", "dataset", "metric")
_UNREADABLE = "_unreadable_"  # in place of a file's entry, why it cannot be read


def conf_folders() -> list[Path]:
    bundled, own = workflow_home() / "conf", Path.cwd() / "conf"
    return [bundled, own] if own.is_dir() and own.resolve() != bundled else [bundled]


def read_entries(kind: str) -> dict[str, Any]:
    """Every file of this kind, unresolved. ./conf may be another project's too, so a fault waits until it is used."""
    paths = [path for folder in conf_folders() for path in sorted((folder / kind).glob("[!.]*.y*ml"))]
    return {path.stem: _read_entry(path) for path in paths}


def _read_entry(path: Path) -> Any:
    try:
        entry = OmegaConf.load(path)
    except (OmegaConfBaseException, yaml.YAMLError, OSError, UnicodeError) as error:
        problem = f"The configuration is wrong. {path}: {error}"
    else:
        if isinstance(entry, DictConfig):
            return OmegaConf.to_container(entry)
        problem = f"{path} must hold lines of the form key: value."
    return {_UNREADABLE: problem.encode(errors="replace")}  # as bytes, in which OmegaConf sees no interpolation


class Catalogue(Mapping[str, Entry]):
    """The entries of one kind in a composed configuration. Each is resolved and checked when it is asked for."""

    def __init__(self, config: Any, kind: str) -> None:
        self._entries = config[kind]
        self._kind = kind

    def __getitem__(self, name: str) -> Entry:
        if name not in self:
            raise KeyError(name)
        with plain_errors():
            entry = resolved(self._entries[name])
        if isinstance(entry, dict) and _UNREADABLE in entry:
            raise InputError(entry[_UNREADABLE].decode())
        validate({self._kind: {name: entry}})
        return entry

    def __contains__(self, name: object) -> bool:
        return name in list(self._entries)

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)


def resolved(value: Any) -> Any:
    """A part of a configuration as plain values, with its interpolations filled in."""
    return OmegaConf.to_container(value, resolve=True, throw_on_missing=True) if OmegaConf.is_config(value) else value


def find_method(name: str, accelerator: str = "cpu") -> Method:
    """A method by itself, outside any experiment. It sees every anchor unless it says otherwise."""
    with plain_errors():
        defaults = OmegaConf.load(workflow_home() / "conf/config.yaml")
        config: Any = OmegaConf.merge(
            defaults, {"name": name, "accelerator": accelerator, "method": read_entries("method")}
        )
    protocol = protocol_class("fair")(**{**config.protocol, "name": "fair", "anchors": "all"})
    method = Method.from_entry(method_entry(name, Catalogue(config, "method")), protocol)
    method.refuse_clashes(name)
    return method


def method_entry(name: str, entries: Entry) -> Entry:
    entry = _inherit("method", name, entries, entries.__getitem__)
    if ("_target_" in entry) == ("predictions" in entry):
        raise InputError(f"The method '{name}' needs either `_target_` (a class) or `predictions` (a folder).")
    return entry


def dataset_entry(name: str, entries: Entry) -> Entry:
    known = {key: {"title": dataset.title, "known": key} for key, dataset in KNOWN_DATASETS.items()}

    def with_known(key: str) -> Entry:
        own = entries.get(key, {})
        # An entry with a known id and no source of its own only changes that set's title, split or encoder.
        return own if {"file", "like"} & set(own) else known.get(key, {}) | dict(own)

    entry = _inherit("data set", name, [*known, *entries], with_known)
    if ("file" in entry) == ("known" in entry):
        raise InputError(f"The data set '{name}' needs either `file`, or `like` with the id of a known set.")
    if "known" in entry and (extra := set(entry) - {"known", "title", "split", "encoder"}):
        raise InputError(f"The data set '{name}' is a known one, so `{min(extra)}` would have no effect.")
    if "encoder" in entry and not DatasetSource.from_entry(entry).needs_encoding:
        raise InputError(f"The data set '{name}' has an `encoder`, but no `text` or `image` to encode.")
    for key in ("file", "features"):
        if key in entry and not Path(entry[key]).is_file():
            raise InputError(f"The data set '{name}' names {entry[key]}, which does not exist.")
    return entry


def _inherit(
    kind: str, name: str, names: Collection[str], look_up: Callable[[str], Entry], seen: tuple[str, ...] = ()
) -> dict[str, Any]:
    if name not in names:
        raise InputError(f"Unknown {kind} '{name}'. {suggestion(name, names)}")
    if name in seen:
        raise InputError(f"The {kind} '{name}' is `like` itself.")
    entry = dict(look_up(name))
    parent = _inherit(kind, entry.pop("like"), names, look_up, (*seen, name)) if "like" in entry else {}
    return parent | {"title": name} | entry


def validate(config: Entry) -> None:
    error = next(_validator().iter_errors(config), None)
    if error is not None:
        where = ".".join(map(str, error.absolute_path)) or "the top level"
        schema: Any = error.schema
        is_obscure = error.validator in ("pattern", "anyOf", "not")
        cause = f"it is {error.instance!r}, but {schema['description']}" if is_obscure else error.message
        raise InputError(f"The configuration is wrong at {where}: {cause}.")


@cache
def _validator() -> Draft202012Validator:
    text = (workflow_home() / "workflow/schemas/config.schema.yaml").read_text(encoding="utf-8")
    return Draft202012Validator(yaml.safe_load(text))


@contextmanager
def plain_errors() -> Iterator[None]:
    """Say in our own words what Hydra, OmegaConf or YAML refuse."""
    try:
        yield
    except OverrideParseException as error:
        raise InputError(
            f"Cannot read the setting {error.override}. Write KEY=VALUE. Put a name that has accents or signs in "
            """single quotes, and the whole setting in double quotes, as in "dataset.taste.labels=['süß',sauer]"."""
        ) from None
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        if "multirun" in str(error):
            raise InputError(SWEEP_ADVICE) from None
        reason = str(error).split("Config search path")[0].split("See https://")[0].strip()
        raise InputError(f"The configuration is wrong. {reason or error.__cause__}") from None
