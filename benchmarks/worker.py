"""Time fits: a line of JSON in, a line of JSON out. It also runs in the peer's environment."""

import cProfile
import json
import pstats
import re
import signal
import sys
import time
import warnings
from pathlib import Path

import numpy as np

RELEASED = {"targets": "softmax", "init": "normal", "scaling": "none"}
N_SEEDS = 10


def ours(name, settings, fit_settings):
    import cdlearn

    def fit(X, D):
        model = getattr(cdlearn, name)(**settings)
        if "random_state" in model.get_params():
            model.set_params(random_state=0)
        return model.fit(X, D).predict

    return fit


def peer(name, settings, fit_settings):
    from pyldl import algorithms

    def with_intercept(X):
        """Its linear models have none, and ours do."""
        return X if name in ("AA_KNN", "LDLF") else np.c_[X, np.ones(len(X))]

    def fit(X, D):
        model = getattr(algorithms, name)(random_state=0, **settings)
        model.fit(with_intercept(X), D, **fit_settings)
        return lambda X: np.asarray(model.predict(with_intercept(X)))

    return fit


def stacked_seeds(name, settings, fit_settings):
    from cdlearn.training.fitting import fit_all
    from cdlearn.training.specification import MethodSpec
    from cdlearn.training.views import TrainingView

    def fit(X, D):
        view = TrainingView(X, D, np.full(len(X), np.nan), None, None)
        fits = list(
            fit_all(
                MethodSpec({"_target_": "cdlearn.CDLLD", **RELEASED}),
                lambda seed: view,
                range(N_SEEDS),
            )
        )
        return lambda X: np.stack([fit.estimator.predict(X) for fit in fits])

    return fit


def plain_loop(name, settings, fit_settings):
    """The definition, one seed at a time, with a Trainer and a DataLoader and nothing of ours."""
    import torch
    from pytorch_lightning import Trainer
    from torch.utils.data import DataLoader, TensorDataset

    from cdlearn import EvidenceNetwork

    extras = ["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"]

    def one_seed(X, D, seed):
        torch.manual_seed(seed)
        network = EvidenceNetwork(X.shape[1], D.shape[1], targets="softmax", init="normal")
        rows = TensorDataset(torch.tensor(X).float(), torch.tensor(D).float())
        loader = DataLoader(rows, network.batch_size, shuffle=True, drop_last=True)
        switched_off = dict.fromkeys(extras, False)
        Trainer(accelerator="cpu", max_epochs=network.epochs, **switched_off).fit(network, loader)
        return network

    def fit(X, D):
        networks = [one_seed(X, D, seed) for seed in range(N_SEEDS)]

        @torch.no_grad()
        def predict(X):
            x = torch.tensor(X).float()
            return np.stack([one.label_distribution(one(x)).double() for one in networks])

        return predict

    return fit


def as_a_subclass(name, settings, fit_settings):
    """The definition through `Network`, one seed at a time, which slices whole batches."""
    from cdlearn.training.specification import MethodSpec

    spec = MethodSpec({"_target_": "cdlearn.EvidenceNetwork", **RELEASED})

    def fit(X, D):
        models = [spec.build(seed).fit(X, D) for seed in range(N_SEEDS)]
        return lambda X: np.stack([model.predict(X) for model in models])

    return fit


class OutOfTime(BaseException):
    pass


def out_of_time(signal_number, frame):
    raise OutOfTime


def profile(work):
    """The four functions that take the most time themselves, each with its share."""
    with cProfile.Profile() as profiler:
        work()
    report = pstats.Stats(profiler)
    own_seconds = [(entry[2], name) for (_, _, name), entry in report.stats.items()]
    largest = sorted(own_seconds, reverse=True)[:4]
    return "; ".join(
        f"{name.strip('<>')} {seconds / report.total_tt:.0%}" for seconds, name in largest
    )


def measure(side, name, settings, fit_settings, file, cap, is_first):
    sides = (ours, peer, stacked_seeds, plain_loop, as_a_subclass)
    make = {function.__name__: function for function in sides}[side]
    data = dict(np.load(file))
    if is_first:  # imports and just-in-time compilation are paid here, off the clock
        small = data["X"][:60, -8:].copy()
        make(name, settings, dict.fromkeys(fit_settings, 2))(small, data["D"][:60])(small)
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak memory so far
    fit, times = make(name, settings, fit_settings), []
    while sum(times) < 0.3:
        signal.alarm(cap)
        start = time.perf_counter()
        try:
            predict = fit(data["X"], data["D"])
        except (OutOfTime, SystemError):  # Numba turns an exception raised under it into the latter
            if time.perf_counter() - start < cap:
                raise
            return {"seconds": cap, "timed_out": True}
        fitted = time.perf_counter()
        signal.alarm(0)
        P = predict(data["X_test"])
        # A nearest-neighbour method does its work when it predicts.
        times.append((time.perf_counter() if "KNN" in name else fitted) - start)
    d, p = (np.clip(values, np.finfo(float).eps, 1).astype(float) for values in (data["D_test"], P))
    kl = (d * np.log(d / p)).sum(axis=-1).mean(axis=-1)
    megabytes = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) // 1024
    result = {
        "seconds": np.median(times),
        "timed_out": False,
        "kl": kl.mean(),
        "kl_sd": kl.std(),
        "peak_mb": megabytes,
    }
    if side == "ours":
        result["loss_curve_length"] = len(getattr(predict.__self__, "loss_curve_", []))
    if is_first and side in ("ours", "stacked_seeds"):
        result["profile"] = profile(lambda: fit(data["X"], data["D"])(data["X_test"]))
    return result


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGALRM, out_of_time)
    answers, sys.stdout = sys.stdout, sys.stderr  # the peer prints
    for line in sys.stdin:
        print(json.dumps(measure(*json.loads(line))), file=answers, flush=True)
