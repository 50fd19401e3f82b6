"""The protocols. `protocol.name=ID` builds the class that conf/protocol/ID.yaml names."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from cdlearn._utils.importing import locate
from cdlearn.errors import InputError, suggestion
from cdlearn.experiment.protocols._protocol import Protocol, module_of, reference_to, traits_of
from cdlearn.experiment.protocols.fair import FairProtocol
from cdlearn.metrics import KNOWN_METRICS

__all__ = ["Protocol", "build_protocol", "module_of", "protocol_class", "reference_to", "traits_of"]


def protocol_class(settings: Mapping[str, Any]) -> type[Protocol]:
    """Return the class that the `protocol` keys of a configuration name."""
    kind = locate(settings["_target_"])
    if not (isinstance(kind, type) and issubclass(kind, Protocol)):
        raise InputError(f"{settings['_target_']} must be a subclass of cdlearn.Protocol.")
    return kind


def build_protocol(
    settings: Mapping[str, Any], traits: Mapping[str, Any] | None = None
) -> Protocol:
    """Return the protocol of these settings.

    With its stored `traits`, a class of the user's is not imported. What stands in for it is good
    only for tables of stored scores, whose captions are stored too.
    """
    if traits is not None and not settings["_target_"].startswith("cdlearn."):
        metrics = {name: KNOWN_METRICS[name] for name in traits["metrics"]}
        stand_in = type("StoredProtocol", (FairProtocol,), {**traits, "metrics": metrics})
        return stand_in(**{field.name: settings[field.name] for field in fields(Protocol)})
    kind = protocol_class(settings)
    arguments = {key: value for key, value in settings.items() if key != "_target_"}
    known = [field.name for field in fields(kind)]
    if unknown := [key for key in arguments if key not in known]:
        raise InputError(
            f"The protocol '{settings['name']}' has no setting '{unknown[0]}'. "
            f"{suggestion(unknown[0], known)} Its settings are the fields of a frozen dataclass."
        )
    try:
        return kind(**arguments)
    except (TypeError, ValueError) as error:
        raise InputError(f"Cannot create the protocol '{settings['name']}': {error}") from error
