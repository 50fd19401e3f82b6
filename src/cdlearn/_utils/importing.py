"""Import by name: cdlearn's own public names, and what a user names.

A package's public names are listed once, in its `__init__.pyi`, which type checkers read too. They
load on first use, since scikit-learn alone takes over a second.
"""

import ast
import sys
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from cdlearn.errors import InputError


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


@cache
def exports(package: str) -> dict[str, str]:
    """Return each public name of cdlearn or of one of its packages, with the module that it comes
    from.
    """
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
