"""Every way to vary a method: an ablation, a study of robustness, and sweeps."""

import json
import re
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from cdlearn.conf import Entry
from cdlearn.training.specification import Settings

# A sweep fits one method at several values of its settings.
#
# Each point is a method of its own, with its own id.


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


# Studies beside the main comparison: an ablation, robustness, and sweeps.
#
# A study fits variants of some methods. Each variant has an id of its own, so it refits nothing
# else and stays out of the main tables. The variant that changes nothing is the method's own fit.

ABLATION = "ablation"
ROBUSTNESS = "robustness"
FULL = "full"  # in an ablation, the name of the unchanged method
UNDAMAGED = {"noise": 0.0, "missing": 0.0, "fraction": 1.0}


@dataclass(frozen=True)
class Variant:
    """A method with other settings, or on damaged training data."""

    id: str
    method: str
    labels: Mapping[str, Any]  # what the study's tables call it, by column
    changes: Settings = field(default_factory=dict)  # by dotted names, such as trainer.max_epochs
    damage: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Study:
    """Some variants on some data sets."""

    datasets: Sequence[str]
    variants: Sequence[Variant]

    @classmethod
    def of_methods(cls, datasets: Sequence[str], methods: Sequence[str]) -> "Study":
        """Make one whose variants are methods in their own right."""
        return cls(datasets, [Variant(method, method, {}) for method in methods])

    @property
    def ids(self) -> list[str]:
        """The ids of the methods and variants whose fits it reads."""
        return list(dict.fromkeys(variant.id for variant in self.variants))

    def values_of(self, column: str) -> list[Any]:
        """Return the distinct labels of one column, in their order."""
        labels = (variant.labels[column] for variant in self.variants)
        return list({repr(label): label for label in labels}.values())


def studies_of(config: Entry) -> dict[str, Study]:
    """Return the studies that a stored configuration asks for, by the names of their files."""
    studies = {}
    if asked := config.get("sweep"):
        grid = {asked["setting"]: asked["values"]}
        studies["sweep"] = Study(config["datasets"], sweep(asked["method"], grid))
    for name, asked in config.get("sweeps", {}).items():
        variants = sweep(asked["method"], asked["grid"])
        studies[f"sweep_{name}"] = Study(_datasets(asked, config), variants)
    if asked := config.get(ABLATION):
        studies[ABLATION] = Study(_datasets(asked, config), _ablation(asked))
    if asked := config.get(ROBUSTNESS):
        studies[ROBUSTNESS] = Study(_datasets(asked, config), _robustness(asked))
    return {name: study for name, study in studies.items() if study.datasets}


def _datasets(asked: Entry, config: Entry) -> list[str]:
    """Return the study's data sets, without any that could not be had."""
    wished = asked.get("datasets") or config["datasets"]
    return [name for name in wished if name in config["datasets"]]


def sweep(method: str, grid: Mapping[str, Sequence[Any]]) -> list[Variant]:
    """Return the method at every combination of these settings' values."""
    points = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    return [Variant(variant_id(method, point), method, point, point) for point in points]


def readable_ids(method: str, names: Sequence[str]) -> dict[str, str]:
    """Return ids such as mine.ablation-no_KL, for the variants whose names give distinct ones."""
    spelt = {name: name.replace(" ", "_") for name in names}
    counts = Counter(text.casefold() for text in spelt.values())  # as a disk may ignore the case
    return {
        name: variant_id(method, {"ablation": text})
        for name, text in spelt.items()
        if counts[text.casefold()] == 1
    }


def _ablation(asked: Entry) -> list[Variant]:
    method = asked["method"]
    ids = {name: variant_id(method, {"ablation": name}) for name in asked["variants"]}
    ids |= asked.get("ids", {})
    variants = [
        Variant(ids[name], method, {"variant": name}, changes)
        for name, changes in asked["variants"].items()
    ]
    return [Variant(method, method, {"variant": FULL}), *variants]


def _robustness(asked: Entry) -> list[Variant]:
    variants = []
    for kind, method in product(UNDAMAGED, asked["methods"]):
        for level in sorted(map(float, asked.get(kind, []))):
            labels = {"damage": kind, "level": level}
            if level == UNDAMAGED[kind]:
                variants.append(Variant(method, method, labels))
            else:
                name = variant_id(method, {f"training-{kind}": level})
                variants.append(Variant(name, method, labels, damage={kind: level}))
    return variants
