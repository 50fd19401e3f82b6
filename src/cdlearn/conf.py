"""Read and check the YAML files of methods, data sets and metrics: ours and the user's."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from functools import cache
from io import StringIO
from pathlib import Path
from typing import Any

import yaml
from jsonschema import Draft202012Validator
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from cdlearn._utils.files import workflow_home
from cdlearn.errors import InputError, suggestion
from cdlearn.io.options import yaml_schema

Entry = Mapping[str, Any]  # a part of the configuration

KINDS = ("method", "dataset", "metric")
# In a checkout, a user's files lie among ours, so the folder cannot tell whose they are.
BUILT_IN_METHODS = frozenset(
    """
    aa_knn anchored_0 anchored_10 anchored_10_chosen anchored_10_ldlf anchored_20 anchored_30
    anchored_30_chosen anchored_5 anchored_50 anchored_all cdl_ld delta_ldl dldl extra_trees
    finetuned gp lclr ldl_dpa ldl_dvs ldl_ldm ldl_lrr ldlf ldllc mlp ridge sa_bfgs sa_iis stack
    train_mean uniform untrained
    """.split()  # noqa: SIM905
)
BUILT_IN_EXPERIMENTS = ("audit", "demo", "fair", "ldl", "paper", "ratings")
_UNREADABLE = "_unreadable_"  # in place of a file's entry, why it cannot be read


def conf_folders() -> list[Path]:
    """Return our conf/ folder, and then the working folder's if it has one."""
    bundled = workflow_home() / "conf"
    own = Path.cwd() / "conf"
    return [bundled, own] if own.is_dir() and own.resolve() != bundled else [bundled]


def read_entries(kind: str) -> dict[str, Any]:
    """Return every file of this kind, unresolved.

    ./conf may be another project's too, so a file's fault is raised only when it is used.
    """
    paths = [
        path for folder in conf_folders() for path in sorted((folder / kind).glob("[!.]*.y*ml"))
    ]
    return {path.stem: _read_entry(path) for path in paths}


def built_in_lists(key: str) -> list[list[str]]:
    """Return what each built-in experiment has under `datasets`, `methods` or `references`."""
    folder = workflow_home() / "conf/experiment"
    return [_read_entry(folder / f"{name}.yaml").get(key, []) for name in BUILT_IN_EXPERIMENTS]


@cache
def _parsed(text: str) -> Any:
    """Return YAML as plain values. Composing reads some files many times, and parsing is slow."""
    return OmegaConf.to_container(OmegaConf.load(StringIO(text)))


def _read_entry(path: Path) -> Any:
    try:
        entry = _parsed(path.read_text(encoding="utf-8"))
    except (OmegaConfBaseException, yaml.YAMLError, OSError, UnicodeError) as error:
        problem = f"The configuration is wrong. {path}: {error}"
    else:
        if isinstance(entry, dict):
            return deepcopy(entry)
        problem = f"{path} must hold lines of the form key: value."
    # As bytes, in which OmegaConf sees no interpolation.
    return {_UNREADABLE: problem.encode(errors="replace")}


class Catalogue(Mapping[str, Entry]):
    """The entries of one kind in a composed configuration.

    Each is resolved and checked when it is asked for.
    """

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

    def unresolved(self) -> Any:
        """Return all entries as they were written, unchecked."""
        return OmegaConf.to_container(self._entries)

    def __contains__(self, name: object) -> bool:
        return name in list(self._entries)

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)


def resolved(value: Any) -> Any:
    """A part of a configuration as plain values, with its interpolations filled in."""
    if OmegaConf.is_config(value):
        return OmegaConf.to_container(value, resolve=True, throw_on_missing=True)
    return value


def lone_method_entry(method: str | Entry, accelerator: str = "cpu") -> Entry:
    """Return a method's entry outside any experiment, given its id or what its file would hold."""
    entries = read_entries("method")
    name = method if isinstance(method, str) else "method"
    if not isinstance(method, str):
        entries[name] = dict(method)
    with plain_errors():
        defaults = OmegaConf.load(workflow_home() / "conf/config.yaml")
        config = OmegaConf.merge(
            defaults, {"name": name, "accelerator": accelerator, "method": entries}
        )
    return method_entry(name, Catalogue(config, "method"))


def method_entry(name: str, entries: Entry) -> Entry:
    """Return a method's entry with all that it inherits."""
    entry = inherit("method", name, entries, entries.__getitem__)
    if ("_target_" in entry) == ("predictions" in entry):
        raise InputError(
            f"The method '{name}' needs either `_target_` (a class) or `predictions` (a folder)."
        )
    return entry


def inherit(
    kind: str,
    name: str,
    names: Collection[str],
    look_up: Callable[[str], Entry],
    seen: tuple[str, ...] = (),
) -> dict[str, Any]:
    """Return an entry, completed by the one that it is `like`. `seen` are those that led here."""
    if name not in names:
        raise InputError(f"Unknown {kind} '{name}'. {suggestion(name, names)}")
    if name in seen:
        raise InputError(f"The {kind} '{name}' is `like` itself.")
    entry = dict(look_up(name))
    parent = (
        inherit(kind, entry.pop("like"), names, look_up, (*seen, name)) if "like" in entry else {}
    )
    return parent | {"title": name} | entry


def lineage(name: str, entries: Entry) -> list[str]:
    """Return an entry's id, the id that it is `like`, and so on, as far as they are entries."""
    names: list[str] = []
    while name not in names and isinstance(entries.get(name), Mapping):
        names.append(name)
        name = str(entries[name].get("like"))
    return names


def validate(config: Entry) -> None:
    """Raise an `InputError` that says where the configuration breaks the schema, if it does."""
    error = next(_validator().iter_errors(config), None)
    if error is not None:
        where = ".".join(map(str, error.absolute_path)) or "the top level"
        schema: Any = error.schema
        is_obscure = error.validator in ("pattern", "anyOf", "not")
        if is_obscure:
            cause = f"it is {error.instance!r}, but {schema['description']}"
        else:
            cause = error.message
        if error.validator_value == "string" and isinstance(error.instance, int | float):
            cause += ". Put it in single quotes, and an override in double quotes: \"name='01'\""
        raise InputError(f"The configuration is wrong at {where}: {cause}.")


def schema() -> dict[str, Any]:
    """Return the configuration's JSON Schema, with the reading options as a data set's keys."""
    stored = yaml.safe_load((workflow_home() / "workflow/schemas/config.schema.yaml").read_bytes())
    stored["properties"]["dataset"]["additionalProperties"]["properties"] |= yaml_schema()
    return stored


@cache
def _validator() -> Draft202012Validator:
    return Draft202012Validator(schema())


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn what OmegaConf or YAML refuse into an `InputError`."""
    try:
        yield
    except (OmegaConfBaseException, yaml.YAMLError) as error:
        raise InputError(in_our_words(error)) from None


def in_our_words(error: Exception) -> str:
    """Return a library's complaint about the configuration, without its search paths and links."""
    reason = str(error).split("Config search path")[0].split("See https://")[0].strip()
    return f"The configuration is wrong. {reason or error.__cause__}"
