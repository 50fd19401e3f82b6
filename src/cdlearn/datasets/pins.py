"""The address and hash of every public file."""

import csv
from functools import cache
from pathlib import Path
from typing import NamedTuple

from cdlearn._files import sha256


class Pin(NamedTuple):
    url: str
    sha256: str


@cache
def pins() -> dict[str, Pin]:
    with Path(__file__).with_name("sources.csv").open(encoding="utf-8", newline="") as stream:
        return {row["file"]: Pin(row["url"], row["sha256"]) for row in csv.DictReader(stream)}


def is_as_pinned(path: Path) -> bool:
    return sha256(path) == pins()[path.name].sha256
