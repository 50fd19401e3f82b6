"""Time this checkout against another commit, and compare their scores. Linux only.

Each side is a clone with its own .venv. They take turns, since a shared machine's speed drifts.
"""

import argparse
import os
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import pandas as pd

from cdlearn._utils.files import write_text

HERE = Path(__file__).parent
SMALL_LDL = "experiment=ldl datasets=[sjaffe,painting,music] +method.mine={_target_:mine.Mean}"
REUSE = "experiment=ldl reuse=published"
TRIVIAL_METHOD = """
import numpy as np

class Mean:
    def fit(self, X, D):
        self.mean = D.mean(axis=0) ** {power}
        return self

    def predict(self, X):
        return np.tile(self.mean / self.mean.sum(), (len(X), 1))
"""
FIRST_FIT = """
import cdlearn, numpy as np
rng = np.random.default_rng(0)
cdlearn.SABFGS().fit(rng.normal(size=(200, 24)), rng.dirichlet(np.ones(6), 200))
"""


def clone(commit, folder):
    if not folder.exists():
        subprocess.run(["git", "clone", "--quiet", HERE.parent, folder], check=True)
    for command in (
        ["git", "fetch", "--quiet"],
        ["git", "checkout", "--quiet", commit],
        ["make", "setup"],
    ):
        subprocess.run(command, cwd=folder, check=True)


def timed(command, folder):
    """CPU time is that of all the command's processes, and memory that of the largest."""
    start = time.perf_counter()
    with (folder.parent / f"{folder.name}.log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(Path(log.name).read_text())
    seconds, cpu_seconds = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    return {"seconds": seconds, "cpu_seconds": cpu_seconds, "peak_mb": usage.ru_maxrss / 1024}


def make(settings, folder, *variables):
    return timed(["make", f"HYDRA={settings} strict=true", *variables], folder)


def from_scratch(settings, folder, *variables):
    subprocess.run(
        ["git", "clean", "-qfdx", "--exclude=.venv", "--exclude=__pycache__"],
        cwd=folder,
        check=True,
    )
    return make(settings, folder, *variables)


def without_forks(folder):
    """Workers start as on macOS. A commit that has no such setting runs as usual."""
    return from_scratch("experiment=paper", folder, "CDLEARN_NO_FORK=1")


def reuse_after_a_harmless_edit(folder):
    shared = folder / "src/cdlearn/methods/base.py"
    source = shared.read_text()
    try:
        write_text(shared, f"{source}UNUSED = 1\n")
        return from_scratch(REUSE, folder)
    finally:
        write_text(shared, source)


def after_an_edit(power, folder):
    """Each edit changes the method's predictions, and so every table."""
    write_text(folder / "mine.py", TRIVIAL_METHOD.format(power=power))
    return make(SMALL_LDL, folder)


def first_fit(folder):
    return timed([".venv/bin/python", "-c", FIRST_FIT], folder)


def largest_differences(folders):
    keys = ["metric", "dataset", "method", "seed"]
    first, second = (
        pd.read_csv(folder / "results/paper/scores.csv", index_col=keys)["value"]
        for folder in folders
    )
    return (first - second).abs().groupby("metric").max().drop("fit_seconds")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("against", help="a commit")
    parser.add_argument(
        "--turns", type=int, default=1, help="of `paper`; the reruns and the single fit get three"
    )
    parser.add_argument(
        "--folder", type=Path, help="keep the two clones here. All in them but .venv is cleared"
    )
    options = parser.parse_args()
    commits = subprocess.check_output(
        ["git", "rev-parse", options.against, "HEAD"], cwd=HERE, text=True
    ).split()
    runs = [
        ("demo", partial(from_scratch, "experiment=demo")),
        ("reuse", partial(from_scratch, REUSE)),
        ("reuse after a harmless edit", reuse_after_a_harmless_edit),
        *[("paper without forks", without_forks)] * options.turns,
        *[("paper", partial(from_scratch, "experiment=paper"))] * options.turns,
        *[("nothing to do", partial(make, "experiment=paper"))] * 3,
        ("small ldl", partial(after_an_edit, 1)),
        *(("small ldl after an edit", partial(after_an_edit, power)) for power in (2, 3, 4)),
        *[("first fit of SABFGS", first_fit)] * 3,
    ]
    with tempfile.TemporaryDirectory() as scratch:
        folders = [(options.folder or Path(scratch)) / name for name in ("release", "new")]
        for commit, folder in zip(commits, folders, strict=True):
            clone(commit, folder)
        rows = []
        for name, measure in runs:
            for commit, folder in zip(commits, folders, strict=True):
                rows.append({"run": name, "commit": commit[:7], **measure(folder)})
                print(rows[-1], flush=True)
        print(
            "The largest difference in any one score:",
            largest_differences(folders).to_string(),
            sep="\n",
        )
    write_text(
        HERE / "results/pipeline.csv", pd.DataFrame(rows).to_csv(index=False, float_format="%.1f")
    )


if __name__ == "__main__":
    main()
