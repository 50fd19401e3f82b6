"""Time cdlearn against PyLDL and a plain PyTorch loop, and on ten times the usual rows. Linux only.

Each side of each method runs in a process of its own, with one thread. Both sides get the same arrays: all labels
visible, and every fifth row held out. Results go to benchmarks/results/.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from cdlearn import datasets
from cdlearn._files import write_text
from cdlearn.methods.base import fit_scaling

HERE = Path(__file__).parent
DATASETS = ("sjaffe", "yeast_alpha", "sbu_3dfe", "movie")
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")
AT_SCALE = [
    ("CDLLD", {}),
    ("AnchoredCDL", {"prior": 0.5}),
    ("SAIIS", {}),
    ("SABFGS", {}),
    ("LDLLC", {}),
    ("LDLLCLR", {}),
    ("LDLLCLR", {"max_iter": 5}),  # left to itself, it takes more rounds on more rows
    ("LDLF", {}),
    ("LDLLDM", {}),
    ("DLDL", {"binarise": "mass"}),  # all-ones labels need no work
    ("LDLLRR", {}),
    ("AAKNN", {}),
]


def pairings(n_rows, n_labels):
    """Title, features, our class and settings, then the peer's class, settings and fit settings.

    Where both sides minimise one objective, the weights are converted so that it is the same.
    """
    small = dict.fromkeys(["ridge", "sparsity", "low_rank", "correlation", "rho"], 1e-4)  # the peer's defaults
    ranking = {"alpha": 1e-3 / (n_rows * n_labels**2), "beta": 1 / n_rows}  # it averages KL over rows
    return [
        ("SA-IIS", "standard", "SAIIS", {"max_iter": 50}, "SA_IIS", {}, {"max_iterations": 50}),
        ("LCLR", "none", "LDLLCLR", small, "LDL_LCLR", {}, {}),
        ("LDLFs", "standard", "LDLF", {"n_steps": 3000}, "LDLF", {}, {"epochs": 1000}),
        ("LDLFs, a tenth as long", "standard", "LDLF", {"n_steps": 300}, "LDLF", {}, {"epochs": 100}),
        ("SA-BFGS", "standard", "SABFGS", {}, "SA_BFGS", {}, {}),
        ("LDLLC", "standard", "LDLLC", {"ridge": 1, "correlation": 0.01}, "LDLLC", {"alpha": 0.01, "beta": 2}, {}),
        ("LDL-LRR", "standard", "LDLLRR", {"ridge": 1, "ranking": 1e-3}, "LDL_LRR", ranking, {}),
        ("AA-kNN", "standard", "AAKNN", {}, "AA_KNN", {}, {}),
    ]


def peer_python(folder):
    python = folder / "bin/python"
    if not python.exists():
        venv.create(folder, with_pip=True)
    for package in ("torch", "python-ldl==0.1.2"):
        subprocess.run(
            [python, "-m", "pip", "install", "-q", "-c", HERE.parent / "constraints.txt", package], check=True
        )
    return python


def store(folder, name, X, D, scaling):
    test = np.arange(len(X)) % 5 == 1
    offset, divisor = fit_scaling(X[~test], scaling)
    X = (X - offset) / divisor
    np.savez(folder / f"{name}.npz", X=X[~test], D=D[~test], X_test=X[test], D_test=D[test])
    return folder / f"{name}.npz"


def measure(jobs):
    """A job is an interpreter and the arguments of the worker's `measure`. These share the interpreter."""
    done = subprocess.run(
        [jobs[0][0], HERE / "worker.py", json.dumps([job[1:] for job in jobs], default=str)],
        env=os.environ | ONE_THREAD | {"KERAS_BACKEND": "torch"},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(f"{jobs[0][1:3]} failed:\n{done.stderr[-2000:]}")
    results = json.loads(done.stdout.splitlines()[-1])
    print(*jobs[0][1:3], [round(result["seconds"], 3) for result in results], flush=True)
    return [result | {"settings": json.dumps(job[3] | job[4])} for job, result in zip(jobs, results, strict=True)]


def tabulate(comparisons, pool):
    rows, by_method = [], {}
    for row, sides in comparisons:
        rows.append(row)
        for side, job in sides.items():
            by_method.setdefault(job[1:3], []).append((row, side, job))
    groups = list(by_method.values())
    for group, results in zip(groups, pool.map(measure, [[job for *_, job in group] for group in groups]), strict=True):
        for (row, side, _), result in zip(group, results, strict=True):
            row.update({f"{side}_{key}": value for key, value in result.items()})
    table = pd.DataFrame(rows)
    first, second = list(sides)[:2]
    return table.assign(time_ratio=table[f"{second}_seconds"] / table[f"{first}_seconds"])


def against_peer(folder, options):
    python = peer_python(options.peer)
    for dataset in DATASETS:
        data = datasets.load(dataset)
        files = {
            scaling: store(folder, f"{dataset}-{scaling}", data.X, data.D, scaling) for scaling in ("none", "standard")
        }
        for title, scaling, name, settings, *theirs in pairings(round(0.8 * len(data.X)), data.D.shape[1]):
            sides = {
                "ours": (sys.executable, "ours", name, settings | {"scaling": "none"}, {}),
                "peer": (python, "peer", *theirs),
            }
            yield (
                {"method": title, "dataset": dataset, "scaling": scaling},
                {key: (*side, files[scaling], options.cap) for key, side in sides.items()},
            )


def against_loop(folder, options):
    for dataset in DATASETS:
        data = datasets.load(dataset)
        file = store(folder, f"{dataset}-loop", data.X, data.D, "none")
        sides = {"ours": "stacked_seeds", "loop": "plain_loop"}
        yield (
            {"dataset": dataset},
            {key: (sys.executable, side, "CDLLD", {}, {}, file, 600) for key, side in sides.items()},
        )


def with_more_rows(folder, options):
    """SBU_3DFE's faces, blended in random pairs to 2,500 and 25,000 training rows. Then Movie, for its memory."""
    faces, movie, rng = datasets.load("sbu_3dfe"), datasets.load("movie"), np.random.default_rng(0)
    files = {}
    for key, n_rows in (("usual", 3125), ("tenfold", 31250)):
        first, second = rng.integers(2500, size=(2, n_rows))
        X, D = (0.7 * values[first] + 0.3 * values[second] for values in (faces.X, faces.D))
        files[key] = store(folder, key, X, D, "none")
    files["movie"] = store(folder, "movie-all", movie.X, movie.D, "none")
    for name, settings in AT_SCALE:
        yield (
            {"method": name},
            {key: (sys.executable, "ours", name, settings, {}, file, 600) for key, file in files.items()},
        )


def main():
    parts = {"peer": against_peer, "loop": against_loop, "rows": with_more_rows}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--cap", type=int, default=120, help="seconds for one fit")
    parser.add_argument("--jobs", type=int, default=1, help="measurements at once; more disturb each other")
    parser.add_argument("--peer", type=Path, default=HERE / ".peer", help="the peer's virtual environment")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(options.jobs) as pool:
        for part in options.only:
            table = tabulate(parts[part](Path(folder), options), pool)
            write_text(HERE / "results" / f"{part}.csv", table.to_csv(index=False, float_format="%.5g"))


if __name__ == "__main__":
    main()
