"""A package's public names are listed once, in its `__init__.pyi`, and load on first use.

Type checkers read that file too. Loading on first use matters, since scikit-learn alone takes over
a second.
"""

import ast
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any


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
    return (
        import_module(f"{package}.{name}")
        if home == package
        else getattr(import_module(home), name)
    )
