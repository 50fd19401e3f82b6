"""The files in which splits and fits are stored, and which code and libraries made them."""

import json
import platform
import re
import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

import cdlearn
from cdlearn._utils.arrays import Array
from cdlearn._utils.files import atomic, workflow_home, write_text
from cdlearn._utils.splitting import Split
from cdlearn.training.observing import Curve

# Which code and libraries made a result.

LIBRARIES = ("numpy", "scipy", "scikit-learn", "torch", "pytorch-lightning")


@cache
def provenance() -> dict[str, str]:
    """The commit of cdlearn, the versions of what it runs on, and the processor."""
    home = workflow_home()
    commit = _commit(home, [home / "src", home / "conf"]) if (home / ".git").exists() else "none"
    versions = {"cdlearn": cdlearn.__version__, "python": platform.python_version()}
    return {
        "git_commit": commit,
        **versions,
        **{library: version(library) for library in LIBRARIES},
        "processor": _processor(),
    }


def _processor() -> str:
    """Return the processor's model. On Linux, `platform` knows only its architecture."""
    described = Path("/proc/cpuinfo")
    text = described.read_text(encoding="utf-8") if described.exists() else ""
    model = re.search(r"^model name\s*: (.+)", text, re.MULTILINE)
    return model[1] if model else platform.processor() or platform.machine()


def graphics_card() -> dict[str, str]:
    """Return the name of the GPU, if this process has used one."""
    torch = sys.modules.get("torch")
    return {"gpu": torch.cuda.get_device_name()} if torch and torch.cuda.is_initialized() else {}


def project_commit(sources: Iterable[Path]) -> dict[str, str]:
    """Return the commit of the working folder's repository, if that is not cdlearn's.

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


# The files in which splits and fits are stored.


@dataclass(frozen=True, eq=False, kw_only=True)
class FitRecord:
    """One method on one split: enough to compute any metric without training again.

    The defaults are those of predictions made elsewhere.
    """

    prediction: Array  # for the test rows, with or without a background
    anchor_mean: float
    provenance: dict[str, str]
    settings: dict[str, Any] = field(default_factory=dict)
    tuned: list[str] = field(default_factory=list)
    loss_curve: Array = field(default_factory=lambda: np.empty(0))
    interval: Array = field(default_factory=lambda: np.empty(0))  # the background's 90% limits
    seconds: float | None = None
    tuning_seconds: float = 0.0
    reads_anchors: bool = True
    share_of_ones: float | None = None
    remarks: list[str] = field(default_factory=list)
    # Results of format 1 lack the rest.
    anchors: str | None = None  # how many were shown, or all
    started: float | None = None  # in seconds since the epoch, tuning included
    ended: float | None = None
    curves: dict[str, Curve] = field(default_factory=dict)
    model_sha256: str | None = None  # of its file in models/, if it was kept
    # Results of format 2 lack these too.
    clock: str = "wall"  # or cpu: what the seconds were measured by
    projection: str = ""  # a remark, if the method's own outputs were far from distributions
    # The user's code by file name, in the first split's record.
    sources: dict[str, str] = field(default_factory=dict)
    # The fields of each `Trial` of the search.
    trials: list[Sequence[Any]] = field(default_factory=list)
    cannot_be_kept: bool = False  # its model was asked for, but would need pickle
    summary: str = ""  # of a network: its layers and optimisers
    # With `reuse=published`, these stand in for the prediction, which then has no rows.
    reused_scores: dict[str, float] = field(default_factory=dict)

    @property
    def loss_by_step(self) -> Array:
        """The steps and the training losses, as two columns."""
        return np.array(self.curves.get("loss") or list(enumerate(self.loss_curve)))


def write_fits(records: Sequence[FitRecord], path: Path, **texts: str) -> None:
    """Write one method's records on one data set in the order of the seeds, and any texts."""
    arrays: dict[str, Any] = dict(texts)
    plain: list[dict[str, Any]] = [{} for _ in records]
    for seed, record in enumerate(records):
        for name, value in vars(record).items():
            if isinstance(value, np.ndarray):
                arrays[f"{name}_{seed}"] = value
            else:
                plain[seed][name] = value
    with atomic(path) as scratch:
        np.savez(scratch, about=json.dumps(plain), **arrays)


def read_fits(path: Path) -> list[FitRecord]:
    """Read what `write_fits` wrote, in any release."""
    with np.load(path) as stored:
        return [
            FitRecord(
                **plain,
                **{
                    name: stored[f"{name}_{seed}"]
                    for name in ("prediction", "loss_curve", "interval")
                },
            )
            for seed, plain in enumerate(json.loads(str(stored["about"])))
        ]


# What a row is to a split. Label enhancement scores the rows that it shows.
_TRAINING, _TEST, _BOTH, _NEITHER = 0, 1, 2, -1


def write_splits(splits: Sequence[Split], n_rows: int, path: Path) -> None:
    """A line a row and a column a seed, with 0 for training rows and 1 for test rows."""
    marks = np.full((n_rows, len(splits)), _NEITHER)
    for seed, (train, test) in enumerate(splits):
        marks[train, seed] = _TRAINING
        marks[test, seed] = np.where(marks[test, seed] == _TRAINING, _BOTH, _TEST)
    lines = [[f"seed{seed}" for seed in range(len(splits))], *marks.astype(str).tolist()]
    write_text(path, "".join(",".join(line) + "\n" for line in lines))


def read_splits(path: Path) -> list[Split]:
    """Read what `write_splits` wrote."""
    return [
        Split(*(np.flatnonzero(np.isin(column, [own, _BOTH])) for own in (_TRAINING, _TEST)))
        for column in np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2).T
    ]
