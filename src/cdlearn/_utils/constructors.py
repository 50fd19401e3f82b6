"""Which settings a class really takes.

One with **kwargs accepts any, whether it uses them or not.
"""

import inspect
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from cdlearn._utils.compat import passes_keywords_to_a_constructor, spells_out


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
    return {name: value for name, value in defaults.items() if _is_plain(value)}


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


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return value is None or type(value) in (bool, int, float, str)
