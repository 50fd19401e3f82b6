"""Time `cdlearn predict` with intervals for 20,000 rows, from a model of 20,000, beside a release.

Both sides read the same files, and the model is the release's. The time is the whole command's.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from cdlearn._utils.files import write_text

ROOT = Path(__file__).parents[1]
N_ROWS = 20_000


def seconds(source, folder, command):
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "cdlearn", *command.split()],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(source / "src")},
        check=True,
        capture_output=True,
    )
    return time.perf_counter() - start


def measure(release, folder, n_features):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2 * N_ROWS, n_features)).round(4)
    table = pd.DataFrame(X).add_prefix("x")
    ratings = 5 + X[:, :5] + np.sin(2 * X[:, 5:10]) + rng.normal(0, 0.5, (len(X), 5))
    rated = table.join(pd.DataFrame(ratings.clip(1, 9), columns=list("abcde")))
    rated[:N_ROWS].to_csv(folder / "rated.csv", index=False)
    table[N_ROWS:].to_csv(folder / "new.csv", index=False)
    seconds(release, folder, "fit rated.csv --labels a:e --scale 1 9 --out model.cdl")
    predict = "predict model.cdl new.csv --units ratings --interval 0.9 --out"
    found = {"features": n_features}
    for side, source in {"release": release, "ours": ROOT}.items():
        found[f"{side}_seconds"] = seconds(source, folder, f"{predict} {side}.csv")
    difference = pd.read_csv(folder / "ours.csv") - pd.read_csv(folder / "release.csv")
    return found | {"largest_difference": difference.abs().max(axis=None)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", help="Its commit, such as 8f48a6a.")
    commit = parser.parse_args().release
    rows = []
    for n_features in (20, 243):
        with TemporaryDirectory() as name:
            release = Path(name, "release")
            subprocess.run(["git", "clone", "--quiet", ROOT, release], check=True)
            subprocess.run(["git", "checkout", "--quiet", commit], cwd=release, check=True)
            rows.append(measure(release, Path(name), n_features))
    table = pd.DataFrame(rows)
    print(table.to_string())
    write_text(
        ROOT / "benchmarks/results/predicting.csv", table.to_csv(index=False, float_format="%.4f")
    )


if __name__ == "__main__":
    main()
