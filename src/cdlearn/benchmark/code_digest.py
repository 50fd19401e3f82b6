"""Digests of source code, since Snakemake cannot see edits to imported modules.

Each rule has one among its params. A digest is made from the syntax tree, so comments, docstrings
and layout do not count.
"""

import ast
import hashlib
import sys
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any, NamedTuple

from cdlearn._utils.importing import exports

PACKAGE = Path(__file__).parents[1]
# Such a file beside one of our modules, with its name, belongs to it.
_ASSET_SUFFIXES = (".csv", ".html", ".fragment.html", ".bib")
# Before libraries add theirs.
_OWN_FOLDERS = [folder for folder in sys.path if not folder.endswith("-packages")]


def digest(*parts: bytes) -> str:
    """Return a short hash of these parts."""
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]


@cache
def code_digest(*modules: str) -> str:
    """Return a hash of these modules' code and of all that they import."""
    return digest(
        *(
            name.encode() + _read(name, path).code
            for name, path in sorted(reached_from(*modules).items())
        )
    )


@cache
def source_digest(path: Path) -> str:
    """Return a hash of one file's code."""
    return digest(_read(path.stem, path).code if path.suffix == ".py" else path.read_bytes())


def reached_from(*modules: str) -> dict[str, Path]:
    """Return the files of these modules, and of all that they import from us or from the user."""
    found: dict[str, Path] = {}
    pending = list(modules)
    while pending:
        name = pending.pop()
        if name not in found and (path := source_file(name)):
            found[name] = path
            pending += _read(name, path).imports
    return found


def user_sources(*modules: str) -> dict[str, Path]:
    """Return the user's own files among these modules and their imports, by relative path."""
    own = [module for module in modules if module.partition(".")[0] != "cdlearn"]
    sources = {}
    for module, path in sorted(reached_from(*own).items()):
        if (package := _own_package(module.partition(".")[0])) and package != PACKAGE:
            sources[path.relative_to(package.parent).as_posix()] = path
    return sources


def imports_lightning(*modules: str) -> bool:
    """Tell whether these modules are likely to import Lightning, directly or not."""
    names = (
        name
        for module, path in reached_from(*modules).items()
        for name in _read(module, path).imports
    )
    # After `import cdlearn`, a user's code may well go on to `cdlearn.EvidenceNetwork`.
    return any(
        name == "cdlearn" or name.partition(".")[0] in ("pytorch_lightning", "lightning")
        for name in names
    )


def target_modules(settings: Any) -> Iterator[str]:
    """The module of every `_target_` in these settings, however deeply nested."""
    if isinstance(settings, Mapping):
        if isinstance(target := settings.get("_target_"), str):
            module, _, name = target.rpartition(".")
            yield _home(module, name)
        settings = list(settings.values())
    if isinstance(settings, list):
        for value in settings:
            yield from target_modules(value)


@cache
def source_file(module: str) -> Path | None:
    """Finds a module's file without importing it.

    Installed libraries and cdlearn's index do not count.
    """
    top, *rest = module.split(".")
    base = _own_package(top)
    if base is None or module == "cdlearn":
        return None
    path = base.joinpath(*rest)
    return next(
        (
            file
            for file in (path / "__init__.py", path.with_name(f"{path.name}.py"))
            if file.is_file()
        ),
        None,
    )


@cache
def _own_package(top: str) -> Path | None:
    if top == "cdlearn":
        return PACKAGE
    if not top or top in sys.stdlib_module_names:
        return None
    folders = [str(Path.cwd()), *_OWN_FOLDERS]
    return next(
        (Path(folder, top) for folder in folders if PathFinder.find_spec(top, [folder])), None
    )


def _home(module: str, name: str) -> str:
    """The module that `from module import name` really loads."""
    if source_file(f"{module}.{name}"):
        return f"{module}.{name}"
    if module.partition(".")[0] == "cdlearn":
        return exports(module).get(name, module)
    return module


class _Source(NamedTuple):
    code: bytes  # all of the module that can change a result
    imports: list[str]


@cache
def _read(module: str, path: Path) -> _Source:
    assets = [
        path.with_suffix(suffix) for suffix in _ASSET_SUFFIXES if path.is_relative_to(PACKAGE)
    ]
    attached = b"".join(file.read_bytes() for file in assets if file.is_file())
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError:  # importing it will say so, with the line
        return _Source(path.read_bytes(), [])
    for statement in _statements(tree):
        if hasattr(statement, "body"):
            statement.body = [inner for inner in statement.body if not _does_nothing(inner)]
    return _Source(_spelt(tree) + attached, _imports(tree, module, path))


def _spelt(tree: ast.AST) -> bytes:
    """The tree without its line numbers. It says what `ast.dump` does, and is faster."""
    words: list[object] = []
    pending: list[Any] = [tree]
    while pending:
        item = pending.pop()
        if isinstance(item, ast.AST):
            words.append(type(item).__name__)
            # Python 3.12 added that field. Left out when empty, it changes no digest.
            fields = [name for name in item._fields if name != "type_params" or getattr(item, name)]
            pending += [getattr(item, name) for name in fields]
        elif isinstance(item, list):
            words.append(len(item))
            pending += item
        else:
            words.append(repr(item))
    return repr(words).encode()


def _does_nothing(statement: ast.AST) -> bool:
    """Whether it is a docstring, or the `pass` or `...` that stands where there is none."""
    is_lone_constant = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_lone_constant or isinstance(statement, ast.Pass)


def _statements(tree: ast.Module) -> Iterator[ast.AST]:
    """The module and its statements at any depth.

    `ast.walk` would visit every expression too, and take far longer.
    """
    pending: list[ast.AST] = [tree]
    while pending:
        yield (statement := pending.pop())
        for block in ("body", "orelse", "handlers", "finalbody", "cases"):
            pending += getattr(statement, block, [])


def _imports(tree: ast.Module, module: str, path: Path) -> list[str]:
    package = module.split(".") if path.name == "__init__.py" else module.split(".")[:-1]
    names = []
    for statement in _statements(tree):
        if isinstance(statement, ast.Import):
            names += [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom):
            base = package[: len(package) - statement.level + 1] if statement.level else []
            parent = ".".join([*base, *filter(None, [statement.module])])
            names += [_home(parent, alias.name) for alias in statement.names]
    return names
