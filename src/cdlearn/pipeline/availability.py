"""Get an experiment's public files, and settle what runs without those that cannot be had."""

import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from cdlearn.errors import InputError, listing
from cdlearn.pipeline.config import Config, load_config
from cdlearn.sources import KNOWN_DATASETS, RAW_FOLDER, UnavailableError, obtain


def files_of(entry: Config) -> tuple[str, ...]:
    return KNOWN_DATASETS[entry["known"]].files if "known" in entry else ()


def available_config(overrides: Sequence[str], *, in_charge: bool) -> Config:
    """The configuration without its unavailable data sets, whose titles are listed under `missing`.

    Only the process that is `in_charge` downloads and reports. Those that it starts on a cluster see
    the same files, and so come to the same plan.
    """
    config = load_config(overrides)
    files = sorted({file for entry in config["dataset"].values() for file in files_of(entry)})
    with ThreadPoolExecutor(16) as pool:
        reasons = dict(zip(files, pool.map(lambda file: _why_not(file, in_charge), files), strict=True))
    missing = [name for name, entry in config["dataset"].items() if any(reasons[file] for file in files_of(entry))]
    config["missing"] = [config["dataset"].pop(name)["title"] for name in missing]
    if not missing:
        return config
    for lists in (config, config["anchor_curve"]):
        lists["datasets"] = [name for name in lists["datasets"] if name not in missing]
    message = "\n".join(
        [
            f"Cannot get the data of {listing(missing)}:",
            *(f"  {reason}." for reason in reasons.values() if reason),
            f"To supply the files, put them in {RAW_FOLDER}, or set CDLEARN_MIRROR to a folder that has them.",
            "Their addresses are in sources.csv, inside the cdlearn package.",
        ]
    )
    chosen = any(override.startswith(("experiment=", "name=", "datasets=")) for override in overrides)
    if config["strict"] or (chosen and not config["datasets"]):
        raise InputError(message)
    if in_charge:
        next_step = "Going on without them." if config["datasets"] else "Running the demo instead, into results/demo."
        print(f"{message}\n{next_step}\n", file=sys.stderr)
    return config if config["datasets"] else available_config([*overrides, "experiment=demo"], in_charge=in_charge)


def _why_not(file: str, download: bool) -> str | None:
    try:
        obtain(file, download=download)
    except UnavailableError as error:
        return str(error)
    return None
