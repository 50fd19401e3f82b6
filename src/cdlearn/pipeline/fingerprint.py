"""Digests of source code. Snakemake cannot see edits to imported modules, so each job carries one."""

import ast
import hashlib
import sys
from collections.abc import Iterator
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

import cdlearn

_PACKAGE = Path(cdlearn.__file__).parent


@cache
def code_digest(*modules: str) -> str:
    return digest(*(name.encode() + _read(path) for name, path in sorted(reached_from(*modules).items())))


def reached_from(*modules: str) -> dict[str, Path]:
    """These modules, and all that they import from cdlearn or from the user's own code."""
    found: dict[str, Path] = {}
    pending = list(modules)
    while pending:
        name = pending.pop()
        if name not in found and (path := _source(name)):
            found[name] = path
            pending += _imports(name, path)
    return found


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]


def target_modules(settings: Any) -> Iterator[str]:
    """The module of every `_target_` in a method's settings, however deeply nested."""
    if isinstance(settings, dict) and isinstance(target := settings.get("_target_"), str):
        yield _home(*target.rpartition(".")[::2])
    for value in settings.values() if isinstance(settings, dict) else settings if isinstance(settings, list) else ():
        yield from target_modules(value)


def _home(module: str, name: str) -> str:
    return f"cdlearn.{cdlearn._HOMES[name]}" if module == "cdlearn" and name in cdlearn._HOMES else module


@cache
def _read(path: Path) -> bytes:
    return path.read_bytes()


@cache
def _source(module: str) -> Path | None:
    """Finds a module's file without importing it. Installed libraries and cdlearn's index do not count."""
    top, *rest = module.split(".")
    base = _own_package(top)
    if base is None or module == "cdlearn":
        return None
    path = base.joinpath(*rest)
    return next((file for file in (path / "__init__.py", path.with_name(f"{path.name}.py")) if file.is_file()), None)


@cache
def _own_package(top: str) -> Path | None:
    if top == "cdlearn":
        return _PACKAGE
    if not top or top in sys.stdlib_module_names:
        return None
    folders = [str(Path.cwd()), *(path for path in sys.path if not path.endswith("-packages"))]
    return next((Path(folder, top) for folder in folders if PathFinder.find_spec(top, [folder])), None)


@cache
def _imports(module: str, path: Path) -> list[str]:
    try:
        pending: list[Any] = list(ast.parse(_read(path)).body)
    except SyntaxError:
        return []  # importing it will say so, with the line
    package = module.split(".") if path.name == "__init__.py" else module.split(".")[:-1]
    names = []
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else []
            parent = ".".join([*base, *filter(None, [node.module])])
            for alias in node.names:
                child = f"{parent}.{alias.name}"
                names.append(child if _source(child) else _home(parent, alias.name))
        for block in ("body", "orelse", "handlers", "finalbody", "cases"):
            pending += getattr(node, block, [])
    return names
