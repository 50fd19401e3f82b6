"""Tell what a class is, without importing Lightning."""

from importlib import import_module
from typing import Any


def lightning_package(kind: object) -> Any:
    """Return the Lightning package whose LightningModule this class derives from.

    It is None for any other class. Lightning is published under two names, whose classes do not
    mix.
    """
    for base in getattr(kind, "__mro__", ()):
        if base.__name__ == "LightningModule" and base.__module__.endswith(".core.module"):
            return import_module(base.__module__.removesuffix(".core.module"))
    return None


def overrides(kind: type, hook: str) -> bool:
    """Tell whether a LightningModule has its own version of this hook."""
    return getattr(kind, hook) is not getattr(lightning_package(kind).LightningModule, hook)


def is_evidence_network(kind: object) -> bool:
    """Tell whether this class is `EvidenceNetwork`, or derives from it."""
    return any(
        base.__name__ == "EvidenceNetwork" and base.__module__.startswith("cdlearn.")
        for base in getattr(kind, "__mro__", ())
    )
