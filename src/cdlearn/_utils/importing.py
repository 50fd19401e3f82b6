"""Find a class by its name, and tell what it is and which settings it takes."""

import ast
import inspect
import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from cdlearn._utils.compat import passes_keywords_to_a_constructor, spells_out
from cdlearn.errors import InputError

# Import by name: cdlearn's own public names, and what a user names.
#
# A package's public names are listed once, in its `__init__.pyi`, which type checkers read too.
# They load on first use, since scikit-learn alone takes over a second.


def locate(target: str) -> Any:
    """Return the class or function that a `_target_` names. It may lie in the working folder."""
    # Ours are found without Hydra, which takes longer to load than most fits.
    if target.startswith("cdlearn."):
        with suppress(AttributeError, ValueError):
            return resolve_name(target)
    from hydra.utils import get_object

    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)  # last, so that a file of the user's cannot shadow a library
    try:
        return get_object(target)
    except (ImportError, ValueError) as error:
        raise InputError(f"Cannot import {target}: {error.__cause__ or error}") from error


def step_named(reference: str) -> Any:
    """Return a protocol's step: `module:function`, or `module:Class.method` with JSON of fields."""
    name, _, fields = reference.partition(" ")
    target = name.replace(":", ".")
    if not fields:
        return locate(target)
    kind, _, method = target.rpartition(".")
    return getattr(locate(kind)(**json.loads(fields)), method)


@cache
def exports(package: str) -> dict[str, str]:
    """Return each public name of a package of ours, with the module that it comes from."""
    stub = Path(__file__).parents[1].joinpath(*package.split(".")[1:], "__init__.pyi")
    lines = ast.parse(stub.read_bytes()).body if stub.is_file() else []
    return {
        name.name: str(line.module)
        for line in lines
        if isinstance(line, ast.ImportFrom)
        for name in line.names
    }


def load_export(package: str, name: str) -> Any:
    """Import and return one of a package's public names."""
    home = exports(package).get(name)
    if home is None:
        raise AttributeError(f"module {package!r} has no attribute {name!r}")
    if home == package:
        return import_module(f"{package}.{name}")
    return getattr(import_module(home), name)


# Which settings a class really takes.
#
# One with **kwargs accepts any, whether it uses them or not.


def named_settings(create: Any) -> list[str]:
    """Return the arguments that a class or function names, or that its **kwargs reach."""
    reached = [create, *_reached_by_kwargs(create)]
    names = (name for function in reached for name in _named(function) if name != "self")
    return list(dict.fromkeys(names))


def takes_any(create: Any) -> bool:
    """Tell whether it has **kwargs."""
    return any(p.kind is p.VAR_KEYWORD for p in _parameters(create).values())


def asks_for(create: Any, name: str) -> bool:
    """Tell whether it names a setting, or looks it up in its **kwargs."""
    return name in named_settings(create) or any(
        takes_any(function) and spells_out(function, name)
        for function in _reached_by_kwargs(create)
    )


def plain_defaults(create: Any) -> dict[str, Any]:
    """Return those of its defaults that JSON can hold."""
    defaults = {name: parameter.default for name, parameter in _named(create).items()}
    return {name: value for name, value in defaults.items() if is_plain(value)}


@cache
def _parameters(create: Any) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(create).parameters


def _named(create: Any) -> dict[str, inspect.Parameter]:
    parameters = _parameters(create)
    return {
        name: p for name, p in parameters.items() if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
    }


def _reached_by_kwargs(create: Any) -> Iterator[Any]:
    """Yield a constructor that has **kwargs, and those of the base classes that they reach."""
    if not takes_any(create):
        return
    is_class = isinstance(create, type)
    own = [vars(base).get("__init__") for base in create.__mro__] if is_class else [create]
    for function in (inspect.unwrap(function) for function in own if inspect.isfunction(function)):
        yield function
        if not (takes_any(function) and passes_keywords_to_a_constructor(function)):
            return


def is_plain(value: Any) -> bool:
    """Tell whether it is a number, a text or a list of those."""
    if isinstance(value, list | tuple):
        return all(map(is_plain, value))
    return value is None or type(value) in (bool, int, float, str)


# Tell what a class is, without importing Lightning.


def lightning_package(kind: object, base_name: str = "LightningModule") -> Any:
    """Return the Lightning package whose LightningModule, or other base, this class derives from.

    It is None for any other class. Lightning is published under two names, whose classes do not
    mix.
    """
    for base in getattr(kind, "__mro__", ()):
        package, is_core, _ = base.__module__.partition(".core.")
        if base.__name__ == base_name and is_core:
            return import_module(package)
    return None


def is_data_module(kind: object) -> bool:
    """Tell whether this class derives from LightningDataModule."""
    return bool(lightning_package(kind, "LightningDataModule"))


def overrides(kind: type, hook: str) -> bool:
    """Tell whether a LightningModule or a LightningDataModule has its own version of this hook."""
    name = "LightningDataModule" if is_data_module(kind) else "LightningModule"
    return getattr(kind, hook) is not getattr(getattr(lightning_package(kind, name), name), hook)


def is_evidence_network(kind: object) -> bool:
    """Tell whether this class is `EvidenceNetwork`, or derives from it."""
    return any(
        base.__name__ == "EvidenceNetwork" and base.__module__.startswith("cdlearn.")
        for base in getattr(kind, "__mro__", ())
    )
