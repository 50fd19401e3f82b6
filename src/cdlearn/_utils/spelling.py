"""Spell an option as the caller would type it: as a keyword, a flag or a key of a YAML file."""

import json
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal

Caller = Literal["python", "command line", "yaml"]

_caller: ContextVar[Caller] = ContextVar("caller", default="python")


@contextmanager
def called_from(caller: Caller) -> Iterator[None]:
    """Within this block, spell options for this caller.

    Outside any block, they are Python's keywords.
    """
    token = _caller.set(caller)
    try:
        yield
    finally:
        _caller.reset(token)


def option(name: str, value: str | int | None = None, *, like: str = "") -> str:
    """Spell an option, with a real `value` or with placeholders that show what a value is `like`.

    Examples
    --------
    >>> option("missing", "drop"), option("scale", like="LOW HIGH"), option("header_row")
    ('missing="drop"', 'scale=(LOW, HIGH)', '`header_row`')
    >>> with called_from("command line"):
    ...     option("missing", "drop"), option("scale", like="LOW HIGH"), option("header_row")
    ('--missing drop', '--scale LOW HIGH', '--header-row')
    """
    caller = _caller.get()
    if caller == "command line":
        return _as_flag(name, value, like)
    if value is None and not like:
        return f"`{name}`"
    parts = re.split("[ ,]", like)
    if caller == "yaml":
        listed = f"[{', '.join(parts)}]" if len(parts) > 1 else like
        return f"`{name}: {listed or json.dumps(value, ensure_ascii=False)}`"
    if like:
        return f"{name}=({', '.join(parts)})" if len(parts) > 1 else f"{name}={like}"
    return f"{name}={json.dumps(value, ensure_ascii=False) if isinstance(value, str) else value}"


def _as_flag(name: str, value: str | int | None, like: str) -> str:
    flag = f"--{name.replace('_', '-')}"
    if value is None or value is True:
        return f"{flag} {like}".strip()
    return f"{flag} {shell_word(str(value))}"


def shell_word(text: str) -> str:
    """Quote a word for a shell. Double quotes work on Windows too, so they come first."""
    if re.fullmatch(r"[\w.,:/@-]+", text):
        return text
    # Between double quotes, a shell would still act on these.
    return shlex.quote(text) if re.search(r'[!$`"\\]', text) else f'"{text}"'
