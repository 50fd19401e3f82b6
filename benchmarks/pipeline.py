"""Time whole runs of this checkout against another commit's, and compare their scores. Linux only.

Each side is a clone with its own .venv. They take turns, since a shared machine's speed drifts.
"""

import argparse
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import pandas as pd

from cdlearn._files import write_text

HERE = Path(__file__).parent


def clone(commit, folder):
    if not folder.exists():
        subprocess.run(["git", "clone", "--quiet", HERE.parent, folder], check=True)
    for command in (["git", "fetch", "--quiet"], ["git", "checkout", "--quiet", commit], ["make", "setup"]):
        subprocess.run(command, cwd=folder, check=True)


def timed(folder, experiment, from_scratch):
    if from_scratch:
        subprocess.run(["git", "clean", "-qfdx", "--exclude=.venv", "--exclude=__pycache__"], cwd=folder, check=True)
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(["make", f"HYDRA=experiment={experiment} strict=true"], cwd=folder, check=True, capture_output=True)
    seconds, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return {"seconds": seconds, "cpu_seconds": sum(after[:2]) - sum(before[:2])}


def largest_differences(folders):
    keys = ["metric", "dataset", "method", "seed"]
    first, second = (pd.read_csv(folder / "results/paper/scores.csv", index_col=keys)["value"] for folder in folders)
    return (first - second).abs().groupby("metric").max().drop("fit_seconds")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("against", help="a commit")
    parser.add_argument("--turns", type=int, default=1, help="of `paper`; the short runs get three")
    parser.add_argument("--folder", type=Path, help="keep the two clones here. All in them but .venv is cleared")
    options = parser.parse_args()
    commits = subprocess.check_output(["git", "rev-parse", options.against, "HEAD"], cwd=HERE, text=True).split()
    with tempfile.TemporaryDirectory() as scratch:
        folders = [(options.folder or Path(scratch)) / name for name in ("release", "new")]
        for commit, folder in zip(commits, folders, strict=True):
            clone(commit, folder)
        runs = [("demo", True)] * 3 + [("paper", True)] * options.turns + [("paper", False)] * 3
        rows = []
        for experiment, from_scratch in runs:
            for commit, folder in zip(commits, folders, strict=True):
                run = experiment if from_scratch else "nothing to do"
                rows.append({"run": run, "commit": commit[:7], **timed(folder, experiment, from_scratch)})
                print(rows[-1], flush=True)
        print("The largest difference in any one score:", largest_differences(folders).to_string(), sep="\n")
    write_text(HERE / "results/pipeline.csv", pd.DataFrame(rows).to_csv(index=False, float_format="%.1f"))


if __name__ == "__main__":
    main()
