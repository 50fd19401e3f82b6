"""Which code and libraries made a result."""

import platform
import subprocess
from importlib.metadata import version

import cdlearn
from cdlearn._files import workflow_home

LIBRARIES = ("numpy", "scipy", "scikit-learn", "torch", "pytorch-lightning")


def provenance() -> dict[str, str]:
    versions = {"cdlearn": cdlearn.__version__, "python": platform.python_version()}
    return {"git_commit": _commit(), **versions, **{library: version(library) for library in LIBRARIES}}


def _commit() -> str:
    """The checkout's commit, marked if the code differs from it."""
    if not (workflow_home() / ".git").exists():
        return "none"

    def git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", "-C", str(workflow_home()), *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    try:
        return git("rev-parse", "HEAD") + ("-modified" if git("status", "--porcelain", "src", "conf") else "")
    except (OSError, subprocess.CalledProcessError):
        return "unknown"
