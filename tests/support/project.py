"""A working folder with tiny data, for real Snakemake runs."""

import atexit
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import chdir, contextmanager, suppress
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from cdlearn._utils.files import workflow_home
from cdlearn.workflow import runner

OWN_METHOD = """
import os, pathlib, time
import numpy as np

class Mean:
    def __init__(self, power=1.0, fault=None):
        self.power, self.fault = power, fault or os.environ.get("FAULT")

    def fit(self, X, D):
        if self.fault == "raise":
            raise RuntimeError("it broke")
        if self.fault == "segfault":
            os.kill(os.getpid(), 11)
        if self.fault in ("exit0", "exit3"):
            os._exit(int(self.fault[-1]))
        if edited := os.environ.get("EDIT_AND_RESTORE"):
            path = next(pathlib.Path().glob(edited))
            path.write_bytes(path.read_bytes())
        if self.fault == "hang":
            pathlib.Path(f"hanging-{os.getpid()}").touch()
            time.sleep(300)
        self.mean = D.mean(axis=0) ** self.power
        return self

    def predict(self, X):
        rows = np.tile(self.mean / self.mean.sum(), (len(X), 1))
        return {"nans": rows * np.nan, "log": np.log(rows)}.get(self.fault, rows)
"""
EXPERIMENT = """# @package _global_
name: tiny
datasets: [first, second]
methods: [mine, aa_knn]
seeds: 2
statistics: {metrics: [kl]}
"""
FITS = {f"{dataset}/{method}" for dataset in ("first", "second") for method in ("mine", "aa_knn")}
AT_THE_START = {"PYTHONPATH", "PYTHONPROFILEIMPORTTIME", "CDLEARN_NO_FORK", "TMPDIR", "before"}


@cache
def warm_python():
    """Start the server of warm_python.py, which ends with this process. Return the stand-in's path."""
    folder = Path(tempfile.mkdtemp(prefix="warm-"))
    source, address, stand_in = Path(__file__).with_name("warm_python.py"), folder / "socket", folder / "warm"
    ask = shlex.join(map(str, [sys.executable, "-IS", source, "ask", address]))
    scripts = {
        stand_in: ask,
        folder / "python": shlex.quote(sys.executable),  # for the jobs, which look beside the stand-in
        folder / "shell/python": ask,
        folder / "shell/cdlearn": f"{ask} -Pm cdlearn",
    }
    for path, program in scripts.items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(f'#!/bin/sh\nexec {program} "$@"')
        path.chmod(0o700)
    # As a file, the server would count among the user's code that each job has imported.
    command = [sys.executable, "-Pc", source.read_text(), "serve", address, stand_in]
    server = subprocess.Popen(command, stdin=subprocess.PIPE, cwd=folder)
    atexit.register(lambda: (server.communicate(), shutil.rmtree(folder)))
    wait_for(address.exists, server)
    return stand_in


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.home = workflow_home()

    @classmethod
    def create(cls, folder):
        files = {
            "mine.py": OWN_METHOD,
            "conf/method/mine.yaml": "_target_: mine.Mean\npower: 1.0",
            "conf/experiment/tiny.yaml": EXPERIMENT,
        }
        for seed, name in enumerate(("first", "second")):
            table = pd.DataFrame(np.random.default_rng(seed).integers(1, 6, (30, 5)), columns=list("xyabc"))
            files[f"{name} {{it's}} $(data).csv"] = table.to_csv(index=False)
            files[f"conf/dataset/{name}.yaml"] = (
                f'file: "{name} {{it\'s}} $(data).csv"\ntitle: R&D 50% {name}\nlabels: [a, b, c]\nscale: [1, 5]'
            )
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        return cls(folder)

    def copy_the_checkout(self, home):
        """Run a copy of cdlearn, which a test may edit. Its src/ must be put on PYTHONPATH."""
        for name in ("src", "conf", "workflow", "profiles"):
            shutil.copytree(self.home / name, home / name)
        for name in ("Snakefile", "environment.yml"):
            shutil.copy(self.home / name, home)
        self.home = home

    def start(self, *overrides, flags=(), before=None, real=True, **environment):
        command = [
            sys.executable if real else warm_python(),
            "-m",
            "snakemake",
            *flags,
            "--snakefile",
            self.home / "Snakefile",
        ]
        return subprocess.Popen(
            [*command, "--config", f"hydra={' '.join(['experiment=tiny', *overrides])}"],
            cwd=self.folder,
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            preexec_fn=before,
        )

    def run(self, *overrides, fails=False, real=False, **options):
        """Unless it is to be `real`, or the way Python starts is changed, the libraries are imported already."""
        real = real or not AT_THE_START.isdisjoint(options)
        process = self.start(*overrides, real=real, **options)
        output = process.communicate(timeout=300)[0]
        assert bool(process.returncode) == fails, output
        return output

    def score(self, *overrides, **options):
        """Stop short of the report and MLflow, which take most of the time."""
        return self.run(*overrides, flags=["results/tiny/scores.csv"], **options)

    @contextmanager
    def entered(self, **environment):
        """For work in this process, which has imported the libraries already."""
        with chdir(self.folder), patch.dict(os.environ, environment), patch.object(sys, "path", sys.path.copy()):
            yield

    def track(self, **environment):
        from cdlearn.benchmark.retracking import track_experiments

        with self.entered(**environment):
            list(track_experiments([]))

    def type_in(self, command):
        """Run the command of a job, as `snakemake -p` prints it."""
        with self.entered():
            assert runner.run(command[command.index("cdlearn.workflow") + 1 :]) == 0

    @property
    def results(self):
        return self.folder / "results/tiny"

    def scores(self):
        return pd.read_csv(self.results / "scores.csv").query("metric != 'fit_seconds'").reset_index(drop=True)

    def runs(self, uri=None, name="tiny"):
        client = mlflow_client(uri or f"sqlite:///{self.folder}/mlflow.db")
        runs = client.search_runs([client.get_experiment_by_name(name).experiment_id])
        by_ids = {our_name(run): run for run in runs}
        assert len(by_ids) == len(runs)
        return client, by_ids


