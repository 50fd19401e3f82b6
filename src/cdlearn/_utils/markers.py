"""Find and replace the markers among nested settings, such as {tune: [...]}."""

from collections.abc import Callable, Mapping
from typing import Any


def find_marked(value: Any, marker: str, path: str = "") -> dict[str, Any]:
    """Return each {marker: options, ...} at any depth, by its dotted path."""
    if isinstance(value, Mapping) and marker in value:
        return {path.lstrip("."): value}
    found: dict[str, Any] = {}
    if isinstance(value, Mapping | list):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            found |= find_marked(item, marker, f"{path}.{key}")
    return found


def substitute(value: Any, marker: str, choose: Callable[[str, Any], Any], path: str = "") -> Any:
    """Replace each {marker: options, ...}, at any depth, by choose(its path, that mapping)."""
    if isinstance(value, Mapping):
        if marker in value:
            return choose(path.lstrip("."), value)
        return {
            key: substitute(item, marker, choose, f"{path}.{key}") for key, item in value.items()
        }
    if isinstance(value, list):
        return [
            substitute(item, marker, choose, f"{path}.{place}") for place, item in enumerate(value)
        ]
    return value
