"""Read and check the YAML files of methods, data sets and metrics: ours and the user's."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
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
from cdlearn._utils.markers import find_marked
from cdlearn.errors import InputError, suggestion
from cdlearn.io.options import yaml_schema
from cdlearn.metrics import KNOWN_METRICS

Entry = Mapping[str, Any]  # a part of the configuration

KINDS = ("method", "dataset", "metric")
# In a checkout, a user's files lie among ours, so the folder cannot tell whose they are.
BUILT_IN_METHODS = frozenset(
    """
    aa_knn anchored_0 anchored_10 anchored_10_chosen anchored_10_ldlf anchored_20 anchored_30
    anchored_30_chosen anchored_5 anchored_50 anchored_all cdl_ld delta_ldl dldl extra_trees
    finetuned glle gp label_propagation lclr ldl_dpa ldl_dvs ldl_ldm ldl_lrr ldlf ldllc
    logical_labels mlp ridge sa_bfgs sa_iis stack train_mean uniform untrained
    """.split()  # noqa: SIM905
)
BUILT_IN_EXPERIMENTS = ("audit", "demo", "enhancement", "fair", "ldl", "paper", "ratings")
WITHOUT_LOGGING = ("hydra/job_logging=none", "hydra/hydra_logging=none")
_UNREADABLE = "_unreadable_"  # in place of a file's entry, why it cannot be read


def conf_folders() -> list[Path]:
    """Return our conf/ folder, and then the working folder's if it has one."""
    bundled = workflow_home() / "conf"
    own = Path.cwd() / "conf"
    return [bundled, own] if own.is_dir() and own.resolve() != bundled else [bundled]


def entry_files(kind: str) -> dict[str, Path]:
    """Return the files of this kind by their ids. One of the user's wins over one of ours."""
    return {
        path.stem: path
        for folder in conf_folders()
        for path in sorted((folder / kind).glob("[!.]*.y*ml"))
    }


def read_entries(kind: str) -> dict[str, Any]:
    """Return every file of this kind, unresolved.

    ./conf may be another project's too, so a file's fault is raised only when it is used.
    """
    entries = {}
    for name, path in entry_files(kind).items():
        entries[name] = _read_entry(path)
        if kind == "method" and "defaults" in entries[name]:
            try:
                entries[name] = with_groups(path)
            except InputError as error:
                entries[name] = _unreadable(str(error))
    return entries


def groups_of(method: Path) -> list[str]:
    """Return the config groups that a method's file lists under `defaults`."""
    defaults = _read_entry(method).get("defaults")
    choices = (
        [item for item in defaults if isinstance(item, dict)] if type(defaults) is list else []
    )
    # A key may be as long as "override /backbone@encoder".
    return [key.split()[-1].lstrip("/") for choice in choices for key in choice]


def with_groups(method: Path, choices: Sequence[str] = ()) -> Any:
    """Let Hydra compose a method's file, with these overrides of its groups.

    A group is a folder in conf/method or in conf.
    """
    import hydra
    from hydra.errors import HydraException

    folders = [str(method.parents[1]), *(str(folder / "method") for folder in conf_folders())]
    own = (
        f"hydra.searchpath={json.dumps([f'file://{path}' for path in folders], ensure_ascii=False)}"
    )
    try:
        with hydra.initialize_config_dir(str(method.parent), version_base="1.3"):
            composed = hydra.compose(method.name, [*choices, own, *WITHOUT_LOGGING])
    except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError) as error:
        raise InputError(f"{method}: {in_our_words(error)}") from None
    return OmegaConf.to_container(composed)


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
    return _unreadable(problem)


def _unreadable(problem: str) -> dict[str, bytes]:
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


def protocol_entry(name: str) -> dict[str, Any]:
    """Return what conf/protocol/NAME.yaml holds."""
    entries = read_entries("protocol")
    if name not in entries:
        raise InputError(f"Unknown protocol '{name}'. {suggestion(name, entries)}")
    if _UNREADABLE in entries[name]:
        raise InputError(entries[name][_UNREADABLE].decode())
    if not isinstance(entries[name].get("_target_"), str):
        raise InputError(f"The protocol '{name}' needs `_target_`, which names its class.")
    with plain_errors():
        return resolved(OmegaConf.create(entries[name]))


def lone_method_entry(method: str | Entry, accelerator: str = "cpu") -> Entry:
    """Return a method's entry outside any experiment, given its id or what its file would hold."""
    entries = read_entries("method")
    name = method if isinstance(method, str) else "method"
    if not isinstance(method, str):
        entries[name] = dict(method)
    with plain_errors():
        defaults = OmegaConf.load(workflow_home() / "conf/config.yaml")
        found: dict[Any, Any] = {"method": entries, "metric": read_entries("metric")}
        config = OmegaConf.merge(defaults, {"name": name, "accelerator": accelerator, **found})
    entry = method_entry(name, Catalogue(config, "method"))
    return with_tuning_metric(entry, "kl", Catalogue(config, "metric"))


def with_tuning_metric(entry: Entry, usual: str, own_metrics: Entry) -> Entry:
    """Return a method's entry with the criterion of its search spelt out, unless that is KL.

    A job then needs no other file to know it, and a changed metric refits only its methods.
    """
    name = entry.get("tuning_metric", usual)
    known = [*KNOWN_METRICS, *own_metrics]
    if name not in known:
        advice = suggestion(str(name), known)
        raise InputError(f"tuning_metric is {name!r}, which is no metric's id. {advice}")
    others = {key: value for key, value in entry.items() if key != "tuning_metric"}
    if name == "kl" or not find_marked(others, "tune"):
        return others
    if name in own_metrics:
        function = dict(own_metrics[name])
        described = {"title": function.pop("title", name), "needs_background": False}
        described["higher_is_better"] = function.pop("higher_is_better")
    else:
        described = KNOWN_METRICS[name]._asdict()
        function = {"_target_": f"cdlearn.metrics.{name}"}
    return {**others, "tuning_metric": described | {"id": name, "function": function}}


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
