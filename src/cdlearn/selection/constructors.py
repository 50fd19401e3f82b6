"""Which settings a class really takes.

One with **kwargs accepts any, whether it uses them or not.
"""

import inspect
from collections.abc import Mapping
from typing import Any

from cdlearn._utils.compat import calls_a_constructor, spells_out


def named_settings(create: Any) -> dict[str, inspect.Parameter]:
    """Return the arguments that a class or function names."""
    parameters = inspect.signature(create).parameters
    return {
        name: p for name, p in parameters.items() if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
    }


def takes_any(create: Any) -> bool:
    """Tell whether it has **kwargs."""
    return any(p.kind is p.VAR_KEYWORD for p in inspect.signature(create).parameters.values())


def asks_for(create: Any, name: str) -> bool:
    """Whether the constructor names it, looks it up in its **kwargs, or passes those to a base
    class that does.
    """
    if name in named_settings(create) or not takes_any(create):
        return name in named_settings(create)
    if isinstance(create, type):
        own = [vars(base).get("__init__") for base in create.__mro__]
    else:
        own = [create]
    for function in (inspect.unwrap(function) for function in own if inspect.isfunction(function)):
        if name in named_settings(function):
            return True
        if not takes_any(function):
            break
        if spells_out(function, name):
            return True
        if not calls_a_constructor(function):
            break
    return False


def holds(model: Any, name: str) -> bool:
    """Whether the model kept a setting of that name, by itself or in a dictionary."""
    kept = getattr(model, "__dict__", {})
    return name in kept or any(
        isinstance(value, Mapping) and name in value for value in kept.values()
    )


def plain_defaults(create: Any) -> dict[str, Any]:
    """Return those of its defaults that JSON can hold."""
    defaults = {name: parameter.default for name, parameter in named_settings(create).items()}
    return {name: value for name, value in defaults.items() if _is_plain(value)}


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return value is None or type(value) in (bool, int, float, str)
