"""A sweep fits one method at several values of its settings.

Each point is a method of its own, with its own id.
"""

import json
import re
import zlib
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from cdlearn.selection.specification import Settings


@dataclass(frozen=True)
class Sweep:
    """One method at several points, on some data sets."""

    method: str
    datasets: Sequence[str]
    points: Sequence[Settings]  # by dotted names, such as trainer.max_epochs

    @property
    def by_id(self) -> dict[str, Settings]:
        """The points by their ids."""
        return {variant_id(self.method, point): point for point in self.points}


def variant_id(method: str, point: Settings) -> str:
    """Return an id such as cdl_ld.epochs-20. No other method's id has a dot."""
    return ".".join([method, *map(_part_of_id, point.items())])


def base_method(method: str) -> str:
    """Return the method that a sweep's point belongs to. Any other id is returned as it is."""
    return method.partition(".")[0]


def with_values(settings: Settings, point: Settings) -> dict[str, Any]:
    """Return a copy of the settings with the point's values, which have dotted names."""
    changed = deepcopy(dict(settings))
    for name, value in point.items():
        *path, last = name.split(".")
        parent = changed
        for key in path:
            if not isinstance(parent.get(key), Mapping):
                parent[key] = {}
            parent = parent[key]
        parent[last] = value
    return changed


def _part_of_id(setting: tuple[str, Any]) -> str:
    name, value = setting
    text = f"{name}-{value}"
    if re.fullmatch(r"[A-Za-z0-9_.+-]{1,80}", text):
        return text
    readable = re.sub(r"[^A-Za-z0-9_.+-]+", "_", text)[:60]
    checksum = zlib.crc32(json.dumps(value).encode())  # so that two values never share an id
    return f"{readable}{checksum:08x}"
