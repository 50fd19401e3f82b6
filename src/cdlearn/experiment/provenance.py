"""Which code and libraries made a result."""

import platform
import subprocess
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path

import cdlearn
from cdlearn._utils.files import workflow_home

LIBRARIES = ("numpy", "scipy", "scikit-learn", "torch", "pytorch-lightning")


@cache
def provenance() -> dict[str, str]:
    """The commit of cdlearn itself, and the versions of what it runs on."""
    home = workflow_home()
    commit = _commit(home, [home / "src", home / "conf"]) if (home / ".git").exists() else "none"
    versions = {"cdlearn": cdlearn.__version__, "python": platform.python_version()}
    return {
        "git_commit": commit,
        **versions,
        **{library: version(library) for library in LIBRARIES},
    }


def project_commit(sources: Iterable[Path]) -> dict[str, str]:
    """The commit of the repository that the working folder lies in, unless there is none or it is
    cdlearn's.

    It counts as modified if conf/ or one of these files of the user's differs from it.
    """
    here = Path.cwd()
    root = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), None)
    if root is None or root == workflow_home():
        return {}
    return {
        "project_commit": _commit(
            root, [path for path in (here / "conf", *sources) if path.is_relative_to(root)]
        )
    }


def _commit(repository: Path, watched: list[Path]) -> str:
    def git(*arguments: str | Path) -> str:
        command = [
            "git",
            "--no-optional-locks",
            "--literal-pathspecs",
            "-C",
            str(repository),
            *map(str, arguments),
        ]
        return (
            subprocess.run(command, capture_output=True, check=True)
            .stdout.decode(errors="replace")
            .strip()
        )

    try:
        return git("rev-parse", "HEAD") + (
            "-modified" if git("status", "--porcelain", "--", *watched) else ""
        )
    except (OSError, subprocess.CalledProcessError):
        return "unknown"
