"""One file a protocol. `protocol.name=ID` finds the subclass of `Protocol` in ID.py."""

from importlib import import_module
from pkgutil import iter_modules

from cdlearn.errors import InputError, suggestion
from cdlearn.experiment.protocols._protocol import Protocol

__all__ = ["Protocol", "protocol_class"]


def protocol_class(name: str) -> type[Protocol]:
    """Return the protocol of this name."""
    known = [module.name for module in iter_modules(__path__) if not module.name.startswith("_")]
    if name not in known:
        raise InputError(f"Unknown protocol '{name}'. {suggestion(name, known)}")
    module = import_module(f"{__name__}.{name}")
    classes = [
        value
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, Protocol)
    ]
    return next(kind for kind in classes if kind.__module__ == module.__name__)
