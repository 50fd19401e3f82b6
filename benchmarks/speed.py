"""Time cdlearn against PyLDL and plain Lightning, and on ten times the usual rows. Linux only.

Each side of each method runs in a process of its own, with one thread. Both sides get the same
arrays: all labels visible, and every fifth row held out. Results go to benchmarks/results/.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import venv
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path
from subprocess import PIPE, Popen
from typing import NamedTuple

import numpy as np
import pandas as pd

from cdlearn import datasets
from cdlearn._utils.files import write_text
from cdlearn.methods.base import fit_scaling

HERE = Path(__file__).parent
DATASETS = ("sjaffe", "yeast_alpha", "sbu_3dfe", "movie")
ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"], "1"
)
MOST_TURNS, ENOUGH_SECONDS = 5, 45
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
    # The peer's defaults.
    small = dict.fromkeys(["ridge", "sparsity", "low_rank", "correlation", "rho"], 1e-4)
    # It averages KL over rows.
    ranking = {"alpha": 1e-3 / (n_rows * n_labels**2), "beta": 1 / n_rows}
    return [
        ("SA-IIS", "standard", "SAIIS", {"max_iter": 50}, "SA_IIS", {}, {"max_iterations": 50}),
        ("LCLR", "none", "LDLLCLR", small, "LDL_LCLR", {}, {}),
        ("LDLFs", "standard", "LDLF", {"n_steps": 3000}, "LDLF", {}, {"epochs": 1000}),
        (
            "LDLFs, a tenth as long",
            "standard",
            "LDLF",
            {"n_steps": 300},
            "LDLF",
            {},
            {"epochs": 100},
        ),
        ("SA-BFGS", "standard", "SABFGS", {}, "SA_BFGS", {}, {}),
        (
            "LDLLC",
            "standard",
            "LDLLC",
            {"ridge": 1, "correlation": 0.01},
            "LDLLC",
            {"alpha": 0.01, "beta": 2},
            {},
        ),
        ("LDL-LRR", "standard", "LDLLRR", {"ridge": 1, "ranking": 1e-3}, "LDL_LRR", ranking, {}),
        ("AA-kNN", "standard", "AAKNN", {}, "AA_KNN", {}, {}),
    ]


def peer_python(folder):
    python = folder / "bin/python"
    if not python.exists():
        venv.create(folder, with_pip=True)
    for package in ("torch", "python-ldl==0.1.2"):
        subprocess.run(
            [python, "-m", "pip", "install", "-q", "-c", HERE.parent / "constraints.txt", package],
            check=True,
        )
    return python


def store(folder, name, X, D, scaling):
    test = np.arange(len(X)) % 5 == 1
    offset, divisor = fit_scaling(X[~test], scaling)
    X = (X - offset) / divisor
    np.savez(folder / f"{name}.npz", X=X[~test], D=D[~test], X_test=X[test], D_test=D[test])
    return folder / f"{name}.npz"


class Job(NamedTuple):
    """An interpreter, then the arguments of the worker's `measure`."""

    python: Path | str
    side: str
    name: str
    settings: dict
    fit_settings: dict
    file: Path
    cap: int


def start_worker(python):
    environment = os.environ | ONE_THREAD | {"KERAS_BACKEND": "torch"}
    return Popen([python, HERE / "worker.py"], env=environment, stdin=PIPE, stdout=PIPE, text=True)


def measure(worker, job, is_first):
    print(json.dumps([*job[1:], is_first], default=str), file=worker.stdin, flush=True)
    if not (answer := worker.stdout.readline()):
        raise RuntimeError(f"{job.name} failed on {job.file.stem}; its traceback is above.")
    return json.loads(answer)


def take_turns(jobs, workers):
    """A shared machine's speed drifts, so the sides alternate, and each gets its median."""
    turns = {key: [] for key in jobs}
    for turn in range(MOST_TURNS):
        for key, job in jobs.items():
            turns[key].append(measure(workers[job.side], job, is_first=turn == 0))
        results = [result for side in turns.values() for result in side]
        if sum(result["seconds"] for result in results) > ENOUGH_SECONDS or any(
            r["timed_out"] for r in results
        ):
            break
    row = {"turns": turn + 1}
    for key, job in jobs.items():
        seconds = np.median([result["seconds"] for result in turns[key]])
        facts = turns[key][0] | {
            "seconds": seconds,
            "settings": json.dumps(job.settings | job.fit_settings),
        }
        facts["timed_out"] = turns[key][-1]["timed_out"]
        row |= {f"{key}_{name}": value for name, value in facts.items()}
    first, second, *_ = jobs
    return row | {"time_ratio": row[f"{second}_seconds"] / row[f"{first}_seconds"]}


def tabulate(comparisons):
    """Each method gets fresh processes, so that its peak memory is its own."""
    rows = []
    for _, alike in groupby(comparisons, key=lambda comparison: comparison[0].get("method")):
        alike = list(alike)
        with ExitStack() as stack:
            pythons = {job.side: job.python for job in alike[0][1].values()}
            workers = {
                side: stack.enter_context(start_worker(python)) for side, python in pythons.items()
            }
            for labels, jobs in alike:
                rows.append(labels | take_turns(jobs, workers))
                print(*labels.values(), f"{rows[-1]['time_ratio']:.1f}x", flush=True)
    return pd.DataFrame(rows)


def against_peer(folder, options):
    python, comparisons = peer_python(options.peer), []
    for dataset in DATASETS:
        data = datasets.load(dataset)
        files = {
            way: store(folder, f"{dataset}-{way}", data.X, data.D, way)
            for way in ("none", "standard")
        }
        for title, scaling, name, settings, *theirs in pairings(
            round(0.8 * len(data.X)), data.D.shape[1]
        ):
            ours = Job(
                sys.executable,
                "ours",
                name,
                settings | {"scaling": "none"},
                {},
                files[scaling],
                options.cap,
            )
            peer = Job(python, "peer", *theirs, files[scaling], options.cap)
            comparisons.append(
                (
                    {"method": title, "dataset": dataset, "scaling": scaling},
                    {"ours": ours, "peer": peer},
                )
            )
    return sorted(comparisons, key=lambda comparison: comparison[0]["method"])


def against_loop(folder, options):
    for dataset in DATASETS:
        data = datasets.load(dataset)
        file = store(folder, f"{dataset}-loop", data.X, data.D, "none")
        sides = {"ours": "stacked_seeds", "loop": "plain_loop", "subclass": "as_a_subclass"}
        yield (
            {"dataset": dataset},
            {
                key: Job(sys.executable, side, "CDLLD", {}, {}, file, 600)
                for key, side in sides.items()
            },
        )


def with_more_rows(folder, options):
    """SBU_3DFE's faces, blended in random pairs to 2,500 and 25,000 training rows.

    Then Movie, for its memory.
    """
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
            {
                key: Job(sys.executable, "ours", name, settings, {}, file, 600)
                for key, file in files.items()
            },
        )


def main():
    parts = {"peer": against_peer, "loop": against_loop, "rows": with_more_rows}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--cap", type=int, default=90, help="seconds for one fit")
    parser.add_argument(
        "--peer", type=Path, default=HERE / ".peer", help="the peer's virtual environment"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for part in options.only:
            table = tabulate(parts[part](Path(folder), options))
            write_text(
                HERE / "results" / f"{part}.csv", table.to_csv(index=False, float_format="%.5g")
            )


if __name__ == "__main__":
    main()
