"""Read the settings that results were stored with, in any release's format."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from cdlearn._utils.files import write_text
from cdlearn._utils.markers import find_marked
from cdlearn.errors import InputError

FORMAT_VERSION = 4
# Earlier results name their protocol, and not its class.
_PROTOCOLS = {
    "paper": "cdlearn.experiment.protocols.paper.PaperProtocol",
    "fair": "cdlearn.experiment.protocols.fair.FairProtocol",
    "standard": "cdlearn.Protocol",
}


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
    protocol = stored["config"]["protocol"]
    if "_target_" not in protocol:
        protocol["_target_"] = _PROTOCOLS[protocol["name"]]
    return stored


def _mark_early_stops(config: dict[str, Any]) -> None:
    """Say in the settings that, before format 4, every search but a joint one stopped early."""
    for search in find_marked([config["method"], config.get("ablation")], "tune").values():
        if len(search["tune"]) > 2 and not search.get("jointly"):
            search["stop_early"] = True


def _name_the_features(config: dict[str, Any]) -> None:
    """Say that, before format 4, all other numeric columns of a user's table were features."""
    for entry in config["dataset"].values():
        if "file" in entry and "features" not in entry:
            entry.setdefault("use", [":"])


def encoding_of(experiment_json: Path) -> dict[str, str]:
    """Return the keywords that encode texts as these results had them, if that has changed."""
    version = read_json(experiment_json)["format_version"]
    if version < 3:
        return {"layers": "last", "precision": "float32"}
    return {"precision": "auto"} if version == 3 else {}


def is_of_format_1(experiment_json: Path) -> bool:
    """Tell whether there are results here, and of the first format."""
    with suppress(OSError, ValueError, KeyError):
        return json.loads(experiment_json.read_bytes())["format_version"] == 1
    return False


def keep_format_1_scores(scores: Path, experiment_json: Path) -> None:
    """Copy scores of format 1 before a run replaces them. Their MLflow runs are known by them."""
    if is_of_format_1(experiment_json) and scores.exists():
        write_text(format_1_scores(scores), scores.read_text(encoding="utf-8"))


def format_1_scores(scores: Path) -> Path:
    """Return where the copy of this scores.csv is kept."""
    return scores.parent / "tracking/format_1_scores.csv"
