"""Give overrides the meaning that their writer expects, where Hydra's own differs.

Hydra knows nothing of `like`, reads 2024_01 as a number, and merges a new search into the one that
it replaces.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig, OmegaConf

from cdlearn import conf
from cdlearn._utils.markers import find_marked

_TEXT_KEYS = ("name", "title", "about")


class EntrySetting(NamedTuple):
    """What an override such as method.mine.trainer.max_epochs=5 changes."""

    kind: str  # method
    name: str  # mine
    key: str  # trainer


def key_of(override: str) -> str:
    """Return an override's dotted key, without any + or ~."""
    return override.partition("=")[0].lstrip("+~")


def entry_setting(override: str) -> EntrySetting | None:
    """Return the setting of a method, data set or metric that an override changes, if it does."""
    parts = key_of(override).split(".")
    return EntrySetting(*parts[:3]) if len(parts) > 2 and parts[0] in conf.KINDS else None


def compose_as_meant(
    overrides: Sequence[str], ask_hydra: Callable[[dict[str, Any], Sequence[str]], DictConfig]
) -> DictConfig:
    """Compose by `ask_hydra`, which gets the entries of conf/ by kind, and the overrides."""
    found = {kind: conf.read_entries(kind) for kind in conf.KINDS}
    overrides = list(map(_respelt, _after_choosing_groups(overrides, found["method"])))
    of_entries = {
        override: setting
        for override in overrides
        if (setting := entry_setting(override)) and setting.key != "like"
    }
    if of_entries:
        before = ask_hydra(found, [other for other in overrides if other not in of_entries])
        for override, setting in of_entries.items():
            if not override.startswith("~"):
                _spell_out_inherited(setting, before, found)
        overrides = [step for override in overrides for step in _in_steps(override)]
    composed = ask_hydra(found, overrides)
    _try_new_lists_whole(composed, found["method"], overrides)
    return composed


def _after_choosing_groups(overrides: Sequence[str], methods: dict[str, Any]) -> list[str]:
    """Compose the methods whose config groups are chosen anew, and return the other overrides.

    A choice is written method.ID.GROUP=OPTION or, as in Hydra, method/GROUP@method.ID.GROUP=OPTION.
    """
    files = conf.entry_files("method")
    choices = defaultdict(list)
    others = []
    for override in overrides:
        key, _, option = override.partition("=")
        kind, name, group = [*key.rpartition("@")[2].split(".", 2), "", ""][:3]
        groups = conf.groups_of(files[name]) if kind == "method" and name in files else []
        by_package = {own.rpartition("@")[2].replace("/", "."): own for own in groups}
        if group in by_package and not option.startswith("{"):
            choices[name].append(f"{by_package[group]}={option}")
        else:
            others.append(override)
    for name, chosen in choices.items():
        methods[name] = conf.with_groups(files[name], chosen)
    return others


def _respelt(override: str) -> str:
    key, _, text = override.partition("=")
    if key in _TEXT_KEYS:
        value = OverridesParser.create().parse_override(override).value()
        return f"{key}='{text.strip()}'" if isinstance(value, int | float) else override
    # Hydra has not seen the keys of the protocol's own file. Its class will check them.
    if key.lstrip("+").startswith("protocol."):
        return "++" + override.lstrip("+")
    # The key may be there by now, if it is inherited.
    if entry_setting(override) and key.startswith("+"):
        return "++" + override.lstrip("+")
    return override


def _in_steps(override: str) -> list[str]:
    """Clear a setting before it gets a new search, since a range and a list cannot be merged."""
    key, _, text = override.partition("=")
    if entry_setting(override) and re.match(r"{\s*tune\s*:", text):
        return [f"{key}=null", override]
    return [override]


def _spell_out_inherited(setting: EntrySetting, composed: Any, found: dict[str, Any]) -> None:
    """Copy a value that comes through `like` into the entry, where Hydra can change it."""
    entries: Any = OmegaConf.to_container(composed)[setting.kind]  # type: ignore[call-overload,index]
    for name in conf.lineage(setting.name, entries):
        if setting.key in entries[name]:
            if name != setting.name:
                own = found[setting.kind].setdefault(setting.name, {})
                own[setting.key] = entries[name][setting.key]
            return


def _try_new_lists_whole(
    composed: DictConfig, methods: Mapping[str, Any], overrides: Sequence[str]
) -> None:
    """Take `stop_early` from a search that has it only from the search that it replaced."""
    if not OmegaConf.is_dict(composed.method):
        return
    searches = find_marked({"method": OmegaConf.to_container(composed.method)}, "stop_early")
    files = [methods, conf.read_entries("experiment")]
    written = list(find_marked(files, "stop_early").items())
    typed = [key_of(override) for override in overrides if "stop_early" in override]
    for path, search in searches.items():
        setting = path.rpartition(".")[2]
        is_written = any(
            place.endswith(f".{setting}")
            and asked.get("tune", search.get("tune")) == search.get("tune")
            and asked.get("jointly") == search.get("jointly")
            for place, asked in written
        )
        is_typed = any(path.startswith(key) or key.startswith(path) for key in typed)
        if not (is_written or is_typed):
            OmegaConf.update(composed, f"{path}.stop_early", False)
