"""Read the settings that results were stored with, in any release's format."""

import json
from pathlib import Path
from typing import Any

from cdlearn.errors import InputError
from cdlearn.selection.specification import find_marked

FORMAT_VERSION = 4


def read_json(path: Path) -> Any:
    """settings.json or experiment.json."""
    if not path.is_file():
        raise InputError(f"{path} does not exist. Run that experiment first, in this folder.")
    try:
        stored = json.loads(path.read_bytes())
    except ValueError:
        raise InputError(f"{path} is damaged. Run that experiment again.") from None
    if stored["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer cdlearn. Upgrade to read it.")
    if stored["format_version"] < 4:
        _mark_early_stops(stored["config"])
        _name_the_features(stored["config"])
    return stored


def _mark_early_stops(config: dict[str, Any]) -> None:
    """Say in the settings that, before format 4, every search but a joint one stopped early."""
    searches: Any = find_marked([*config["method"].values(), config.get("ablation")], "tune")
    for search in searches.values():
        if len(search["tune"]) > 2 and not search.get("jointly"):
            search["stop_early"] = True


def _name_the_features(config: dict[str, Any]) -> None:
    """Say that, before format 4, all other numeric columns of a user's table were features."""
    for entry in config["dataset"].values():
        if "file" in entry and "features" not in entry:
            entry.setdefault("use", [":"])
