"""Time LDL-DPA, δ-LDL and LDL-DVS beside PyLDL's, until ours have an objective that is as low.

It needs `pip install python-ldl==0.1.2 keras`. Both sides get all rows, standardised, and one
thread. PyLDL runs with its defaults. The objective of both is computed from their predictions of
those rows. Results go to benchmarks/results/recent_methods.csv.
"""

import os
import time
from pathlib import Path

os.environ["KERAS_BACKEND"] = "torch"

import numpy as np
import pandas as pd
import torch
from pyldl import algorithms
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

import cdlearn
from cdlearn._utils.files import write_text
from cdlearn.conf import lone_method_entry
from cdlearn.methods.baselines._softmax import SoftmaxProblem, softmax
from cdlearn.methods.baselines.ldl_dpa import percentile_term
from cdlearn.training.specification import MethodSpec

DATASETS = ("sjaffe", "emotion6", "sbu_3dfe", "movie")
MOST_ITERATIONS = 3000


def timed_fit(estimator, X, D, turns=1):
    seconds = []
    for _ in range(turns):
        start = time.process_time()
        estimator.fit(X, D)
        seconds.append(time.process_time() - start)
    return float(np.median(seconds))


def percentiles(X, D):
    """Return the seconds and the objectives of both sides, and our iterations."""
    X = np.c_[X, np.ones(len(X))]  # PyLDL's model has no intercept
    ours = cdlearn.LDLDPA(ridge=1.0, scaling="none", fit_intercept=False)
    theirs = algorithms.LDL_DPA(gamma=1.0, random_state=0)
    their_seconds = timed_fit(theirs, X, D, turns=3)
    term = percentile_term(D.T, ours.ranking, ours.variance)
    objective = SoftmaxProblem(X, D, 0).objective(0.5, term)
    their_objective = objective(theirs._model.get_weights()[0].T.astype(float))[0]
    seconds = time_to_reach(ours, their_objective, X, D)
    return seconds, their_seconds, objective(ours.coef_)[0], their_objective, ours.n_iter_


def network(ours, theirs, X, D):
    their_seconds = timed_fit(theirs, X, D)

    def objective(estimator):
        P = np.asarray(estimator.predict(X), dtype=float)
        return ours._loss(D.T)(softmax(np.log(P.T + 1e-300)))[0]

    seconds = time_to_reach(ours, objective(theirs), X, D)
    return seconds, their_seconds, objective(ours), objective(theirs), ours.n_iter_


def time_to_reach(estimator, objective, X, D):
    """Find how many iterations reach this objective, and time a whole fit of so many."""
    for most in (100, 500, MOST_ITERATIONS):
        curve = estimator.set_params(max_iter=most).fit(X, D).loss_curve_
        if curve[-1] <= objective:
            estimator.set_params(max_iter=max(1, int(np.argmax(curve <= objective))))
            break
    return timed_fit(estimator, X, D, turns=3)


def main():
    torch.set_num_threads(1)
    threadpool_limits(1)
    algorithms.LDL_DPA().fit(np.eye(3), np.full((3, 3), 1 / 3))  # pays for the imports
    rows = []
    for name in DATASETS:
        data = cdlearn.datasets.load(name)
        X, D = scale(data.X), data.D
        settings = MethodSpec.from_entry(lone_method_entry("ldl_dvs")).on_dataset(name).settings
        polarity = {side: settings[side] for side in ("positive", "negative")}
        common = {"ridge": 0, "scaling": "none", "random_state": 0}
        pairs = {
            "δ-LDL": (cdlearn.DeltaLDL(**common), algorithms.Delta_LDL(random_state=0)),
            "LDL-DVS": (
                cdlearn.LDLDVS(**polarity, **common),
                algorithms.LDL_DVS(*map(np.array, polarity.values()), random_state=0),
            ),
        }
        rows.append(("LDL-DPA", name, *percentiles(X, D)))
        rows += [(title, name, *network(*pair, X, D)) for title, pair in pairs.items()]
        print(*rows[-3:], sep="\n", flush=True)
    columns = ["seconds", "peer_seconds", "objective", "peer_objective", "iterations"]
    table = pd.DataFrame(rows, columns=["method", "dataset", *columns])
    table["time_ratio"] = table["peer_seconds"] / table["seconds"]
    path = Path(__file__).parent / "results/recent_methods.csv"
    write_text(path, table.to_csv(index=False, float_format="%.7g"))


if __name__ == "__main__":
    main()
