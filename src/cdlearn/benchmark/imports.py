"""What a job really imported or read, and whether that changed while the run went on."""

import json
import os
import platform
import sys
import sysconfig
import tempfile
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from importlib import metadata
from pathlib import Path
from typing import Any

from cdlearn._utils.processes import STARTED
from cdlearn.benchmark.code_digest import PACKAGE, digest, source_digest, source_file
from cdlearn.errors import InputError

# Snakemake notes a job's code and data as they were when the run began, so a job must not use a
# later version.


def is_in_a_run() -> bool:
    """Tell a job of a run from a step that was typed by hand."""
    return STARTED in os.environ


def is_edited(path: Path) -> bool:
    """Tell by its time of change, which also shows an edit that was undone, whether it is new."""
    return is_in_a_run() and path.stat().st_ctime > float(os.environ[STARTED])


def refuse_if_edited(paths: Iterable[Path]) -> None:
    """Call this after reading the files."""
    for path in filter(is_edited, paths):
        raise InputError(
            f"{path} was changed during the run, so this result is not kept. Run again."
        )


# What a job really imported: the user's files by their code, and libraries by their versions.
#
# The digests in a rule's params come from reading import statements, which misses a helper that is
# found through `sys.path.insert`, and says nothing of libraries. So each job notes its imports
# beside its outputs, and a later run makes those again if any import has changed.

# The state of each import, by a file's path (which holds a slash), or by the name of a library or
# of one of our modules.
Imports = dict[str, str]

MISSING = "missing"
_FOLDER = Path(".snakemake/imports")
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))

_executed: set[str] = set()
_adopted: Imports = {}


def start_job() -> None:
    """Start to note a job's imports."""
    _adopted.clear()
    _watch_executed_files()


@cache
def _watch_executed_files() -> None:
    """Note files that are run without becoming a module, as by `runpy`."""

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec":
            _executed.add(getattr(arguments[0], "co_filename", ""))

    sys.addaudithook(note)


def adopt(earlier: Imports) -> None:
    """Count these as the job's own, since it takes over the result that they made."""
    _adopted.update(earlier)


def of_this_job() -> Imports:
    """Return all that this job has imported so far. Refuse code that was edited during the run."""
    theirs = users_files()
    ours = [name for name in list(sys.modules) if name.startswith("cdlearn.")]
    refuse_if_edited([*theirs, *filter(None, map(source_file, ours))])
    # The rules' digests follow what our own code imports, but not all that a user's code does.
    names = [*map(_as_name, theirs), *libraries(), *(ours if theirs else ())]
    return _adopted | {name: _state(name) for name in names}


def libraries() -> list[str]:
    """Return Python, and the installed libraries that this process has imported."""
    installed = installed_packages()
    found = {library for module in list(sys.modules) for library in installed.get(module, ())}
    return sorted(found - {"cdlearn"} | {"python"})


def users_files() -> list[Path]:
    """Return the files that this process has run, and that are no library's."""
    return _users_files(len(sys.modules), len(_executed))


@lru_cache(maxsize=1)
def _users_files(*counts: int) -> list[Path]:
    """Going through all modules outlasts a small fit, so that waits until there are new ones."""
    files = _executed | set(_module_files().values())
    return sorted({path for file in files if (path := _users_file(file))})


def users_modules() -> list[str]:
    """Return the names of the modules that come from such files."""
    return [name for name, file in _module_files().items() if _users_file(file)]


def _module_files() -> dict[str, str]:
    # A lazy module would import more if it were asked for an attribute.
    files = {
        name: getattr(module, "__dict__", {}).get("__file__")
        for name, module in list(sys.modules.items())
    }
    return {name: str(file) for name, file in files.items() if file}


@cache
def _users_file(file: str) -> Path | None:
    path = Path(os.path.abspath(file))  # noqa: PTH100  a link may be pointed elsewhere later
    if path.is_relative_to(PACKAGE) or _is_installed(path) or not path.is_file():
        return None
    # Some libraries write a module into a temporary folder, and import that.
    is_temporary = path.is_relative_to(tempfile.gettempdir()) and not path.is_relative_to(
        Path.cwd()
    )
    return None if is_temporary and is_edited(path) else path


def _is_installed(path: Path) -> bool:
    for folder in _library_folders():
        if path.is_relative_to(folder):
            package = path.relative_to(folder).parts[0].partition(".")[0]
            # mypyc puts a library's compiled code beside its packages, under no name of theirs.
            if package in installed_packages() or package.endswith("__mypyc"):
                return True
    is_added = any(part.endswith("-packages") for part in path.parts)
    return path.is_relative_to(_STANDARD_LIBRARY) and not is_added


@cache
def installed_packages() -> Mapping[str, list[str]]:
    """Return the libraries that each top-level module comes from. The first call is slow."""
    return metadata.packages_distributions()


@cache
def _library_folders() -> set[Path]:
    """Return where libraries were installed. A project under development has no installer."""
    installed = (found for found in metadata.distributions() if found.read_text("INSTALLER"))
    return {Path(str(found.locate_file(""))).absolute() for found in installed}


def _as_name(path: Path) -> str:
    """Return the path so that it still holds after the working folder has moved."""
    if path.is_relative_to(Path.cwd()):
        return f"./{path.relative_to(Path.cwd()).as_posix()}"
    return path.as_posix()


def _state(name: str) -> str:
    if "/" in name:
        path: Path | None = Path(name).absolute()
    elif name.startswith("cdlearn."):
        path = source_file(name)
    else:
        return version(name)
    return source_digest(path) if path and path.is_file() else MISSING


@cache
def version(library: str) -> str:
    """Return a library's version, with a hash of its files if no index of packages gave it."""
    if library == "python":
        return platform.python_version()
    try:
        found = metadata.distribution(library)
    except metadata.PackageNotFoundError:
        return MISSING
    # Installed from a folder or a repository, it can change and keep its number.
    if found.read_text("direct_url.json"):
        sources = [line for line in (found.read_text("RECORD") or "").split() if ".py," in line]
        return f"{found.version}+{digest(*map(str.encode, sorted(sources)))}"
    return found.version


def are_unchanged(imports: Imports) -> bool:
    """Tell whether each file and library is still as it was noted."""
    return all(_state(name) == state for name, state in imports.items())


def record(outputs: Iterable[Path], imports: Imports) -> None:
    """Note what these outputs were made with."""
    for path in outputs:
        (_FOLDER / path).parent.mkdir(parents=True, exist_ok=True)
        (_FOLDER / path).write_text(json.dumps(imports), encoding="utf-8")


def are_current(output: Path) -> bool:
    """Tell whether an output was made with the files and libraries that are there now."""
    imports = _recorded(output)
    return imports is not None and are_unchanged(imports)


def accept(outputs: Iterable[Path]) -> None:
    """Let these outputs count as made with the present files and libraries, as `--touch` asks."""
    for path in outputs:
        record([path], {name: _state(name) for name in _recorded(path) or ()})


def _recorded(output: Path) -> Imports | None:
    try:
        return json.loads((_FOLDER / output).read_bytes())
    except (OSError, ValueError):
        return None