def our_name(run):
    """A run's ids, as DATASET/METHOD/SEED. Its name may be of titles."""
    parts = [run.data.tags[key] for key in ("dataset", "method", "seed") if key in run.data.tags]
    return "/".join(parts) or run.info.run_name


def mlflow_client(uri):
    from mlflow import MlflowClient  # late, since the process that hands out the tests needs none

    return MlflowClient(uri)


def fitted(output):
    return {f"{dataset}/{method}" for method, dataset in re.findall(r"Job \d+: Fitting (\S+) on (\S+)", output)}


def jobs(output):
    return sorted(re.findall(r"Job \d+: (.*)", output))


def snapshot(folder):
    paths = [path for path in folder.rglob("*") if path.is_file() and ".snakemake" not in path.parts]
    return {path: path.stat().st_mtime_ns for path in paths}


def assert_artifacts(client, runs):
    assert {"report.html", "tables", "figures"} <= {
        item.path for item in client.list_artifacts(runs["summary"].info.run_id)
    }


def wait_for(condition, process=None, seconds=200):
    deadline = time.monotonic() + seconds
    while not condition():
        assert process is None or process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.02)


def with_a_card(log):
    """The environment in which PyTorch finds the stand-in for a card."""
    folders = [str(Path(__file__).with_name("card")), *filter(None, [os.environ.get("PYTHONPATH")])]
    return {"PYTHONPATH": os.pathsep.join(folders), "CARD_LOG": str(log)}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def tracking_server(folder, port):
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_MODEL_CATALOG_URI": ""}
    server = subprocess.Popen(command, cwd=folder, env=environment, start_new_session=True)

    def is_up():
        with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=2):
            return True

    try:
        wait_for(is_up, server)
        yield
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()
